"""From a study's name or file, and the command line's overrides, to its baseline."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ablations.records.validation import describe_error, suggestion
from ablations.study.changes import (
    Layer,
    Setting,
    add_once,
    anchor_value,
    anchored,
    flatten,
    layered,
    locating_errors,
    multiplied,
    values,
)
from ablations.study.dicts import read_dict
from ablations.study.document import Document, read_document
from ablations.study.omissions import without_variants
from ablations.study.overrides import Overrides
from ablations.study.schema import Rounds, Scale, StudyFile, validate_study
from ablations.study.shipped import SCALES, scale_file, shipped_studies
from ablations.tasks.abilities import (
    HasFileKeys,
    HasOutline,
    HasPresets,
    RunsBesideTheStudy,
    ScoresBenchmarks,
)
from ablations.tasks.benchmarks import BENCHMARKS
from ablations.tasks.contract import Config, Task
from ablations.tasks.registry import TASKS, Outline, is_known, load_task
from lightning_modules.errors import InputError

Given = str | Path | Mapping[str, Any]
"""A study by its name, its file or its keys."""


@dataclass(frozen=True)
class Study:
    name: str
    path: Path
    document: Document
    file: StudyFile
    overrides: Overrides
    command: str
    task: Task
    scale: str | None
    seeds: Sequence[int]
    """With sequential testing, all that a variant may get."""
    rounds: Rounds | None
    base: Layer
    listed: Sequence[str] = ()
    """The names under `variants`, with those that --without has taken from `file`."""

    @property
    def first_seeds(self) -> Sequence[int]:
        return self.seeds[: self.rounds.min] if self.rounds else self.seeds

    @property
    def pointer(self) -> str:
        is_shipped_table = self.file.paper and self.path in shipped_studies().values()
        if not (self.scale and is_shipped_table and self.base["train.steps"].preset):
            return ""
        assert isinstance(self.task, HasPresets)
        return read_scale(self.scale, "", self.task.presets)[0].beside_the_paper

    def with_layer(self, layer: Layer) -> "Study":
        concrete = multiplied(layer, lambda: self.resolve(self.base))
        return replace(self, base=layered(self.base, concrete))

    def resolve(self, layer: Layer, row: str = "base") -> Config:
        with locating_errors(layer, self.document.name, row):
            return self.task.resolve(values(layer))


def find_study(study: str | Path, folder: Path = Path()) -> Path:
    shipped = shipped_studies()
    if isinstance(study, str) and study in shipped:
        return shipped[study]
    for path in (folder / study, folder / f"{study}.yaml", folder / f"{study}.yml"):
        try:
            if path.is_file():
                return path
        except OSError:
            break
    hint = suggestion(str(study), shipped) or " `ablate list` shows the shipped ones."
    raise InputError(f"'{study}' is neither a file nor a shipped study.{hint}")


def read_study(study: Given, folder: Path = Path()) -> tuple[Path, Document, StudyFile]:
    if isinstance(study, Mapping):
        path, document = read_dict(study)
        return path, document, validate_study(document)
    path = find_study(study, folder)
    document = read_document(path, path.name if path in shipped_studies().values() else str(path))
    return path.absolute(), document, validate_study(document)


def read_scale(name: str, place: str, presets: str = ".") -> tuple[Scale, Layer]:
    if name not in SCALES:
        hint = suggestion(name, SCALES) or f" There are {', '.join(SCALES)}."
        raise InputError(f"{place}: unknown preset '{name}'.{hint}")
    document = read_document(scale_file(f"{presets}/{name}"), f"the preset {name}")
    scale = Scale.model_validate(document.value)
    layer = flatten(document, ("base",), scale.base)
    return scale, {key: replace(setting, preset=True) for key, setting in layer.items()}


def load_study(
    study: Given, overrides: Overrides, folder: Path = Path(), outline: bool = False
) -> Study:
    """An `outline` runs none of the user's code."""
    path, document, file = read_study(study, folder)
    pair = (
        overrides.languages
        if isinstance(overrides.languages, str)
        else "-".join(overrides.languages or ())
    )
    if other := file.by_languages.get(pair.lower().replace(",", "-")):
        _, document, file = read_study(other, path.parent)
    listed, file = list(file.variants), without_variants(file, overrides.without)
    own = flatten(document, ("data",), file.data, "data.")
    add_once(own, flatten(document, ("base",), file.base))
    task, scale, base = _task(document, file, path.parent, outline), None, {}
    place = "--scale" if overrides.scale else document.place("scale")
    if isinstance(task, HasPresets):
        scale = (overrides.scale or file.scale or "quick").lower()
        base = read_scale(scale, place, task.presets)[1]
    elif file.scale or overrides.scale:
        raise InputError(
            f"{place}: presets are for the built-in models, not for your own {task.name}."
        )
    if isinstance(task, RunsBesideTheStudy):
        base |= {key: Setting(x, document.name, True) for key, x in task.implied(path).items()}
    keys = {key: getattr(file, key) for key in _file_keys(task)}
    add_once(own, {key: Setting(x, document.place(key)) for key, x in keys.items() if x or x == 0})
    add_once(own, _benchmarks(document, file, task, path.parent))
    for name in file.scales:
        read_scale(name, document.place("scales", name))
    at_scale = flatten(document, ("scales", scale or ""), file.scales.get(scale or "", {}))

    shown = path.stem if path in shipped_studies().values() else document.name
    command, seeds = (
        shlex.join(["ablate", "run", shown, *overrides.flags()]),
        _seeds(file, overrides),
    )
    loaded = Study(
        name=file.name or path.stem,
        path=path,
        document=document,
        file=file,
        overrides=overrides,
        command="ablations.run(study)" if isinstance(study, Mapping) else command,
        task=task.outline() if outline and isinstance(task, HasOutline) else task,
        scale=scale,
        seeds=list(range(1, seeds.max + 1)) if isinstance(seeds, Rounds) else seeds,
        rounds=seeds if isinstance(seeds, Rounds) else None,
        base=base,
        listed=listed,
    )
    for layer in (anchored(own, path.parent), anchored(at_scale, path.parent), _given(overrides)):
        loaded = loaded.with_layer(layer)
    return loaded


