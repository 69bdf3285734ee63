"""A training step on a mix of sources against one on a single text, in CPU time."""

import time
from statistics import quantiles

from ablations.tasks.language_model.inputs import mixture_of
from benchmarks.harness import Bench, heading, race, row
from benchmarks.ours import ours

SOURCES, STEPS, ROUNDS = 8, 4, 95
"""Each of a step's eight windows comes from another source, which is the slowest case."""


def run(bench: Bench) -> None:
    store, single = bench.store, bench.text_setup("quick")
    [text] = mixture_of(single, store.cache).training.values()
    segments, sources = list(text.segments()), {}
    for n in range(SOURCES):
        (path := bench.scratch / f"{n}.txt").write_text("".join(segments[n::SOURCES]), "utf-8")
        sources[f"part {n}"] = str(path)
    setups = {"one": single, "mix": bench.mixture_setup(sources)}
    contenders = {name: (ours, (setup, store)) for name, setup in setups.items()}
    one, mix = race(contenders, STEPS, ROUNDS, time.process_time).values()
    low, middle, high = quantiles(a / b for a, b in zip(mix, one, strict=True))
    heading("ms a step on one text", f"on {SOURCES} sources", "ratio: median (quartiles)")
    medians = (f"{1000 * quantiles(x)[1]:.1f}" for x in (one, mix))
    row(*medians, f"{middle:.3f} ({low:.3f}–{high:.3f})")
