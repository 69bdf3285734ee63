"""The keys of a study file."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from ablations.records.margins import Margin, WrittenMargin
from ablations.records.numerals import typed_text
from ablations.records.plan import SET_NAME
from ablations.records.results import TEST, VALIDATION
from ablations.records.validation import describe_error, suggestion
from ablations.study.document import Document
from lightning_modules.errors import InputError
from lightning_modules.settings import AnyCase, Real, Settings, Whole

MAX_SEEDS = 10_000
TUNING_SEED = 2**31 - 1
"""Every tuning trial trains with this seed, which no table may use."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _unquoted(value: Any) -> Any:
    is_number = isinstance(value, str) and value.strip().isdecimal() and len(value) < 10
    return int(value) if is_number else value


def _seed_list(value: Any) -> Any:
    value = _unquoted(value)
    if isinstance(value, str) and re.fullmatch(r"[\[ ]*(\d{1,10}[, ]+)*\d{0,10}[\] ]*", value):
        value = [int(seed) for seed in re.findall(r"\d+", value)]
    if type(value) is int and 1 <= value <= MAX_SEEDS:
        return list(range(1, value + 1))
    if not isinstance(value, list) or not 1 <= len(value) <= MAX_SEEDS:
        raise ValueError(f"must be a number from 1 to {MAX_SEEDS:,}, a list, or such as 3..20")
    if not all(type(seed) is int and 0 <= seed < TUNING_SEED for seed in value):
        raise ValueError(f"must hold whole numbers from 0 to {TUNING_SEED - 1:,}")
    if len(set(value)) < len(value):
        raise ValueError("must not repeat a seed, which would count one run twice")
    return value


def _seed_rule(value: Any) -> Any:
    if isinstance(value, str) and (ends := re.fullmatch(r" *(\d{1,9}) *\.\. *(\d{1,9}) *", value)):
        value = {"min": int(ends[1]), "max": int(ends[2])}
    if not isinstance(value, dict):
        return _seed_list(value)
    if unknown := [key for key in value if key not in Rounds.model_fields]:
        raise ValueError(f"must have min, max and settle, not '{unknown[0]}'")
    least, most = _unquoted(value.get("min", 3)), _unquoted(value.get("max", 20))
    if not (type(least) is type(most) is int and 2 <= least <= most <= MAX_SEEDS):
        raise ValueError(f"must go from 2 seeds or more up to {MAX_SEEDS:,} at most, as 3..20 does")
    settle = _listed(value.get("settle") or [])
    return Rounds(min=least, max=most, settle=list(map(str, settle)))


def _designs(value: Any) -> Any:
    return [re.sub(r"[ _]", "-", str(name).strip().lower()) for name in _listed(value)]


def _split_name(value: Any) -> Any:
    name = str(value).strip()
    usual = dict.fromkeys(("val", VALIDATION, "validation", "dev"), VALIDATION) | {TEST: TEST}
    return usual.get(name.lower(), name)


def _benchmarks(value: Any) -> Any:
    """In a list, `- news: news.tsv` means what it would in a mapping."""
    entries = (x.items() if isinstance(x, dict) else [(x, None)] for x in _listed(value))
    pairs = [(typed_text(name) or str(name), data) for each in entries for name, data in each]
    seen = set()
    for name, _ in pairs:
        if not SET_NAME.fullmatch(name) or len(name.encode()) > 100 or name[-1] in " .":
            raise ValueError(
                f"must have names that suit a file, unlike '{name[:100]}': up to 100 letters, "
                "digits, spaces, and _ . -"
            )
        if _split_name(name) in (VALIDATION, TEST) or name.lower() in ("train", "average"):
            raise ValueError(f"must not use the name '{name}', which means a split or the Average")
        if name.lower() in seen:
            raise ValueError(f"must not have '{name}' twice, in any case")
        seen.add(name.lower())
    return dict(pairs)


def _goal(value: Any) -> Any:
    name = str(value).strip().lower()
    return {"minimize": "min", "maximize": "max"}.get(name, name)


def _margin(value: Any) -> WrittenMargin:
    return Margin.parse(value).written


