"""`new` writes a study that runs as it is, and `check` tries its baseline once."""

import json
import shlex
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from tests.ablations.tasks.command.programs import COUNTS, losses
from tests.in_process import call
from tests.support import table_json

REPORT = "print(f'epoch 1: train loss 9.0, val loss {width + seed / 10:.1f}')"
PROGRAMS = {
    "argparse": f"""
import argparse
p = argparse.ArgumentParser()
p.add_argument("-w", "--width", type=int, default=16)
p.add_argument("--random_seed", type=int, default=0)
p.add_argument("--output-dir", required=True)
width, seed, _ = vars(p.parse_args()).values()
{REPORT}""",
    "click": f"""
import click
@click.command()
@click.option("--width", "-w", default=16)
@click.option("--seed", default=0)
def main(width, seed):
    {REPORT}
main()""",
    "typer": f"""
from typing import Annotated
import typer
def main(seed: Annotated[int, typer.Option("--rng-seed")], width: int = typer.Option(16)):
    {REPORT}
typer.run(main)""",
    "literals": f"""
import ast, sys
width = 16
seed = 0
for word in sys.argv[1:]:
    key, value = word[2:].split("=")
    globals()[key] = ast.literal_eval(value)
{REPORT}""",
    "hydra": f"""
import hydra
@hydra.main("conf", "main", version_base=None)
def main(cfg):
    width, seed = cfg.model.width, cfg.train.seed
    {REPORT}
main()""",
}


def new(folder, script, arguments=""):
    (folder / "train.py").write_text(script)
    said = call("new", "--command", f"{sys.executable} train.py {arguments}", cwd=folder)
    (folder / "study.yaml").write_text(said.stdout)
    return YAML(typ="safe").load(said.stdout), said.stderr


def test_the_seed_of_the_training_is_varied_and_one_out_of_reach_is_named(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "main.yaml").write_text("data: {seed: 0}\ntrain: {seed: 0}")
    study, said = new(tmp_path, PROGRAMS["hydra"])
    assert "train.seed={seed}" in study["command"] and "not to data.seed" in said
    study, said = new(tmp_path, "tf.random.set_seed(42); np.random.seed(42)")
    assert "reseed" not in study and "TensorFlow" in said


@pytest.mark.parametrize("library", PROGRAMS)
def test_the_study_runs_as_it_is(tmp_path, store, library):
    (models := tmp_path / "it's é" / "conf" / "model").mkdir(parents=True)
    (models.parent / "main.yaml").write_text("defaults: [model: small, _self_]\ntrain: {seed: 0}")
    for name, width in {"small": 16, "wide": 32}.items():
        (models / f"{name}.yaml").write_text(f"width: {width}")
    study, _ = new(folder := models.parents[1], PROGRAMS[library])
    assert study["metrics"] == {"val_loss": "min"}
    assert losses(folder / "study.yaml", store, "--seeds", "3,") == [16.3, 32.3]


def test_what_the_command_gives_stays_the_baseline(tmp_path):
    study, _ = new(tmp_path, PROGRAMS["argparse"], "--random_seed 42 --width=8 --output-dir out")
    assert study["command"].endswith("train.py --random_seed {seed} --output-dir out")
    assert study["base"] == {"args.width": 8}


def test_a_default_does_not_overrule_a_config_file(tmp_path):
    (tmp_path / "small.py").write_text("width = 4")
    study, _ = new(tmp_path, PROGRAMS["literals"], "small.py")
    assert not study["base"] and study["command"].endswith("small.py --seed={seed}")


def test_it_says_what_it_could_not_find_and_guesses_nothing(tmp_path):
    study, said = new(tmp_path, "print(1)")
    assert study["command"].endswith("train.py") and "reseed" not in study
    assert all(x in said for x in ("none of its options", "no seed", "no output", "no metric"))
    script = "import argparse, torch\np.add_argument('--data', required=True)\ntorch.manual_seed(1)"
    study, said = new(tmp_path, script)
    assert study["reseed"] is True and "set args.data" in said


def test_check_shows_a_command_that_gives_its_score_and_run_uses_that_run(study, store, tmp_path):
    (folder := tmp_path / "project").mkdir()
    script = COUNTS + "import random; random.seed(1); print('val loss', random.random())"
    keys = {"reseed": True, "base": {"args.x": "a b"}, "parent": {"args.x": "c"}}
    path = study(script, folder=folder, **keys)
    tried = table_json("check", path, "--store", store.root)["baseline"]
    [score] = tried["scores"]
    assert losses(path, store) == [score["score"]] and (tmp_path / "count").read_text() == "xx"
    words = ["env", f"ABLATE_HERE={folder}", *shlex.split(tried["command"])]
    by_hand = subprocess.check_output(words, cwd=folder, text=True).strip()
    assert score["source"] == f"printed: {by_hand}" and words[-2:] == ["--x", "a b"]
    assert f"{score['score']:.8g}" in call("check", path, "--store", store.root).stdout


def test_check_fails_without_a_score_and_names_an_unknown_argument(study, store):
    script = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--width')"
    path = study(script, variants={"wide": {"args.widht": 2}, "fine": {"args.width": 2}})
    checks = json.loads(call("check", path, "--store", store.root, "--format=json", code=2).stdout)
    problems = {x["row"]: x["problem"] for x in checks["checks"] if x["problem"]}
    assert "printed no 'val_loss" in problems.pop("base")
    assert "args.width" in problems.pop("wide") and not problems
