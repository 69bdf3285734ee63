"""A file for each run, and W&B's charts."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.in_process import call

LOG = "epoch,step,train_loss,val_loss\n0,49,0.9,\n0,49,,0.8\n1,99,0.5,\n1,99,,{}\n1,100,0.4,\n"
LOGS = ("base=base/*/metrics.csv", "wide=wide/*/metrics.csv")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_logs(form=LOG):
    for name, level in (("base", 0.3), ("wide", 0.2)):
        for n in range(3):
            write(f"{name}/version_{n}/metrics.csv", form.format(level + n / 100))


def table_of(*arguments):
    return json.loads(call("compare", *arguments, "--metric=val_loss", "--format=json").stdout)


def means(*arguments):
    cells = {row["name"]: row["metrics"]["val_loss"] for row in table_of(*arguments)["rows"]}
    return {name: (cell["n"], round(cell["mean"], 6)) for name, cell in cells.items()}


def refusal(*arguments):
    return call("compare", *arguments, "--metric=val_loss", code=2).stderr


MEANS = {"base": (3, 0.31), "wide": (3, 0.21)}


@pytest.mark.parametrize(
    "form",
    [
        LOG,
        "step,val_loss\n99,{}\n49,0.8\n",
        "step,val_loss\n49,nan\n99,{}\n",
        "epoch,step,val_loss\n0,50,0.8\n1,20,{}\n",
        '{{"step": 1, "val_loss": 0.8}}\n{{"step": 2, "val_loss": {}}}\n{{"step": 3, "lr": 0}}\n',
        '{{"val_loss": {}, "epoch": 3.0}}',
        "val_loss\n{}\n",
    ],
)
def test_a_file_is_a_seed_and_its_last_value_the_score(form):
    write_logs(form)
    assert means(*LOGS) == MEANS


def test_a_last_value_of_nan_is_a_divergence():
    write_logs()
    write("wide/version_3/metrics.csv", "step,val_loss\n9,0.1\n19,nan\n")
    wide = table_of(*LOGS)["rows"][1]
    assert (wide["diverged"], wide["metrics"]["val_loss"]["verdict"]) == (1, "unstable")


def test_a_log_that_is_cut_short_counts_only_on_request():
    write_logs()
    write("wide/version_3/metrics.csv", "step,val_loss\n49,0.61\n")
    assert "version_3/metrics.csv ends at step 49" in refusal(*LOGS)
    assert means(*LOGS, "--pool=step")["wide"] == (4, 0.31)


def test_a_copy_is_no_seed():
    write_logs()
    shutil.copytree("base/version_0", "base/version_3")
    assert "is identical to" in refusal(*LOGS)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("val_loss\n0.8\n{}\n", "several values of val_loss"),
        ("step,val_loss\n9,0.8\n9,{}\n", "several values of val_loss"),
        ("step,split,val_loss\n9,in,0.8\n9,out,{}\n", "--across split"),
        ("step,where,val_loss\n1,in,1\n1,out,1\n9,in,0.8\n9,out,{}\n", "--across where"),
    ],
)
def test_a_file_with_no_one_last_value_is_a_question(form, message):
    write_logs(form)
    assert message in refusal(*LOGS)


def test_a_file_may_hold_several_seeds_or_a_checkpoints_examples():
    for name, level in (("base", 0.3), ("wide", 0.2)):
        scores = [level + n / 100 for n in range(3)]
        pd.DataFrame({"seed": range(3), "val_loss": scores}).to_csv(f"{name}.runs", index=False)
        pd.DataFrame({"id": range(3), "val_loss": scores}).to_csv(f"{name}.items", index=False)
    assert means("base=base.runs", "wide=wide.runs") == MEANS
    checkpoints = means("base=base.items", "wide=wide.items", "--example=id")
    assert checkpoints == {"base": (1, 0.31), "wide": (1, 0.21)}


def write_chart(names, spread=0):
    header, first, last = ["Step"], [0], [99]
    for name, score in zip(names.split(), [0.3, 0.31, 0.32, 0.2, 0.21, 0.22], strict=True):
        header += [f"{name} - val_loss{x}" for x in ("", "__MIN", "__MAX")]
        first += [0.9] * 3
        last += [score, score - spread, score + spread]
    lines = [header, first, last, [100] + [""] * 18]
    write("chart.csv", "\n".join(",".join(f'"{x}"' for x in line) for line in lines))


@pytest.mark.parametrize(
    "names",
    [
        "base-seed1 base-seed5 base-seed7 wide-seed1 wide-seed5 wide-seed7",
        "base_0 base_1 base_2 wide_0 wide_1 wide_2",
        "base base base wide wide wide",
    ],
)
def test_a_charts_runs_are_grouped_by_name(names):
    write_chart(names)
    assert means("chart.csv") == MEANS


def test_a_chart_whose_names_say_nothing_takes_patterns():
    write_chart("lora-4 lora-8 lora-16 dora-4 dora-8 dora-16")
    assert "give each variant a pattern" in refusal("chart.csv")
    assert means("chart.csv", "base=lora-*", "wide=dora-*") == MEANS
    pd.read_csv("chart.csv").iloc[::-1, ::-1].to_csv("turned.csv", index=False)
    assert means("turned.csv", "base=lora-*", "wide=dora-*") == MEANS
    assert "matches both" in refusal("chart.csv", "base=lora-*", "wide=*-4")


def test_a_chart_of_group_means_is_refused():
    write_chart("base base base wide wide wide", spread=0.01)
    assert "without grouping" in refusal("chart.csv")
