"""Variants that continue from a checkpoint, which is trained once for each seed."""

import json
import shutil
import sys
from unittest import mock

import pytest
import torch

from ablations.store.store import Store
from ablations.tasks.language_model.training import LanguageModelTraining
from ablations.tasks.translation.training import TranslationTraining
from ablations.tracking.trackers import Trackers
from tests.ablations.tasks import test_language_model as language
from tests.in_process import call
from tests.support import (
    ROOT,
    planned,
    runs_of,
    same_weights,
    table_json,
    weights_of,
    write_small_corpus,
    write_study,
)

PROGRAM = """
import json, os, sys
options = dict(zip(sys.argv[2::2], sys.argv[3::2]))
open(os.environ["ABLATE_HERE"] + "/../count", "a").write(options["--add"] + " ")
if options["--add"] == "-1":
    raise SystemExit("no such data")
totals = []
for path in ("out/ckpt.pt", os.environ["ABLATE_FOLDER"] + "/state"):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    before = int(open(path).read()) if os.path.exists(path) else int(sys.argv[1]) * 1000
    totals.append(before + int(options["--add"]))
    open(path, "w").write(str(totals[-1]))
assert totals[0] == totals[1]
if options["--add"] == "100":
    json.dump({"total": 0}, open(os.environ["ABLATE_FOLDER"] + "/metrics.json", "w"))
else:
    print("total:", totals[0])
"""


@pytest.fixture(autouse=True)
def no_trackers():
    with mock.patch.object(Trackers, "sync"):
        yield


@pytest.fixture
def script(tmp_path):
    def write(**keys):
        (folder := tmp_path / "project").mkdir(exist_ok=True)
        (folder / "train.py").write_text(PROGRAM)
        study = {
            "command": [sys.executable, "train.py", "{seed}"],
            "metrics": {"total": "max"},
            "parent": {"args.add": 100},
            "base": {"args.add": 1},
            "variants": {"more": {"args.add": 2}},
            "seeds": 2,
        }
        (folder / "study.yaml").write_text(json.dumps(study | keys))
        return folder / "study.yaml"

    return write


def totals(path, store, *flags, **options):
    table = table_json("run", path, "--store", store.root, *flags, **options)
    return [run["metrics"].get("total") for run in runs_of(table)]


def started(tmp_path):
    return sorted((tmp_path / "count").read_text().split())


def test_a_script_continues_from_copies_of_its_own_seeds_parent(script, store, tmp_path):
    assert totals(script(), store) == [1101, 2101, 1102, 2102]
    assert totals(script(variants={"most": {"args.add": 3}}), store)[2:] == [1103, 2103]
    assert started(tmp_path) == ["1", "1", "100", "100", "2", "2", "3", "3"]
    assert "one for each seed" in call("methods", "study", "--store", store.root).stdout
    call("rm", "study", "--yes", "--store", store.root)
    assert not list(store.root.glob("runs/*"))


def test_a_runs_id_covers_its_parent(script, store):
    changes = ({}, {"parent": {"args.add": 7}}, {"parent": None}, {"share_parent": True})
    ids = {planned(script(**keys), store).rows[0].runs[1].id for keys in changes}
    assert len(ids) == len(changes)


def test_a_shared_parent_is_trained_once_and_the_table_says_so(script, store, tmp_path):
    assert totals(script(share_parent=True), store) == [1101, 1101, 1102, 1102]
    assert started(tmp_path).count("100") == 1
    shown = call("table", "study", "--details", "--store", store.root)
    assert all("continue one parent" in x for x in (shown.stdout, shown.stderr))


def test_runs_fail_with_their_parent(script, store, tmp_path):
    table = table_json("run", script(parent={"args.add": -1}), "--store", store.root, code=1)
    assert all("its parent failed" in run["error"] for run in runs_of(table))
    assert started(tmp_path) == ["-1", "-1"]


def test_an_import_needs_its_parents_only_to_train_more(script, store, tmp_path):
    other, export = Store(tmp_path / "other"), tmp_path / "export.zip"
    for keys in ({}, {"share_parent": True}):
        before = totals(script(**keys), store)
        call("export", "study", "-o", export, "--store", store.root)
        shutil.rmtree(other.root, ignore_errors=True)
        call("import", export, "--store", other.root)
        count = len(started(tmp_path))
        assert totals(script(**keys), other) == before and len(started(tmp_path)) == count
        longer = script(variants={"most": {"args.add": 3}}, **keys)
        if not keys:
            assert totals(longer, other)[2:] == [1103, 2103]
    assert "--retrain" in call("run", longer, "--store", other.root, code=2).stderr


