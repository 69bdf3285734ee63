"""A finished program's scores and curves, from the files that it wrote or from what it printed."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ablations.records.plan import Setup
from ablations.records.results import TEST, VALIDATION
from ablations.store.files import read_json
from ablations.tasks.benchmarks import benchmarks_in
from ablations.tasks.command.logs import Log, joined_curve
from ablations.tasks.command.mentions import Ambiguous, Mention
from ablations.tasks.command.metrics_file import flattened, is_history, number_in_file
from ablations.tasks.command.numbers import as_number, rounds_to
from ablations.tasks.command.output import Output
from ablations.tasks.command.score_files import ScoreFile, read_score_file
from ablations.tasks.command.written_files import is_usual, kept_files, matches
from ablations.tasks.contract import Evaluation
from ablations.tasks.prediction_files import file_stem, find_predictions
from ablations.tasks.reported_metrics import names_on_test
from ablations.tasks.reported_scores import Warn, evaluations
from lightning_modules.errors import InputError

OUTPUT, METRICS = "output.txt", "metrics.json"
METRICS_TIME = "metrics-time.json"
"""How many bytes the program had printed when it last wrote its `metrics.json`, or fewer."""
_IN_A_TRAINERS_WORDS = re.compile(r"': '?$| = +$")
"""It prints four digits, without the zeros at their end."""
_OF_A_SPLIT = re.compile(r"(.*/)?(train|test|predict)_results\.json")
_NO_TRAINING = "Finished runs are then read again, not trained again"


class Incomplete(InputError):
    """Reading the output in another way is no use: the program must run again."""


class Skipped(Incomplete):
    """The program took an earlier attempt's files for a finished run."""


class FoundScore(NamedTuple):
    value: float
    source: str
    examples: list[float] | None = None
    curve: Sequence[float] = ()


def _spellings(name: str, evaluation_set: str) -> list[str]:
    if evaluation_set in (VALIDATION, TEST):
        return [name] if evaluation_set == VALIDATION else names_on_test(name)
    return [f"{evaluation_set}/{name}"]


class _Source:
    """A score file, as one study reads it."""

    def __init__(self, file: ScoreFile, benchmarks: Sequence[str]) -> None:
        self.file, self.name = file, file.name
        self.entries = dict(flattened(file.entries, benchmarks=benchmarks))
        self.log = Log(file.rows, file.name, benchmarks)
        self.earlier = Log(file.earlier_rows, file.name, benchmarks)
        self.names = [*self.entries, *self.log.names]


