"""The table in MLflow. Its UI cannot draw intervals, so a variant is a run, the report a file."""

from collections.abc import Sequence

from ablations.analysis.table import Table
from ablations.records.digest import digest
from ablations.records.plan import Plan, full_name
from ablations.report.formats import render
from ablations.report.model import TableCell, TableLine, TableModel, aside
from ablations.report.sheets import sheet_of
from ablations.tracking.mlflow.experiment import (
    CHANGES_TAG,
    COLOUR_TAG,
    FILES_TAG,
    KIND_TAG,
    NOTE_TAG,
    ROW_TAG,
    Experiment,
    Mirrored,
)
from ablations.tracking.mlflow.means import publish_mean
from ablations.tracking.mlflow.notes import changes_note, views_note, warnings_note
from ablations.tracking.mlflow.views import (
    OUTCOME_TAG,
    SEEDS_TAG,
    colour,
    mean_key,
    report_path,
    verdict_tag,
)

REPORT, OUT_OF_DATE = "report", "Out of date"
_PARTS = {name: name for name in ("mean", "sd", "n", "delta", "p")}
_PARTS |= {"delta_low": "low", "delta_high": "high"}
"""MLflow's name for each part of a score."""


def publish_rows(experiment: Experiment, plan: Plan, table: Table, provisional: bool) -> None:
    model, planned = TableModel(table), {row.name: row for row in plan.rows}
    lines = {full_name(x.row.name, x.setting): x for x in model.lines if not x.row.quoted}
    current = {REPORT, *(f"{kind} {name}" for name in lines for kind in ("summary", "mean"))}
    for key, run in list(experiment.runs.items()):
        if run.tags.get(KIND_TAG) in ("summary", "mean") and key not in current:
            experiment.discard(key)
    stale = [warning for warning in table.warnings if warning.startswith(OUT_OF_DATE)]
    status = OUT_OF_DATE if stale else "so far" if provisional else "final"
    for name, line in lines.items():
        tags = _variant_tags(experiment, name, line, stale)
        tags |= {OUTCOME_TAG: status, COLOUR_TAG: colour(plan, planned[name])}
        further = model.further_cells[line.setting, line.row.name]
        judged = {x.name: line.cells[x.name] for x in model.columns} | further
        for key, cell in judged.items():
            words = _in_words(cell, "" if key.endswith("_effect") else line.against)
            tags[verdict_tag(key)] = f"so far: {words}" if words and provisional else words
        scores = {metric: cell.score for metric, cell in line.cells.items()}
        numbers = {
            f"{metric}_{part}": value
            for metric, score in (scores | {k: x.score for k, x in further.items()}).items()
            for part, field in _PARTS.items()
            if (value := getattr(score, field)) is not None
            and (score.n or (metric in further and part != "n"))
        }
        # The mean of the seeds that got through would flatter a variant, and might put it on top.
        means = {
            mean_key(key): float(cell.mean)
            for key, cell in judged.items()
            if cell.score.n and cell.score.comparable
            if not (cell.score.survivors or line.row.awaits_retry)
        }
        params = {"row": name, "split": table.results.split}
        if line.setting is not None:
            params["setting"] = line.setting
        # A param cannot change, so these wait until the verdicts are final.
        if not provisional:
            params |= {f"{metric}_verdict": x.verdict for metric, x in scores.items() if x.verdict}
        summary = f"summary {name}", f"{name} / summary", tags, params, numbers | means
        experiment.end(experiment.restate(*summary), "FINISHED")
        publish_mean(experiment, plan, planned[name], line.row, means)


def _in_words(cell: TableCell, against: str) -> str:
    words = " ".join(filter(None, [cell.verdict, cell.difference, cell.delta and against]))
    across = cell.across and f"{cell.across} across settings"
    return "; ".join(filter(None, [words, cell.outcomes, across, aside([cell])]))


def _variant_tags(
    experiment: Experiment, name: str, line: TableLine, warnings: Sequence[str]
) -> dict[str, str]:
    note = (
        f"{changes_note(name, line.row.result.changes, line.row.result.tuned)} "
        f"{views_note(experiment, 'rows', 'runs', 'curves')}{warnings_note(warnings)}\n\n"
        "`_delta` is a metric's difference from the variant that this one is tested against. "
        "`_delta_low` and `_delta_high` are its interval, corrected as the verdict is."
    )
    return {
        KIND_TAG: "summary",
        ROW_TAG: name,
        CHANGES_TAG: line.changes,
        SEEDS_TAG: line.seeds,
        NOTE_TAG: note,
    }


def open_report(experiment: Experiment) -> Mirrored:
    """One run for good, so that its link lasts."""
    return experiment.open(REPORT, None, REPORT, {KIND_TAG: "summary"})


def publish_report(experiment: Experiment, table: Table, figures: bool) -> None:
    """Without `figures`, a page that has them stays for as long as its numbers hold."""
    from ablations.report.formats.page import render_page

    run, sheet = open_report(experiment), sheet_of(table)
    markdown = render(sheet, "markdown")
    numbers = digest([markdown, [row.result.changes for row in table.rows], sheet.records])
    written = numbers if figures else f"{numbers} no figures"
    if run.tags.get(FILES_TAG) not in (numbers, written):
        experiment.tag(run, {FILES_TAG: "being written"})
        experiment.client.log_text(run.id, render_page(sheet, figures), "report.html")
        experiment.client.log_text(run.id, markdown, "table.md")
        experiment.tag(run, {FILES_TAG: written})
    link = f"[Open the report]({report_path(experiment, run.id)})"
    experiment.tag(run, {NOTE_TAG: f"{link}. {views_note(experiment, 'rows', 'runs', 'curves')}"})
    experiment.end(run, "FINISHED")
