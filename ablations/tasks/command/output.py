"""What a program prints, read in blocks so that any amount takes the same memory."""

import math
import os
import re
import string
from collections.abc import Iterable, Mapping
from pathlib import Path

from ablations.tasks.command.mentions import Mentions
from ablations.tasks.command.numbers import NUMBER, as_number

RESUMED = b"\n[ablate] The program starts again here.\n"
"""Stands between two attempts in a run's output."""
BLOCK_BYTES = 2**20
_OVERLAP = 4000
"""Characters that are searched twice, for a pattern or a traceback that spans two blocks."""
_END_BYTES = 10_000

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_NO_LETTERS = bytes(set(range(256)) - set(f"{string.ascii_letters}_\r".encode()))
_TRACEBACK = "Traceback (most recent call last)"
_HARMLESS_HEADING = re.compile(r"Exception ignored|Exception in thread|in atexit|Logging error")
_FIRST_FRAME = re.compile(r'File ".*", line \d+, in (\S+)')
_OUTERMOST = ("<module>", "_run_module_as_main", "_bootstrap")
_DEATHS = {
    "Killed": r"^(\S.*: line \d+: +\d+ +)?Killed\b(?! \w+ \w)|: line \d+: +\d+ +Killed\b",
    "Segmentation fault": r"Segmentation fault",
    "core dumped": r"\(core dumped\)",
    "Fatal Python error": r"^Fatal Python error",
    "Execution halted": r"^Execution halted",
    "ERROR: LoadError": r"^ERROR: LoadError",
    "terminate called": r"^terminate called",
}
"""What shells and interpreters say of a process that died: a word to look for, and its line."""
_BAR = re.compile(r"\| *(\d+)/(\d+) \[\d+:\d+<")
_ANY_LOSS = re.compile(rf"(?i)loss\w*\W{{1,4}}(?:is |became |tensor\()?({NUMBER})")


def readable(output: bytes) -> str:
    """Without colours, and with a progress bar's line as it was drawn last."""
    if b"\x1b" in output:
        output = _COLOUR.sub(b"", output)
    if b"\r" in output:
        output = b"\n".join(map(_last_drawn, output.replace(b"\r\n", b"\n").split(b"\n")))
    return output.decode(errors="replace")


def _last_drawn(line: bytes) -> bytes:
    """Only a redrawing is dropped; other text may share the line with a bar."""
    if b"\r" not in line:
        return line
    drawn, shapes = line.split(b"\r"), line.translate(None, _NO_LETTERS).split(b"\r")
    last = {shape: n for n, shape in enumerate(shapes) if drawn[n].strip()}
    return b"\n".join(drawn[n] for n in sorted(last.values()))


def ending_of(output: Path) -> str:
    """The last lines of the last attempt."""
    with output.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _END_BYTES))
        return readable(file.read().rpartition(RESUMED)[2])


def ends_with_a_nan_loss(output: Path) -> bool:
    losses = _ANY_LOSS.findall(ending_of(output))
    return bool(losses) and math.isnan(as_number(losses[-1]) or 0)


class Output:
    def __init__(self, names: Iterable[str], patterns: Mapping[str, str]) -> None:
        self.mentions = {name: Mentions(name, patterns.get(name)) for name in names}
        self.crash: int | None = None
        """The position of the last sign that a process died."""
        self.bytes_read = 0
        self._unfinished_line, self._overlap, self._position = b"", "", 0

    def read(self, path: Path, until: int | None = None) -> None:
        """Goes on from where it was, to the end that the file has now."""
        end = path.stat().st_size if until is None else until
        with path.open("rb") as file:
            file.seek(self.bytes_read)
            while block := file.read(max(0, min(BLOCK_BYTES, end - self.bytes_read))):
                self.bytes_read += len(block)
                self.feed(self._unfinished_line + block)

    def finish(self) -> None:
        """The last line may lack its line break."""
        self.feed(self._unfinished_line + b"\n")

    def has_crashed(self) -> bool:
        """After its last score. A wrapper or a pipe can hide that from the exit status.

        An unfinished progress bar is drawn once more as Python exits, after the traceback.
        """
        printed = [x.last for x in self.mentions.values() if x.last and x.last.value is not None]
        scores = (x.position for x in printed if not _is_an_unfinished_bar(x.line))
        return self.crash is not None and self.crash >= max(scores, default=-1)

    def feed(self, text: bytes) -> None:
        if len(text) - text.rfind(b"\n") > BLOCK_BYTES:  # a progress bar may never end its line
            drawn, _, rest = text.rpartition(b"\r")
            text = b"%s\n%s" % (drawn, rest)
        end = text.rfind(b"\n") + 1
        self._unfinished_line = text[end:][-BLOCK_BYTES:]
        *earlier_attempts, last = text[:end].split(RESUMED[1:])
        for lines in earlier_attempts:
            self._scan(lines)
            self.crash, self._overlap = None, ""
            for mentions in self.mentions.values():
                mentions.resume()
        self._scan(last)

    def _scan(self, lines: bytes) -> None:
        if not lines:
            return
        start, text = len(self._overlap), self._overlap + readable(lines)
        origin = self._position - start
        for mentions in self.mentions.values():
            mentions.scan(text, start, origin)
        if (found := _last_crash(text, start)) is not None:
            self.crash = origin + found
        self._position = origin + len(text)
        self._overlap = text[text.find("\n", max(0, len(text) - _OVERLAP)) + 1 :][-_OVERLAP:]
        if len(text) <= _OVERLAP:
            self._overlap = text


def _is_an_unfinished_bar(line: str) -> bool:
    return bool((bar := _BAR.search(line)) and bar[1] != bar[2])


def _last_crash(text: str, start: int) -> int | None:
    signs = [
        found.start()
        for word, line in _DEATHS.items()
        if word in text
        for found in re.compile(line, re.MULTILINE).finditer(text, start)
    ]
    signs += [
        found.start()
        for found in re.compile(re.escape(_TRACEBACK)).finditer(text, start)
        if _is_uncaught(text, found.start())
    ]
    return max(signs, default=None)


def _is_uncaught(text: str, start: int) -> bool:
    """One that was caught and printed begins in the function that caught it."""
    heading = text[max(0, start - _OVERLAP) : start].split("\n")[-3:]
    if any(_HARMLESS_HEADING.search(line) for line in heading[-2:]):
        return False
    frame = _FIRST_FRAME.search("\n".join(text[start : start + _OVERLAP].split("\n")[:2]))
    is_hydras = any("Error executing job" in line for line in heading)
    return frame is None or frame[1] in _OUTERMOST or is_hydras
