"""The table as data, unrounded: nested for JSON, flat for CSV and pandas."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ablations.analysis.scaling import TRENDS, Scaling
from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.records.results import RunResult
from ablations.report import wording
from ablations.report.advice import next_step
from ablations.report.model import TableCell, TableLine, TableModel
from ablations.report.notes import PROVISIONAL, all_notes
from ablations.report.printable import settings

FLAT_SCORE_KEYS = (
    *("mean", "sd", "n", "delta", "low", "high", "p"),
    *("verdict", "within_margin", "seeds_needed"),
)
MULTIPLIER_KEYS = {"value": "", "bound": "_bound", "low": "_low", "high": "_high"}


def to_dict(table: Table) -> dict[str, Any]:
    results = table.results
    nested = {
        "study": results.name,
        "title": table.title,
        "split": results.split,
        **(_settings(table) if table.settings else _scores(table)),
        "grid": results.grid,
        "claims": [asdict(claim) for claim in results.claims],
        "method": wording.method(table),
        "notes": [*([PROVISIONAL] if table.runs_to_go else []), *all_notes(table)],
        "warnings": table.warnings,
        "command": results.command or None,
        "rounds": {"looks": results.looks, "settle": results.settle} if results.looks else None,
        "next": next_step(table),
    }
    data: dict[str, Any] = plain(nested)
    return data


def _scores(table: Table) -> dict[str, Any]:
    data = {"rows": [_row(table, row) for row in table.rows], **_besides_rows(table)}
    if benchmarks := [{"name": name, **_scores(own)} for name, own in table.benchmarks.items()]:
        data["benchmarks"] = benchmarks
    return data


def _besides_rows(table: Table) -> dict[str, Any]:
    data: dict[str, Any] = {
        "metrics": {column.name: _column(table, column) for column in table.columns},
        "length_bins": [asdict(length_bin) for length_bin in table.length_bins],
    }
    if averaged := {x.metric.name: x.averaged for x in table.breakdowns if x.average}:
        data["averaged"] = averaged
    if table.effects:
        data["effects"] = [
            {"of": x.of, "metrics": {name: vars(score) for name, score in x.scores.items()}}
            for x in table.effects
        ]
    return data


def _average(table: Table, name: str) -> dict[str, Any]:
    found = {x.metric.name: vars(x.average[name]) for x in table.breakdowns if name in x.average}
    return {"average": found} if found else {}


def _scaling(scaling: Scaling, name: str, setting: str) -> dict[str, Any]:
    trend = {
        metric: {
            "slope": score.delta,
            "against": scaling.against,
            **{key: getattr(score, key) for key in ("low", "high", "p", "reason", "covers")},
            "verdict": TRENDS.get(score.verdict or ""),
        }
        for metric, scores in scaling.trends.items()
        if (score := scores.get(name))
    }
    multiplier = {
        metric: {**vars(found), "covers": ["seeds"]}
        for metric, variants in scaling.multipliers.items()
        if (found := variants.get(name, {}).get(setting))
    }
    return {"trend": trend, "compute_multiplier": multiplier}


def _settings(table: Table) -> dict[str, Any]:
    """At the top, each row stands once, with its figures from the first setting that has it."""
    settings, rows = [], dict[str, Any]()
    for name, own in table.settings.items():
        settings.append({"name": name, **_scores(own)})
        for row in settings[-1]["rows"]:
            row |= {"setting": name, "across": dict(table.across.get(row["name"], {}))}
            row |= _scaling(table.scaling, row["name"], name) if table.scaling else {}
            rows.setdefault(row["name"], row | _average(table, row["name"]))
    data = {"rows": [*rows.values()], **_besides_rows(table), "settings": settings}
    return data | ({"sizes": table.scaling.sizes} if table.scaling else {})


def to_records(model: TableModel) -> list[dict[str, Any]]:
    """A record per line, with keys such as `bleu_mean`."""
    table = model.table
    published = any(row.result.paper for row in table.rows)
    designed = any(row.result.against for row in table.rows)
    score_keys = (*FLAT_SCORE_KEYS, *(("paper", "agreement") if published else ()))

    def record(line: TableLine) -> dict[str, Any]:
        row, across = line.row, table.across.get(line.row.name, {})
        return {
            "name": row.name,
            **({"setting": line.setting} if table.settings else {}),
            **({"against": row.result.against or "base"} if designed else {}),
            "group": row.result.group,
            "changes": settings(row.result.changes),
            "tuned": settings(row.result.tuned),
            "parameters": row.result.parameters,
            "flops": row.result.flops,
            "seeds": len(row.result.runs),
            "finished": row.count("finished"),
            "diverged": row.count("diverged"),
            "failed": row.count("failed"),
            **{
                f"{metric}_{key}": getattr(cell.score, key)
                for metric, cell in line.cells.items()
                for key in score_keys
            },
            **{f"{metric}_across": across.get(metric) for metric in line.cells if table.settings},
            "flags": "; ".join(flag.message for flag in row.flags),
            "warnings": " ".join(table.warnings),
            **{f"{metric}_covers": " ".join(x.score.covers) for metric, x in line.cells.items()},
            **{
                f"{name}_{key}": value
                for name, cell in model.further_cells[line.setting, row.name].items()
                for key, value in _flat(name, cell).items()
            },
            **{
                f"{metric}_compute_multiplier{suffix}": getattr(found, key, None)
                for metric, variants in (table.scaling.multipliers if table.scaling else {}).items()
                for found in [variants.get(row.name, {}).get(str(line.setting))]
                for key, suffix in MULTIPLIER_KEYS.items()
            },
        }

    return list(map(record, model.lines))


def _flat(name: str, cell: TableCell) -> dict[str, Any]:
    flat = {key: getattr(cell.score, key) for key in FLAT_SCORE_KEYS}
    if name.endswith("_trend"):
        flat["verdict"] = TRENDS.get(cell.score.verdict or "")
    flat["covers"] = " ".join(cell.score.covers)
    # In words, because a spreadsheet would read 5/1/2 as a date.
    return flat | ({"tally": cell.outcomes} if "average" in name else {})


def _row(table: Table, row: JudgedRow) -> dict[str, Any]:
    result = row.result
    return {
        "name": row.name,
        "changes": result.changes,
        "against": None if row is table.rows[0] else result.against or table.rows[0].name,
        "parts": result.parts,
        "parameters": result.parameters,
        "flops": result.flops,
        "diverged": row.count("diverged"),
        "runs": [_run(table, run) for run in result.runs],
        "metrics": {name: vars(score) for name, score in row.scores.items()},
        **_average(table, row.name),
        "flags": [asdict(flag) for flag in row.flags],
        "tuned": result.tuned,
        "importances": result.importances,
        "group": result.group,
        "cell": result.cell,
        "twin": row.twin,
        "quoted": row.quoted,
        "by_length": row.by_length,
    }


def _run(table: Table, run: RunResult) -> dict[str, Any]:
    return {
        "id": run.id or None,
        "training_id": run.training_id,
        "seed": run.seed,
        "status": run.status,
        "folder": run.folder,
        "metrics": {**dict.fromkeys(column.name for column in table.columns), **run.metrics},
        "error": run.error,
    }


def _column(table: Table, column: JudgedColumn) -> dict[str, Any]:
    margin, baseline = column.margin, table.rows[0].scores[column.name].mean
    return {
        "label": column.metric.label,
        "goal": column.metric.goal,
        "log": column.metric.log,
        "margin": margin.size(math.nan if baseline is None else baseline) if margin else None,
        "relative_margin": margin.value / 100 if margin and margin.relative else None,
        "signature": column.signature,
        "sentences": column.examples,
        "groups": column.groups,
        "detectable": column.detectable,
        "rank_correlation": column.rank_correlation,
        "rank_interval": column.rank_interval,
    }


def plain(value: Any) -> Any:
    """Only what JSON can hold."""
    if value is None:  # most of a table's values
        return None
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str) else str(value)
