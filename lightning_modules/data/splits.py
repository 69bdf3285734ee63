"""A split on disk: an Arrow stream that `datasets` can map into memory."""

import hashlib
import os
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple

from lightning_modules.errors import InputError, SettingError

Pair = tuple[str, str]

HELD_OUT_SHARE = 20
HELD_OUT_MOST = 1000
_BATCH_PAIRS = 2000


class Written(NamedTuple):
    digest: str
    size: int


def write_split(path: Path, pairs: Iterable[Pair]) -> Written:
    import pyarrow as pa

    schema = pa.schema({"source": pa.string(), "target": pa.string()})
    digest, size, stream = hashlib.sha256(), 0, iter(pairs)
    with path.open("wb") as file:
        with pa.ipc.new_stream(file, schema) as writer:
            while batch := list(islice(stream, _BATCH_PAIRS)):
                # Normalized text has no tab or newline, so no two corpora spell the same bytes.
                digest.update("".join(f"{pair[0]}\t{pair[1]}\n" for pair in batch).encode())
                size += len(batch)
                writer.write_batch(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
        file.flush()
        os.fsync(file.fileno())
    return Written(digest.hexdigest(), size)


def read_split(path: Path) -> Iterator[Pair]:
    import pyarrow as pa

    with path.open("rb") as file, pa.ipc.open_stream(file) as reader:
        for batch in reader:
            yield from zip(batch["source"].to_pylist(), batch["target"].to_pylist(), strict=True)


def hold_out(train: Path, valid: Path, pairs: int = 0) -> dict[str, Written]:
    """Moves `pairs` from `train` to the end of `valid`; unset, a twentieth of the sources.

    A seeded hash of the source chooses, so all its translations move together, and the choice
    depends on no library's random numbers.
    """
    import numpy as np

    ranks = np.asarray(array("Q", (_rank(source) for source, _ in read_split(train))))
    distinct, translations = np.unique(ranks, return_counts=True)
    if len(distinct) < 2:
        raise InputError("The corpus has one source sentence: too few to train and to validate.")
    if pairs >= len(ranks):
        cause = f"data.hold_out ({pairs:,}) leaves none of the {len(ranks):,} training pairs."
        raise SettingError(cause, "data.hold_out")
    usual = min(max(len(distinct) // HELD_OUT_SHARE, 1), HELD_OUT_MOST)
    chosen, room = [], pairs or int(translations[:usual].sum())
    for rank, count in zip(distinct, translations, strict=True):
        if count <= room:
            chosen.append(rank)
            room -= count
    held, whole = np.isin(ranks, chosen), train.rename(train.with_suffix(".whole"))
    given = list(read_split(valid)) if valid.exists() else []
    written = {
        "train": write_split(train, compress(read_split(whole), ~held)),
        "valid": write_split(valid, chain(given, compress(read_split(whole), held))),
    }
    whole.unlink()
    return written


def _rank(sentence: str) -> int:
    return int.from_bytes(hashlib.blake2b(sentence.encode(), digest_size=8, salt=b"1").digest())
