import json
import os
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ablations.execution.work import run_job
from ablations.tasks.command.arguments import template
from tests.ablations.tasks.command.programs import COUNTS, SCORE, first_id, git, run
from tests.in_process import call
from tests.support import ABLATE, ROOT, job_for, planned, runs_of, table_json, wait_for


def test_the_example_gets_verdicts_over_seeds_and_examples_and_trackers(tmp_path, store):
    from tests.support import local_client, logged_curve, logged_runs, trials

    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    flags = ["--store", store.root, "--seeds", 3, "--set", "args.epochs=8"]
    table = table_json("run", folder / "spirals.yaml", *flags)
    alone = [sys.executable, folder / "spirals.py", "--seed", "2", "--epochs", "8"]
    curve = [float(x.split()[-1]) for x in subprocess.check_output(alone, text=True).splitlines()]
    second = table["rows"][0]["runs"][1]
    assert second["metrics"]["val_loss"] == pytest.approx(curve[-1], abs=1e-4)
    assert table["rows"][2]["metrics"]["val_loss"]["verdict"] == "worse"
    assert "300 examples" in call("table", folder / "spirals.yaml", *flags).stdout
    client = local_client(store.root)
    logged = {x.data.tags["ablate.id"]: x for x in logged_runs(client, table["title"])}
    assert logged_curve(client, logged[second["id"]], "val_loss") == pytest.approx(curve, abs=1e-4)
    assert len(logged) == len(trials(store.root, table["title"])) == 9


def test_values_stay_single_arguments(study, store, tmp_path):
    awkward = "a b; $(touch x) 'q' \"r\" {x} * \\ é\nz"
    script = (
        "import json, os, sys\n"
        "seen = [sys.argv[1:], os.getcwd(), *map(os.getenv, ['ABLATE_SEED', 'ABLATE_FOLDER'])]\n"
        "json.dump(seen, open(os.environ['ABLATE_HERE'] + '/seen.json', 'w')); print('val_loss=1')"
    )
    base = {"args.inline": awkward, "args.text": awkward, "args.on": True}
    base |= {"args.sizes": [1, 2], "args.shift": -1e-5, "args.none": None}
    command = "python train.py 'x={args.inline}' {folder}/y"
    run(study(script, command=command, base=base, seeds=[7]), store)
    arguments, place, seed, folder = json.loads((tmp_path / "seen.json").read_text())
    appended = ["--on", "--shift=-1e-05", "--sizes", "1", "2", "--text", awkward]
    assert arguments == [f"x={awkward}", f"{folder}/y", *appended]
    assert seed == "7" and place.endswith(tmp_path.name)
    assert place.startswith(str(store.root)) and folder.startswith(str(store.root))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.recursive(
        st.text("aé 1.e-_'\"\\,=[]{}:/", max_size=6)
        | st.sampled_from(["true", "null", "nan", "1e3", None, True, 3, 1e-5]),
        lambda inner: st.lists(inner, max_size=3),
        max_leaves=4,
    )
)
def test_hydra_reads_each_value_as_it_was_written(value):
    from hydra.core.override_parser.overrides_parser import OverridesParser

    [_, word] = template({"command": ["x"], "arguments": "hydra", "args.a.b": value})
    assert OverridesParser.create().parse_override(word).value() == value


def test_a_hydra_program_is_ablated_unchanged_and_its_configs_are_in_the_id(study, store, tmp_path):
    (tmp_path / "conf" / "model").mkdir(parents=True)
    (tmp_path / "conf" / "main.yaml").write_text("defaults: [_self_, {model: small}]\nseed: 0\n")
    for name, loss in (("small", 2), ("large", 1)):
        (tmp_path / "conf" / "model" / f"{name}.yaml").write_text(f"loss: {loss}\n")
    script = (
        "import logging, hydra\n"
        "@hydra.main(version_base=None, config_path='conf', config_name='main')\n"
        "def main(cfg):\n"
        "    logging.info(f'val_loss={cfg.model.loss + cfg.seed / 10}')\n"
        "main()\n"
    )
    path = study(
        script,
        command=[sys.executable, "train.py", "seed={seed}"],
        arguments="hydra",
        variants={"large": {"args.model": "large"}, "set": {"args.model.loss": 5}},
    )
    assert [x["metrics"]["val_loss"] for x in runs_of(run(path, store))] == [2.1, 1.1, 5.1]
    before = first_id(path, store)
    assert "all are trained" in call("run", path, "--store", store.root).stderr
    (tmp_path / "conf" / "model" / "small.yaml").write_text("loss: 3\n")
    assert first_id(path, store) != before
    assert "conf/model/small.yaml changed" in call("table", path, "--store", store.root).stderr


