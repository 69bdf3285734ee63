"""Whether a label (a column's header, part of a file's name) means a language or a side."""

import re
from collections.abc import Sequence
from functools import lru_cache

from lightning_modules.errors import InputError

_ROLES = (
    {"source", "src", "original", "input", "front", "sentence1", "text1", "lang1"},
    {"target", "tgt", "trg", "translation", "translated", "reference", "ref", "output", "back"}
    | {"sentence2", "text2", "lang2"},
)
_FILLERS = {"text", "sentence", "sentences", "segment", "phrase", "phrases", "word", "words"}
_TAG = re.compile(r"([a-z]{2,3})((?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{3}))?)")


def _words(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", label.replace("\ufeff", ""))
    return [word for word in re.split(r"[\s_\-./:#*\"'()\[\],]+", spaced.lower()) if word]


@lru_cache(maxsize=4096)
def role_of(label: str) -> int | None:
    """0 for a label such as "Source text", 1 for one such as "tgt"."""
    words = _words(label)
    rest = "".join(word for word in words if word not in _FILLERS)
    for side, names in enumerate(_ROLES):
        if rest in names or "".join(words) in names:
            return side
    return None


@lru_cache(maxsize=4096)
def language_of(label: str) -> str | None:
    """The tag that a label such as "EN_us", "deu", "text_de" or "Deutsch" stands for.

    Only languages with a two-letter code count: nearly any three letters are the code of some.
    """
    words = _without_fillers(label)
    if not words or len(label) > 60 or label.rstrip().endswith("."):  # "Hi." is a sentence
        return None
    if match := _TAG.fullmatch("-".join(words)):
        base = _two_letter_code(match[1])
        if base:
            return base + "".join(
                "-" + (part.title() if len(part) == 4 else part.upper()) for part in words[1:]
            )
    name, _, detail = label.partition("(")
    if tag := _named(" ".join(words)):
        return tag
    if detail and (tag := language_of(name)):
        subtag = _subtag(detail.strip(") "))
        return f"{tag}-{subtag}" if subtag and subtag.lower() != tag else tag
    return None


def is_key(label: str) -> bool:
    """A column called ID or No. is seldom Indonesian or Norwegian."""
    return not {"id", "no", "nr"}.isdisjoint(_words(label))


def base_language(label: str) -> str:
    return (language_of(label) or label).split("-")[0].lower()


def language_code(label: str) -> str:
    """Also of a label that only starts with one, as de_formal does."""
    return base_language(label).partition("_")[0]


def is_written_in_latin(label: str) -> bool | None:
    """None for an unknown language."""
    from langcodes import Language

    tag = language_of(label)
    return None if tag is None else Language.get(tag).maximize().script == "Latn"


@lru_cache(maxsize=4096)
def closeness(label: str, wanted: str) -> int:
    """2 for the same language, 1 if only one of them names a region or script, otherwise 0."""
    if _words(wanted) in (_words(label), _without_fillers(label)):
        return 2
    have = language_of(label) or "-".join(_without_fillers(label))
    want = language_of(wanted) or "-".join(_words(wanted))
    if language_of(label) is None and not _TAG.fullmatch(have):
        return int(have in _names(want))
    (have_base, *have_rest), (want_base, *want_rest) = have.split("-"), want.split("-")
    if have_base != want_base:
        return 0
    if have_rest == want_rest:
        return 2
    return int(set(have_rest) < set(want_rest) or set(want_rest) < set(have_rest))


def find_side(labels: Sequence[str], side: int, languages: tuple[str, str]) -> list[int]:
    """The labels that fit one side best: by language, or failing that by role."""
    scores = [closeness(label, languages[side]) for label in labels]
    for index, label in enumerate(labels):
        if closeness(label, languages[1 - side]) > scores[index]:
            scores[index] = 0
    if any(scores):
        best = [index for index, score in enumerate(scores) if score == max(scores)]
        return [index for index in best if not is_key(labels[index])] or best
    by_role = [index for index, label in enumerate(labels) if role_of(label) == side]
    if by_role or side == 1:
        return by_role
    return [index for index, label in enumerate(labels) if label.strip().lower() in _FILLERS]


def find_sides(
    labels: Sequence[str], languages: tuple[str, str], place: object
) -> tuple[int, int] | None:
    """Where the source and the target are among `labels`, if both are."""
    sources, targets = (find_side(labels, side, languages) for side in (0, 1))
    if not sources or not targets or sources == targets:
        return None
    for language, found in zip(languages, (sources, targets), strict=True):
        if len(found) > 1:
            names = " and ".join(repr(labels[index]) for index in found)
            raise InputError(
                f"{place}: {names} could each be {language}. Name one exactly in --languages, "
                "or rename the other."
            )
    return sources[0], targets[0]


def pair_in_name(name: str) -> tuple[str, str] | None:
    """The direction in a name such as "train.de-en.tsv"."""
    for match in re.finditer(r"(?<![a-z])(?=([a-z]{2,3})[-_2]([a-z]{2,3})(?![a-z]))", name.lower()):
        first, second = language_of(match[1]), language_of(match[2])
        if first and second and first != second:
            return first, second
    return None


def _without_fillers(label: str) -> list[str]:
    words = [word for word in _words(label) if word not in _FILLERS]
    return [word for word in words if not any(word in names for names in _ROLES)]


def _two_letter_code(code: str) -> str | None:
    from langcodes import Language

    language = Language.get(code)
    base = language.language
    if language.is_valid() and base and (len(base) == 2 or len(code) == 2):
        return base if len(base) == 2 else code
    return None


def _subtag(detail: str) -> str | None:
    """The region or script in "English (UK)", "Portuguese (Brazil)" or "Chinese (Simplified)"."""
    from language_data.names import name_to_code  # type: ignore[import-untyped, unused-ignore]

    if len(detail) == 2:
        return detail.upper().replace("UK", "GB")
    return name_to_code("territory", detail, "en") or name_to_code("script", detail, "en") or None


def _named(name: str) -> str | None:
    from language_data.names import name_to_code

    # The look-up also matches a name's first words, as in "English is easy".
    code = name_to_code("language", name, "en") or name_to_code("language", name)
    if code and len(code.split("-")[0]) == 2 and name in _names(code):
        return str(code)
    return None


@lru_cache(maxsize=256)
def _names(tag: str) -> frozenset[str]:
    """What the language is called, in every language."""
    from language_data.names import code_to_names

    return frozenset(" ".join(_words(name)) for name in code_to_names(tag).values())
