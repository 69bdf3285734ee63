"""What lm-evaluation-harness writes: results_TIME.json, and samples_TASK_TIME.jsonl beside it."""

import json
import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ablations.compare.lines import RUN, VARIANT, Lines
from ablations.compare.metric_names import Goal
from ablations.compare.names import suggestion
from ablations.compare.numbers import read_scores
from ablations.compare.options import Layout
from ablations.compare.table_files import joined, record_frame
from lightning_modules.data.readers.files import ascii_head
from lightning_modules.data.readers.json_rows import json_values
from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import Reading, TypedCell, listed
from lightning_modules.errors import InputError

_RESULTS = "results*.json"


@dataclass(frozen=True)
class _Benchmark:
    """A task, or a group of tasks that has a score of its own, in one results file."""

    name: str
    file: Path
    content: Mapping[str, Any]

    def stated(self, section: str) -> Mapping[str, Any]:
        found = (self.content.get(section) or {}).get(self.name)
        return found if isinstance(found, dict) else {}

    @property
    def keys(self) -> list[str]:
        """Such as `acc,none`: a metric and a filter."""
        return [x for x in self.stated("results") if "," in x and "_stderr," not in x]

    @property
    def parts(self) -> list["_Benchmark"]:
        names = (self.content.get("group_subtasks") or {}).get(self.name) or []
        return [replace(self, name=name) for name in names if name != self.name]

    def tasks(self) -> list["_Benchmark"]:
        return [task for part in self.parts for task in part.tasks()] or [self]

    def scored(self) -> list["_Benchmark"]:
        return [self] if self.keys else [x for part in self.parts for x in part.scored()]


def is_lm_eval(path: Path) -> bool:
    if path.is_dir():
        return any(path.rglob(_RESULTS))
    is_named = re.fullmatch(r"results_\d{4}-\d\d-\d\dT.*\.json", path.name)
    return bool(is_named or re.match(r'\{\s*"results"\s*:\s*\{[^}]*"\w+,[\w-]+"', ascii_head(path)))


def read_lm_eval(
    variants: Mapping[str, Sequence[Path]], layout: Layout, warnings: list[str]
) -> Lines:
    """Each folder or results file is one run."""
    if layout.by or layout.across or layout.example or layout.pool:
        raise InputError(
            "--by, --across, --example and --pool do not go with lm-evaluation-harness's output."
        )
    runs = {(name, x): _benchmarks(x) for name, paths in variants.items() for x in paths}
    _refuse_repeated_evaluations(runs)
    found = [(run, x) for run, benchmarks in runs.items() for x in benchmarks]
    known = sorted({key for _, x in found for key in x.keys})
    for metric in layout.metrics:
        if not any(_key(x, metric) for _, x in found):
            names = sorted({key.removesuffix(",none") for key in known})
            raise InputError(f"No task has the metric '{metric}'. {suggestion(metric, names)}")
    keys = [{m: key for m in layout.metrics if (key := _key(x, m))} for _, x in found]
    if without := sorted({x.name for (_, x), own in zip(found, keys, strict=True) if not own}):
        warnings.append(f"Left out {listed(without)}, without {' or '.join(layout.metrics)}.")

    reported, samples, facts = [], [], {}  # type: ignore[var-annotated]
    for ((variant, path), benchmark), own in zip(found, keys, strict=True):
        if own:
            _refuse_other_examples(benchmark, own, facts, warnings)
            labels = {VARIANT: variant, RUN: str(path), "task": benchmark.name}
            scores = {name: benchmark.stated("results")[key] for name, key in own.items()}
            line = record_frame([(benchmark.name, scores)], [], f"{benchmark.file}: ", str(path))
            reported.append(line.assign(**labels))
            samples.append((benchmark, _samples(benchmark, own, labels)))

    layout = replace(layout, by=(VARIANT,), across=("task",))
    if lacking := [benchmark for benchmark, frame in samples if frame is None]:
        warnings.append(
            f"{lacking[0].file} has no samples whose mean is its score on {lacking[0].name}, so "
            "examples are not paired. The harness writes samples with --log_samples."
        )
    else:
        layout = replace(layout, example=("subtask", "doc_id"))
    frame = joined(reported if lacking else [frame for _, frame in samples])
    goals = _goals([x for _, x in found], layout.metrics)
    return Lines(frame, layout, "lm-evaluation-harness", goals, are_benchmarks=True)


def _benchmarks(path: Path) -> list[_Benchmark]:
    """A folder may hold several results files, if they are of one model on different tasks."""
    found: dict[str, _Benchmark] = {}
    for file in sorted(path.rglob(_RESULTS)) if path.is_dir() else [path]:
        content = _content(file)
        everything = [_Benchmark(name, file, content) for name in content["results"]]
        inner = {part.name for group in everything for part in group.parts}
        for benchmark in (x for top in everything if top.name not in inner for x in top.scored()):
            for other in (found.get(benchmark.name), next(iter(found.values()), None)):
                if other and other.file != file and (
                    other.name == benchmark.name or _model(other) != _model(benchmark)
                ):  # fmt: skip
                    raise InputError(
                        f"{path} holds several evaluations: {other.file} and {file}. Give the "
                        "results file that should count in place of the folder."
                    )
            found[benchmark.name] = benchmark
    if not found:
        raise InputError(f"{path} holds no scores from lm-evaluation-harness 0.4 or later.")
    return list(found.values())