def test_each_way_to_end_badly_is_told_apart(study, store):
    script = (
        "import sys, time, signal\n"
        "kind = sys.argv[-1]; print('the last words')\n"
        "if kind != 'silent': print('val_loss:', 'nan' if kind == 'nan' else 1)\n"
        "if kind == 'slow': signal.signal(signal.SIGTERM, lambda *_: sys.exit(0)); time.sleep(60)\n"
        "sys.exit(3 * (kind == 'crash'))\n"
    )
    rows = {kind: {"args.kind": kind} for kind in ("crash", "silent", "nan", "slow")}
    rows["slow"]["timeout"] = "1s"
    found = runs_of(run(study(script, variants=rows), store, code=1))
    assert [x["status"] for x in found] == ["finished", "failed", "failed", "diverged", "failed"]
    assert "exited with code 3. Its output ends: the last words" in found[1]["error"]
    assert "no score" in found[2]["error"] and "the last words" in found[2]["error"]
    assert "timeout of 1 s" in found[4]["error"]


def test_a_corrected_pattern_costs_no_training_and_a_retry_does(study, store, tmp_path):
    (folder := tmp_path / "project").mkdir()
    script = COUNTS + "print('Loss is 0.5; on test 0.7')"
    for executions in ("x", "xx"):
        run(study(script, folder=folder), store, code=1)
        assert (tmp_path / "count").read_text() == executions
    patterns = {"val_loss": r"Loss is ([\d.]+)", "test_loss": r"test ([\d.]+)"}
    for split, score in (("valid", 0.5), ("test", 0.7)):
        [found] = runs_of(run(study(script, folder=folder, patterns=patterns, split=split), store))
        assert found["metrics"]["val_loss"] == score
    assert (tmp_path / "count").read_text() == "xx"


