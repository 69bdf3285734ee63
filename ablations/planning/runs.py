"""From a study's variants to its plan: reads the data, gives each run its id, checks the rest."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ablations.analysis.sequential import looks_between
from ablations.planning.ids import identify
from ablations.records.plan import Plan, PlannedMetric, PlannedRow, Setup
from ablations.records.results import TEST, VALIDATION, Metric
from ablations.records.validation import suggestion
from ablations.store.store import Store
from ablations.study.changes import Layer, anchor_value, locating_errors
from ablations.study.loader import Study
from ablations.study.schema import Claim
from ablations.study.variants import Row, grid_axes, left_out
from ablations.tasks.abilities import Cautions, Continues, Prepares
from ablations.tasks.contract import Config
from ablations.tasks.registry import with_its_source
from lightning_modules.errors import InputError

FLATTERED = (
    "The table shows the validation split, which flatters what was tuned or chosen on it. "
    "A test split would not."
)
ONE_PARENT = (
    "All runs continue one parent, so the verdicts hold for that checkpoint, and may not for a "
    "parent with another seed."
)


def lacks_data(study: Study, config: Config) -> bool:
    has_data = study.scale == "demo" or config.get("data.path") or config.get("data.hub")
    return bool(study.file.needs_data and not has_data)


def _own_setup(study: Study, settings: Layer, name: str, cache: Path) -> Setup:
    config = study.resolve(settings, name)
    if lacks_data(study, config):
        raise InputError(f"{study.name} needs {study.file.needs_data}: add --data FOLDER.")
    with locating_errors(settings, study.document.name, name):
        return with_its_source(study.task, study.task.set_up(config, cache))


def _with_parent(study: Study, setup: Setup, row: Row, cache: Path) -> Setup:
    if row.parent is None or not setup.training_identity:
        return setup
    if not isinstance(study.task, Continues):
        raise InputError(f"{row.parent.place}: this task cannot continue from a parent.")
    unscored = {"is_parent": True, "splits": []}
    parent = _own_setup(study, row.parent.settings, "parent", cache).model_copy(update=unscored)
    with locating_errors(row.parent.settings | row.settings, row.parent.place, row.name):
        study.task.require_fit(setup, parent)
    seed = study.seeds[0] if study.file.share_parent else None
    return setup.model_copy(update={"parent": parent, "parent_seed": seed})


def set_up(study: Study, row: Row, cache: Path) -> Setup:
    setup = _with_parent(study, _own_setup(study, row.settings, row.name, cache), row, cache)
    for benchmark in study.file.benchmarks if setup.training_identity else ():
        require_known(study, "evaluation set", benchmark, setup.splits, "benchmarks")
    if (tune := study.file.tune) and study.file.benchmarks and setup.goals:
        # Any other metric may be one that only the benchmarks have.
        objective = tune.metric or next(iter(setup.goals))
        return setup.model_copy(update={"details": setup.details | {"objective": objective}})
    return setup


def cautions(study: Study, rows: Sequence[Row]) -> list[str]:
    if not isinstance(study.task, Cautions):
        return []
    found = []
    for row in (*rows, *filter(None, (row.parent for row in rows))):
        chosen = [key for key, setting in row.settings.items() if not setting.preset]
        with locating_errors(row.settings, study.document.name, row.name):
            found += study.task.cautions(row.config, chosen)
    return list(dict.fromkeys(found))


def require_known(
    study: Study, kind: str, name: str, known: Iterable[str], *address: str | int
) -> None:
    _require(study.document.place(*address), kind, name, list(known))


def require_metric(flag: str, name: str, metrics: Iterable[PlannedMetric | Metric]) -> None:
    _require(flag, "metric", name, [metric.name for metric in metrics])


def _require(place: str, kind: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        hint = suggestion(name, known) or f" There are: {', '.join(known)}."
        raise InputError(f"{place}: there is no {kind} '{name}'.{hint}")


def _metrics(study: Study, bases: Sequence[Setup]) -> list[PlannedMetric]:
    metrics = list({x.name: x for base in bases for x in study.task.metrics(base)}.values())
    file = study.file
    names = [metric.name for metric in metrics]
    for name in file.show:
        require_known(study, "metric", name, names, "show")
    for name in file.margin:
        require_known(study, "metric", name, names, "margin", name)
    for row, figures in file.paper.items():
        for name in figures:
            require_known(study, "metric", name, names, "paper", row, name)
    for name in study.rounds.settle if study.rounds else ():
        if name in study.overrides.settle:
            require_metric("--settle", name, metrics)
        require_known(study, "metric", name, names, "seeds", "settle")
    if file.tune and file.tune.metric:
        require_known(study, "metric", file.tune.metric, names, "tune", "metric")
        if metrics[names.index(file.tune.metric)].needs_a_benchmark:
            raise InputError(
                f"{study.document.place('tune', 'metric')}: only benchmarks have "
                f"{file.tune.metric}, and tuning sees only the validation split."
            )
    shown = [*file.show, *(study.rounds.settle if study.rounds else ())]
    return [m.model_copy(update={"extra": False}) if m.name in shown else m for m in metrics]


def _settled_metrics(study: Study, metrics: Sequence[PlannedMetric]) -> list[str]:
    if study.rounds is None:
        return []
    wanted = study.rounds.settle or study.file.margin
    return [metric.name for metric in metrics if metric.name in wanted] or [metrics[0].name]


def _split(study: Study, bases: Sequence[Setup], setups: Sequence[Setup]) -> tuple[str, list[str]]:
    is_chosen = study.file.tune or any(setup.chosen_on_validation for setup in setups)
    wanted = study.file.split or (TEST if is_chosen else VALIDATION)
    lacking = [base.data_label for base in bases if wanted not in base.splits]
    if lacking and study.file.split:
        raise InputError(f"{study.document.place('split')}: {lacking[0]} has no {wanted} split.")
    split = VALIDATION if lacking else wanted
    return split, [FLATTERED] if is_chosen and split == VALIDATION else []


def with_reported_split(study: Study, store: Store, plan: Plan) -> Plan:
    """A user's code shows only by its runs whether it reports on the test split."""
    if study.file.split or plan.split == VALIDATION:
        return plan
    records = (store.folder(run).record() for _, run in plan.table_runs())
    scored = (record.splits for record in records if record and record.splits)
    if all(plan.split in x and plan.objective.name in x[plan.split].metrics for x in scored):
        return plan
    return plan.model_copy(update={"split": VALIDATION, "warnings": [*plan.warnings, FLATTERED]})