def _content(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(open_text(file, Reading(None)).whole("It is no results file."))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not valid JSON ({error}).") from None
    if not isinstance(content, dict) or not isinstance(content.get("results"), dict):
        raise InputError(f"{file} has no 'results', so lm-evaluation-harness did not write it.")
    return content


def _model(benchmark: _Benchmark) -> object:
    config = benchmark.content.get("config") or {}
    return benchmark.content.get("model_name"), config.get("model_args")


def _key(benchmark: _Benchmark, metric: str) -> str | None:
    found = [key for key in benchmark.keys if metric in (key, key.partition(",")[0])]
    if len(found) > 1:
        choices = " or ".join(f"--metric {shlex.quote(key)}" for key in found)
        raise InputError(
            f"{benchmark.file}: {benchmark.name} has {metric} under several filters. "
            f"Choose one: {choices}."
        )
    return found[0] if found else None


def _goals(benchmarks: Sequence[_Benchmark], metrics: Sequence[str]) -> dict[str, Goal | None]:
    goals: dict[str, Goal | None] = {}
    for metric in metrics:
        name = metric.partition(",")[0]
        if said := {x.stated("higher_is_better").get(name) for x in benchmarks} - {None}:
            goals[metric] = None if len(said) > 1 else "max" if said.pop() else "min"
    return goals


def _refuse_repeated_evaluations(runs: Mapping[tuple[str, Path], Sequence[_Benchmark]]) -> None:
    """One checkpoint that was evaluated twice would pass for two seeds that agree."""
    seen: dict[object, Path] = {}
    for (variant, path), benchmarks in runs.items():
        first = benchmarks[0]
        scores = repr([x.stated("results") for x in benchmarks])
        for sign in (scores, (first.file.parent, repr(_model(first)))):
            if (other := seen.setdefault((variant, sign), path)) != path:
                raise InputError(
                    f"{path} and {other} seem to evaluate the same model, so they are not two "
                    f"seeds. Give '{variant}' only one of them, or their folder if their tasks "
                    "differ."
                )


def _refuse_other_examples(
    benchmark: _Benchmark, keys: Mapping[str, str], first: dict[str, Any], warnings: list[str]
) -> None:
    """`first` keeps each benchmark's first evaluation, with its keys."""
    other, other_keys = first.setdefault(benchmark.name, (benchmark, keys))
    both = f"{benchmark.name} differs between {other.file} and {benchmark.file}"
    sizes, shots = (
        [
            {task.name: (x.content.get(key) or {}).get(task.name) for task in x.tasks()}
            for x in (other, benchmark)
        ]
        for key in ("n-samples", "n-shot")
    )
    if sizes[0] != sizes[1]:
        raise InputError(f"{both} in its number of examples. Evaluate both with the same --limit.")
    if any(other_keys.get(name, key) != key for name, key in keys.items()):
        raise InputError(f"{both} in its filter. Evaluate both with the same one.")
    if shots[0] != shots[1]:
        warnings.append(f"{both} in its number of few-shot examples.")


def _samples(
    benchmark: _Benchmark, keys: Mapping[str, str], labels: Mapping[str, str]
) -> pd.DataFrame | None:
    """None unless each score is their mean, which a perplexity or a corpus's BLEU is not."""
    time, frames = benchmark.file.stem.rpartition("_")[2], []
    for task in benchmark.tasks():
        if not (file := benchmark.file.parent / f"samples_{task.name}_{time}.jsonl").is_file():
            return None
        if not (records := list(_documents(file, keys))):
            return None
        frames.append(record_frame(records, [], f"{file}:", str(file)).assign(subtask=task.name))
    frame = joined(frames)
    for name, key in keys.items():
        score = benchmark.stated("results")[key]
        if name not in frame or not isinstance(score, int | float):
            return None
        if not math.isclose(np.mean(read_scores(frame, name)), score, rel_tol=1e-6, abs_tol=1e-9):
            return None
    return frame.assign(**labels)


def _documents(file: Path, keys: Mapping[str, str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The file has a line for each document and filter."""
    documents: dict[str, tuple[int, dict[str, Any]]] = {}
    for number, line in json_values(file, Reading(None)):
        if not isinstance(line, dict) or "doc_id" not in line:
            raise InputError(f"{file}:{number}: a sample must be an object with a doc_id.")
        ids = {name: line.get(name, "") for name in ("doc_id", "doc_hash")}
        for name, key in keys.items():
            metric, _, chosen = key.partition(",")
            if line.get("filter", chosen) == chosen and isinstance(
                line.get(metric), TypedCell | bool
            ):
                documents.setdefault(str(ids["doc_id"]), (number, ids))[1][name] = line[metric]
    yield from documents.values()
