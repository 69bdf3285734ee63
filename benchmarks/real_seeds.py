"""How often `ablate compare` finds a difference between seeds of one model.

    python -m benchmarks.real_seeds REFERENCE OUTPUT... [--groupings 1000] [--tokenize 13a]

The 18 outputs are dealt at random into six variants of three, so every finding is false. All the
groupings share one test set and the same 18 runs: they are not independent tables.
"""

import argparse
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ablations.analysis.table import build_table
from ablations.compare.output_files import score_files
from ablations.records.results import RowResult, StudyResults
from lightning_modules.errors import InputError

ROWS = 6
SEEDS = 3


def tables_with_a_finding(results: StudyResults, groupings: int) -> Counter[str]:
    """Per metric. `results` has one row, which holds every run."""
    runs = list(results.rows[0].runs)
    generator = random.Random(0)
    found: Counter[str] = Counter()
    for _ in range(groupings):
        generator.shuffle(runs)
        rows = [RowResult(f"row {i}", runs[i::ROWS]) for i in range(ROWS)]
        table = build_table(replace(results, rows=rows))
        for column in table.columns:
            verdicts = {row.scores[column.name].verdict for row in table.rows}
            found[column.metric.label] += bool(verdicts & {"better", "worse"})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=Path)
    parser.add_argument("outputs", type=Path, nargs="+")
    parser.add_argument("--groupings", type=int, default=1000)
    parser.add_argument("--tokenize", default="13a")
    arguments = parser.parse_args()
    if len(arguments.outputs) != ROWS * SEEDS:
        parser.error(f"give {ROWS * SEEDS} output files, not {len(arguments.outputs)}")
    try:
        results = score_files(arguments.reference, {"all": arguments.outputs}, arguments.tokenize)
    except InputError as error:
        parser.error(str(error))
    for warning in results.warnings:
        print(f"Warning: {warning}")
    for metric, found in tables_with_a_finding(results, arguments.groupings).items():
        share = found / arguments.groupings
        print(f"{metric}: a finding in {found} of {arguments.groupings} tables ({share:.1%})")


if __name__ == "__main__":
    main()
