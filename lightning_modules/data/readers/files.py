"""A file's bytes, decompressed whatever its name says."""

import bz2
import gzip
import lzma
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import IO

from lightning_modules.data.readers import limits
from lightning_modules.errors import InputError

COMPRESSION_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
CHUNK_BYTES = 2**18


def _open_zstandard(path: Path) -> BufferedIOBase:
    import pyarrow as pa

    stream: BufferedIOBase = pa.CompressedInputStream(path.open("rb"), "zstd")
    return stream


_COMPRESSIONS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.GzipFile,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
    rb"\x28\xb5\x2f\xfd": _open_zstandard,
    rb"[\x50-\x5f]\x2a\x4d\x18": _open_zstandard,  # a skippable frame, as pzstd writes first
}
_DOWNLOAD_AGAIN = "not the data. Download the file itself."
_NOT_DATA = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"/annex/objects/": "is a git-annex pointer, not the data. Run `git annex get`.",
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html[\s>])": (
        f"is a web page, {_DOWNLOAD_AGAIN}"
    ),
    rb"(?i)\s*(<\?xml[^>]*>\s*<Error>|\{\s*\"error\"\s*:[^\n]*\s*\}?\s*\Z"
    rb"|(40[0-4]|429|50[0-4]):? (not found|forbidden|unauthorized|bad \w+|too many requests"
    rb"|service unavailable|internal server error)\s*\Z|(entry|repository) not found\s*\Z)": (
        f"is a server's error message, {_DOWNLOAD_AGAIN}"
    ),
    rb"(?s).{257}ustar[\x00 ]": "is a tar archive. Unpack it and give the folder.",
    rb"\xd0\xcf\x11\xe0": "is an old or password-protected Office file. Save it as plain .xlsx.",
    rb"%PDF-": "is a PDF, not a corpus.",
}


def require_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file, and it must be read more than once.")


def read_chunks(path: Path) -> Iterator[bytes]:
    """Refuses what stands in for the data after a failed download, and damaged archives."""
    size = 0
    try:
        most = max(limits.WHOLE_FILE_BYTES, limits.EXPANSION * path.stat().st_size)
        with _open(path) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                if size == 0:
                    _refuse_if_not_data(path, chunk[:1024])
                size += len(chunk)
                if size > limits.FILE_BYTES:
                    raise InputError(f"{path} is over the limit of {limits.FILE_BYTES >> 30} GiB.")
                if size > most:
                    raise InputError(
                        f"{path} unpacks to over {limits.EXPANSION} times its size, which text "
                        "does not. If it is a corpus, unpack it first."
                    )
                yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> InputError:
    if isinstance(error, OSError) and error.strerror:
        return InputError(f"{path} cannot be read: {error.strerror}.")
    if isinstance(error, EOFError) or "Truncated" in str(error):
        return InputError(f"{path}: the archive is cut off. Download or copy it again.")
    if "too much memory" in str(error):
        return InputError(
            f"{path} has a Zstandard window of over 128 MiB. Unpack it with `zstd -d --long=31`."
        )
    return InputError(f"{path}: the archive is damaged ({error}). Fetch it again.")


def read_head(path: Path) -> bytes:
    return next(read_chunks(path), b"")


def ascii_head(path: Path) -> str:
    """The start of a text in any encoding, from which to tell its format."""
    return read_head(path)[:1024].decode("ascii", "ignore").replace("\0", "").lstrip()


def open_seekable(path: Path) -> IO[bytes]:
    """For formats that are not read front to back. A compressed file is unpacked to a copy."""
    require_file(path)
    read_head(path)
    stream = _open(path)
    if isinstance(stream, BufferedReader):
        return stream
    stream.close()
    with ExitStack() as on_error:
        copy = on_error.enter_context(tempfile.TemporaryFile())
        copy.writelines(read_chunks(path))
        copy.seek(0)
        on_error.pop_all()
    return copy


def _open(path: Path) -> BufferedIOBase:
    with path.open("rb") as stream:
        magic = stream.read(10)
    for pattern, decompressor in _COMPRESSIONS.items():
        if re.match(pattern, magic):
            return decompressor(path)
    return path.open("rb")


def _refuse_if_not_data(path: Path, head: bytes) -> None:
    for pattern, message in _NOT_DATA.items():
        if re.match(pattern, head):
            raise InputError(f"{path} {message}")
