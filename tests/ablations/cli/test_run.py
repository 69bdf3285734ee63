"""One small study, run as a user would, and all that can be done with it afterwards."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.in_process import call
from tests.support import (
    ABLATE,
    ablate,
    local_client,
    logged_runs,
    runs_of,
    scores,
    table_json,
    trials,
    write_small_corpus,
    write_study,
)

TITLE = "study (demo, corpus en-de)"
VARIANTS = {
    "../[b]none</b>|=": {"model.positions": "none"},
    "twin": {"model.d_k": 8},
    "explodes": {"train.lr": 1e30},
}
BASE = {"train.steps": 60, "train.warmup": 10, "train.lr": 0.02}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    write_small_corpus(folder / "corpus")
    write_study(folder, BASE, variants=VARIANTS, seeds=2, data={"path": "corpus"})
    done = ablate("run", "study.yaml", "--format", "json", "--workers", 1, cwd=folder)
    return folder, json.loads(done.stdout), done.stderr


@pytest.fixture
def copy(ran, tmp_path):
    return shutil.copytree(ran[0], tmp_path / "copy")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("mlruns/runs/**/*.*")}


def test_the_table_has_every_row_and_a_diverged_one_stops_no_other(ran):
    base, _, twin, explodes = rows = ran[1]["rows"]
    assert [row["name"] for row in rows] == ["base", *VARIANTS] and base["changes"] == {}
    assert twin["runs"] == base["runs"] and {run["status"] for run in base["runs"]} == {"finished"}
    assert explodes["diverged"] == 2 and explodes["metrics"]["bleu"]["verdict"] == "unstable"
    assert all(
        value > 0
        for run in base["runs"]
        for key, value in run["metrics"].items()
        if "bleu" not in key
    )


def test_progress_is_plain_lines_seed_by_seed_without_library_noise(ran):
    lines = ran[2].splitlines()
    assert [re.search(r"seed (\d)", x)[1] for x in lines if x.startswith("[")] == list("111222")
    assert "\x1b" not in ran[2] and "left" in ran[2]
    # Only a slow machine waits long enough to say that it is logging.
    ours = r"\[\d/6\]|study \(|\d of 6|Logging to MLflow|Warning: |To compare"
    assert [line for line in lines if not re.match(ours, line)] == []


def test_bleu_and_chrf_equal_the_sacrebleu_command_on_the_saved_file(ran):
    run = ran[1]["rows"][0]["runs"][0]
    command = [
        sys.executable,
        "-m",
        "sacrebleu",
        "corpus/valid.de",
        "-m",
        "bleu",
        "chrf",
        "-w",
        "8",
    ]
    done = subprocess.run(
        [*command, "-i", f"mlruns/{run['folder']}/valid.txt"], cwd=ran[0], capture_output=True
    )
    for name, theirs in zip(("bleu", "chrf"), json.loads(done.stdout), strict=True):
        assert (
            run["metrics"][name] == pytest.approx(theirs["score"], abs=1e-7) and theirs["score"] > 0
        )
        assert ran[1]["metrics"][name]["signature"] == theirs["signature"]


def test_mlflow_and_optuna_hold_each_row_and_seed(ran):
    folder, table, _ = ran
    client = local_client(folder / "mlruns")
    logged = {run.info.run_name: run for run in logged_runs(client, TITLE)}
    assert set(logged) == {f"{row['name']} / seed {n}" for row in table["rows"] for n in (1, 2)}
    run, expected = logged["base / seed 2"], table["rows"][0]["runs"][1]
    assert run.data.tags["ablate.id"] == expected["id"] and run.data.params["model.heads"] == "2"
    assert {key: run.data.metrics[key] for key in expected["metrics"]} == expected["metrics"]
    assert [x.step for x in client.get_metric_history(run.info.run_id, "train_loss")] == list(
        range(1, 61)
    )
    assert {x.path for x in client.list_artifacts(run.info.run_id)} > {"valid.txt", "test.txt"}
    summaries = {run.info.run_name: run for run in logged_runs(client, TITLE, "summary")}
    assert (
        summaries["base / summary"].data.metrics["bleu_mean"]
        == table["rows"][0]["metrics"]["bleu"]["mean"]
    )
    assert "report.html" in {x.path for x in client.list_artifacts(summaries["report"].info.run_id)}
    found = trials(folder / "mlruns", TITLE)
    assert sorted(trial.state.name for trial in found) == ["COMPLETE"] * 6 + ["FAIL"] * 2
    assert expected["metrics"]["perplexity"] in [x.value for x in found if x.params == {"seed": 2}]


def test_only_what_is_new_is_trained(ran, copy):
    before = stamps(copy)
    assert table_json("run", "study.yaml", cwd=copy)["rows"] == ran[1]["rows"]
    assert stamps(copy) == before

    variants = {"learned": {"model.positions": "learned"}}
    write_study(copy, BASE, variants=variants, seeds=3, data={"path": "corpus"})
    assert "4 to train" in call("run", "study.yaml", "--workers", 1, cwd=copy).stderr
    assert stamps(copy).items() > before.items()
    compared = table_json("compare", "--experiment", TITLE, "--by=row", "--metric=bleu", cwd=copy)
    assert {x["name"]: len(x["runs"]) for x in compared["rows"]} == {"base": 3, "learned": 3}
    logged = logged_runs(local_client(copy / "mlruns"), TITLE)
    assert sorted(run.data.tags["ablate.current"] for run in logged) == ["false"] * 6 + ["true"] * 6
    assert (
        sorted(x.user_attrs["ablate.current"] for x in trials(copy / "mlruns", TITLE))
        == [False] * 6 + [True] * 6
    )


def test_a_study_can_be_retrained(ran, copy):
    write_study(copy, BASE, data={"path": "corpus"})
    done = call("run", "study.yaml", "--retrain", "--format", "json", cwd=copy)
    assert "1 to train" in done.stderr
    assert scores(json.loads(done.stdout)).items() <= scores(ran[1]).items()
    assert len(logged_runs(local_client(copy / "mlruns"), TITLE)) == 8


@pytest.mark.parametrize(
    "command", [["--help"], ["table", "study"], ["status"], ["status", "study.yaml", "--seeds=9"]]
)
def test_looking_loads_no_torch(ran, command):
    traced = [ABLATE[0], "-X", "importtime", *ABLATE[1:], *command]
    done = subprocess.run(traced, cwd=ran[0], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not loaded & {"torch", "pytorch_lightning", "mlflow", "numba"} and "typer" in loaded
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_a_name_alone_shows_the_study_as_it_was_last_run(ran, copy):
    shutil.rmtree(copy / "corpus")
    (copy / "study.yaml").unlink()
    assert table_json("table", "study", cwd=copy) == ran[1]
    tested = table_json("table", "study", "--split", "test", cwd=copy)
    assert tested["split"] == "test" and scores(tested) != scores(ran[1])
    assert table_json("status", "study", cwd=copy)["counts"] == {"finished": 6, "diverged": 2}
    call("report", "study", "-o", "out/page.html", "--figures", "out", cwd=copy)
    assert "&lt;/b&gt;" in (copy / "out" / "page.html").read_text() and list(copy.glob("out/*.pdf"))


def test_a_file_is_never_answered_with_another_study_of_its_name(ran, copy):
    (copy / "other").mkdir()
    write_study(copy / "other", data={"path": "../corpus"})
    assert [x["status"] for x in runs_of(table_json("table", "other/study.yaml", cwd=copy))] == [
        "pending"
    ]


def test_plan_knows_what_is_trained_and_what_is_left(ran):
    plan = table_json("plan", "study.yaml", "--seeds", 3, "--workers", 1, cwd=ran[0])
    assert [row["parameters"] for row in plan["rows"]] == [
        row["parameters"] for row in ran[1]["rows"]
    ]
    assert [run["status"] for run in plan["rows"][0]["runs"]] == ["finished", "finished", "pending"]
    assert (
        plan["runs_to_do"] == 3
        and min(plan[x] for x in ("seconds", "memory_bytes", "disk_bytes")) > 0
    )


def test_translate_gives_the_saved_outputs_and_attention_every_head(ran, tmp_path):
    folder, run = ran[0], runs_of(ran[1])[0]
    sources = (folder / "corpus" / "valid.en").read_text()
    lines = call("translate", run["id"][:8], input=sources + "\n", cwd=folder).stdout.split("\n")
    assert lines[:12] == (folder / "mlruns" / run["folder"] / "valid.txt").read_text().splitlines()
    assert len(lines) == 14
    call("attention", run["id"], "the dog $x$.", "-o", tmp_path / "maps.json", cwd=folder)
    maps = json.loads((tmp_path / "maps.json").read_text())
    assert [x["site"].split()[0] for x in maps] == ["encoder", "decoder", "cross-attention"]
    for x in maps:
        assert len(x["weights"]) == 2 and len(x["weights"][0]) == len(x["queries"])
        assert all(
            sum(line) == pytest.approx(1, abs=1e-5) for head in x["weights"] for line in head
        )
    assert "No finished run" in call("translate", "zz", code=2, cwd=folder).stderr


def test_rm_asks_and_keeps_what_another_study_uses(ran, copy):
    write_study(copy, BASE, file="other.yaml", data={"path": "corpus"})
    other, before = table_json("run", "other.yaml", cwd=copy), stamps(copy)
    assert "Nothing was removed" in call("rm", "study", input="", cwd=copy).stderr
    assert stamps(copy) == before
    call("rm", "study", "--weights", input="y\n", cwd=copy)
    assert len(list(copy.glob("mlruns/runs/*/weights.pt"))) == 1
    assert table_json("table", "study", cwd=copy) == ran[1]
    call("rm", "study", "--yes", cwd=copy)
    assert [path.name for path in copy.glob("mlruns/runs/*")] == [runs_of(other)[0]["training_id"]]
    assert table_json("table", "other", cwd=copy) == other
    assert [x["study"] for x in table_json("status", cwd=copy)["studies"]] == ["other"]
    assert local_client(copy / "mlruns").get_experiment_by_name(TITLE).lifecycle_stage == "deleted"
