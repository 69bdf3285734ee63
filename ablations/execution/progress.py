"""Progress on standard error: a live display in a terminal, plain lines anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from types import TracebackType
from typing import Any, Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ablations.execution.forecast import Underway
from ablations.report.numbers import duration
from ablations.report.printable import printable

_SECONDS_BETWEEN_LINES = 60
_SECONDS_OF_SILENCE = 4
_MOST_BARS = 8


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        self._live: Live | None = None
        self._cell: Any = None
        """In a notebook, the one output that it keeps replacing."""
        self._said: set[str] = set()
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_jupyter:
            from IPython.display import display

            self._cell = self._cell or display({"text/plain": ""}, raw=True, display_id=True)
        elif sys.stderr.isatty() and self._console.is_interactive:
            self._live = Live(
                console=self._console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._live.start()
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._in_the_cell("")
        if self._live:
            self._live.stop()
            self._live = None

    def say(self, message: str) -> None:
        self._last_line = time.monotonic()
        if self._live:
            self._console.print(Text(printable(message)))
        else:
            print(printable(message), file=sys.stderr, flush=True)

    def say_in_passing(self, message: str) -> None:
        """Of a run that went well. A notebook would keep a line for each."""
        if not self._cell:
            self.say(message)

    def _in_the_cell(self, text: str, bar: str = "") -> None:
        if self._cell:
            self._cell.update({"text/plain": text, "text/html": bar + escape(text)}, raw=True)

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """While something else writes to the terminal."""
        self.__exit__()
        yield
        self.__enter__()

    @contextmanager
    def waiting(self, message: Callable[[], str]) -> Iterator[None]:
        """Keeps saying what is going on, for as long as the block takes."""

        def repeat() -> None:
            while not stop.wait(1):
                if self._live:
                    self._live.update(Text(message()), refresh=True)
                elif self._cell:
                    self._in_the_cell(message())
                elif time.monotonic() - self._last_line > _SECONDS_OF_SILENCE:
                    self.say_once(message())

        stop, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def show(
        self, finished: int, unfinished: Sequence[Underway], left: float | None, in_rounds: bool
    ) -> None:
        summary = f"{finished} of {finished + len(unfinished)} runs done"
        summary += "" if left is None else f", about {duration(left)} left"
        summary += " before the next interim analysis" if in_rounds else ""
        running = [run for run in unfinished if run.done > 0][:_MOST_BARS]
        if self._live:
            bars = Table.grid(padding=(0, 2))
            for run in running:
                label = Text(printable(run.label), no_wrap=True)
                label.truncate(40, overflow="ellipsis", pad=True)
                bars.add_row(label, ProgressBar(1, run.done, width=28), run.stage.rjust(4))
            self._live.update(Group(bars, Text(summary)), refresh=True)
        elif self._cell:
            total = finished + len(unfinished)
            self._in_the_cell(summary, f'<progress value="{finished}" max="{total}"></progress> ')
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self.say("; ".join([summary, *(f"{run.label}: {run.stage}" for run in running)]))
