"""The bits per byte of `xz -9e` on the test text, after it has read the training text."""

import lzma

from ablations.tasks.language_model.inputs import mixture_of
from benchmarks.harness import Bench, heading, row


def run(bench: Bench) -> None:
    [corpus] = mixture_of(bench.text_setup("quick"), bench.store.cache).sources.values()
    train, test = ("".join(corpus.stretches(split)).encode() for split in ("train", "test"))
    before, after = (
        len(lzma.compress(x, preset=9 | lzma.PRESET_EXTREME)) for x in (train, train + test)
    )
    heading("test bytes", "what they add to the archive", "bits per byte")
    row(f"{len(test):,}", f"{after - before:,}", f"{8 * (after - before) / len(test):.3f}")
