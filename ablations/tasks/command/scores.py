"""A finished program's scores, from its `metrics.json` or from what it printed."""

import math
from pathlib import Path

from ablations.store.files import read_json
from ablations.tasks.command.metrics_file import is_history, number_in_file, read_metrics
from ablations.tasks.command.output import Output
from ablations.tasks.contract import Config, Evaluation, Goals
from ablations.tasks.reported_metrics import evaluation_of, names_on_test
from lightning_modules.errors import InputError

OUTPUT, METRICS = "output.txt", "metrics.json"
METRICS_TIME = "metrics-time.json"
"""How many bytes the program had printed when it last wrote its `metrics.json`, or fewer."""


class Incomplete(InputError):
    """Reading the output in another way is no use: the program must run again."""


class Skipped(Incomplete):
    """The program took an earlier attempt's files for a finished run."""


def read_scores(folder: Path, goals: Goals, config: Config) -> dict[str, Evaluation]:
    """The test split has the metrics that the program gave for it, if any."""
    names = {"valid": {x: [x] for x in goals}, "test": {x: names_on_test(x) for x in goals}}
    wanted = [x for split in names.values() for spellings in split.values() for x in spellings]
    output = _read_output(folder, Output(wanted, config["patterns"]))
    written = read_metrics(folder / METRICS)
    arguments = {key: x for key, x in config.items() if key.startswith("args.")}

    def find(metric: str, spellings: list[str]) -> float | list[float] | None:
        for name in (x for x in spellings if x in written):
            if not (isinstance(listed := written[name], list) and listed):
                return number_in_file(name, listed)
            values = [number_in_file(name, x) for x in listed]
            if config["lists"]:
                return values[-1] if config["lists"] == "history" else values
            printed = [point.value for point in output.mentions[name].curve()]
            is_curve = is_history(name, values, printed, arguments | written)
            return values[-1] if is_curve else values
        finals = (output.mentions[name].final() for name in spellings)
        return next((x for x in finals if x is not None), None)

    evaluations = {}
    for split, spelled in names.items():
        found = {metric: find(metric, spellings) for metric, spellings in spelled.items()}
        if split == "valid" and (absent := [name for name, x in found.items() if x is None]):
            if output.mentions[absent[0]].was_printed_earlier:
                raise Skipped(f"it printed no {absent[0]} after it started again")
            there = f"its metrics.json has only {', '.join(written)[:200]}" if written else ""
            raise InputError(
                f"it printed no '{absent[0]}: NUMBER', and {there or 'it wrote no metrics.json'}"
            )
        examples = {name: x for name, x in found.items() if isinstance(x, list)}
        scores = {
            name: _mean(x) if isinstance(x, list) else x
            for name, x in found.items()
            if x is not None
        }
        if scores:
            evaluations[split] = evaluation_of(scores, examples)
    return evaluations


def _read_output(folder: Path, output: Output) -> Output:
    output.read(folder / OUTPUT, until=read_json(folder / METRICS_TIME) or 0)
    output.crash = None  # the program went on, and wrote its scores
    output.read(folder / OUTPUT)
    output.finish()
    if output.has_crashed():
        raise Incomplete(
            "it crashed, although the command exited with code 0 (if that error is harmless, "
            "print the score after it)"
        )
    return output


def _mean(values: list[float]) -> float:
    return math.fsum(values) / len(values) if all(map(math.isfinite, values)) else math.nan