def test_tuning_and_sequential_seeds_get_parents_of_their_own(script, store):
    tune = {"trials": 2, "space": {"args.add": [3, 4]}}
    path = script(variants={}, tune=tune, seeds="2..3")
    found = totals(path, store)
    assert found[0] in (1103, 1104) and found[1] == found[0] + 1000


def test_a_changed_input_of_the_parent_repeats_its_children(script, store, tmp_path):
    path = script(variants={}, seeds=1, parent={"args.add": 100, "args.data": "data/first"})
    reads = "before += int(open(options['--data'] + '/n').read()) if '--data' in options else 0\n"
    (path.parent / "train.py").write_text(PROGRAM.replace("    totals.", f"    {reads}    totals."))
    (path.parent / "data/first").mkdir(parents=True)
    for number in (10, 20):
        (path.parent / "data/first/n").write_text(str(number))
        assert totals(path, store) == [1101 + number]


def trained(path, store):
    call("run", path, "--store", store.root)
    return store.plans()[0]


@pytest.mark.parametrize("optimizer", ["adam", language.NEWEST_OPTIMIZER])
def test_a_parent_and_its_child_are_one_unbroken_training(tmp_path, store, optimizer):
    steady = {"train.schedule": "constant", "train.warmup": 0, "train.optimizer": optimizer}
    whole = trained(language.write_study(tmp_path, steady | {"train.steps": 7}), store)
    path = language.write_study(tmp_path, steady | {"train.steps": 3}, parent={"train.steps": 4})
    in_two = trained(path, store)
    assert same_weights(*(weights_of(store, x.rows[0].runs[0]) for x in (whole, in_two)))
    call("rm", "study", "--weights", "--yes", "--store", store.root)
    assert not list(store.root.glob("runs/*/*.pt"))


def batches(kind, setup, seed, store, steps):
    stream = kind(setup, seed, store.cache).datamodule
    found = (batch for step in range(steps) for batch in stream._at(step, 0, 1).batches)
    return [tuple(x[x != 0].tolist()) for batch in found for x in batch[0]]


@pytest.mark.parametrize("shared", [False, True])
def test_our_models_go_on_with_batches_that_the_parent_has_not_seen(tmp_path, store, shared):
    keys = {"parent": {"train.batch_tokens": 96}, "share_parent": shared, "seeds": 3}
    pairs = {"path": str(write_small_corpus(tmp_path / "pairs")), "languages": "en-de"}
    studies = {
        LanguageModelTraining: language.write_study(tmp_path, **keys),
        TranslationTraining: write_study(tmp_path, file="pairs.yaml", data=pairs, **keys),
    }
    for kind, path in studies.items():
        setup = planned(path, store).rows[0].setup
        seen = batches(kind, setup.parent, setup.seed_of_parent(2), store, 6)
        second, third = (batches(kind, setup, seed, store, 6) for seed in (2, 3))
        assert len(set(second)) == len(second) > 20 and not set(second) & set(seen)
        assert second != third


def test_other_data_is_read_with_the_parents_tokenizer(tmp_path, store):
    path = language.write_study(tmp_path, parent={"data.path": "first"})
    shutil.copytree(tmp_path / "text", tmp_path / "first")
    (tmp_path / "first/train.txt").write_text(language.lines("train").upper())
    run = trained(path, store).rows[0].runs[0]
    folders = (store.folder(x).training.path for x in (run, run.parent))
    assert len({(x / "tokenizer.model").read_bytes() for x in folders}) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.d_ff": 32}, "but the parent's is [24, 16]"),
        ({"model.bias": False}, "which this one lacks"),
        ({"tokenizer.vocab_size": 300}, "keeps its parent's tokenizer"),
    ],
)
def test_a_variant_that_cannot_continue_is_refused_before_training(
    tmp_path, store, change, message
):
    path = language.write_study(tmp_path, parent={}, variants={"odd": change})
    said = call("run", path, "--store", store.root, code=2).stderr
    assert "study.yaml:1: in the variant 'odd'" in said and message in said


def test_a_module_loads_its_parents_weights(tmp_path, store):
    shutil.copy(ROOT / "examples" / "digits.py", tmp_path)
    study = {
        "module": "./digits.py:Classifier",
        "datamodule": "./digits.py:Digits",
        "metrics": {"val_loss": "min"},
        "parent": {"module.lr": 0.01},
        "base": {"module.lr": 0.0, "train.epochs": 1},
        "variants": {"narrow": {"module.hidden": 8}},
        "seeds": 1,
    }
    (path := tmp_path / "digits.yaml").write_text(json.dumps(study))
    base, narrow = runs_of(table_json("run", path, "--store", store.root, code=1))
    run = store.plans()[0].rows[0].runs[0]
    torch.testing.assert_close(weights_of(store, run), weights_of(store, run.parent))
    assert base["metrics"]["val_loss"] < 1 and "cannot continue from its parent" in narrow["error"]
