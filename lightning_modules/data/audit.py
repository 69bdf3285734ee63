"""What a corpus is like: sizes, lengths, overlap between splits and signs of misalignment."""

import re
from array import array
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightning_modules.data.origin import Origin
from lightning_modules.data.readers.records import UNNAMED, Part, Reading, Tally, counted
from lightning_modules.data.usable_pairs import usable_pairs

PERCENTILES = (5, 50, 95, 99, 100)

_WINDOW = 50
_SHIFTS = (1, -1, 2, -2, 3, -3)
_LOPSIDED = 3.0
_SHORT_CHARACTERS = 10
_MOJIBAKE = re.compile("Ã[\x80-\xbf]|â€|\ufffd")


@dataclass(frozen=True)
class CorpusFinding:
    kind: str
    file: str
    count: int
    lines: list[int]
    """The first few."""
    message: str


@dataclass(frozen=True)
class SplitAudit:
    files: list[str]
    pairs: int
    dropped: int
    source_words: dict[int, int]
    """By percentile."""
    target_words: dict[int, int]
    length_correlation: float | None
    """Of the two sides' lengths in characters. Aligned text has 0.7 or more, shuffled text 0."""
    sources_in_train: int | None
    pairs_in_train: int | None
    findings: list[CorpusFinding]


@dataclass(frozen=True)
class Audit:
    name: str
    languages: tuple[str, str]
    splits: dict[str, SplitAudit]
    notes: list[str]


@dataclass
class _Measures:
    """Numbers only, a few dozen bytes a pair, so that millions fit."""

    rows: "array[int]" = field(default_factory=lambda: array("q"))
    dropped: int = 0
    findings: list[CorpusFinding] = field(default_factory=list)

    def table(self) -> NDArray[Any]:
        names = "number source_words target_words source_length target_length source pair"
        return np.frombuffer(self.rows, dtype=[(name, np.int64) for name in names.split()])


def audit_corpus(origin: Origin) -> Audit:
    splits: dict[str, SplitAudit] = {}
    train: NDArray[Any] | None = None
    for split in dict.fromkeys(part.split for part in origin.parts):
        parts = [part for part in origin.parts if part.split == split]
        measures = _Measures()
        for part in parts:
            _measure(part, origin.reading, measures, train)
        table = measures.table()
        splits[split] = SplitAudit(
            files=[part.name for part in parts],
            pairs=len(table),
            dropped=measures.dropped,
            source_words=_percentiles(table["source_words"]),
            target_words=_percentiles(table["target_words"]),
            length_correlation=_correlation(table["source_length"], table["target_length"]),
            sources_in_train=None if train is None else int(_shared(table, train, "source").sum()),
            pairs_in_train=None if train is None else int(_shared(table, train, "pair").sum()),
            findings=measures.findings,
        )
        if split == "train":
            train = table
    return Audit(origin.name, origin.reading.languages or UNNAMED, splits, origin.reading.notes)


def _measure(part: Part, reading: Reading, measures: _Measures, train: NDArray[Any] | None) -> None:
    start = len(measures.table())
    empty, copies, garbled = Tally(part.unit), Tally(part.unit), Tally(part.unit)
    for number, source, target in usable_pairs(part, reading, empty):
        words = (text.count(" ") + bool(text) for text in (source, target))
        hashes = hash(source), hash((source, target))
        measures.rows.extend((number, *words, len(source), len(target), *hashes))
        if source and source == target:
            copies.add(number)
        if _MOJIBAKE.search(source + target):
            garbled.add(number)
    table = measures.table()[start:]
    numbers = table["number"]

    def report(kind: str, tally: Tally, what: str) -> None:
        if tally:
            message = f"{counted(tally.count, 'pair')} {what} ({tally})"
            measures.findings.append(
                CorpusFinding(kind, part.name, tally.count, tally.first, message)
            )

    def tally_of(chosen: NDArray[np.bool_]) -> Tally:
        return Tally.of(map(int, numbers[chosen]), part.unit)

    if part.split == "train":
        measures.dropped += empty.count
        report("dropped", empty, "dropped for an empty side")
    else:
        report("empty", empty, "with an empty side, kept")
    measures.findings += _misalignments(part, table)
    report(
        "lopsided", tally_of(_lopsided(table)), f"with one side over {_LOPSIDED:g} times too long"
    )
    report("copy", copies, "with the same text on both sides")
    report("garbled", garbled, "with the marks of a wrong encoding, such as Ã¼")
    if train is not None:
        report(
            "overlap", tally_of(_shared(table, train, "source")), "whose source is also in train"
        )


def _shared(table: NDArray[Any], train: NDArray[Any], column: str) -> NDArray[np.bool_]:
    return np.isin(table[column], train[column])


def _percentiles(values: NDArray[Any]) -> dict[int, int]:
    found = np.percentile(values, PERCENTILES, method="inverted_cdf")
    return dict(zip(PERCENTILES, map(int, found), strict=True))


def _correlation(first: NDArray[Any], second: NDArray[Any]) -> float | None:
    if len(first) < _WINDOW or not np.ptp(first) or not np.ptp(second):
        return None
    return float(np.corrcoef(np.log1p(first), np.log1p(second))[0, 1])


def _lopsided(table: NDArray[Any]) -> NDArray[np.bool_]:
    """Against the corpus's own ratio, since some scripts are much denser than others."""
    sources, targets = table["source_length"], table["target_length"]
    ratios = np.log((sources + _SHORT_CHARACTERS) / (targets + _SHORT_CHARACTERS))
    lopsided: NDArray[np.bool_] = np.abs(ratios - np.median(ratios)) > np.log(_LOPSIDED)
    return lopsided & (sources > 0) & (targets > 0)


def _misalignments(part: Part, table: NDArray[Any]) -> list[CorpusFinding]:
    """Segments in which a source's length fits a neighbour's target far better than its own."""
    sources, targets = np.log1p(table["source_length"]), np.log1p(table["target_length"])
    aligned = _window_correlations(sources, targets)
    shifted = np.array([_window_correlations(sources, np.roll(targets, -by)) for by in _SHIFTS])
    suspect = (shifted.max(axis=0) > 0.65) & (shifted.max(axis=0) > aligned + 0.35)
    shifts = np.where(suspect, np.take(_SHIFTS, shifted.argmax(axis=0)), 0)

    findings, start = [], 0
    for shift, windows in groupby(map(int, shifts)):
        end = start + _WINDOW * len(list(windows))
        if shift:
            first, last = int(table["number"][start]), int(table["number"][end - 1])
            message = (
                f"{part.unit}s {first} to {last} or so look shifted: each translation seems to be "
                f"{counted(abs(shift), part.unit)} {'below' if shift > 0 else 'above'} its source"
            )
            findings.append(
                CorpusFinding("shifted", part.name, end - start, [first, last], message)
            )
        start = end
    overall = _correlation(table["source_length"], table["target_length"])
    if not findings and overall is not None and overall < 0.3:
        message = (
            f"the two sides' lengths are unrelated (correlation {overall:.2f}): check their order"
        )
        findings.append(CorpusFinding("unrelated", part.name, len(table), [], message))
    return findings[: Tally.SHOWN]


def _window_correlations(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    whole = len(first) // _WINDOW * _WINDOW
    x, y = (values[:whole].reshape(-1, _WINDOW) for values in (first, second))
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    spread = np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
    return np.asarray((x * y).sum(axis=1) / np.maximum(spread, 1e-9))
