"""From pairs as they stand in a file to usable pairs."""

import re
from collections.abc import Iterator

from lightning_modules.data.readers import limits
from lightning_modules.data.readers.records import NumberedPair, Part, Reading, Tally, counted
from lightning_modules.data.text import normalize
from lightning_modules.errors import InputError

# JSON can spell these, and no tokenizer or file takes them.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def usable_pairs(
    part: Part, reading: Reading, tally: Tally | None = None
) -> Iterator[NumberedPair]:
    """Normalizes. Only training drops a pair with an empty side.

    Such pairs are counted in `tally` for a caller that reports them itself, or else in a note.
    """
    empty = Tally(part.unit) if tally is None else tally
    kept = 0
    for number, source, target in part.read(reading):
        if max(len(source), len(target)) > limits.SENTENCE_CHARACTERS:
            raise InputError(
                f"{part.name}, {part.unit} {number}: the sentence is longer than the limit of "
                f"{limits.SENTENCE_CHARACTERS:,} characters."
            )
        source, target = normalize(source), normalize(target)
        both = source + target
        if not both.isprintable() and (match := _NOT_TEXT.search(both)):
            raise InputError(
                f"{part.name}, {part.unit} {number}: U+{ord(match[0]):04X} is not a character "
                "of text. The file is damaged."
            )
        if source and target:
            kept += 1
        else:
            empty.add(number)
            if part.split == "train":
                continue
        yield NumberedPair(number, source, target)
    if empty and tally is None:
        verb = "dropped" if part.split == "train" else "kept for evaluation"
        reading.note(
            f"{part.name}: {verb} {counted(empty.count, 'pair')} with an empty side ({empty})."
        )
    if not kept:
        raise InputError(f"{part.name}: there is no pair with text on both sides.")
