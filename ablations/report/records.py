"""The table as data, unrounded: nested for JSON, flat for CSV and pandas."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.records.results import RunResult
from ablations.report import wording
from ablations.report.advice import next_step
from ablations.report.model import TableLine, TableModel
from ablations.report.notes import PROVISIONAL, all_notes
from ablations.report.printable import settings

FLAT_SCORE_KEYS = (
    *("mean", "sd", "n", "delta", "low", "high", "p"),
    *("verdict", "within_margin", "seeds_needed"),
)


def to_dict(table: Table) -> dict[str, Any]:
    results = table.results
    nested = {
        "study": results.name,
        "title": table.title,
        "split": results.split,
        "rows": [_row(table, row) for row in table.rows],
        "metrics": {column.name: _column(table, column) for column in table.columns},
        "grid": results.grid,
        "length_bins": [asdict(length_bin) for length_bin in table.length_bins],
        "claims": [asdict(claim) for claim in results.claims],
        "method": wording.method(table),
        "notes": [*([PROVISIONAL] if table.runs_to_go else []), *all_notes(table)],
        "warnings": table.warnings,
        "command": results.command or None,
        "rounds": {"looks": results.looks, "settle": results.settle} if results.looks else None,
        "next": next_step(table),
    }
    data: dict[str, Any] = plain(nested)
    return data | _settings(table) if table.settings else data


def _settings(table: Table) -> dict[str, Any]:
    """At the top, each row stands once, with its figures from the first setting that has it."""
    settings, rows = [], dict[str, Any]()
    for name, own in table.settings.items():
        data = to_dict(own)
        settings.append({"name": name, **{x: data[x] for x in ("rows", "metrics", "length_bins")}})
        for row in data["rows"]:
            row |= {"setting": name, "across": dict(table.across.get(row["name"], {}))}
            rows.setdefault(row["name"], row)
    return {"rows": list(rows.values()), "settings": settings}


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
        }

    return list(map(record, model.lines))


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
        "metrics": {name: asdict(score) for name, score in row.scores.items()},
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
        "detectable": column.detectable,
        "rank_correlation": column.rank_correlation,
        "rank_interval": column.rank_interval,
    }


def plain(value: Any) -> Any:
    """Only what JSON can hold."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