def _file_keys(task: Task) -> Sequence[str]:
    return task.file_keys if isinstance(task, HasFileKeys) else ()


def _benchmarks(document: Document, file: StudyFile, task: Task, folder: Path) -> Layer:
    if file.average and not (file.across or file.benchmarks):
        place = document.place("average")
        raise InputError(f"{place}: an Average needs the settings of 'across', or 'benchmarks'.")
    for metric in file.metrics:
        benchmark, _, rest = metric.partition("/")
        if rest and benchmark in file.benchmarks:
            raise InputError(
                f"{document.place('metrics', metric)}: {benchmark} is a benchmark, so list the "
                f"metric as '{rest}'."
            )
    if not (file.benchmarks and isinstance(task, ScoresBenchmarks)):
        return {}
    data = {name: anchor_value("data.path", x, folder) for name, x in file.benchmarks.items()}
    return {BENCHMARKS: Setting(data, document.place(BENCHMARKS))}


def _task(document: Document, file: StudyFile, folder: Path, outline: bool) -> Task:
    name = file.task or next((x for x in TASKS if getattr(file, x, None)), next(iter(TASKS)))
    name = name.strip().lower() if name.strip().lower() in TASKS else anchor_value("", name, folder)
    if not is_known(name):
        hint = suggestion(name, TASKS) or f" There are {', '.join(TASKS)}, and ./file.py:Class."
        raise InputError(f"{document.place('task')}: unknown task '{name}'.{hint}")
    try:
        task = (Outline if outline and name not in TASKS else load_task)(name, file.metrics)
    except InputError as error:
        raise InputError(f"{document.place('task')}: {error}") from None
    for other in TASKS:
        for key in _file_keys(load_task(other, {})):
            if getattr(file, key) and key not in _file_keys(task):
                raise InputError(f"{document.place(key)}: '{key}' goes with your own '{other}'.")
    if file.metrics and isinstance(task, HasPresets):
        raise InputError(f"{document.place('metrics')}: 'metrics' goes with your own code.")
    if name in _file_keys(task) and not (file.metrics and getattr(file, name)):
        raise InputError(
            f"{document.place(name)}: name your {name} and what it reports, such as "
            "'metrics: {val_loss: min}'."
        )
    return task


def _seeds(file: StudyFile, overrides: Overrides) -> list[int] | Rounds:
    seeds, given = file.seeds, overrides.seeds
    if given is not None:
        try:
            wanted = given if isinstance(given, int | str | dict) else list(given)
            seeds = StudyFile.model_validate({"seeds": wanted}).seeds
        except ValidationError as error:
            raise InputError(describe_error("--seeds", error.errors()[0])) from None
    if not isinstance(seeds, Rounds):
        if overrides.settle:
            raise InputError("--settle goes with sequential testing, such as --seeds 3..20.")
        return seeds
    in_file = file.seeds.settle if isinstance(file.seeds, Rounds) else []
    return seeds.model_copy(update={"settle": list(overrides.settle) or seeds.settle or in_file})


def _given(overrides: Overrides) -> Layer:
    layer = flatten(Document("--set", ""), (), overrides.settings)
    if overrides.data is not None:
        layer["data.path"] = Setting(str(overrides.data), "--data")
    if overrides.languages is not None:
        layer["data.languages"] = Setting(overrides.languages, "--languages")
    return anchored(layer, Path.cwd())