class ProgramReport:
    def __init__(self, folder: Path, setup: Setup) -> None:
        self._folder, self._goals, self._config = folder, setup.goals, setup.config
        self._setup, self._benchmarks = setup, list(benchmarks_in(setup.config))
        sets = (VALIDATION, TEST, *self._benchmarks)
        wanted = [x for name in sets for metric in setup.goals for x in _spellings(metric, name)]
        self._output = _read_output(folder, Output(wanted, setup.config["patterns"]))
        self._glob = glob = setup.config.get("scores")
        files, self._unread, _ = kept_files(folder, glob)
        self._sources = [_Source(x, self._benchmarks) for x in files]
        usual = (x for x in self._sources if is_usual(x.name) and not x.file.problem)
        self._searched = [] if glob else list(usual)
        self._named = [x for x in self._sources if glob and matches(x.name, glob)]
        if not glob and (folder / METRICS).exists():
            self._named = [_Source(read_score_file(folder / METRICS, METRICS), self._benchmarks)]
        self._written = {
            k: x for y in (*self._searched, *self._named) for k, x in y.entries.items()
        }

    def evaluations(self, warn: Warn) -> dict[str, Evaluation]:
        if self._output.has_crashed():
            raise Incomplete(
                "it crashed, although the command exited with code 0 (if that error is harmless, "
                "print the score after it)"
            )
        if self._glob and not self._named:
            names = [*(x.name for x in self._sources), *self._unread]
            there = f"it wrote only {', '.join(names)[:200]}" if names else "it wrote no text file"
            shared = ", outside what is shared" if self._config["shared"] else ""
            raise InputError(f"no file matches 'scores: {self._glob}'; {there}{shared}")
        return evaluations(self, self._setup, self._folder, warn)

    def score(self, metric: str, evaluation_set: str) -> tuple[float | None, list[float] | None]:
        found = self.find(metric, evaluation_set)
        return (found.value, found.examples) if found else (None, None)

    def find(self, metric: str, evaluation_set: str) -> FoundScore | None:
        names = _spellings(metric, evaluation_set)
        written = (self._written_score(x, evaluation_set) for x in names)
        printed = (self._printed_score(x) for x in names if not self._is_a_benchmarks(x))
        return next(filter(None, written), None) or next(filter(None, printed), None)

    def _printed_score(self, name: str) -> FoundScore | None:
        mentions = self._output.mentions[name]
        if (value := mentions.final()) is None or mentions.last is None:
            return None
        return FoundScore(
            value, f"printed: {' '.join((mentions.last.lead + mentions.last.text).split())}"
        )

    def _written_score(self, name: str, evaluation_set: str) -> FoundScore | None:
        """Results come before logs. A pattern overrules the files that were only searched for."""
        searched = [] if name in self._config["patterns"] else self._searched
        elsewhere = {x.name: x.entries.get(name) for x in searched if _is_of_another_split(x, name)}
        searched = [
            x for x in searched if x.name not in elsewhere and not _repeats(x, name, elsewhere)
        ]
        results, logs = ([x for x in searched if bool(x.file.rows) == y] for y in (False, True))
        if not self._named:
            self._require_printed_on_its_split(name, elsewhere)
        for sources in (self._named, results, logs):
            found = [(x, y) for x in sources if (y := self._score_in(x, name, evaluation_set))]
            if len({repr(score.value) for _, score in found}) > 1:
                raise _several_files(name, [score for _, score in found])
            if found:
                source, score = found[0]
                is_outdated = sources is not self._named and self._is_outdated(name, source, score)
                return None if is_outdated else score
        return None

    def _score_in(self, source: _Source, name: str, evaluation_set: str) -> FoundScore | None:
        file = source.name
        if source.file.problem:
            raise InputError(source.file.problem)
        if source.file.lines:
            return self._score_in_text(source.file, name)
        if name in source.entries:
            if not (isinstance(listed := source.entries[name], list) and listed):
                return FoundScore(number_in_file(name, listed, file), file)
            values = [number_in_file(name, x, file) for x in listed]
            is_curve = self._list_is_history(name, values, evaluation_set, source)
        elif values := source.log.values(name):
            is_curve = self._column_is_history(name, values, source)
        else:
            return None
        if is_curve:
            return FoundScore(values[-1], file, curve=values)
        return FoundScore(_mean(values), file, examples=values)

    def _score_in_text(self, file: ScoreFile, name: str) -> FoundScore | None:
        text = "\n".join(file.lines)
        if list(self._goals) == [name] and (alone := as_number(text)) is not None:
            return FoundScore(alone, file.name)
        output = Output([name], self._config["patterns"])
        output.feed(f"{text}\n".encode())
        value, curve = output.mentions[name].final(), output.mentions[name].curve()
        return (
            None if value is None else FoundScore(value, file.name, curve=[x.value for x in curve])
        )

    def _list_is_history(
        self, name: str, values: list[float], evaluation_set: str, source: _Source
    ) -> bool:
        if self._config["lists"] or len(self.groups(evaluation_set) or ()) == len(values):
            return bool(self._config["lists"] == "history")
        printed = [point.value for point in self._output.mentions[name].curve()]
        arguments = {key: x for key, x in self._config.items() if key.startswith("args.")}
        return is_history(name, values, printed, arguments | source.entries, source.name)

    def _column_is_history(self, name: str, values: list[float], source: _Source) -> bool:
        if source.file.is_trainer_state or source.log.is_in_order(name) or len(values) == 1:
            return True
        if not self._config["lists"]:
            raise Ambiguous(
                f"its {source.name} has {len(values)} rows with {name}, and no rising step or "
                "epoch shows which is the final one. Add 'lists: history' to the study to take "
                f"the last, or 'lists: examples' if it has a row for each example. {_NO_TRAINING}"
            )
        return bool(self._config["lists"] == "history")

    def _is_outdated(self, name: str, source: _Source, score: FoundScore) -> bool:
        """A file that was only searched for may add digits to a printed score, and no more."""
        last = self._output.mentions[name].likeliest()
        if last is None or last.value is None or _shows(last, score.value):
            return False
        # A Trainer prints all that it logs, but may evaluate again after it has saved its state.
        if source.file.is_trainer_state or not math.isfinite(last.value):
            return True
        raise Ambiguous(
            f"{name} ends at {score.value:.6g} in its {source.name}, but it printed: "
            f"{last.line.strip()[-120:]}. Add \"scores: '{source.name}'\" to the study to take the "
            f"file's, or a pattern to take the printed one. {_NO_TRAINING}"
        )

    def _require_printed_on_its_split(self, name: str, elsewhere: Mapping[str, Any]) -> None:
        """A Trainer names the test set's scores `eval_` too, unless it is told otherwise."""
        last = self._output.mentions[name].likeliest() if elsewhere else None
        for file, value in elsewhere.items():
            if last and isinstance(value, float) and _shows(last, value):
                raise Ambiguous(
                    f"the last {name} that it printed is the one in its {file}, so it may not be "
                    f"the validation split's. Name the right file under 'scores:'. {_NO_TRAINING}"
                )

    def curves(self) -> Iterator[tuple[str, Sequence[float]]]:
        """Those that its files hold. What is wrong with a file is said when it is scored."""
        for name in dict.fromkeys([*self._goals, "train_loss"]):
            with contextlib.suppress(InputError):
                if curve := self._curve(name):
                    yield name, curve

    def _curve(self, name: str) -> Sequence[float]:
        printed = self._output.mentions[name].curve() if name in self._output.mentions else []
        score = self._written_score(name, VALIDATION) if name in self._goals else None
        if score is None and printed:
            return []
        logs = [x for x in (*self._named, *self._sources) if name in x.log.names]
        if score and score.curve:
            logs = [x for x in logs if x.name == score.source]
        elif score and (score.examples or len({x.name for x in logs}) > 1):
            return []
        curve = score.curve if score else []
        if logs:
            alike = (
                x.earlier for x in self._sources if Path(x.name).name == Path(logs[0].name).name
            )
            curve = joined_curve([*alike, logs[0].log], name)
        if score and curve and printed and curve[-1] != score.value:  # of an earlier checkpoint
            return []
        return curve if len(curve) > 1 or (score and not printed) else []

    def ends_with_nan(self) -> bool:
        """Of a program that crashed, perhaps while it was writing a file."""
        for source in (*self._named, *self._searched):
            for name in self._goals:
                with contextlib.suppress(InputError):
                    found = source.entries.get(name, source.log.values(name))
                    last = found[-1:] if isinstance(found, list) else [found]
                    if any(isinstance(x, float) and not math.isfinite(x) for x in last):
                        return True
        return False

    def _is_a_benchmarks(self, name: str) -> bool:
        """`arc accuracy: 0.5` is no validation score, nor is a printed copy of `metrics.json`."""
        last = self._output.mentions[name].likeliest()
        if last is None or name in self._config["patterns"] or name not in self._goals:
            return False
        is_quoted = re.search(rf"""["']{re.escape(name)}["']""", last.lead)
        return any(
            re.search(rf"(?<!\w){re.escape(x)}(?![\w/])", last.lead)
            or (is_quoted and f"{x}/{name}" in self._written)
            for x in self._benchmarks
        )

    def groups(self, evaluation_set: str) -> list[Any] | None:
        names = ["group", "val_group"] if evaluation_set == VALIDATION else []
        found = map(self._written.get, names or _spellings("group", evaluation_set))
        return next((x for x in found if isinstance(x, list)), None)

    def lacks(self, metric: str, evaluation_set: str) -> InputError:
        name, sources = _spellings(metric, evaluation_set)[0], self._named or self._searched
        in_files = any(name in x.earlier.names for x in self._sources)
        if self._output.mentions[name].was_printed_earlier or in_files:
            return Skipped(f"it printed no {name} after it started again")
        if old := next((x.name for x in self._sources if name in x.file.foreign), None):
            there = f"the {name} in its {old} was there before the run"
        elif fullest := max(sources, key=lambda x: len(x.names), default=None):
            names = ", ".join(fullest.names)[:200]
            there = f"its {fullest.name} has {f'only {names}' if names else 'none'}"
        else:
            there = "it wrote no metrics.json"
            there += (
                f" (to read {self._unread[-1]}, name it under 'scores:')" if self._unread else ""
            )
        return InputError(f"it printed no '{name}: NUMBER', and {there}")

    def how_to_predict(self, evaluation_set: str) -> str:
        if path := find_predictions(self._folder, evaluation_set):
            return f"put lines with a label and a prediction in its {path.name}, which has none"
        return f"write {{folder}}/{file_stem(evaluation_set)}.csv, with label and prediction"


