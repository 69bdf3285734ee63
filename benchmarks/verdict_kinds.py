"""False findings and power of Averages, single runs, groups, effects, trends and multipliers.

    python -m benchmarks.verdict_kinds [--tables 500] [--runs FOLDER] [--only WORD]

Each table has new noise of the kind that its verdicts say they cover, and goes through the
whole analysis. For power, the last variant is made better. FOLDER holds real runs, as
tabular/runs.csv, nanogpt-speedrun/runs.csv and syntaxgym/items.csv.
"""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from ablations.analysis.predictions import score_predictions
from ablations.analysis.scores import SIGNIFICANT
from ablations.analysis.table import Table, build_table
from ablations.planning.results import combined
from ablations.records.results import GROUPS, Counts, Metric, RowResult, RunResult, StudyResults
from ablations.tasks.reported_metrics import mean_of_counts
from benchmarks import harness
from benchmarks.false_findings import print_head

METRIC = Metric("score", "score", "max", from_counts=mean_of_counts)
NEAR_THE_LIMIT = ("one run a cell", "checkpoints", "groups")
"""Nothing in these tests is cautious, and they are quick."""
_ids = count()

Draw = Callable[[Generator, tuple[int, ...]], Counts]
"""Independent noise of a shape, with a standard deviation of 1."""


@dataclass(frozen=True)
class Case:
    verdict: str
    noise: str
    make: Callable[[Generator, float], StudyResults]
    """With so large a true difference."""
    read: Callable[[Table], Sequence[str | None]]
    """One family's verdicts. The last is that of the true difference."""
    gain: float


def _run(seed: int, values: Counts, groups: Counts | None) -> RunResult:
    counts = {} if groups is None else {GROUPS: groups[:, None]}
    if values.ndim:
        counts["score"] = np.column_stack([values, np.ones(len(values))])
    scores = {"score": float(values.mean())}
    return RunResult(str(next(_ids)), seed, "finished", metrics=scores, counts=lambda: counts)


def _study(values: Counts, groups: Counts | None = None, **more: Any) -> StudyResults:
    """From [variants, seeds] or [variants, seeds, examples]. NaN is a run that is missing."""
    rows = [
        RowResult(str(n), [_run(s, x, groups) for s, x in enumerate(own) if not np.isnan(x).any()])
        for n, own in enumerate(values)
    ]
    return StudyResults("simulated", None, [METRIC], rows, **more)


def _benchmarks(values: Counts, gain: float, **more: Any) -> StudyResults:
    """From [benchmarks, variants, seeds, ...]."""
    values[:, -1] += gain
    each = {str(n): _study(own, **more) for n, own in enumerate(values)}
    return replace(each["0"], metrics=[], benchmarks=each)


def _normal(generator: Generator, shape: tuple[int, ...]) -> Counts:
    return generator.normal(size=shape)


def shared_seeds(g: Generator, gain: float, seeds: int = 3, **more: Any) -> StudyResults:
    values = (g.normal(size=(6, 4, seeds)) + g.normal(size=(4, seeds))) / np.sqrt(2)
    return _benchmarks(values, gain, **more)


def missing_runs(g: Generator, gain: float) -> StudyResults:
    values = (g.normal(size=(6, 4, 4)) + g.normal(size=(4, 4))) / np.sqrt(2)
    values[np.arange(6)[:, None], np.arange(4), g.integers(4, size=(6, 4))] = np.nan
    return _benchmarks(values, gain)


def seeds_and_examples(g: Generator, gain: float) -> StudyResults:
    by_example = g.normal(size=(3, 2, 1, 100)) + g.normal(size=(3, 2, 3, 100))
    return _benchmarks(10 * by_example + g.normal(size=(2, 3, 1)), gain)


def single_runs(g: Generator, gain: float) -> StudyResults:
    scales = np.linspace(0.5, 1.5, 8)[:, None, None]
    return _benchmarks(scales * g.normal(size=(8, 4, 1)), gain, unit="settings")


