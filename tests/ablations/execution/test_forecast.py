import csv
import math
from types import SimpleNamespace

import pytest

from ablations.execution.budget import Budget
from ablations.execution.forecast import Forecast, Underway, makespan
from ablations.records.plan import Setup
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows
from lightning_modules.errors import InputError
from tests.support import ROOT


def entries_of(study, scale):
    nothing = {"training_identity": {}, "evaluation_identity": {}, "data_label": ""}
    return {
        row.name: SimpleNamespace(
            row=row, setup=Setup(task="translation", config=row.config, **nothing)
        )
        for row in expand_rows(load_study(study, Overrides(scale=scale)))
    }


@pytest.mark.parametrize("study, scale", [("table3", "quick"), ("attention", "quick")])
def test_time_left_is_within_half_again_of_recorded_runs_from_the_first_on(study, scale):
    entries, forecast = entries_of(study, scale), Forecast()
    with (ROOT / "docs/results/runs.csv").open(encoding="utf-8") as file:
        records = [x for x in csv.DictReader(file) if x["study"].startswith(f"{study} ({scale}")]
    runs = [(x["row"], float(x["seconds"])) for x in records if x["seconds"]]
    unit = forecast.cost(entries["base"])
    runs.sort(key=lambda run: -round(math.log2(forecast.cost(entries[run[0]]) / unit)))
    for n, (row, seconds) in enumerate(runs[:-3], 1):
        forecast.measure(entries[row], seconds)
        said = forecast.seconds_left([Underway("", name) for name, _ in runs[n:]], slots=1)
        assert 1 / 1.5 < said / sum(seconds for _, seconds in runs[n:]) < 1.5


def test_time_left_follows_this_machine_and_the_workers():
    entries, forecast = entries_of("core", "quick"), Forecast()
    base, other = entries["base"], entries["no positions"]
    forecast.cost(base), forecast.cost(other)
    waiting = [Underway("", "base"), Underway("", "no positions")]
    assert forecast.seconds_left(waiting, 1) is None
    assert forecast.seconds_left([Underway("", "base", 0.5, 50), waiting[1]], 1) == pytest.approx(
        150
    )
    forecast.recall(base, 100), forecast.recall(other, 300)
    assert forecast.seconds_left(waiting, 1) == pytest.approx(400)
    forecast.measure(base, 10)
    assert forecast.seconds_left(waiting, 1) == pytest.approx(40)
    assert forecast.seconds_left(waiting, 8) == pytest.approx(30)
    assert makespan([5, 4, 3, 3], 2) == 8


def test_rows_that_share_a_training_count_it_once():
    entries, forecast = entries_of("table4", "quick"), Forecast()
    trainings = {"base": "a", "greedy search": "a", "tree search": "a", "whole words": "b"}
    for row in trainings:
        forecast.cost(entries[row])
    halfway = [Underway("", row, 0.5, 50, training) for row, training in trainings.items()]
    assert forecast.seconds_left(halfway, 1) == pytest.approx(100)


@pytest.mark.parametrize("text", ["2h", "90m", "1h30m", "1.5 hours", " 45 MIN ", "1d"])
def test_a_budget_as_people_type_it(text):
    assert not Budget(text).is_spent


@pytest.mark.parametrize("text", ["2", "0s", "-1h", "soon", "2h later", ""])
def test_a_budget_needs_a_unit(text):
    with pytest.raises(InputError, match="--budget"):
        Budget(text)
