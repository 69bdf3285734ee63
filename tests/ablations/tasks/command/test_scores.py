"""The score is the program's final value of the metric, and a run that crashed has none."""

import json
import math
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from ablations import InputError
from ablations.tasks.command import output
from tests.ablations.tasks.command.programs import COUNTS, losses, read_scores, run, setup_of
from tests.in_process import call
from tests.support import runs_of


@pytest.fixture
def read(tmp_path):
    def evaluate(printed, name="val_loss", pattern=None, written=None, **config):
        (tmp_path / "output.txt").write_bytes(
            printed if isinstance(printed, bytes) else printed.encode()
        )
        if written:
            (tmp_path / "metrics.json").write_text(json.dumps(written))
        config = {"patterns": {name: pattern} if pattern else {}, "lists": None} | config
        return read_scores(tmp_path, setup_of({name: "min"}, config), print)["valid"]

    return evaluate


def expect(read, score, printed, name="val_loss", **options):
    if isinstance(score, str):
        with pytest.raises(InputError, match=score):
            read(printed, name, **options)
    else:
        assert read(printed, name, **options).metrics[name] == pytest.approx(score, nan_ok=True)


@pytest.mark.parametrize(
    ("printed", "score"),
    [
        (b"val_loss: 1\nval_loss=2.5e-1, lr=3\nbest_val_loss: 9 x/val_loss: 9", 0.25),
        (b"{'val_loss': tensor(-.5)}\r\n", -0.5),
        (b"\x1b[1mval_loss\x1b[0m = 91.5%.", 91.5),
        (b"val_loss=4 it/s\rval_loss=3 s/it\rval_loss=2 it/s\rdone\n\xff", 2),
        (b"val_loss: 1,234.5.", 1234.5),
        (b"val_loss: 0,35", "'0,35'"),
        (b"val_loss: 91/100", "'91/100'"),
        (b"val_loss: 1.2k", "'1.2k'"),
        (b"val_loss: information", "printed no"),
        (b"val_loss: 0.5\nval_loss: nan\n", math.nan),
        (b"val_loss: 0.5\nval_loss: None\n", "'None'"),
        (b"val_loss: 0.5\nval_loss: \n", "not a plain number"),
        (b"val_loss: None\nval_loss: 0.5\n", 0.5),
        (b"epoch 9 val_loss: 0.5\nTraining finished. Final val_loss: 0.4\n", 0.4),
        (b"New best! val_loss: 0.2\nepoch 9 | val_loss: 0.5\n", 0.5),
        (b"val_loss: 0.2\nbest val_loss: 0.2\n", 0.2),
        (b"val_loss: 0.9 (best val_loss: 0.2)\n", r"more than one number in: val_loss: 0.9 \(best"),
        (b"val_loss: 0.9\nBest model, from epoch 3: val_loss=0.2\n", "more than one"),
        (b"val_loss: 0.9\nval_loss: 0.2 (best)\n", "more than one"),
        (b"teacher val_loss: 0.9\nstudent val_loss: 0.2\n", "more than one"),
        (b"fold 1 val_loss: 0.9\nfold 2 val_loss: 0.2\n", "more than one"),
        (b"val_loss: 0.5\nBest epoch 3: train_loss: 0.25, val_loss: 0.2\n", "more than one"),
        (b"val_loss: 0.4\nModel saved - val_loss: 0.4\nepoch 2 val_loss: 0.5\n", 0.5),
        (b"Sanity check val_loss: 2.3\nval_loss: 0.6\nval_loss: 0.5\n", 0.5),
        (b"val_loss: 0.6\nEMA val_loss: 0.4\nval_loss: 0.5\n", "more than one"),
        (b"val_loss: 0.51234\nFinal model val_loss: 0.512\n", 0.512),
        (b"val_loss: 0.9 -> 0.2\n", "more than one"),
        (b"step 9: train loss 2.5, val loss 2.6\niter 9: loss 2.4, time 3ms\n", 2.6),
        (b"| Val Loss 2.6 | ppl 13.5\n| Val Loss 3 | ppl 20.1\n", 3),
        (b"val loss 2.6\nval loss nan\n", math.nan),
        (b"val loss 2.6\nval loss 0,35\n", "'0,35'"),
        (b"val loss 2.6\nWe computed the val loss 3 times\nval loss 100%|## |\n", 2.6),
        (b"val loss 2.6\nbest val loss 2.5\n", "more than one"),
        (b"val loss 2.6 (2.5)\n", "more than one"),
        (b"2.6 val_loss 0.9 accuracy\n", "more than one"),
        (b"val_loss: 0.26\nVal loss: 26%\n", "more than one"),
        ("val_loss=0.612\n│  val_loss  │  0.612345  │\n", 0.612345),
        ("│  val_loss  │  0.612345  │  0.7  │\n", "more than one"),
        (b"{'val_loss': [0.9, 0.2]}\n", "more than one"),
    ],
)
def test_a_printed_score_is_read_or_refused(read, printed, score):
    expect(read, score, printed)