def checkpoints(g: Generator, gain: float, sizes: Sequence[int] = ()) -> StudyResults:
    """Right or wrong answers. Each checkpoint has groups that suit it."""
    groups = np.repeat(np.arange(len(sizes)), sizes) if sizes else None
    chance = np.full((2, 1, sum(sizes) or 400), 0.6) + np.array([0, gain])[:, None, None]
    if groups is not None:
        chance += g.uniform(-0.2, 0.2, (2, 1, len(sizes)))[..., groups]
    return _study((g.random(chance.shape) < chance) * 1.0, groups, unit="examples")


def predictions(metric: str, g: Generator, gain: float) -> StudyResults:
    labels, rows = (g.random(200) < 0.3) * 1, []
    for n, skill in enumerate([1, 1 + gain]):
        score = skill * labels + g.normal(size=200)
        guess = score if metric in ("pearson", "spearman") else score > 0.7
        frame = pd.DataFrame({"label": labels, "prediction": guess, "score": score})
        scores, counts = score_predictions(frame, [metric])
        run = RunResult(str(n), 1, "finished", metrics=scores, counts=counts.copy)
        rows.append(RowResult(str(n), [run]))
    return StudyResults("simulated", None, [Metric(metric, metric, "max")], rows, unit="examples")


def factorial(draw: Draw, g: Generator, gain: float) -> StudyResults:
    """The gain is an interaction of the last two parts."""
    parts = [[x for x in own if x] for own in product(*(("", part) for part in "ABC"))]
    gains = np.array([[gain * ({"B", "C"} <= set(own))] for own in parts])
    study = _study(draw(g, (8, 2)) + gains)
    return replace(
        study, rows=[replace(x, parts=y) for x, y in zip(study.rows, parts, strict=True)]
    )


def sizes(draw: Draw, g: Generator, gain: float) -> StudyResults:
    """Ten times the compute adds 10 to the score. The gain is that at the middle size."""
    values = draw(g, (3, 2, 3)) + 10 * np.arange(3)[:, None, None]
    values[:, -1] += gain * np.arange(3)[:, None]
    each: dict[str | None, StudyResults] = {}
    for n, study in enumerate(map(_study, values)):
        rows = [replace(row, parameters=10**n, flops=10.0**n) for row in study.rows]
        each[f"size {n}"] = replace(study, rows=rows)
    return combined(each)


def _averages(table: Table) -> list[str | None]:
    return [score.verdict for score in table.breakdowns[0].average.values()]


def _columns(table: Table) -> list[str | None]:
    return [x.verdict for column in table.breakdowns[0].columns.values() for x in column.values()]


def _differences(table: Table) -> list[str | None]:
    return [score.verdict for score in table.scores(table.columns[0])]


def _effects(table: Table) -> list[str | None]:
    return [effect.scores["score"].verdict for effect in table.effects]


def _trends(table: Table) -> list[str | None]:
    assert table.scaling
    return [score.verdict for score in table.scaling.trends["score"].values()]


def _multiplier(table: Table) -> list[str | None]:
    assert table.scaling
    found = table.scaling.multipliers["score"]["1"]["size 1"]
    return ["better" if (found.low or 0) > 1 else "worse" if (found.high or 1) < 1 else None]


def _designs(noise: str, draw: Draw) -> Iterator[Case]:
    yield Case("effects", f"{noise}, 2 × 2 × 2, 2 seeds", partial(factorial, draw), _effects, 4)
    yield Case("trend", f"{noise}, 3 sizes", partial(sizes, draw), _trends, 2)
    yield Case("multiplier", f"{noise}, 3 sizes", partial(sizes, draw), _multiplier, 4)


def made_up_cases() -> Iterator[Case]:
    yield Case("Average", "6 benchmarks share half the seed noise", shared_seeds, _averages, 2)
    yield Case("single columns", "the same", shared_seeds, _columns, 4)
    yield Case("Average", "each cell lacks one of 4 seeds", missing_runs, _averages, 2)
    sequential = partial(shared_seeds, seeds=8, looks=[3, 5, 8])
    yield Case("Average", "sequential, 3 to 8 seeds", sequential, _averages, 2)
    yield Case("Average", "seeds, and 3 × 100 examples", seeds_and_examples, _averages, 4)
    yield Case("one run a cell", "8 settings of unequal noise", single_runs, _averages, 2)
    yield Case("checkpoints", "400 answers", checkpoints, _differences, 0.1)
    groups: Mapping[str, list[int]] = {
        "20 groups of 20": [20] * 20,
        "5 groups of 80": [80] * 5,
        "12 groups of 5 to 160": [5, 10, 20] * 3 + [40, 80, 160],
    }
    for noise, own in groups.items():
        yield Case("groups", noise, partial(checkpoints, sizes=own), _differences, 0.2)
    for metric in ("f1_macro", "roc_auc", "pearson"):
        yield Case(metric, "200 predictions", partial(predictions, metric), _differences, 0.7)
    yield from _designs("normal", _normal)


