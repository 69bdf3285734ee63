"""How often a table of 16 variants finds a difference that is not there, and one that is.

    python -m benchmarks.false_findings [--tables N] [--only fixed|sequential] [--limits]

A run's score on a sentence is a sum of independent effects: of the seed, of the variant on that
sentence, and of the seed on that sentence. Every table gets new seeds and new sentences, and goes
through the product's own resampling, verdicts and sequential testing. The corpus score is the mean
over sentences, and the sizes below are standard deviations of that mean, in BLEU points.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ablations.analysis.resampling import resampled_scores
from ablations.analysis.scores import Contrast, JudgedScore, SeedScores
from ablations.analysis.sequential import allot_seeds, looks_between
from ablations.analysis.verdicts import judge
from ablations.records.margins import Margin
from ablations.records.results import Counts, Metric
from ablations.study.loader import read_study
from benchmarks import harness

ROWS = 16
SENTENCES = 1000
METRIC = Metric("score", "score", "max")
EFFECTS = (1.0, 2.0)
STOCK = 1024
LOOKS = looks_between(3, 20)
MARGIN = Margin(1.0)


@dataclass(frozen=True)
class Noise:
    name: str
    seed: float
    seed_by_sentence: float
    variant_by_sentence: float
    loud: tuple[int, float] = (1, 1.0)
    """A variant, and what its seed variance is multiplied by."""
    unequal: bool = False
    """Each variant, the baseline too, has from one seed fewer to two more."""
    shared: float = 0.0
    """The share of the seeds' variance that variants with the same seed have in common."""
    skewed: bool = False
    """The seed effect is a mirrored exponential: now and then a run is much worse."""
    resampled: bool = True
    """False stands for a metric with no per-sentence values."""


MILD = Noise("mild, one variant with 5× the variance", 0.25, 0.35, 0.15, loud=(1, 5))
SEEDS = Noise("seed noise dominates", 0.8, 0.35, 0.15)
SENTENCE = Noise("sentence noise dominates", 0.25, 0.35, 0.35)
NOISES = (
    MILD,
    SEEDS,
    SENTENCE,
    replace(MILD, name="mild, unequal seed counts", unequal=True),
    replace(SEEDS, name="seed noise, unequal seed counts", unequal=True),
    replace(SEEDS, name="seed noise, half shared between variants", shared=0.5),
    replace(SENTENCE, name="sentence noise, half shared between variants", shared=0.5),
    replace(SEEDS, name="seed noise, skewed", skewed=True),
)
LIMITS = (
    replace(SEEDS, name="one variant with 25× the variance", loud=(1, 25)),
    replace(SEEDS, name="the baseline with 25× the variance", loud=(0, 25)),
    replace(SEEDS, name="one variant with 25× the variance, skewed", loud=(1, 25), skewed=True),
    replace(SEEDS, name="no per-sentence values, seed noise", resampled=False),
    replace(SENTENCE, name="no per-sentence values, sentence noise", resampled=False),
)


class SentenceEffects:
    """Effects per sentence, with the mean of each on the test set and on its resamples.

    A mean is linear, so a stock of effects is resampled once and each table mixes a random few.
    That is far faster than resampling every run, and gives the same numbers. The
    stock is centred and each draw gets a new mean, which for normal effects is independent of the
    rest; so no table inherits another's luck.
    """

    def __init__(self, generator: np.random.Generator) -> None:
        self.generator = generator
        effects = generator.normal(0, np.sqrt(SENTENCES), (SENTENCES, STOCK))
        resampled = resampled_scores(effects - effects.mean(axis=0), lambda sums: sums / SENTENCES)
        self.stock = np.vstack([np.zeros(STOCK), resampled]).T.copy()

    def draw(self, count: int) -> Counts:
        """[count, 1 + resamples], the test set first, with a standard deviation of 1."""
        chosen = self.generator.choice(STOCK, count, replace=False)
        return self.stock[chosen] + self.generator.normal(size=(count, 1))