@pytest.mark.parametrize(
    ("printed", "score"),
    [
        ("Train acc: 0.99\nVal acc: 0.6\n", 0.6),
        ("[train] loss: 1.1 acc: 0.99 [val] loss: 2.2 acc: 0.6\n", 0.6),
        ("Val acc: 0.6\nTrain acc: 0.99\n", "more than one"),
        ("Valid: loss 1.0, acc=0.6\nTest: loss 1.0, acc=0.7\n", "more than one"),
        ("acc: 0.99 acc: 0.6\n", "more than one"),
        ("train_loss: 0.1, acc: 0.99\nval_loss: 0.3, acc: 0.8\n", 0.8),
        ("val_loss: 0.3, acc: 0.8\ntrain_loss: 0.1, acc: 0.99\n", "more than one"),
        ("Validation:\n  loss: 0.1\n  acc: 0.8\nTest:\n  acc: 0.7\n", "more than one"),
        ("*** Train ***\nacc: 0.9\n*** Validation ***\nacc: 0.8\n", 0.8),
    ],
)
def test_a_name_without_a_split_is_not_taken_from_another(read, printed, score):
    expect(read, score, printed, "acc")


@pytest.mark.parametrize(
    ("pattern", "last", "score"),
    [
        (r"val loss ([\d.]+)", "val loss nan", math.nan),
        (r"val loss (\d\.\d{2})", "val loss -inf", math.nan),
        (r"train [\d.]+, val loss (?P<x>[0-9.]+)", "train NaN, val loss NaN", math.nan),
        (r"val loss ([\d.]+)", "val loss 1.5e+08", 1.5e8),
        (r"val loss (\d\.\d\d)", "val loss 12.25", 12.25),
        (r"val loss ([\d.]+)", "val loss -0.5", -0.5),
        (r"val loss\D*([\d.]+)", "val loss -0.5", -0.5),
        (r"(?:val) loss ((?:\d|[.)])+)", "val loss None", "'None'"),
        (r"val loss ([\d.]+)", "val loss is what we minimize", 2.25),
        (r"val loss ([\d.]+)", "best val loss 1.5", "more than one"),
        (r"best val loss ([\d.]+)", "best val loss 1.5", 1.5),
    ],
)
def test_a_pattern_never_yields_an_earlier_line_or_half_a_number(read, pattern, last, score):
    expect(read, score, f"train 1.0, val loss 2.25\n{last}\n", pattern=pattern)


@pytest.mark.parametrize(
    "printed",
    [
        "acc: 0.9 (best acc: 0.2)\n",
        "epoch 3 | acc=0.9\nbest acc=0.2\n",
        "val_loss: 0.3, acc: 0.9\ntrain_loss: 0.1, acc: 0.99\n",
        "Validation:\n  acc: 0.9\nTest:\n  acc: 0.7\n",
    ],
)
def test_the_pattern_that_the_question_suggests_answers_it(read, printed):
    with pytest.raises(InputError) as asked:
        read(printed, "acc")
    pattern = re.search(r"\{acc: '(.*)'\}", str(asked.value))[1]
    assert read(printed, "acc", pattern).metrics == {"acc": 0.9}


def test_an_answer_costs_no_training_and_nor_does_asking_again(study, store, tmp_path):
    (folder := tmp_path / "project").mkdir()
    script = COUNTS + "print('val_loss: 0.9'); print('best val_loss: 0.2')"
    for _ in range(2):
        said = call("run", study(script, folder=folder), "--store", store.root, code=1).stderr
        assert "val_loss: 0.9 | best val_loss: 0.2" in said
    answered = study(script, folder=folder, patterns={"val_loss": r"^val_loss: (\S+)"})
    assert losses(answered, store) == [0.9] and (tmp_path / "count").read_text() == "x"


FALLING = [2 * 0.8**n for n in range(12)]
SCATTERED = np.random.default_rng(0).exponential(size=200).tolist()


