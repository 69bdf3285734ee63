"""From a study's name or file, and the command line's overrides, to its base."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ablations.study.changes import (
    Layer,
    Setting,
    add_once,
    anchored,
    blaming,
    flatten,
    layered,
    multiplied,
    values,
)
from ablations.study.document import Document, parse_document, read_document
from ablations.study.schema import Scale, StudyFile, validate_study
from ablations.study.shipped import SCALES, scale_file, shipped_studies
from ablations.tasks import Config, Task, task_named
from ablations.validation import describe_error, suggestion
from lightning_modules.errors import InputError


@dataclass(frozen=True)
class Overrides:
    scale: str | None = None
    data: str | Path | None = None
    languages: str | Sequence[str] | None = None
    seeds: int | Sequence[int] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self != Overrides()

    def flags(self) -> list[str]:
        languages = self.languages
        if languages is not None and not isinstance(languages, str):
            languages = ",".join(languages)
        named = {"scale": self.scale, "data": self.data, "languages": languages}
        named["seeds"] = str(self.seeds) if isinstance(self.seeds, int) else None
        flags = [part for key, x in named.items() if x is not None for part in (f"--{key}", str(x))]
        for key, value in self.settings.items():
            flags += ["--set", f"{key}={'null' if value is None else value}"]
        return flags


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE`, with the value as a study file would have it."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as model.layers=2.")
        settings[key.strip()] = parse_document(text, f"--set {assignment}", (key.strip(),)).value
    return settings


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
    departures: Sequence[str]
    seeds: Sequence[int]
    base: Layer

    def resolve(self, layer: Layer, row: str = "base") -> Config:
        with blaming(layer, self.document.name, row):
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


def read_study(study: str | Path, folder: Path = Path()) -> tuple[Path, Document, StudyFile]:
    path = find_study(study, folder)
    document = read_document(path, path.name if path in shipped_studies().values() else str(path))
    return path.absolute(), document, validate_study(document)


def read_scale(name: str, place: str) -> tuple[Scale, Layer]:
    if name not in SCALES:
        hint = suggestion(name, SCALES) or f" There are {', '.join(SCALES)}."
        raise InputError(f"{place}: unknown scale '{name}'.{hint}")
    document = read_document(scale_file(name), f"the scale {name}")
    scale = Scale.model_validate(document.value)
    layer = flatten(document, ("base",), scale.base)
    return scale, {key: replace(setting, preset=True) for key, setting in layer.items()}


def load_study(study: str | Path, overrides: Overrides, folder: Path = Path()) -> Study:
    path, document, file = read_study(study, folder)
    pair = (
        overrides.languages
        if isinstance(overrides.languages, str)
        else "-".join(overrides.languages or ())
    )
    if other := file.by_languages.get(pair.lower().replace(",", "-")):
        _, document, file = read_study(other, path.parent)
    own = flatten(document, ("data",), file.data, "data.")
    add_once(own, flatten(document, ("base",), file.base))
    if file.module is None:
        place = "--scale" if overrides.scale else document.place("scale")
        scale = (overrides.scale or file.scale or "quick").lower()
        preset, base = read_scale(scale, place)
        departures = preset.departures
    else:
        scale, base, departures = None, {}, []
        classes = {"module": file.module, "datamodule": file.datamodule}
        add_once(own, flatten(document, (), {key: x for key, x in classes.items() if x}))
    _check_kind(document, file, overrides)
    for name in file.scales:
        read_scale(name, document.place("scales", name))
    at_scale = flatten(document, ("scales", scale or ""), file.scales.get(scale or "", {}))

    shown = path.stem if path in shipped_studies().values() else document.name
    loaded = Study(
        name=file.name or path.stem,
        path=path,
        document=document,
        file=file,
        overrides=overrides,
        command=shlex.join(["ablate", "run", shown, *overrides.flags()]),
        task=task_named("translation" if file.module is None else "module", file.metrics),
        scale=scale,
        departures=departures,
        seeds=_seeds(file, overrides),
        base=base,
    )
    for layer in (anchored(own, path.parent), anchored(at_scale, path.parent), _given(overrides)):
        loaded = _with_layer(loaded, layer)
    return loaded


def load_included(study: Study) -> dict[str, Study]:
    """At the study's scale and with its flags; on its data, if it names any."""
    own = {
        key: x.value for key, x in study.base.items() if key.startswith("data.") and not x.preset
    }
    overrides = replace(
        study.overrides, scale=study.scale, settings={**own, **study.overrides.settings}
    )
    included = {}
    for name in study.file.include:
        try:
            included[name] = load_study(name, overrides, study.path.parent)
        except InputError as error:
            raise InputError(f"{study.document.place('include')}: {error}") from None
        if included[name].file.include or included[name].file.computed:
            place = study.document.place("include")
            raise InputError(
                f"{place}: an included study must train its own rows, and include none."
            )
    return included


def _with_layer(study: Study, layer: Layer) -> Study:
    return replace(
        study, base=layered(study.base, multiplied(layer, lambda: study.resolve(study.base)))
    )


def _check_kind(document: Document, file: StudyFile, overrides: Overrides) -> None:
    if file.module is None:
        for key in ("datamodule", "metrics"):
            if getattr(file, key):
                raise InputError(f"{document.place(key)}: '{key}' goes with your own 'module'.")
    elif not file.metrics:
        raise InputError(
            f"{document.place('module')}: name what the module logs, such as "
            "'metrics: {val_loss: min}'."
        )
    elif file.scale or overrides.scale:
        place = "--scale" if overrides.scale else document.place("scale")
        raise InputError(f"{place}: scales are presets of the translator, not of your own module.")


def _seeds(file: StudyFile, overrides: Overrides) -> list[int]:
    if overrides.seeds is None:
        return file.seeds
    wanted = overrides.seeds if isinstance(overrides.seeds, int) else list(overrides.seeds)
    try:
        return StudyFile.model_validate({"seeds": wanted}).seeds
    except ValidationError as error:
        raise InputError(describe_error("--seeds", error.errors()[0])) from None


def _given(overrides: Overrides) -> Layer:
    layer = flatten(Document("--set", ""), (), overrides.settings)
    if overrides.data is not None:
        layer["data.path"] = Setting(str(overrides.data), "--data")
    if overrides.languages is not None:
        layer["data.languages"] = Setting(overrides.languages, "--languages")
    return anchored(layer, Path.cwd())