def simulate_rows(
    noise: Noise, seeds: int, effects: SentenceEffects, rows: int = ROWS
) -> list[SeedScores]:
    generator = effects.generator
    counts = generator.integers(seeds - 1, seeds + 3, rows) if noise.unequal else [seeds] * rows
    # One more row holds what the rows share, and one more seed the row's own sentence effect.
    shape = (rows + 1, max(counts))
    by_sentence = effects.draw(shape[0] * (shape[1] + 1)).reshape(shape[0], shape[1] + 1, -1)
    by_seed = (
        1 - generator.exponential(size=shape) if noise.skewed else generator.normal(size=shape)
    )
    loud_row, factor = noise.loud
    by_seed[loud_row] *= np.sqrt(factor)
    own = noise.seed * by_seed[..., None] + noise.seed_by_sentence * by_sentence[:, 1:]
    runs = np.sqrt(1 - noise.shared) * own[:rows] + np.sqrt(noise.shared) * own[rows]
    runs += 25 + noise.variant_by_sentence * by_sentence[:rows, :1]
    return [
        SeedScores(row[:n, 0], row[:n, 1:] if noise.resampled else None, SENTENCES)
        for row, n in zip(runs, counts, strict=True)
    ]


def moved(row: SeedScores, effect: float) -> SeedScores:
    resampled = None if row.resampled is None else row.resampled + effect
    return replace(row, scores=row.scores + effect, resampled=resampled)


def against_first(
    rows: list[SeedScores], margin: Margin | None = None, looks: Sequence[int] = ()
) -> list[JudgedScore]:
    """The verdict of each row but the first."""
    contrasts = [Contrast.difference(i, 0, "simulated") for i in range(1, len(rows))]
    scores = {(i, "simulated"): row for i, row in enumerate(rows)}
    return judge(METRIC, scores, contrasts, margin, looks)


def last_row_moved(rows: list[SeedScores], effect: float) -> JudgedScore:
    return against_first([*rows[:-1], moved(rows[-1], effect)])[-1]


def measure(noise: Noise, seeds: int, tables: int, effects: SentenceEffects) -> dict[str, float]:
    """Shares of tables; for coverage, of intervals. Power is taken on a quarter of the tables."""
    hits: Counter[str] = Counter()
    trials: Counter[str] = Counter()

    def record(name: str, *outcomes: bool) -> None:
        hits[name] += sum(outcomes)
        trials[name] += len(outcomes)

    for table in range(tables):
        rows = simulate_rows(noise, seeds, effects)
        scores = against_first(rows)
        record("false findings", any(score.verdict in ("better", "worse") for score in scores))
        record("coverage", *(score.low <= 0 <= score.high for score in scores))
        if table % 4 == 0:
            for effect in EFFECTS:
                record(f"finds {effect:g}", last_row_moved(rows, effect).verdict == "better")
    return {name: hits[name] / trials[name] for name in trials}


def sequentially(rows: list[SeedScores], margin: Margin | None) -> tuple[list[JudgedScore], int]:
    """The verdicts, and the runs that they took. Each row holds all the seeds that it could get."""
    judged = {}

    def verdicts(counts: dict[int, int]) -> list[JudgedScore]:
        if (key := tuple(counts.values())) not in judged:
            seen = [
                replace(row, scores=row.scores[:n], resampled=row.resampled[:n])
                for row, n in zip(rows, key, strict=True)
            ]
            judged[key] = against_first(seen, margin, LOOKS)
        return judged[key]

    def inconclusive(counts: dict[int, int]) -> list[tuple[int, int]]:
        return [(i, 0) for i, score in enumerate(verdicts(counts), 1) if score.wants_seeds]

    counts = allot_seeds(LOOKS, range(len(rows)), inconclusive)
    return verdicts(counts), sum(counts.values())