def test_the_id_covers_what_the_program_reads_and_nothing_else(study, store, tmp_path):
    files = {
        "run.sh": 'python "$(dirname $0)/train.py" "$@"',
        "lib/__init__.py": "from .inner import (\n  a,  # (\n  deep)",
        "lib/inner/deep.py": "",
        "helper.py": "",
        "data.csv": "",
        "extra/a.json": "",
        "unused.py": "",
        "model.pt": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    keys = {"command": "sh run.sh --save model.pt", "base": {"args.data": "data.csv"}}
    path = study("import os, lib\ndef f():\n    import helper as h", sources="**/*.json", **keys)
    for name in ("train.py", *files):
        before = first_id(path, store)
        with (tmp_path / name).open("a") as file:
            file.write("\n# edited")
        assert (first_id(path, store) == before) == (name in ("unused.py", "model.pt")), name
    before = first_id(study(None, **keys), store)
    assert first_id(study(None, timeout=5, variants={"x": {"args.y": 1}}, **keys), store) == before
    moved = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved"))
    assert first_id(moved / "study.yaml", store) == before
    keys["base"]["data.version"] = 2
    assert first_id(study(None, **keys), store) != before


def test_an_edit_before_or_during_a_run_gives_no_result(study, store, tmp_path):
    [row] = planned(study(), store).rows
    study(SCORE + "# edited")
    assert "train.py changed" in run_job(job_for(store, row)).cause
    undone = (
        "import os; own = os.environ['ABLATE_HERE'] + '/train.py'\n"
        "for x in ('', open(own).read()): open(own, 'w').write(x)\n"
    )
    [row] = planned(study(undone + SCORE), store).rows
    assert "train.py changed" in run_job(job_for(store, row)).cause
    assert not list(store.root.glob("runs/*/*/result.json"))
    assert [x.read_text() for x in store.root.glob("sources/*/files/train.py")] == [undone + SCORE]


def test_two_revisions_are_rows_and_the_work_tree_is_untouched(tmp_path, store, monkeypatch):
    repository = tmp_path / "project"
    (folder := repository / "experiments").mkdir(parents=True)
    (repository / "src").mkdir()
    shutil.copy(ROOT / "examples" / "revisions.yaml", folder)
    (folder / "spirals.py").write_text(
        "import sys, model\nopen('litter', 'w')\n"
        "print('val_loss:', model.LOSS + int(sys.argv[2]) / 10)"
    )
    git(repository, "init", "-q")
    for loss in (9, 5, 1):
        git(repository, "add", ".")
        git(repository, "commit", "-qm", "next")
        (repository / "src" / "model.py").write_text(f"LOSS = {loss}")
    monkeypatch.setenv("PYTHONPATH", str(repository / "src"))  # as an editable install would

    def state():
        return {x: x.read_bytes() for x in repository.rglob("*") if x.is_file()}

    before, flags = state(), [folder / "revisions.yaml", "--store", store.root]
    rows = table_json("run", *flags, "--seeds", 3)["rows"]
    assert [row["metrics"]["val_loss"]["mean"] for row in rows] == pytest.approx([9.2, 5.2])
    assert rows[1]["metrics"]["val_loss"]["verdict"] == "better" and state() == before
    git(repository, "commit", "-qam", "last")
    assert "the revision HEAD" in call("table", *flags).stderr
    assert "3 to train" in call("run", *flags, "--seeds", 3).stderr
    (folder / "data.csv").touch()
    for setting, message in (
        ("code.revision=--help", "no branch, tag or commit '--help'"),
        ("args.data=data.csv", "data.csv is not in the revision 'HEAD~1'"),
    ):
        assert message in call("run", *flags, "--set", setting, code=2).stderr


def test_tuning_prunes_a_program_that_lags(study, store):
    script = (
        "import sys\nlr = float(sys.argv[-1])\n"
        "for step in range(1, 9): print('val_loss:', abs(lr - 0.3) + 1 / step)"
    )
    tune = {"trials": 12, "space": {"args.lr": {"low": 0.0, "high": 0.9}}}
    [row] = run(study(script, tune=tune), store)["rows"]
    ended = [json.loads(x.read_text()) for x in store.root.glob("runs/*/trained.json")]
    assert {(x["status"], x["steps"]) for x in ended} == {("finished", 8), ("pruned", 4)}
    assert row["metrics"]["val_loss"]["mean"] == pytest.approx(1 / 8, abs=0.05)


def test_a_program_that_ignores_its_seed_is_pointed_out(study, store):
    path = study("print('val_loss: 1')", command="python train.py", seeds=2)
    said = call("run", path, "--store", store.root).stderr
    assert "has no {seed}" in said and "seems to ignore its seed" in said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "python train.py && rm x"}, "not given to a shell, so '&&'"),
        ({"command": "A=1 python train.py"}, "env A=1"),
        ({"command": "python 'train.py"}, "cannot be split"),
        ({"command": "python train.py {sed}"}, "Did you mean 'seed'"),
        ({"command": "python train.py {args.lr}"}, "{args.lr}, which is not set"),
        ({"command": "pythn train.py"}, "pythn, is not on the PATH"),
        ({"command": "python trian.py"}, "no file trian.py"),
        ({"base": {"lr": 1}}, "args.NAME"),
        ({"patterns": {"val_loss": "loss"}}, "must have one (group)"),
        ({"sources": ["*.toml"]}, "nothing matches"),
        ({"command": "python train.py --x", "base": {"args.x": False}}, "the command itself has"),
        ({"timeout": "soon"}, "such as 90m"),
        ({"base": {"code.revision": "main"}}, "not a git repository"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(study, store, keys, message):
    said = call("run", study(**keys), "--store", store.root, code=2).stderr
    assert re.search(r"study.yaml:\d: ", said) and message in said
    assert not (store.root / "runs").exists()


def test_new_writes_a_study_that_runs(tmp_path, store):
    shutil.copy(ROOT / "examples" / "spirals.py", tmp_path)
    call("new", "studies/s.yaml", "--command", "python spirals.py --epochs 1", cwd=tmp_path)
    table = table_json("run", tmp_path / "studies/s.yaml", "--store", store.root, "--seeds", 2)
    assert table["rows"][1]["changes"] == {"args.width": 32}
    assert len({x["metrics"]["val_loss"] for x in runs_of(table)}) == 4


FAMILY = """
import os, signal, subprocess, sys, time
os.chdir(os.environ['ABLATE_HERE'])
signal.signal(signal.SIGTERM, lambda *_: (open('saved', 'w'), sys.exit(0)))
children = [subprocess.Popen(['sleep', '600'], start_new_session=own) for own in (False, True)]
print('val_loss: 1')
open('pids.new', 'w').write(' '.join(str(x) for x in (os.getpid(), *(c.pid for c in children))))
os.rename('pids.new', 'pids')
time.sleep(int(sys.argv[-1]))
"""


def alive(tmp_path):
    found = [x for x in map(int, (tmp_path / "pids").read_text().split()) if psutil.pid_exists(x)]
    return [x for x in found if psutil.Process(x).status() != psutil.STATUS_ZOMBIE]


def test_no_child_outlives_its_run(study, store, tmp_path):
    run(study(FAMILY, base={"args.wait": 0}), store)
    assert not alive(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_the_command(study, store, tmp_path, number):
    path = study(FAMILY, base={"args.wait": 600})
    command = subprocess.Popen([*ABLATE, "run", path, "--store", store.root], process_group=0)
    wait_for((tmp_path / "pids").exists)
    os.killpg(command.pid, number)
    command.wait()
    wait_for(lambda: not alive(tmp_path), 10 * (number == signal.SIGKILL))
    assert (tmp_path / "saved").exists() == (number == signal.SIGINT)
    assert not list(store.root.glob("runs/*/trained.json"))