@pytest.mark.parametrize(
    ("printed", "written", "config", "score"),
    [
        ([f"{x:.3f}" for x in FALLING], {"val_loss": FALLING}, {}, FALLING[-1]),
        ([], {"val_loss": [0.3, 0.5, 0.4], "epoch": [1, 2, 3]}, {}, 0.4),
        ([], {"val_loss": FALLING}, {}, "changes smoothly"),
        ([], {"val_loss": [0.9, 0.5, 0.4]}, {}, "changes smoothly"),
        ([], {"val_loss": [0.45, 0.38, 0.36, 0.41, 0.47, 0.52, 0.58, 0.63]}, {}, "smoothly"),
        ([], {"val_loss": [0.3, 0.5, 0.4], "loss": [3, 2, 1]}, {}, "a list about training"),
        ([], {"val_loss": [0.3, 0.5, 0.4]}, {"args.num-epochs": 3}, "as there are epochs"),
        ([], {"val_loss": FALLING}, {"lists": "history"}, FALLING[-1]),
        ([], {"val_loss": FALLING}, {"lists": "examples"}, np.mean(FALLING)),
        ([], {"val_loss": SCATTERED}, {}, np.mean(SCATTERED)),
        ([3, 2, np.mean(FALLING)], {"val_loss": FALLING}, {}, np.mean(FALLING)),
        ([], {"val_loss": [1, 1, 1, 0, 0, 0, 0, 0]}, {}, 3 / 8),
    ],
)
def test_a_list_is_examples_unless_it_looks_like_a_history(read, printed, written, config, score):
    lines = "".join(f"val_loss: {x}\n" for x in printed)
    expect(read, score, lines, written=written, **config)
    if not isinstance(score, str):
        is_a_mean = score == pytest.approx(np.mean(written["val_loss"])) and score != 0.4
        assert bool(read(lines, written=written, **config).counts) == is_a_mean


@pytest.mark.parametrize(
    ("ending", "has_crashed"),
    [
        ("raise MemoryError", True),
        ("try: 1 / 0\nexcept Exception as e: raise ValueError from e", True),
        ("import multiprocessing as m\np = m.Process(target=lambda: 1 / 0); p.start()", True),
        ("import os; os.kill(os.getpid(), 9)", True),
        ("import os; os.kill(os.getpid(), 11)", True),
        ("class A:\n def __del__(self): 1 / 0\nA()", False),
        ("import atexit; atexit.register(lambda: 1 / 0)", False),
        ("import traceback\ndef f():\n try: 1 / 0\n except: traceback.print_exc()\nf()", False),
        ("print('Killed 3 idle workers')", False),
    ],
)
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_crash_after_the_last_score_is_no_score(read, tmp_path, ending, has_crashed, shell):
    (tmp_path / "x.py").write_text(f"print('val_loss: 0.5', flush=True)\n{ending}")
    line = f"{sys.executable} -S x.py; echo done"
    printed = subprocess.check_output([shell, "-c", line], stderr=subprocess.STDOUT, cwd=tmp_path)
    expect(read, "it crashed" if has_crashed else 0.5, printed)
    expect(read, 0.4, printed + b"val_loss: 0.4\n")


@pytest.mark.parametrize(
    ("script", "pipe"),
    [
        ("print('val_loss: 0.5'); 1 / 0", "| grep -v Warning"),
        (
            "import tqdm\nbar = tqdm.tqdm(total=9); bar.set_postfix(val_loss=0.5); 1 / 0",
            "2>&1 | cat",
        ),
    ],
)
def test_a_score_that_comes_out_after_the_traceback_does_not_hide_it(
    study, store, tmp_path, script, pipe
):
    (tmp_path / "job.sh").write_text(f'{sys.executable} train.py "$@" {pipe}')
    [failed] = runs_of(run(study(script, command="sh job.sh {seed}"), store, code=1))
    assert failed["status"] == "failed" and "ZeroDivisionError" in failed["error"]


def test_a_crash_behind_a_pipe_fails_and_is_tried_again(study, store, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "job.sh").write_text(f'{sys.executable} train.py "$@" 2>&1 | cat')
    script = COUNTS + (
        "import json; path = os.environ['ABLATE_FOLDER'] + '/metrics.json'\n"
        "json.dump({'val_loss': 1}, open(path, 'w'))\n"
        "if open(os.environ['ABLATE_HERE'] + '/../count').read() == 'x': raise MemoryError"
    )
    path = study(script, folder=folder, command="sh job.sh {seed}")
    [failed] = runs_of(run(path, store, code=1))
    assert failed["status"] == "failed" and "MemoryError" in failed["error"]
    assert losses(path, store) == [1]


@pytest.mark.parametrize("last", ["val_loss: nan", "step 7: train loss nan"])
def test_nan_and_then_a_crash_is_a_divergence(study, store, last):
    [found] = runs_of(run(study(f"print('val_loss: 1\\n{last}'); raise ValueError"), store))
    assert found["status"] == "diverged"


