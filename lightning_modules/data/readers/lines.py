"""A text file's lines. A line ends at LF or CRLF, and at CR only in a file with no LF."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lightning_modules.data.readers import limits
from lightning_modules.data.readers.encodings import encoding_of
from lightning_modules.data.readers.files import read_chunks, read_head, require_file
from lightning_modules.data.readers.records import Reading
from lightning_modules.errors import InputError


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    def chunks(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        line, chunks = 1, read_chunks(self.path)
        while True:
            chunk = next(chunks, b"")
            try:
                text = decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                line += error.object[: error.start].decode(self.encoding, "replace").count("\n")
                raise InputError(
                    f"{self.path}:{line}: byte 0x{error.object[error.start]:02X} is not valid "
                    f"{self.encoding.upper()}. The file is damaged, or mixes encodings; "
                    "save all of it as UTF-8."
                ) from None
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise InputError(f"{self.path}:{line}: a zero byte. The file is binary or damaged.")
            line += text.count("\n")
            yield text
            if not chunk:
                return

    def lines(self) -> Iterator[str]:
        """Without their ends, and with any other CR as a space."""
        end = self._line_end()
        count, rest = 0, ""
        for text in self.chunks():
            text = rest + text.replace("\ufeff", "")
            if end == "\n":
                text = text.replace("\r\n", "\n").replace("\r", " ")
            *lines, rest = text.split(end)
            # Chunks are shorter than the limit, so only a line that spans some can pass it.
            if len(lines[0] if lines else rest) > limits.LINE_CHARACTERS:
                raise InputError(
                    f"{self.path}:{count + 1}: the line is longer than the limit of "
                    f"{limits.LINE_CHARACTERS:,} characters."
                )
            count += len(lines)
            yield from lines
        if rest := rest.removesuffix("\x1a"):  # DOS's end-of-file mark
            yield rest

    def whole(self, advice: str) -> str:
        """With LF line ends. `advice` is for a file that is too large to hold."""
        texts, size = [], 0
        for text in self.chunks():
            texts.append(text.replace("\ufeff", ""))
            size += len(text)
            if size > limits.WHOLE_FILE_BYTES:
                limit = limits.WHOLE_FILE_BYTES >> 20
                raise InputError(f"{self.path} is over the limit of {limit} MiB. {advice}")
        return "".join(texts).replace(self._line_end(), "\n")

    def _line_end(self) -> str:
        return "\n" if any("\n" in text for text in self.chunks()) else "\r"


def open_text(path: Path, reading: Reading) -> TextFile:
    require_file(path)
    if read_head(path).startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a zip archive. Unpack it, or name it .xlsx if it is one.")
    return TextFile(path, encoding_of(path, reading))
