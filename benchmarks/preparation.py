"""All that precedes training on two sources: reading, contamination, tokenizer and tokens."""

import resource
import time
from dataclasses import replace

from ablations.tasks.language_model.inputs import mixture_of
from benchmarks.harness import Bench, alone, heading, row

MEGABYTES = (100, 1000)


def _prepare(bench: Bench, sources: dict[str, str]) -> tuple[float, float]:
    """CPU seconds, and the peak of resident memory in MB."""
    started = time.process_time()
    bench.mixture_setup(sources)
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def run(bench: Bench) -> None:
    [text] = mixture_of(bench.text_setup("quick"), bench.store.cache).training.values()
    lines, found = "".join(text.segments()).encode().splitlines(keepends=True), []
    heading("MB of text", "CPU seconds", "× the first", "peak MB")
    for megabytes in MEGABYTES:
        (scratch := bench.scratch / str(megabytes)).mkdir()
        sources = {name: scratch / f"{name}.txt" for name in ("even", "odd")}
        for n, path in enumerate(sources.values()):
            half, size = b"".join(lines[n::2]), megabytes * 10**6 // 2
            with path.open("wb") as file:
                file.writelines(half for _ in range(size // len(half)))
                file.write(half[: half.find(b"\n", size % len(half))])
        paths = {name: str(path) for name, path in sources.items()}
        found.append(alone(_prepare, replace(bench, scratch=scratch), paths))
        seconds, peak = found[-1]
        row(f"{megabytes:,}", f"{seconds:.0f}", f"{seconds / found[0][0]:.1f}", f"{peak:.0f}")
