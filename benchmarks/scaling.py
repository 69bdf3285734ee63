"""Ten times the corpus, the rows or the steps."""

import json
import resource
import time
from pathlib import Path

import numpy as np

from ablations.store.store import Store
from benchmarks.harness import Bench, ablate, alone, heading, row

WMT14_PAIRS = 4_500_000


def write_corpus(folder: Path, pairs: int) -> None:
    """Sentences of 25 words on average, from 200,000 a language with Zipf's frequencies."""
    folder.mkdir()
    generator = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyzäö"))
    for language in ("en", "de"):
        sizes = generator.integers(2, 10, 200_000)
        words = np.array(["".join(generator.choice(letters, n)) for n in sizes], dtype=object)
        for split, count in (("train", pairs), ("valid", 3000)):
            with (folder / f"{split}.{language}").open("w", encoding="utf-8") as file:
                for start in range(0, count, 50_000):
                    ends = generator.integers(5, 46, min(50_000, count - start)).cumsum().tolist()
                    ranks = (len(words) ** generator.random(ends[-1])).astype(int) - 1
                    drawn = words[ranks].tolist()
                    spans = zip([0, *ends], ends, strict=False)
                    file.writelines(" ".join(drawn[a:b]) + "\n" for a, b in spans)


def prepare(scratch: Path, corpus: Path) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    started = time.perf_counter()
    Bench(scratch, corpus, None, None).setup({}, "paper")
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def run(bench: Bench) -> None:
    heading("what", "seconds", "at ten times", "ratio", "note")

    def compare(what: str, small: float, large: float, note: str = "") -> None:
        row(what, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}", note)

    prepared = []
    for pairs in (WMT14_PAIRS // 10, WMT14_PAIRS):
        write_corpus(corpus := bench.scratch / f"corpus-{pairs}", pairs)
        prepared.append(alone(prepare, bench.scratch, corpus))
    again, _ = alone(prepare, bench.scratch, corpus)
    note = f"{prepared[1][1]:.1f} GB at the peak; {again:.0f} s the next time"
    compare("preparing 450,000 pairs", prepared[0][0], prepared[1][0], note)

    study, store = bench.scratch / "study.yaml", Store(bench.scratch / "small").root

    def seconds(command: str, *flags: str, **keys: object) -> float:
        study.write_text(json.dumps({"scale": "demo", "seeds": 1, **keys}))
        return ablate(command, study, "--store", store, *flags)[0]

    rows = [{"model.d_ff": list(range(100, 100 + count))} for count in (50, 500)]
    compare("planning 50 rows", *(seconds("plan", "--no-probe", vary=x) for x in rows))
    compare(
        "a demo run of 200 steps", *(seconds("run", base={"train.steps": n}) for n in (200, 2000))
    )
