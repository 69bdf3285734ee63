"""Names that are short enough for a figure, and still differ."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from ablations.analysis.table import Table
from ablations.report.plots.canvas import LONGEST_LABEL, label

_KEPT_START = 8


def labels(names: Iterable[str], longest: int = LONGEST_LABEL) -> dict[str, str]:
    alike = defaultdict(list)
    for name in (names := list(dict.fromkeys(names))):
        alike[label(name, longest)].append(name)
    chosen = {group[0]: short for short, group in alike.items() if len(group) == 1}
    for group in (group for group in alike.values() if len(group) > 1):
        numbered = [f"{name} #{names.index(name) + 1}" for name in group]
        for texts in (*_differences(group), numbered):
            shorts = [label(text, longest) for text in texts]
            if len({*shorts} - {*chosen.values()}) == len(group):
                break
        chosen |= dict(zip(group, shorts, strict=True))
    return chosen


def row_labels(table: Table, longest: int = LONGEST_LABEL) -> dict[str, str]:
    """Among all the variants, because a figure may show only some."""
    return labels((row.name for row in table.rows), longest)


def _differences(names: Sequence[str]) -> Iterator[list[str]]:
    """The names without the words that all of them have; then without the letters."""
    words = [re.findall(r"[^\s,_]+[\s,_]*|[\s,_]+", name) for name in names]
    common = set.intersection(*map(set, words))
    elided = (
        "".join("…" if n and x in common else x for n, x in enumerate(each)) for each in words
    )
    yield [re.sub(r"[\s,_]*…+", "…", name) for name in elided]
    start = _shared_start(names)
    end = _shared_start([name[start:][::-1] for name in names])
    yield [f"{x[:_KEPT_START]}…{x[max(0, start - 2) : len(x) - end + 2]}…" for x in names]


def _shared_start(texts: Sequence[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))
