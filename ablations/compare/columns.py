"""What the other columns of a table, or params of an experiment, say about a run."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from dateutil import parser  # type: ignore[import-untyped, unused-ignore]

from ablations.compare.metric_names import goal_in_name, is_generic
from ablations.compare.statuses import is_status_column

SEED = re.compile(r"(?i)(?<![a-z])(seed|random_state)(?![a-z])")
STEP = re.compile(r"(?i)(.*[/_. ])?(epoch|step|iter(ation)?)")
REPLICATE = re.compile(
    r"(?i)(.*\.)?((run|rep|repeat|repetition|replicate|fold)([_ ]?(idx|no))?|part|index|idx)"
)
"""Like a seed, it tells a variant's runs apart."""
REPEAT = re.compile(r"(?i)(run|rep|repeat|repetition|replicate)([_ ]?(id|idx|no))?")
"""Of those, the names that never count the lines of one run, as `index` may."""
DATA_SET = re.compile(
    r"(?i)(.*\.)?((eval|test)[_ ]?)?(data([_ ]?set)?|task|bench(mark)?|corpus|suite|subset|split"
    r"|env(ironment)?|game|domain|subject|lang(uage)?([_ ]?pair)?|(?<=[lt_ ])set)s?"
    r"([_ ]?(name|id))?"
)

_HYPERPARAMETER = re.compile(
    r"(?i)(.*\.)?(lr|learning[_ ]rate|batch[_ ]size|weight[_ ]decay|wd|dropout|momentum|optimizer"
    r"|epochs|width|depth|(n_|num_)?(layers|heads)|model([_ ]name)?)"
    rf"|{DATA_SET.pattern.removeprefix('(?i)')}"
)
_BOOKKEEPING = re.compile(
    r"(?i)((params|config|sys|run|experiment|logger|wandb)[/.])?(name|id|uuid|notes?|comments?"
    r"|remarks?|description|user|tags|sweep|group|commit|url|path|dir|file|node|machine|attempt|try|retry)"
    r"|(.*[/.])?(host(name)?|pid|(master_)?port|device|gpu|local_rank|(num_)?workers"
    r"|(run|job|exp|experiment|trial|slurm|wandb|source|user|gpu)[_ ]?(job_)?(name|id|type|dir)"
    r"|(out(put)?|log(s|ging)?|save|work|results?|checkpoint|ckpt|cache)[_ ]?(dir|path|file))"
    r"|(.*[/_. ])?(created|updated|started|ended|date|time(stamp)?)([_ ]?at)?|_.*|tags\..*"
)
_OUTCOME = re.compile(r"(?i)(metrics|summary)\..*|(.*[/_. ])?(best|peak|stopped)[/_. ].*")
_CLOCK = re.compile(
    r"(?i)(.*[/_.])?(attempt|try|retry|date|time|(date)?time_?(stamp|start|complete)?|submit"
    r"|(creat(ed|ion)|start(ed)?|end(ed)?|finish(ed)?)([_ ]?(at|time|date|timestamp))?)"
)
_NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.0|\.\d*[1-9])?|\d+(\.\d*)?[eE][-+]?\d{1,3}|0\.\d+)")
"""Not 1.10, which may be the version after 1.9."""
_FIGURE = re.compile(r"(?i)[-+\d.,e% ]*|nan|-?inf|none|<na>")
_EARLIEST_TIMESTAMP = 10**9


def value_of(cell: str) -> Decimal | str:
    """So that 1e-3 and 0.001 are one value."""
    return Decimal(cell) if _NUMBER.fullmatch(cell) else cell


def is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell))


def flags(flag: str, names: Sequence[str]) -> str:
    return " ".join(f"{flag} {shlex.quote(name)}" for name in names)


def table_settings(runs: Sequence[Mapping[str, str]], used: Sequence[str]) -> list[str]:
    """The columns that configure a run. A setting's values recur, and a measurement's do not."""

    def is_setting(name: str) -> bool:
        cells = {run.get(name, "") for run in runs}
        if _HYPERPARAMETER.fullmatch(name):
            return True
        is_named_as_score = (goal_in_name(name) or is_generic(name)) and not name.startswith(
            ("params.", "config.")
        )
        is_precise = sum(bool(re.search(r"\.0*[1-9]\d{3}", x)) for x in cells) > len(cells) / 2
        if (is_named_as_score or is_precise) and all(map(is_figure, cells)):
            return False
        return 2 * len(cells) <= len(runs) and not _OUTCOME.fullmatch(name)

    names = _candidates(runs, used)
    return [name for name in names if not is_status_column(name) and is_setting(name)]


def param_settings(runs: Sequence[Mapping[str, str]], used: Sequence[str]) -> list[str]:
    """All params configure a run, but for those that only label it, with a text of its own."""

    def is_label(name: str) -> bool:
        cells = [run[name] for run in runs if name in run]
        is_unique = len(set(cells)) == len(runs) and not any(map(is_figure, cells))
        return is_unique and not _HYPERPARAMETER.fullmatch(name)

    return [x for x in _candidates(runs, used) if not is_label(x) and not _OUTCOME.fullmatch(x)]


def _candidates(runs: Sequence[Mapping[str, str]], used: Sequence[str]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run if name and name not in used)
    return [name for name in names if not (SEED.search(name) or _BOOKKEEPING.fullmatch(name))]


def clocks(cells: Mapping[str, str]) -> dict[str, float]:
    """The cells that put runs in order. The date 01/02/2026 gives a clock for each reading."""
    found = {}
    for name, cell in cells.items():
        if not _CLOCK.fullmatch(name):
            continue
        if re.fullmatch(r"\d+(\.\d+)?", cell):
            is_count = re.search(r"(?i)(attempt|try)$", name)
            if is_count or float(cell) >= _EARLIEST_TIMESTAMP:  # less is a duration
                found[name] = float(cell)
        elif re.search(r"\d{4}", cell):
            for day_first in (False, not re.match(r"\d{4}", cell)):
                with suppress(ValueError, OverflowError):
                    moment: datetime = parser.parse(cell, dayfirst=day_first)
                    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
                    found[f"{name}, day first" if day_first else name] = moment.timestamp()
    return found
