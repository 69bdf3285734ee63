"""Parquet and Arrow files, which include saved `datasets` folders and the Hub's downloads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lightning_modules.data.readers.columns import choose_fields
from lightning_modules.data.readers.files import open_seekable
from lightning_modules.data.readers.records import NumberedPair, Reading
from lightning_modules.errors import InputError

_BATCH_ROWS = 4096


def read_columnar(path: Path, reading: Reading, place: str | None = None) -> Iterator[NumberedPair]:
    """`place` names the file in messages, where its path would tell the user nothing."""
    named = place or str(path)
    rows = read_columns(path, lambda keys: choose_fields(keys, named, reading), named)
    for number, (source, target) in enumerate(rows, 1):
        yield NumberedPair(number, source or "", target or "")


def read_columns(
    path: Path, choose: Callable[[list[tuple[str, ...]]], Sequence[int]], place: str
) -> Iterator[tuple[str | None, ...]]:
    """Each row's texts in the columns that `choose` picks by their nested names."""
    chosen: Sequence[int] = ()
    with _opened(path, place) as batches:
        for fields in batches:
            chosen = chosen or choose([keys for keys, _ in fields])
            for start in range(0, len(fields[0][1]), _BATCH_ROWS):
                yield from zip(*(_texts(*fields[n], start, place) for n in chosen), strict=True)


def read_whole_rows(path: Path, place: str) -> Iterator[dict[tuple[str, ...], Any]]:
    """Each row's values of any type, by their nested names."""
    with _opened(path, place) as batches:
        for fields in batches:
            for row in range(len(fields[0][1])):
                yield {keys: column[row].as_py() for keys, column in fields}


@contextmanager
def _opened(path: Path, place: str) -> Iterator[Iterator[list[tuple[tuple[str, ...], Any]]]]:
    """Each batch as its named columns."""
    import pyarrow as pa

    def fields(batch: Any) -> list[tuple[tuple[str, ...], Any]]:
        batch.validate(full=True)  # Arrow trusts offsets, and a bad one would crash it
        return list(_flatten(batch.schema.names, batch.columns))

    with open_seekable(path) as file:
        try:
            yield filter(None, map(fields, _batches(file)))
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{place} is cut off, damaged or of another format: {cause}") from None


def _batches(file: IO[bytes]) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    magic = file.read(6)
    file.seek(0)
    if magic == b"ARROW1":
        reader = pa.ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    elif magic.startswith(b"\xff\xff\xff\xff"):
        # A stream that is cut off between two batches reads without complaint.
        file.seek(max(file.seek(0, 2) - 8, 0))
        if file.read() != b"\xff\xff\xff\xff\0\0\0\0":
            raise OSError("the Arrow stream has no end mark.")
        file.seek(0)
        yield from pa.ipc.open_stream(file)
    else:
        parquet = pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
        yield from parquet.iter_batches(_BATCH_ROWS, use_threads=False)


def _flatten(
    names: list[str], columns: list[Any], keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    import pyarrow as pa

    for name, column in zip(names, columns, strict=True):
        if pa.types.is_struct(column.type):
            yield from _flatten(column.type.names, column.flatten(), (*keys, name))
        else:
            yield (*keys, name), column


def _texts(keys: tuple[str, ...], column: Any, start: int, place: str) -> list[str | None]:
    values: list[Any] = column.slice(start, _BATCH_ROWS).to_pylist()
    if not set(map(type, values)) <= {str, type(None)}:
        raise InputError(f"{place}: the column {'.'.join(keys)!r} holds {column.type}, not text.")
    return values
