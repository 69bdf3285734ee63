"""`status`: how far a study has come."""

import textwrap
from collections import Counter
from typing import Any

from ablations.execution.forecast import Forecast, Underway
from ablations.planning.entries import entries
from ablations.planning.parents import after_their_parents
from ablations.planning.repairs import defect_warnings
from ablations.records.plan import Plan
from ablations.report.numbers import duration
from ablations.report.printable import printable
from ablations.store.store import Store


def study_status(store: Store, plan: Plan) -> dict[str, Any]:
    runs, forecast, unfinished = [], Forecast(), []
    for entry in after_their_parents(store, entries(plan)):
        folder = store.folder(entry.run)
        record = folder.record()
        status = record.status if record else folder.unfinished_status()
        last = {} if record else next(reversed(folder.training.history()), {})
        done = 1.0 if record else last.get("done", 0.0)
        if record and status == "finished":
            forecast.recall(entry, record.seconds)
        if not record:
            forecast.cost(entry)
            unfinished.append(Underway(entry.name, entry.row.name, done, last.get("elapsed", 0.0)))
        cause = record.cause if record else folder.failure()
        runs.append(
            {"name": entry.name, "id": entry.run.id, "status": status, "done": done, "error": cause}
        )
    counts = Counter(run["status"] for run in runs)
    return {
        "study": plan.name,
        "title": plan.title,
        "counts": dict(counts),
        "seconds_left": forecast.seconds_left(unfinished, counts["running"])
        if counts["running"]
        else None,
        "command": plan.command,
        "warnings": [*plan.warnings, *defect_warnings(store, plan)],
        "runs": runs,
    }


def describe_status(status: dict[str, Any], in_detail: bool, store_flag: str) -> list[str]:
    counts = status["counts"]
    summary = ", ".join(f"{count} {name}" for name, count in counts.items()) or "not started"
    if status["seconds_left"] is not None:
        summary += f"; about {duration(status['seconds_left'])} left"
    lines = [f"{status['title']}: {summary}"]
    for warning in status["warnings"]:
        lines += textwrap.wrap(
            f"Warning: {warning}", 80, initial_indent="  ", subsequent_indent="  "
        )
    width = min(40, max((len(run["name"]) for run in status["runs"]), default=0))
    for run in status["runs"]:
        if in_detail or run["status"] in ("running", "failed"):
            share = f" at {run['done']:.0%}" if 0 < run["done"] < 1 else ""
            lines.append(f"  {run['id'][:8]}  {run['name']:{width}}  {run['status']}{share}")
            lines += textwrap.wrap(
                run["error"] or "", 80, initial_indent=" " * 12, subsequent_indent=" " * 12
            )
    if (counts.get("pending") or counts.get("failed")) and not counts.get("running"):
        lines.append(f"  To resume: {status['command']}{store_flag}")
    return [printable(line) for line in lines]
