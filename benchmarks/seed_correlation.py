"""How much of their noise two variants share when they share a seed.

    python -m benchmarks.seed_correlation

From the real runs in docs/results/runs.csv. Each row's scores are scaled to mean 0 and variance 1,
and the correlation is the mean over all pairs of variants. Shuffling each one's seeds gives the
range that chance alone would. Then, on simulated seeds with such correlations, our test is set
against a paired one whose variances are moderated in the same way.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtr

from ablations.analysis.contrasts import PRIOR_DF, Sample, estimates
from ablations.analysis.holm import ALPHA, holm
from benchmarks.results import RUNS

FEWEST_ROWS = 6
SHUFFLES = 2000
ROWS, TABLES = 8, 1000


def correlation(scores: np.ndarray) -> float:
    """Of [rows, seeds]."""
    pairs = np.corrcoef(scores)
    return float(pairs[np.triu_indices(len(scores), 1)].mean())


def by_seed(runs: pd.DataFrame, metric: str) -> np.ndarray:
    """The most seeds that enough rows have. Rows that share a training count once."""
    table = runs.drop_duplicates("perplexity").pivot(index="row", columns="seed", values=metric)
    seeds = [seed for seed in table if table[seed].count() >= FEWEST_ROWS]
    scores = table[seeds].dropna().to_numpy()
    return scores[scores.std(axis=1) > 0] if len(seeds) > 2 else np.empty((0, 0))


def paired(scores: np.ndarray) -> list[float]:
    gaps, df = scores[1:] - scores[0], scores.shape[1] - 1
    own = gaps.var(axis=1, ddof=1)
    pool = np.median(own) * df / chdtri(df, 0.5)
    variance = np.maximum(own, (PRIOR_DF * pool + df * own) / (PRIOR_DF + df))
    return holm(2 * stdtr(df + PRIOR_DF, -abs(gaps.mean(axis=1)) / np.sqrt(variance / (df + 1))))


def ours(scores: np.ndarray) -> list[float]:
    samples = {(row, "simulated"): Sample(own) for row, own in enumerate(scores)}
    first, *others = samples
    return holm([x.p for x in estimates(samples, [{key: 1, first: -1} for key in others])])


def compare_tests(shared: float, seeds: int, generator: np.random.Generator) -> list[float]:
    """For ours and the paired test: false findings, and finding 3.5 standard errors."""
    noise = generator.normal(size=(TABLES, ROWS + 1, seeds))
    null = np.sqrt(1 - shared) * noise[:, 1:] + np.sqrt(shared) * noise[:, :1]
    moved = null + 3.5 * np.sqrt(2 / seeds) * (np.arange(ROWS) == 1)[:, None]
    false = [np.mean([min(test(x)) < ALPHA for x in null]) for test in (ours, paired)]
    return [*false, *(np.mean([test(x)[0] < ALPHA for x in moved]) for test in (ours, paired))]


def main() -> None:
    print("| study | metric | variants × seeds | correlation | by chance, 95% |")
    print("|:--|:--|--:|--:|--:|")
    for study, runs in pd.read_csv(RUNS).groupby("study"):
        for metric in ("perplexity", "bleu"):
            if len(scores := by_seed(runs, metric)) >= FEWEST_ROWS:
                generator = np.random.default_rng(0)  # so that a new study moves no other figure
                chance = [correlation(generator.permuted(scores, axis=1)) for _ in range(SHUFFLES)]
                low, high = np.quantile(chance, [0.025, 0.975])
                shape = " × ".join(map(str, scores.shape))
                found = f"{correlation(scores):+.2f} | {low:+.2f} to {high:+.2f}"
                print(f"| {study} | {metric} | {shape} | {found} |")
    print("\n| correlation | seeds | false, ours | false, paired | finds, ours | finds, paired |")
    print("|--:|--:|--:|--:|--:|--:|")
    generator = np.random.default_rng(0)
    for shared, seeds in product((0, 0.2, 0.4), (3, 8)):
        shares = " | ".join(f"{x:.1%}" for x in compare_tests(shared, seeds, generator))
        print(f"| {shared:g} | {seeds} | {shares} |")


if __name__ == "__main__":
    main()
