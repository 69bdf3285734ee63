import json
from pathlib import Path
from unittest import mock

import openpyxl
import pandas as pd
import pytest
import sacrebleu

import ablations
from ablations.store.store import Store
from ablations.tracking import databases
from tests.in_process import _copied_database, call
from tests.support import table_json

RUNS = [
    (name, seed, level + seed / 100)
    for name, level in (("sgd", 0.5), ("adam", 0.3))
    for seed in (1, 2, 3)
]
MEANS = {"sgd": (3, pytest.approx(0.52)), "adam": (3, pytest.approx(0.32))}
FLAGS = ("--by", "optimizer", "--metric", "val_loss")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(form, header="optimizer,seed,val_loss"):
    return "\n".join([header, *(form.format(*run) for run in RUNS)]) + "\n"


def means(table):
    scores = {row["name"]: row["metrics"]["val_loss"] for row in table["rows"]}
    return {name: (x["n"], x["mean"]) for name, x in scores.items()}


def compared(text, *flags, name="runs.csv", **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return call("compare", name, *(flags or FLAGS), "--format", "json", **options)


PLAIN = lines("{},{},{}")
WANDB = lines(
    '"run-{1}","finished","{0}","{1}","{2}"', '"Name","State","optimizer","seed","val_loss"'
)
SPELLINGS = {
    "tabs in UTF-16": lines("{}\t{}\t{}", "optimizer\tseed\tval_loss").encode("utf-16"),
    "German Excel": "\ufeffsep=;\r\nMy runs;;\r\n;;\r\n"
    + lines("{};{};{:.2f}", "Optimizer ;Seed;Val Loss").replace(".", ",").replace("\n", "\r\n"),
    "two files joined": PLAIN + PLAIN,
    "a line of means": PLAIN + "sgd,mean,0.9\nAverage,,0.4\nTotal,12,2.5\n",
    "typed by hand": PLAIN.replace("sgd,2", " SGD ,2"),
    "a slip in the first line": PLAIN.replace("sgd,1", "Sgd.,1"),
    "a terminal's colours": PLAIN.replace("sgd,2", "\x1b[32msgd\x1b[0m,2"),
    "R's quotes between tabs": lines('"{}"\t{}\t{}', '"optimizer"\t"seed"\t"val_loss"'),
    "Windows' code page": lines("{},{},{},é", "optimizer,seed,val_loss,notes").encode("cp1252"),
    "W&B": WANDB + '"x","crashed","sgd","4","9"\n"y","running","adam","4",""\n',
    "nested JSON": lines('{{"config": {{"optimizer": "{}", "seed": {}}}, "val_loss": {}}}', ""),
    "a JSON list": json.dumps([{"optimizer": x[0], "val_loss": x[2]} for x in RUNS], indent=1),
}  # fmt: skip


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_is_read_however_it_was_saved(spelling):
    assert means(json.loads(compared(SPELLINGS[spelling]).stdout)) == MEANS


def test_a_workbook_and_a_dataframe_give_the_files_table():
    expected = json.loads(compared(PLAIN).stdout)
    assert expected["rows"][1]["metrics"]["val_loss"]["verdict"] == "better"
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("runs")
    for row in (["Results"], [], ["optimizer", "seed", "val_loss"], *RUNS):
        sheet.append(row)
    book.save("runs.xlsx")
    frame = pd.read_csv("runs.csv").set_index(["optimizer", "seed"])
    for table in (
        table_json("compare", "runs.xlsx", *FLAGS),
        ablations.compare(frame, by="optimizer", metric="val_loss").to_dict(),
    ):
        cell = expected["rows"][1]["metrics"]["val_loss"]
        assert table["rows"][1]["metrics"]["val_loss"] == {
            key: pytest.approx(value) for key, value in cell.items()
        }
    turned = ablations.compare(frame, "optimizer", "val_loss", base="adam", goal="max", margin=1)
    assert turned.to_dict()["rows"][1]["metrics"]["val_loss"]["delta"] == pytest.approx(0.2)


def test_lines_that_are_no_plain_seeds_are_pointed_out():
    table = json.loads(compared(PLAIN + "adam,4,NaN\nsgd,4,\n,5,1\n").stdout)
    assert [row["runs"][-1]["status"] for row in table["rows"]] == ["failed", "diverged"]
    assert "Left out 1 of 9 lines, which have no optimizer: runs.csv:10" in table["warnings"][0]
    swept = lines("{},{},{},1e-3", "optimizer,seed,val_loss,lr") + "sgd,1,0.9,0.1\n"
    assert "'sgd' differ in lr (1e-3, 0.1)" in compared(swept, code=2).stderr
    assert means(json.loads(compared(swept, *FLAGS, "--pool", "lr").stdout))["sgd"][0] == 4
    by_rate = compared(swept + "sgd,9,1,0.001\n", "--by", "lr", *FLAGS).stdout
    assert [n for n, _ in means(json.loads(by_rate)).values()] == [4, 3, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("val_loss", "val_los"), "csv:1: there is no column 'val_loss'. Did you"),
        (PLAIN.replace("seed", "val_loss"), "2 columns could be 'val_loss'"),
        (PLAIN + "sgd,4,0,35", "csv:8: 4 cells under 3 headings"),
        (PLAIN + "sgd,4,0.3 ± 0.1", "csv:8: val_loss is '0.3 ± 0.1', not a number"),
        ("optimizer,val_loss\nsgd,0.85±0.02", "give a line for each run"),
        ("optimizer,val_loss\nsgd,85.3 (0.2)", "give a line for each run"),
        (PLAIN + "SGD,1,0.9", "csv:8: 'SGD' may or may not be 'sgd'"),
        ("optimizer,val_loss\nsgd,1\n,2\nadam,3\n,4", "csv:3: optimizer is empty"),
        (PLAIN + "sgd,4,35%", "no % sign"),
        (PLAIN + 'sgd,4,"0,35"', "one decimal mark"),
        ("optimizer;val_loss\nsgd;1,234", "could be 1.234 or 1234"),
        ("optimizer;lr;val_loss\nsgd;0,1;1.234", "could be 1.234 or 1234"),
        ("optimizer,seed,epoch,val_loss\nsgd,1,1,2\nsgd,1,2,1", "several values of epoch"),
        ('{"optimizer": "sgd", "val_loss": 1}\n{"optimizer"', "csv:2: not valid JSON"),
        ("", "has no runs"),
    ],
)  # fmt: skip
def test_a_table_that_is_unclear_is_refused(text, message):
    assert message in compared(text, code=2).stderr


