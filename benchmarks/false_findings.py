"""How often a 16-row table finds a difference that is not there, and one that is.

    python benchmarks/false_findings.py [--tables 1000] [--limits]

A run's score on a sentence is a sum of independent effects: of the seed, of the row on that
sentence, and of the seed on that sentence. Every table gets new seeds and new sentences, and goes
through the product's own resampling and verdicts. The corpus score is the mean over sentences, and
the sizes below are standard deviations of that mean, in BLEU points.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ablations.analysis.resampling import resampled_scores
from ablations.analysis.verdicts import Score, Seeds, judge
from ablations.records.results import Counts, Metric

ROWS = 16
SENTENCES = 1000
METRIC = Metric("score", "score", "max")
EFFECTS = (1.0, 2.0)
STOCK = 1024


@dataclass(frozen=True)
class Noise:
    name: str
    seed: float
    seed_by_sentence: float
    row_by_sentence: float
    loud: tuple[int, float] = (1, 1.0)
    """A row, and what its seed variance is multiplied by."""
    unequal: bool = False
    """Each row, the base too, has from one seed fewer to two more."""
    shared: float = 0.0
    """The share of the seeds' variance that rows with the same seed have in common."""
    skewed: bool = False
    """The seed effect is a mirrored exponential: now and then a run is much worse."""
    resampled: bool = True
    """False stands for a metric with no per-sentence values."""


MILD = Noise("mild, one row with 5× the variance", 0.25, 0.35, 0.15, loud=(1, 5))
SEEDS = Noise("seed noise dominates", 0.8, 0.35, 0.15)
SENTENCE = Noise("sentence noise dominates", 0.25, 0.35, 0.35)
NOISES = (
    MILD,
    SEEDS,
    SENTENCE,
    replace(MILD, name="mild, unequal seed counts", unequal=True),
    replace(SEEDS, name="seed noise, unequal seed counts", unequal=True),
    replace(SEEDS, name="seed noise, half shared between rows", shared=0.5),
    replace(SENTENCE, name="sentence noise, half shared between rows", shared=0.5),
    replace(SEEDS, name="seed noise, skewed", skewed=True),
)
LIMITS = (
    replace(SEEDS, name="one row with 25× the variance", loud=(1, 25)),
    replace(SEEDS, name="the base with 25× the variance", loud=(0, 25)),
    replace(SEEDS, name="one row with 25× the variance, skewed", loud=(1, 25), skewed=True),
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


def simulate_rows(noise: Noise, seeds: int, effects: SentenceEffects) -> list[Seeds]:
    generator = effects.generator
    counts = generator.integers(seeds - 1, seeds + 3, ROWS) if noise.unequal else [seeds] * ROWS
    # One more row holds what the rows share, and one more seed the row's own sentence effect.
    shape = (ROWS + 1, max(counts))
    by_sentence = effects.draw(shape[0] * (shape[1] + 1)).reshape(shape[0], shape[1] + 1, -1)
    by_seed = (
        1 - generator.exponential(size=shape) if noise.skewed else generator.normal(size=shape)
    )
    loud_row, factor = noise.loud
    by_seed[loud_row] *= np.sqrt(factor)
    own = noise.seed * by_seed[..., None] + noise.seed_by_sentence * by_sentence[:, 1:]
    runs = np.sqrt(1 - noise.shared) * own[:ROWS] + np.sqrt(noise.shared) * own[ROWS]
    runs += 25 + noise.row_by_sentence * by_sentence[:ROWS, :1]
    return [
        Seeds(row[:n, 0], row[:n, 1:] if noise.resampled else None)
        for row, n in zip(runs, counts, strict=True)
    ]


def last_row_moved(rows: list[Seeds], effect: float) -> Score:
    last = rows[-1]
    moved = Seeds(last.scores + effect, None if last.resampled is None else last.resampled + effect)
    return judge(METRIC, [*rows[:-1], moved], sentences=SENTENCES)[-1]


def measure(noise: Noise, seeds: int, tables: int, effects: SentenceEffects) -> dict[str, float]:
    """Shares of tables; for coverage, of intervals. Power is taken on a quarter of the tables."""
    hits: Counter[str] = Counter()
    trials: Counter[str] = Counter()

    def record(name: str, *outcomes: bool) -> None:
        hits[name] += sum(outcomes)
        trials[name] += len(outcomes)

    for table in range(tables):
        rows = simulate_rows(noise, seeds, effects)
        scores = judge(METRIC, rows, sentences=SENTENCES)[1:]
        record("false findings", any(score.verdict in ("better", "worse") for score in scores))
        record("coverage", *(score.low <= 0 <= score.high for score in scores))
        if table % 4 == 0:
            for effect in EFFECTS:
                record(f"finds {effect:g}", last_row_moved(rows, effect).verdict == "better")
    return {name: hits[name] / trials[name] for name in trials}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=1000, help="per line of the output")
    parser.add_argument("--limits", action="store_true", help="noise that the method handles badly")
    arguments = parser.parse_args()
    effects = SentenceEffects(np.random.default_rng(1))
    headings = ["noise", "seeds", "false findings", "coverage", *(f"finds {e:g}" for e in EFFECTS)]
    print(f"| {' | '.join(headings)} |\n|:--|{'--:|' * (len(headings) - 1)}")
    for noise in LIMITS if arguments.limits else NOISES:
        for seeds in (3, 5):
            false, coverage, *powers = measure(noise, seeds, arguments.tables, effects).values()
            cells = [f"{false:.1%}", f"{coverage:.1%}", *(f"{power:.0%}" for power in powers)]
            print(f"| {noise.name} | {seeds} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