def _is_of_another_split(source: _Source, name: str) -> bool:
    """As `accuracy` in `test_results.json` is, but not `test_accuracy`."""
    split = _OF_A_SPLIT.fullmatch(source.name)
    return bool(split and name in source.entries and split[2] not in name.lower())


def _repeats(source: _Source, name: str, elsewhere: Mapping[str, Any]) -> bool:
    is_merged = source.name.endswith("all_results.json")
    return is_merged and name in source.entries and source.entries[name] in elsewhere.values()


def _shows(mention: Mention, value: float) -> bool:
    if mention.value is not None and _IN_A_TRAINERS_WORDS.search(mention.lead):
        has_four_digits = math.isclose(value, mention.value, rel_tol=5.1e-4, abs_tol=5.1e-5)
        return has_four_digits or repr(value) == repr(mention.value)
    return rounds_to(value, mention.text)


def _several_files(name: str, scores: Sequence[FoundScore]) -> Ambiguous:
    places = " and ".join(f"{x.value:.6g} in {x.source}" for x in scores[-3:])
    return Ambiguous(
        f"{name} could be more than one number: {places}. Say which file, such as "
        f"scores: '{scores[-1].source}'. {_NO_TRAINING}"
    )


def _read_output(folder: Path, output: Output) -> Output:
    output.read(folder / OUTPUT, until=read_json(folder / METRICS_TIME) or 0)
    output.crash = None  # the program went on, and wrote its scores
    output.read(folder / OUTPUT)
    output.finish()
    return output


def _mean(values: list[float]) -> float:
    return math.fsum(values) / len(values) if all(map(math.isfinite, values)) else math.nan