def test_a_study_stops_when_all_runs_fail_alike_but_not_for_one_variant(study, store):
    script = (
        "import sys\nassert sys.argv[-1] == 'fine', 'no GPU ' + sys.argv[1]\nprint('val_loss: 1')"
    )
    variants = {"a": {"args.x": "a"}, "b": {"args.x": "b"}}
    done = call("run", study(script, seeds=4, variants=variants), "--store", store.root, code=1)
    assert done.stderr.count("AssertionError") == 1 and "3 runs failed in the same" in done.stderr
    assert len(list(store.root.glob("runs/*"))) == 3
    path = study(script, seeds=4, variants=variants, base={"args.x": "fine"})
    assert [x["status"] for x in runs_of(run(path, store, code=1))].count("failed") == 8


RESUMES = """
import os, sys
saved, lr = os.environ["ABLATE_FOLDER"] + "/epoch", float(sys.argv[-1])
first = int(open(saved).read()) if os.path.exists(saved) else 0
for epoch in range(first, 10):
    if epoch == 5 and os.path.exists(stop := os.environ["ABLATE_HERE"] + "/../stop"):
        os.remove(stop), sys.exit(1)
    print(LABEL, "val_loss:", abs(lr - 0.3) + 1 / (epoch + 1))
    open(saved, "w").write(str(SAVED))
"""


@pytest.mark.parametrize("label", ["''", "f'epoch {epoch}'"])
@pytest.mark.parametrize("saved", ["epoch + 1", "epoch // 3 * 3", "0"])
def test_a_resumed_run_has_the_curve_of_an_unbroken_one(study, store, tmp_path, label, saved):
    (folder := tmp_path / "project").mkdir()
    (tmp_path / "stop").touch()
    script = RESUMES.replace("LABEL", label).replace("SAVED", saved)
    path = study(script, folder=folder, base={"args.lr": 0.3})
    run(path, store, code=1)
    assert losses(path, store) == [0.1]
    [history] = store.root.glob("runs/*/history.json")
    assert [x["val_loss"] for x in json.loads(history.read_text())] == [1 / n for n in range(1, 11)]


def test_an_interrupted_search_has_the_trials_of_an_unbroken_one(study, store, tmp_path):
    (folder := tmp_path / "project").mkdir()
    script = RESUMES.replace("LABEL", "''").replace("SAVED", "epoch + 1")
    tune = {"trials": 8, "space": {"args.lr": {"low": 0.0, "high": 0.9}}}
    path = study(script, folder=folder, tune=tune)
    unbroken = call("run", path, "--store", tmp_path / "unbroken", "--format=json").stdout
    (tmp_path / "stop").touch()
    run(path, store, code=1)
    assert run(path, store)["rows"][0]["tuned"] == json.loads(unbroken)["rows"][0]["tuned"]
    ids = [{x.name for x in top.glob("runs/*")} for top in (store.root, tmp_path / "unbroken")]
    assert ids[0] == ids[1]


def test_a_program_that_skips_a_begun_run_does_not_get_its_last_value(study, store, tmp_path):
    (folder := tmp_path / "project").mkdir()
    script = COUNTS + (
        "if os.path.exists('begun'): exit()\nopen('begun', 'w')\n"
        "first = open(os.environ['ABLATE_HERE'] + '/../count').read() == 'x'\n"
        "print('val_loss:', 9 if first else 1); exit(int(first))"
    )
    path = study(script, folder=folder)
    assert [losses(path, store, code=code) for code in (1, 1, 0)] == [[None], [None], [1]]


def test_a_tuned_program_is_reported_on_its_test_split_if_it_has_one(study, store):
    tune = {"trials": 2, "space": {"args.x": [1, 2]}}
    table = run(study("print('val_loss: 1 test_loss: 2')", tune=tune), store)
    assert (table["split"], runs_of(table)[0]["metrics"]["val_loss"]) == ("test", 2)
    assert "flatters" not in str(table["warnings"])
    assert "flatters" in str(run(study("print('val_loss: 1')", tune=tune), store)["warnings"])


@pytest.mark.parametrize("line", [b"filler %d\n", b"val_loss: 0.%d\n", b"\r%d it val_loss=3"])
def test_memory_does_not_grow_with_the_output(tmp_path, monkeypatch, line):
    monkeypatch.setattr(output, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr("ablations.tasks.command.mentions.MOST_POINTS", 20)
    monkeypatch.setattr("ablations.tasks.command.mentions._END_OF_A_BLOCK", 100)
    peaks = []
    for blocks in (2, 20):
        block = b"".join(line % n for n in range(10_000))
        (tmp_path / "output.txt").write_bytes(block * blocks + b"\nval_loss: 7")
        tracemalloc.start()
        found = read_scores(tmp_path, setup_of({"val_loss": "min"}, {"patterns": {}}), print)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found["valid"].metrics == {"val_loss": 7}
    assert peaks[1] < 1.5 * peaks[0]
