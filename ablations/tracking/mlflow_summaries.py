"""The table in MLflow. Its UI cannot draw intervals, so a row is a run, and the report a file."""

from ablations.analysis.rounding import Rounding
from ablations.analysis.table import JudgedRow, Table
from ablations.records.digest import digest
from ablations.records.plan import own_name
from ablations.report.formats import render
from ablations.report.panels import judged_columns, seed_count, verdict
from ablations.report.printable import printable, settings
from ablations.report.sheets import sheet_of
from ablations.tracking.mlflow_experiment import (
    CHANGES_TAG,
    FILES_TAG,
    KIND_TAG,
    NOTE_TAG,
    ROW_TAG,
    Experiment,
    Mirrored,
)
from ablations.tracking.mlflow_notes import changes_note, views_note
from ablations.tracking.mlflow_views import SEEDS_TAG, report_path, verdict_tag

REPORT = "report"
_PARTS = {name: name for name in ("mean", "sd", "n", "delta", "p")}
_PARTS |= {"delta_low": "low", "delta_high": "high"}
"""MLflow's name for each part of a score."""


def _is_provisional(table: Table) -> bool:
    return any(
        row.count("pending") or row.count("running") or not (row.result.runs or row.quoted)
        for row in table.rows
    )


def publish_rows(experiment: Experiment, table: Table) -> None:
    rows = {f"summary {row.name}": row for row in table.rows if not row.quoted}
    for key, run in list(experiment.runs.items()):
        if run.tags.get(KIND_TAG) == "summary" and key not in (*rows, REPORT):
            experiment.discard(key)
    provisional = _is_provisional(table)
    roundings = {column.name: Rounding.of(table, column.name) for column in judged_columns(table)}
    for key, row in rows.items():
        tags = _row_tags(experiment, row)
        for name, rounding in roundings.items():
            score = row.scores[name]
            words = f"{verdict(score)} {rounding.difference(score)}".strip()
            if score.delta is not None and row.result.against:
                words += f" against '{row.result.against}'"
            if across := table.across.get(own_name(row.name, row.result.setting), {}).get(name):
                words += f"; {across} across settings"
            tags[verdict_tag(name)] = f"so far: {words}" if words and provisional else words
        scores = {
            f"{name}_{part}": value
            for name, score in row.scores.items()
            for part, field in _PARTS.items()
            if score.n and (value := getattr(score, field)) is not None
        }
        params = {"row": row.name, "split": table.results.split}
        if row.result.setting is not None:
            params["setting"] = row.result.setting
        # A param cannot change, so these wait until the verdicts are final.
        if not provisional:
            params |= {f"{name}_verdict": x.verdict for name, x in row.scores.items() if x.verdict}
        run = experiment.restate(key, f"{row.name} / summary", tags, params, scores)
        experiment.end(run, "FINISHED")


def _row_tags(experiment: Experiment, row: JudgedRow) -> dict[str, str]:
    note = (
        f"{changes_note(row.name, row.result.changes, row.result.tuned)} "
        f"{views_note(experiment, 'rows', 'runs', 'curves')}\n\n"
        "`_delta` is a metric's difference from the row that this one is tested against. "
        "`_delta_low` and `_delta_high` are its interval, corrected as the verdict is."
    )
    return {
        KIND_TAG: "summary",
        ROW_TAG: row.name,
        CHANGES_TAG: printable(settings({**row.result.changes, **row.result.tuned})),
        SEEDS_TAG: seed_count(row),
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
    if run.tags.get(FILES_TAG) not in (numbers, f"{numbers} no figures" * (not figures)):
        experiment.tag(run, {FILES_TAG: "being written"})
        experiment.client.log_text(run.id, render_page(sheet, figures), "report.html")
        experiment.client.log_text(run.id, markdown, "table.md")
        experiment.tag(run, {FILES_TAG: numbers + " no figures" * (not figures)})
    link = f"[Open the report]({report_path(experiment, run.id)})"
    experiment.tag(run, {NOTE_TAG: f"{link}. {views_note(experiment, 'rows', 'runs', 'curves')}"})
    experiment.end(run, "FINISHED")