def measure_sequential(noise: Noise, tables: int, effects: SentenceEffects) -> dict[str, float]:
    """The worst case of each error: no variant differs and none can stop; all are at the margin."""
    found, equivalent, covered = [], [], []
    for _ in range(tables):
        base, *rows = simulate_rows(noise, LOOKS[-1], effects)
        null = sequentially([base, *rows], None)[0]
        truths = [MARGIN.value * (-1) ** n for n in range(len(rows))]
        edge = sequentially([base, *map(moved, rows, truths)], MARGIN)[0]
        found.append(any(score.verdict in ("better", "worse") for score in null))
        equivalent.append(any(score.within_margin for score in edge))
        covered += [score.low <= 0 <= score.high for score in null]
        covered += [x.low <= truth <= x.high for x, truth in zip(edge, truths, strict=True)]
    shares = {"false findings": found, "false equivalent": equivalent, "coverage": covered}
    return {name: float(np.mean(outcomes)) for name, outcomes in shares.items()}


def measure_table3(sentences: int, tables: int, effects: SentenceEffects) -> tuple[float, float]:
    """Conclusive verdicts and runs used, with the paper's differences in BLEU and mild noise."""
    bleu = [figures["bleu"] for figures in read_study("table3")[2].paper.values()]
    calmer = np.sqrt(SENTENCES / sentences)
    noise = replace(
        MILD,
        seed_by_sentence=MILD.seed_by_sentence * calmer,
        variant_by_sentence=MILD.variant_by_sentence * calmer,
    )
    conclusive, runs = 0, 0
    for _ in range(tables):
        rows = simulate_rows(noise, LOOKS[-1], effects, len(bleu))
        rows = [replace(row, examples=sentences) for row in rows]
        scores, used = sequentially(list(map(moved, rows, np.array(bleu) - bleu[0])), MARGIN)
        conclusive += sum(score.verdict != "inconclusive" for score in scores)
        runs += used
    return conclusive / tables, runs / tables


def print_head(*headings: str) -> None:
    print()
    harness.row(*headings)
    print(f"|:--|{'--:|' * (len(headings) - 1)}")


def print_fixed(noises: tuple[Noise, ...], tables: int, effects: SentenceEffects) -> None:
    print_head("noise", "seeds", "false findings", "coverage", *(f"finds {e:g}" for e in EFFECTS))
    for noise in noises:
        for seeds in (3, 5):
            false, coverage, *powers = measure(noise, seeds, tables, effects).values()
            cells = [f"{false:.1%}", f"{coverage:.1%}", *(f"{power:.0%}" for power in powers)]
            harness.row(noise.name, seeds, *cells)


def print_sequential(tables: int, effects: SentenceEffects) -> None:
    print_head("test sentences", "conclusive of 19", "runs", "of 20 fixed seeds")
    for sentences in (1000, 3000):
        conclusive, runs = measure_table3(sentences, tables // 2, effects)
        harness.row(f"{sentences:,}", f"{conclusive:.1f}", f"{runs:.0f}", f"{runs / 400:.0%}")
    print_head("noise, 3 to 20 seeds", "false findings", 'false "equivalent"', "coverage")
    for noise in (noise for noise in NOISES if not noise.unequal):  # the test sets the counts
        harness.row(
            noise.name, *(f"{x:.1%}" for x in measure_sequential(noise, tables, effects).values())
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, help="per line; default: 1,000, or 400 if sequential")
    parser.add_argument("--only", choices=["fixed", "sequential"])
    parser.add_argument("--limits", action="store_true", help="noise that the method handles badly")
    arguments = parser.parse_args()
    if arguments.only != "sequential":
        effects = SentenceEffects(np.random.default_rng(1))
        print_fixed(LIMITS if arguments.limits else NOISES, arguments.tables or 1000, effects)
    if arguments.only != "fixed" and not arguments.limits:
        print_sequential(arguments.tables or 400, SentenceEffects(np.random.default_rng(2)))


if __name__ == "__main__":
    main()