def real_cases(folder: Path) -> Iterator[Case]:
    """Runs of one configuration are dealt into variants, or two checkpoints swap answers."""
    runs = pd.read_csv(folder / "tabular/runs.csv").query("metric == 'accuracy'")
    tables = (
        x.pivot(index="dataset", columns="seed", values="test") for _, x in runs.groupby("model")
    )
    models = [x.to_numpy() for x in tables if x.shape == (7, 15) and x.notna().all(axis=None)]

    def tabular(seeds: int, g: Generator, gain: float) -> StudyResults:
        dealt = models[g.integers(len(models))][:, g.permutation(15)[: 4 * seeds]]
        unit = "seeds" if seeds > 1 else "settings"
        return _benchmarks(dealt.reshape(7, 4, seeds), gain, unit=unit)

    yield Case("Average", "7 tabular data sets", partial(tabular, 3), _averages, 0.002)
    yield Case("single columns", "the same", partial(tabular, 3), _columns, 0.01)
    yield Case("one run a cell", "7 tabular data sets", partial(tabular, 1), _averages, 0.004)

    items = pd.read_csv(folder / "syntaxgym/items.csv")
    suites, answers = items["suite"].factorize()[0], items.iloc[:, 2:].to_numpy(float).T

    def syntaxgym(groups: Counts | None, g: Generator, gain: float) -> StudyResults:
        pair = g.choice(answers, 2, replace=False)
        swapped = g.integers(2, size=len(suites))[slice(None) if groups is None else suites]
        values = np.where(swapped, pair, pair[::-1]) + np.array([[0], [gain]])
        return _study(values[:, None], groups, unit="examples")

    yield Case("checkpoints", "SyntaxGym's items", partial(syntaxgym, None), _differences, 0.05)
    yield Case("groups", "SyntaxGym's 34 suites", partial(syntaxgym, suites), _differences, 0.15)

    configs = pd.read_csv(folder / "nanogpt-speedrun/runs.csv").groupby("config")["val_loss"]
    losses = [((x - x.mean()) / x.std()).to_numpy() for _, x in configs if len(x) >= 20]
    yield from _designs(
        "GPT losses", lambda g, shape: g.choice(losses[g.integers(len(losses))], shape, False)
    )


def measure(case: Case, tables: int) -> tuple[float, float]:
    """The share of tables with a false finding; and the power, on a fifth as many."""
    generator = np.random.default_rng(0)

    def verdicts(gain: float) -> Sequence[str | None]:
        return case.read(build_table(case.make(generator, gain)))

    false = [any(x in SIGNIFICANT for x in verdicts(0)) for _ in range(tables)]
    found = [verdicts(case.gain)[-1] == "better" for _ in range(tables // 5)]
    return float(np.mean(false)), float(np.mean(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--tables", type=int, default=500, help="per line; some get 4 times as many"
    )
    parser.add_argument("--runs", type=Path, help="a folder of real runs")
    parser.add_argument("--only", default="", help="the lines whose verdict or noise has this")
    arguments = parser.parse_args()
    print_head("verdict", "noise", "tables", "false findings", "true gain", "found")
    for case in (*made_up_cases(), *(real_cases(arguments.runs) if arguments.runs else ())):
        if arguments.only in f"{case.verdict} {case.noise}":
            tables = arguments.tables * (4 if case.verdict in NEAR_THE_LIMIT else 1)
            false, found = measure(case, tables)
            figures = f"{tables:,}", f"{false:.1%}", f"{case.gain:g}", f"{found:.0%}"
            harness.row(case.verdict, case.noise, *figures)


if __name__ == "__main__":
    main()