def test_several_references_give_sacrebleus_score_whatever_blank_lines_trail():
    first = ["the cat sat on the mat today", "", "rain fell over the quiet town"]
    second = ["a cat was on the mat today", "yes", "it rained on the quiet little town"]
    output = ["a cat sat on the mat today", "yes", "it rained over the quiet town"]
    for name, text, blank in (("first", first, 1), ("second", second, 3), ("output", output, 0)):
        Path(name).write_text("\n".join(text) + "\n" * blank)
    table = table_json("compare", "--reference", "first", "--reference", "second", "base=output")
    scores = table["rows"][0]["metrics"]
    for name, function in (("bleu", sacrebleu.corpus_bleu), ("chrf", sacrebleu.corpus_chrf)):
        assert scores[name]["mean"] == pytest.approx(function(output, [first, second]).score)
    Path("output").write_text("\n".join(output[1:]) + "\n\n\n\n")
    assert "5 lines" in call("compare", "--reference", "first", "base=output", code=2).stderr


def test_nested_mlflow_runs_count_once(tmp_path):
    with mock.patch.object(databases, "_database", _copied_database):
        client = databases.open_mlflow(Store(tmp_path), print)

    def log(experiment, params, loss, parent=None):
        tags = {"mlflow.parentRunId": parent} if parent else {}
        run = client.create_run(experiment, tags=tags).info.run_id
        for key, value in params.items():
            client.log_param(run, key, value)
        client.log_metric(run, "val_loss", loss)
        client.set_terminated(run)
        return run

    seeds, folds = (client.create_experiment(x, str(tmp_path / x)) for x in ("seeds", "folds"))
    parents = {name: log(seeds, {"optimizer": name}, 9) for name in ("sgd", "adam")}
    for name, seed, loss in RUNS:
        log(seeds, {"seed": seed}, loss, parents[name])
        log(folds, {"fold": 1}, 9, log(folds, {"optimizer": name, "seed": seed}, loss))

    def read(experiment, *more):
        return means(
            table_json("compare", "--experiment", experiment, *FLAGS, "--store", ".", *more)
        )

    assert read("seeds") == read("folds") == MEANS
    assert read("seeds", "--filter", "params.optimizer = 'adam'") == {"adam": MEANS["adam"]}
