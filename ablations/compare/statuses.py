"""Whether a run finished, in the words of schedulers, trackers and people."""

import re
from collections.abc import Collection

from ablations.records.results import Status

_RUN = r"(?i)((run|job|trial|task|slurm|exit|final|train(ing)?|sys|info|tags)[/_. -]?)?"
_STATUS = re.compile(_RUN + r"(state|status)")
_EXIT_CODE = re.compile(_RUN + r"(exit|return)[_ -]?code")
_FLAG = re.compile(
    _RUN + r"(is[_ ])?(?P<word>finished|completed?|failed|crashed|timed[_ ]?out|diverged)"
)
_WORDS: dict[Status, str] = {
    "finished": r"finish(ed)?|completed?|done|success(ful)?|succeeded|ok|converged|[✓✔✅]",
    "failed": r"(fail(ed|ure)?|crash(ed)?|killed|error(ed)?|preempted|pruned|time(d )?out"
    r"|timed? ?limit|deadline|cancell?ed|aborted|interrupted|incomplete|unfinished|oom(killed)?"
    r"|out of me(mory)?|(node|boot) fail|revoked|evicted)\b.*",
    "running": r"running|in progress|started|completing|suspended|paused",
    "pending": r"pending|scheduled|(re)?queued|waiting|not started",
    "diverged": r"diverged\b.*",
}
_RAY_TUNE = {"PENDING", "RUNNING", "PAUSED", "TERMINATED", "ERROR", ""}


def is_status_column(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_STATUS, _EXIT_CODE, _FLAG))


def status_in(column: str, cell: str) -> Status | None:
    """None for a cell whose meaning we don't know."""
    # Optuna writes TrialState.COMPLETE, and Slurm cuts long words short with a plus.
    text = re.sub(r"^\w*(state|status)\.", "", cell.lower())
    text = re.sub(r"[\s_+-]+", " ", text).strip(" .")
    if _EXIT_CODE.fullmatch(column) or re.fullmatch(r"(?i)exit.?status", column):
        if re.fullmatch(r"[\d:.]+", text):
            return "failed" if text.strip("0:.") else "finished"
    elif flag := _FLAG.fullmatch(column):
        meaning = status_in("status", flag["word"].lower().replace("timedout", "timeout"))
        if text in ("true", "yes", "1", "1.0"):
            return meaning
        if text in ("false", "no", "0", "0.0"):
            return "failed" if meaning == "finished" else "finished"
    return next((status for status, words in _WORDS.items() if re.fullmatch(words, text)), None)


def column_statuses(column: str, cells: Collection[str]) -> dict[str, Status | None]:
    """The meaning of each of a column's cells, some of which depend on the others."""
    statuses = {cell: status_in(column, cell) for cell in cells}
    if "TERMINATED" in cells and set(cells) <= _RAY_TUNE:
        statuses["TERMINATED"] = "finished"
    if all(status not in ("finished", None) for cell, status in statuses.items() if cell):
        statuses[""] = "finished"  # only the exceptions are marked
    return statuses
