"""Which of a corpus's named sets is for training, validation and testing."""

import re
from collections.abc import Mapping, Sequence

from lightning_modules.data.readers.records import Reading
from lightning_modules.errors import InputError

_USUAL = {
    "train": r"train(ing)?(set|data)?|trn",
    "valid": r"(news)?(dev|devel|development|val|valid|validation)(set|data)?",
    "test": r"(news|dev)?(test|testing|tst)(set|data)?",
}


def usual_split(word: str) -> str | None:
    return next((split for split in _USUAL if re.fullmatch(_USUAL[split], word.lower())), None)


def split_in_name(name: str) -> str | None:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    found = list(filter(None, map(usual_split, words)))
    return found[0] if len(set(found)) == 1 else None


def assign_splits(
    names: Sequence[str], chosen: Mapping[str, str | None], place: object, reading: Reading
) -> dict[str, str]:
    """Split -> name, with training first. `chosen` holds the user's own choices."""
    splits = {split: _look_up(name, names, split, place) for split, name in chosen.items() if name}
    if "train" in splits and list(splits.values()).count(splits["train"]) > 1:
        reading.note(f"{splits['train']} is used for both training and evaluation.")
    free = [name for name in names if name not in splits.values()]
    for split in _USUAL:
        if split in splits:
            continue
        fits = [name for name in free if split_in_name(name) == split]
        fits = [name for name in fits if re.fullmatch(_USUAL[split], name.lower())] or fits
        if split == "train" and not fits:
            fits = [name for name in free if split_in_name(name) is None]
            if len(fits) == 1 and len(names) > 1:
                reading.note(f"Training on {fits[0]}, the one set whose name tells no split.")
        if len(fits) > 1:
            raise InputError(
                f"{place}: the {split} split could be {' or '.join(fits)}. Choose with the "
                f"setting data.{split}, or --{split} in `ablate data`."
            )
        if fits:
            splits[split] = fits[0]
    if unused := [name for name in names if name not in splits.values()]:
        reading.note(f"Not used: {', '.join(unused)}. See data.train, data.valid and data.test.")
    return {split: splits[split] for split in _USUAL if split in splits}


def _look_up(wanted: str, names: Sequence[str], split: str, place: object) -> str:
    """By the set's name, a file's whole name, or the start of either."""
    if wanted in names:
        return wanted
    low = wanted.lower()
    for fits in (
        [name for name in names if name.lower() == low],
        [name for name in names if low.startswith(name.lower() + ".")],
        [name for name in names if re.match(re.escape(low) + r"[-_./]", name.lower())],
    ):
        if len(fits) == 1:
            return fits[0]
    raise InputError(f"{place}: data.{split} is {wanted!r}, but the sets are {', '.join(names)}.")