Values = Annotated[list[Any], BeforeValidator(_listed), Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Changes = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
Design = Literal["add-one", "leave-one-out", "cumulative", "factorial"]


class Rounds(Settings):
    min: int = 3
    """Every variant gets this many seeds."""
    max: int = 20
    """A variant that stays inconclusive gets up to this many."""
    settle: list[str] = []
    """The metrics that need a conclusive verdict. Unset: those with a margin, or the first."""


class Match(Settings):
    parameters: str | None = None
    """The key, such as `model.d_ff`, that gives each variant as many parameters as the baseline."""
    flops: str | None = None
    """The key, such as `train.steps`, that gives each variant the baseline's compute."""
    rows: Names = []
    """Match only these variants."""

    @property
    def keys(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True, exclude={"rows"})

    def covers(self, row: str) -> bool:
        return not self.rows or row in self.rows


class Range(Settings):
    low: Real | None = None
    """The range's lower end. The value is whole if the key is."""
    high: Real | None = None
    """Its upper end."""
    log: bool = False
    """Sample on a logarithmic scale."""
    choices: Values | None = None
    """Values to choose from, in place of a range. A bare list means the same."""

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, value: Any) -> Any:
        return {"choices": value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices or self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("must have a low below its high, or else choices")
        if self.log and self.low <= 0:
            raise ValueError("must have a low above 0 on a log scale")
        return self


class Tune(Settings):
    trials: Whole = Field(default=12, ge=1, le=1000)
    """Trials for each variant."""
    metric: str | None = None
    """What to optimize on the validation split. Unset: the first metric."""
    space: dict[str, Range] = Field(min_length=1)
    """The keys to tune, each with its range."""
    rows: Names = []
    """Tune only these variants, such as baselines beside a baseline that is tuned already."""
    prune: bool = True
    """Stop a trial that lags behind the median of earlier ones."""

    def covers(self, row: str) -> bool:
        return not self.rows or row in self.rows


class Test(Settings):
    row: str
    """The variant that the claim is about."""
    against: str = "base"
    """The variant to compare it with."""
    metric: str
    """What to compare."""
    expect: Annotated[Literal["better", "worse", "equivalent", "not worse"], AnyCase]
    """The verdict that supports the claim."""
    longer_than: Whole | None = Field(default=None, ge=0)
    """Score only sentences with more source words than this."""


class Claim(Settings):
    says: str
    """The claim, as a sentence."""
    study: str | None = None
    """The included study that holds its variants. Unset: this one."""
    tests: Annotated[list[Test], BeforeValidator(_listed)] = []
    """All must hold for the claim to be supported; one that fails contradicts it."""
    computed: str | None = None
    """`module:function` or `./file.py:function` that decides the claim, or a part of it."""

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        if not self.tests and not self.computed:
            raise ValueError("must have tests, or be computed")
        return self


class StudyFile(Settings):
    name: str | None = Field(default=None, min_length=1, max_length=200)
    """Unset: the file's name."""
    description: str = ""
    """One line for `ablate list`."""
    task: str | None = None
    """What is trained: a name, or `./file.py:Class`. Unset: by the file's other keys."""
    scale: Annotated[str, AnyCase] | None = None
    """A preset of data, model and training. Unset: `quick`."""
    data: Changes = {}
    """The `data` section."""
    base: Changes = {}
    """Changes to the preset, with nested or dotted keys."""
    scales: dict[str, Changes] = {}
    """For a preset, further changes to the baseline."""
    by_languages: dict[str, str] = {}
    """For a language pair, the study file to use in place of this one."""
    needs_data: str | None = None
    """What `--data` must name, if the presets' corpora don't suit the study."""
    variants: dict[str, Changes] = {}
    """Named variants, each with its changes to the baseline."""
    vary: Changes = {}
    """For each key, a variant per value."""
    grid: Changes = {}
    """A variant per combination of the keys' values."""
    parts: dict[str, Changes] = {}
    """Named changes, which `design` makes into variants."""
    design: Annotated[list[Design], BeforeValidator(_designs)] = []
    """`add-one`, `leave-one-out`, `cumulative`, `factorial`, or a list. Unset: `add-one`."""
    match: Match | None = None
    """Keys to solve for, so that every variant has the baseline's size."""
    parent: dict[str, Any] | None = None
    """Changes to the baseline for a run that is trained first. Every variant continues from it."""
    share_parent: bool = False
    """One parent for all seeds, in place of one for each."""
    across: dict[str, Changes] = {}
    """Named settings. The whole study is run in each, with a baseline of its own."""
    average: bool = False
    """Adds the Average over the settings of `across`."""
    benchmarks: Annotated[dict[str, Any], BeforeValidator(_benchmarks)] = {}
    """Further evaluation sets for each trained model: for your own code a list of the names that
    it reports, and for our models each name with its data."""
    seeds: Annotated[list[int] | Rounds, BeforeValidator(_seed_rule)] = [1, 2, 3]
    """N for seeds 1 to N; a list; or sequential testing, as `3..20` or `{min, max, settle}`."""
    split: Annotated[str, BeforeValidator(_split_name)] | None = None
    """The evaluation set in the table. Unset: `valid`; `test` if anything is chosen on that."""
    margin: dict[str, Annotated[WrittenMargin, BeforeValidator(_margin)]] = {}
    """Per metric, the largest difference that does not matter: a number, or a percentage of the
    baseline's mean, such as `2%`. "Equivalent" needs the difference to be shown smaller."""
    show: Names = []
    """Further metrics to print as columns."""
    tune: Tune | None = None
    """The same hyperparameter search for every variant, before its seeds run."""
    module: str | None = None
    """Your own LightningModule, in place of the translator."""
    datamodule: str | None = None
    """Its LightningDataModule. Unset: the module has its own data loaders."""
    callbacks: Annotated[list[str | dict[str, Any]], BeforeValidator(_listed)] = []
    """Its Lightning callbacks, each a `class_path` with `init_args`."""
    function: str | None = None
    """Your own Python function, as `./file.py:name` or `package.module:name`."""
    command: str | list[Any] | None = None
    """Your own program, as a line or a list. It is never given to a shell."""
    arguments: Annotated[Literal["flags", "equals", "hydra", "python"], AnyCase] | None = None
    """How `args.*` are appended to it: `--lr 0.1` (unset), `--lr=0.1`, `lr=0.1`, or as Python
    literals, `--bias=False`."""
    reseed: bool = False
    """For a Python program that fixes its seed in its source: mixes the run's seed into it."""
    scores: str | None = None
    """The file or glob in which it writes its scores. Unset: the usual files, then its output."""
    patterns: dict[str, str] = {}
    """For a metric, a regular expression whose one group is the score in what it prints."""
    sources: Names = []
    """Globs of further files that its results depend on."""
    shared: Names = []
    """Folders that all its runs have in common, such as a download cache. `.` is the study's."""
    lists: Annotated[Literal["examples", "history"], AnyCase] | None = None
    """What a list in its `metrics.json` holds. Unset: examples, unless it looks like a history."""
    timeout: Real | str | None = None
    """Seconds, or a time such as `90m` or `2h`, after which one of its runs fails."""
    metrics: dict[str, Annotated[Literal["min", "max"], BeforeValidator(_goal)]] = {}
    """What your module logs in validation, or your program reports, each `min` or `max`."""
    paper: dict[str, dict[str, Real]] = {}
    """For a variant, published figures to print beside ours."""
    groups: dict[str, Names] = {}
    """For a heading in the table, its variants."""
    notes: Names = []
    """Sentences to print under the table."""
    include: Names = []
    """Other studies to run with this one, for its claims."""
    claims: list[Claim] = []
    """Statements with a declared test, for a scorecard."""
    computed: Literal["lightning_modules.paper.layer_costs:measure_layers"] | None = None
    """For `table1`: measures the whole table, in place of training."""

    @model_validator(mode="before")
    @classmethod
    def _empty_means_unset(cls, value: Any) -> Any:
        return {key: x for key, x in value.items() if x is not None or key not in cls.model_fields}


class Scale(Settings):
    description: str
    beside_the_paper: str = ""
    """Printed under a shipped table that has the paper's figures."""
    base: dict[str, Any]


def _keys_beside(model: type[BaseModel], address: tuple[str | int, ...]) -> list[str]:
    def inner(annotation: Any) -> list[type[BaseModel]]:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return [annotation]
        return [found for argument in get_args(annotation) for found in inner(argument)]

    for part in address[:-1]:
        if part in model.model_fields:
            model = next(iter(inner(model.model_fields[str(part)].annotation)), model)
    return list(model.model_fields)


def validate_study(document: Document) -> StudyFile:
    if not isinstance(document.value, dict):
        what = "is empty" if document.value is None else "does not hold keys such as 'variants:'"
        raise InputError(f"{document.name} {what}. `ablate new` writes a study to start from.")
    try:
        return StudyFile.model_validate(document.value)
    except ValidationError as errors:
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        address, key = error["loc"], ".".join(map(str, error["loc"]))
        message = describe_error(key, error)
        if error["type"] == "extra_forbidden":
            hint = suggestion(str(address[-1]), _keys_beside(StudyFile, address))
            sections = (
                "model",
                "train",
                "tokenizer",
                "decode",
                "module",
                "trainer",
                "args",
                "code",
            )
            if key.partition(".")[0] in sections:
                hint = " It belongs under 'base:'."
            message = f"unknown key '{key}'.{hint}"
        raise InputError(f"{document.place(*address)}: {message}") from None
