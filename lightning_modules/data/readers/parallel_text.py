"""Two files in which line n of each is the same sentence."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import NumberedPair, Reading, counted
from lightning_modules.errors import InputError


def read_parallel(source_path: Path, target_path: Path, reading: Reading) -> Iterator[NumberedPair]:
    """Blank lines at the end of both files, or past the end of the other, don't count."""
    sources = open_text(source_path, reading).lines()
    targets = open_text(target_path, reading).lines()
    totals, last_text, given = [0, 0], [0, 0], 0
    for number, (source, target) in enumerate(zip_longest(sources, targets), 1):
        for side, line in enumerate((source, target)):
            if line is not None:
                totals[side] = number
                if line and not line.isspace():
                    last_text[side] = number
        if source is not None and target is not None and number in last_text:
            for blank in range(given + 1, number):
                yield NumberedPair(blank, "", "")
            yield NumberedPair(number, source, target)
            given = number
    if totals[0] != totals[1] and last_text[0] != last_text[1]:
        raise InputError(
            f"{source_path} has {counted(totals[0], 'line')} but {target_path} has "
            f"{totals[1]:,}. Line n of each must be the same sentence."
        )