def _anchored(study: Study, claim: Claim) -> dict[str, Any]:
    return claim.model_dump() | {"computed": anchor_value("", claim.computed, study.path.parent)}


def plan_study(study: Study, rows: Sequence[Row], cache: Path) -> Plan:
    """Tuned variants have no runs yet, nor have those of a task's outline."""
    file, names = study.file, [row.own_name for row in rows]
    warnings = cautions(study, rows)
    groups = {row: heading for heading, members in file.groups.items() for row in members}
    for row_name, heading in groups.items():
        require_known(study, "row", row_name, names, "groups", heading)
    for row_name in file.tune.rows if file.tune else ():
        require_known(study, "row", row_name, names, "tune", "rows")
    setups = [set_up(study, row, cache) for row in rows]
    bases = [setup for row, setup in zip(rows, setups, strict=True) if row.own_name == "base"]
    metrics, (split, split_warnings) = _metrics(study, bases), _split(study, bases, setups)
    setting = ", ".join(filter(None, [study.scale, *dict.fromkeys(x.data_label for x in bases)]))
    one_parent = [ONE_PARENT] if file.share_parent else []
    return Plan(
        name=study.name,
        title=f"{study.name} ({setting})",
        split=split,
        metrics=metrics,
        rows=[
            PlannedRow(
                name=row.name,
                changes=row.changes,
                setup=setup,
                runs=[]
                if (file.tune and file.tune.covers(row.own_name)) or not setup.training_identity
                else [identify(setup, seed) for seed in study.first_seeds],
                paper=file.paper.get(row.own_name, {}),
                group=groups.get(row.own_name),
                cell=None if row.cell is None else list(row.cell),
                setting=row.setting,
                against=row.against,
                parts=list(row.parts),
            )
            for row, setup in zip(rows, setups, strict=True)
        ],
        source=str(study.path),
        scale=study.scale,
        seeds=list(study.seeds),
        looks=looks_between(study.rounds.min, study.rounds.max) if study.rounds else [],
        settle=_settled_metrics(study, metrics),
        match=file.match.keys if file.match else {},
        matched_rows=file.match.rows if file.match else [],
        margins=file.margin,
        design=list(file.design),
        average=file.average,
        benchmarks=list(file.benchmarks),
        grid=grid_axes(study, list(rows)),
        tune=file.tune.model_dump() if file.tune else None,
        quoted={name: figures for name, figures in file.paper.items() if name not in names},
        claims=[_anchored(study, claim) for claim in file.claims],
        notes=[*file.notes, *_omission_notes(study), *one_parent],
        parent_changes=rows[0].parent.changes if rows[0].parent else None,
        pointer=study.pointer,
        warnings=[*warnings, *split_warnings, *one_parent],
        command=study.command,
        study_text=study.document.text,
    )


def _omission_notes(study: Study) -> list[str]:
    return [f"Left out: {', '.join(map(repr, names))}."] if (names := left_out(study)) else []


def prepare_data(study: Study, rows: Sequence[Row], plan: Plan, cache: Path) -> list[str]:
    """The last checks before training, and notes on what was guessed or dropped."""
    notes = []
    for row, planned in zip(rows, plan.rows, strict=True):
        pairs = zip((row, row.parent or row), planned.setup.with_parent(), strict=False)
        for own, setup in reversed(list(pairs)):
            with locating_errors(own.settings, study.document.name, own.name):
                notes += setup.notes
                if isinstance(study.task, Prepares):
                    notes += study.task.prepare(setup, cache)
    return list(dict.fromkeys(notes))
