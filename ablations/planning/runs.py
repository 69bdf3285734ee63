"""From a study's rows to its plan: reads the data, gives each run its id, checks the rest."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ablations.planning.ids import identify
from ablations.records.plan import Plan, PlannedMetric, PlannedRow, Setup
from ablations.records.validation import suggestion
from ablations.study.changes import Layer, anchor_value, blaming
from ablations.study.loading import Study
from ablations.study.rows import Row, grid_axes
from ablations.study.schema import Claim
from ablations.tasks import Config
from lightning_modules.errors import InputError


def lacks_data(study: Study, config: Config) -> bool:
    has_data = study.scale == "demo" or config.get("data.path") or config.get("data.hub")
    return bool(study.file.needs_data and not has_data)


def set_up(study: Study, settings: Layer, name: str, cache: Path) -> Setup:
    config = study.resolve(settings, name)
    if lacks_data(study, config):
        raise InputError(f"{study.name} needs {study.file.needs_data}: add --data FOLDER.")
    with blaming(settings, study.document.name, name):
        return study.task.set_up(config, cache)


def cautions(study: Study, rows: Sequence[Row]) -> list[str]:
    found = []
    for row in rows:
        chosen = [key for key, setting in row.settings.items() if not setting.preset]
        with blaming(row.settings, study.document.name, row.name):
            found += study.task.cautions(row.config, chosen)
    return list(dict.fromkeys(found))


def require_known(
    study: Study, kind: str, name: str, known: Iterable[str], *address: str | int
) -> None:
    known = list(known)
    if name not in known:
        hint = suggestion(name, known) or f" There are: {', '.join(known)}."
        raise InputError(f"{study.document.place(*address)}: there is no {kind} '{name}'.{hint}")


def _metrics(study: Study, base: Setup) -> list[PlannedMetric]:
    metrics, file = study.task.metrics(base), study.file
    names = [metric.name for metric in metrics]
    for name in file.show:
        require_known(study, "metric", name, names, "show")
    for name in file.margin:
        require_known(study, "metric", name, names, "margin", name)
    for row, figures in file.paper.items():
        for name in figures:
            require_known(study, "metric", name, names, "paper", row, name)
    if file.tune and file.tune.metric:
        require_known(study, "metric", file.tune.metric, names, "tune", "metric")
    return [m.model_copy(update={"extra": False}) if m.name in file.show else m for m in metrics]


def _split(study: Study, base: Setup) -> tuple[str, list[str]]:
    wanted = study.file.split or ("test" if study.file.tune else "valid")
    if wanted not in base.splits and study.file.split:
        raise InputError(f"{study.document.place('split')}: {base.data_label} has no test split.")
    split = wanted if wanted in base.splits else "valid"
    if study.file.tune and split == "valid":
        return split, [
            "The table shows the split that the rows were tuned on, which flatters them."
        ]
    return split, []


def _anchored(study: Study, claim: Claim) -> dict[str, Any]:
    return claim.model_dump() | {"computed": anchor_value("", claim.computed, study.path.parent)}


def plan_study(study: Study, rows: Sequence[Row], cache: Path) -> Plan:
    """Tuned rows have no runs yet, nor have those of a task's outline."""
    file, names = study.file, [row.name for row in rows]
    warnings = cautions(study, rows)
    groups = {row: heading for heading, members in file.groups.items() for row in members}
    for row_name, heading in groups.items():
        require_known(study, "row", row_name, names, "groups", heading)
    for row_name in file.tune.rows if file.tune else ():
        require_known(study, "row", row_name, names, "tune", "rows")
    setups = [set_up(study, row.settings, row.name, cache) for row in rows]
    split, split_warnings = _split(study, setups[0])
    setting = ", ".join(filter(None, [study.scale, setups[0].data_label]))
    return Plan(
        name=study.name,
        title=f"{study.name} ({setting})",
        split=split,
        metrics=_metrics(study, setups[0]),
        rows=[
            PlannedRow(
                name=row.name,
                changes=row.changes,
                setup=setup,
                runs=[]
                if (file.tune and file.tune.covers(row.name)) or not setup.training_identity
                else [identify(setup, seed) for seed in study.seeds],
                paper=file.paper.get(row.name, {}),
                group=groups.get(row.name),
                cell=None if row.cell is None else list(row.cell),
            )
            for row, setup in zip(rows, setups, strict=True)
        ],
        source=str(study.path),
        scale=study.scale,
        margins=file.margin,
        grid=grid_axes(study, list(rows)),
        tune=file.tune.model_dump() if file.tune else None,
        quoted={name: figures for name, figures in file.paper.items() if name not in names},
        claims=[_anchored(study, claim) for claim in file.claims],
        notes=file.notes,
        warnings=[*warnings, *split_warnings],
        command=study.command,
        study_text=study.document.text,
    )


def prepare_data(study: Study, rows: Sequence[Row], plan: Plan, cache: Path) -> list[str]:
    """The last checks before training, and notes on what was guessed or dropped."""
    notes = []
    for row, planned in zip(rows, plan.rows, strict=True):
        with blaming(row.settings, study.document.name, row.name):
            notes += [*planned.setup.notes, *study.task.prepare(planned.setup, cache)]
    return list(dict.fromkeys(notes))
