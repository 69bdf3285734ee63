"""A Python function as a task, from a file or from a session such as a notebook's."""

import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sklearn.metrics import f1_score

import ablations
from ablations.tasks.function.dependencies import Dependencies
from ablations.tracking.trackers import Trackers
from lightning_modules.errors import InputError
from tests.in_process import Worker, call
from tests.support import ROOT, runs_of, table_json

CELL = """
import dataclasses, functools, re
import numpy as np, pandas as pd, torch
X = np.arange(6.0).reshape(2, 3)
FRAME = pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": pd.Categorical(["u", "v"])})
WEIGHTS, NAMES, UNUSED = torch.ones(2), {"p", "q", "r"}, 1

@dataclasses.dataclass
class Options:
    depth: int = 3
    def size(self): return self.depth * 5

@functools.cache
def helper(n): return n + 7

@torch.no_grad()
def other(): return 11

def train(seed, lr=0.25):
    used = [X, FRAME, WEIGHTS, NAMES, Options().size(), other()]
    return sum(helper(n) for n in range(len(used)))
"""


@pytest.fixture(autouse=True)
def in_this_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Trackers, "sync", mock.Mock())
    monkeypatch.setattr("ablations.execution.coordinator.start_engine", Worker)


def defined(cell):
    exec(cell, space := {"__name__": "__main__"})
    return space["train"]


def run(cell, **keys):
    study = {"function": defined(cell), "metrics": {"loss": "min"}, "seeds": 2} | keys
    return ablations.run(study).to_dict()


def losses(cell, **keys):
    return [x["metrics"].get("loss") for x in runs_of(run(cell, **keys))]


def hash_of(cell):
    return Dependencies(defined(cell), ROOT).hash


@pytest.mark.parametrize(
    ("old", "new", "repeats"),
    [
        ("UNUSED = torch.ones(2), {", "UNUSED = torch.ones(2), {'r', ", False),
        ('"r"}, 1', '"r"}, 2', False),
        ("def train(seed, lr=0.25):", "\n\ndef train(seed, lr=0.25):  # a comment\n", False),
        ("def train", "helper(1)\ndef train", False),
        ("lr=0.25", "lr=0.5", True),
        ("sum(", "max(", True),
        ("n + 7", "n + 8", True),
        ("return 11", "return 12", True),
        ("= 3", "= 4", True),
        ("* 5", "* 6", True),
        ("arange(6.0)", "arange(1.0, 7.0)", True),
        ("(2, 3)", "(3, 2)", True),
        ('"y"', '"z"', True),
        ('"v"', '"w"', True),
        ('"a":', '"d":', True),
        ("torch.ones", "torch.zeros", True),
        ('"q"', '"s"', True),
    ],
)
def test_an_id_covers_what_the_function_uses_and_nothing_else(old, new, repeats):
    assert old in CELL and (hash_of(CELL.replace(old, new)) != hash_of(CELL)) == repeats


@pytest.mark.slow
def test_an_id_is_the_same_in_another_process():
    show = (
        "from ablations.tasks.function.dependencies import *\nprint(Dependencies(train, '{}').hash)"
    )
    command = [sys.executable, "-c", CELL + show.format(ROOT)]
    assert subprocess.check_output(command, text=True).strip() == hash_of(CELL)


def test_it_gets_its_arguments_and_seeded_generators():
    cell = (
        "from random import random\nfrom numpy.random import rand\n"
        "def train(seed, folder, width=4, options=None):\n    import torch\n"
        "    assert folder.is_dir() and torch.initial_seed() == seed\n"
        "    return width + (options or {}).get('bonus', 0) + random() + rand()"
    )
    variants = {"wide": {"args.width": {"times": 2}}, "more": {"args.options": {"bonus": 100}}}
    noise = [random.Random(n).random() + np.random.RandomState(n).rand() for n in (1, 2)]
    expected = [size + x for size in (4, 8, 104) for x in noise]
    assert losses(cell, variants=variants) == pytest.approx(expected)


def test_no_run_sees_what_another_has_changed(tmp_path):
    cell = (
        "import os\nSEEN = []\ndef train(seed):\n"
        "    found = len(SEEN) + os.path.exists('best.pt') + ('LEFT' in os.environ)\n"
        "    SEEN.append(1); open('best.pt', 'w'); os.environ['LEFT'] = '1'\n    return found"
    )
    assert losses(cell, seeds=3) == [0, 0, 0] and not (tmp_path / "best.pt").exists()


@pytest.mark.parametrize("path", ["'data.txt'", "os.path.join(HERE, 'data.txt')"])
def test_runs_on_other_data_are_repeated(tmp_path, path):
    cell = f"import os\nHERE = os.getcwd()\ndef train(seed): return seed * int(open({path}).read())"
    for number in (3, 40):
        (tmp_path / "data.txt").write_text(str(number))
        assert losses(cell) == [number, 2 * number]


def test_a_file_that_all_runs_would_read_and_replace_stops_the_study(tmp_path):
    (tmp_path / "best").write_text("1")
    cell = (
        "import os\nHERE = os.getcwd()\ndef train(seed):\n"
        "    best = int(open(HERE + '/best').read()); open(HERE + '/best', 'w')\n    return best"
    )
    first, second = runs_of(run(cell))
    assert "best, and then replaces it" in first["error"] and second["status"] == "pending"


def test_a_result_plots_its_differences_and_curves():
    train = defined("def train(seed, lr=1):\n    for n in (1, 2, 4): yield lr / n + seed")
    result = ablations.run({"function": train, "metrics": {"loss": "min"}, "vary": {"args.lr": 8}})
    assert "lr 8" in [x.get_text() for x in result.plot().axes[0].get_yticklabels()]
    drawn = [list(x.get_ydata()) for x in result.plot("curves").axes[0].lines]
    assert [3, 2.5, 2.25] in drawn and [10, 6, 4] in drawn
    with pytest.raises(InputError, match="There are: differences loss, curves loss"):
        result.plot("bars")


def test_yielded_values_make_curves_and_prune_trials():
    cell = "def train(seed, lr=1.0):\n    for n in range(1, 5): yield {'loss': lr / n + seed % 3}"
    space = {"args.lr": {"low": 0.1, "high": 10}}
    table = run(cell, tune={"trials": 8, "space": space})
    [best] = table["rows"][0]["tuned"].values()
    assert [x["metrics"]["loss"] for x in runs_of(table)] == [best / 4 + 1, best / 4 + 2]
    records = [json.loads(x.read_text()) for x in Path("mlruns/runs").glob("*/trained.json")]
    assert {x["steps"] for x in records if x["status"] == "pruned"} == {2}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("return float('nan')", "diverged", "not finite"),
        ("yield 1.0; yield float('nan')", "diverged", "not finite"),
        ("yield float('inf'); 1 / 0", "diverged", "and then crashed"),
        ("yield 1.0; 1 / 0", "failed", "ZeroDivisionError"),
        ("import os; os._exit(3)", "failed", "with code 3"),
        ("import os; os.kill(os.getpid(), 9)", "failed", "SIGKILL"),
        ("raise SystemExit", "failed", "SystemExit"),
        ("return {'los': 1}", "failed", "gave no 'loss', only los"),
        ("return 'done'", "failed", "gave a str"),
        ("return {'loss': [0.5, 0.2]}", "failed", "'lists: history' to take the last"),
    ],
)
def test_a_run_that_goes_wrong_has_no_score_and_loses_no_other(body, status, cause):
    bad = defined(f"def train(seed):\n    {body}")
    good, other = runs_of(
        run("def train(): return 1", seeds=1, variants={"bad": {"function": bad}})
    )
    assert good["metrics"]["loss"] == 1 and other["metrics"]["loss"] is None
    assert other["status"] == status and cause in other["error"]


def test_a_run_that_diverges_need_not_give_its_other_metrics():
    table = run("def train(): return {'loss': float('nan')}", metrics={"loss": "min", "f": "max"})
    assert {x["status"] for x in runs_of(table)} == {"diverged"}


def test_a_list_is_read_again_without_training(tmp_path):
    cell = "def train():\n    open('count', 'a').write('x')\n    return [0.5, 0.25]"
    keys = {"seeds": 1, "shared": ["."]}
    assert losses(cell, lists="history", **keys) == [0.25]
    assert losses(cell, lists="examples", **keys) == [0.375]
    assert (tmp_path / "count").read_text() == "x"


def test_predictions_and_benchmarks_are_scored_as_scikit_learn_does():
    cell = (
        "import numpy as np, pandas as pd\nLABELS = np.arange(60) % 3\n"
        "def guess(n): return np.random.RandomState(n).randint(3, size=60)\n"
        "def train(seed):\n    return {\n"
        "        'predictions': pd.DataFrame({'label': LABELS, 'prediction': guess(seed)}),\n"
        "        'hard': {'label': LABELS, 'prediction': guess(seed + 9)}}"
    )
    table = run(cell, metrics={"f1_macro": "max"}, benchmarks=["hard"], seeds=1)
    for scored, seed in ((table, 1), (table["benchmarks"][0], 10)):
        guesses = np.random.RandomState(seed).randint(3, size=60)
        expected = f1_score(np.arange(60) % 3, guesses, average="macro")
        assert scored["rows"][0]["metrics"]["f1_macro"]["mean"] == pytest.approx(expected)


def test_it_continues_from_its_parents_files():
    cell = (
        "from pathlib import Path\ndef train(seed, folder, add=1):\n"
        "    for file in (folder / 'state', Path('state')):\n"
        "        total = add + (int(file.read_text()) if file.exists() else seed * 1000)\n"
        "        file.write_text(str(total))\n    return total"
    )
    keys = {"parent": {"args.add": 100}, "variants": {"more": {"args.add": 2}}}
    assert losses(cell, **keys) == [1101, 2101, 1102, 2102]


@pytest.mark.parametrize(
    ("cell", "keys", "message"),
    [
        (
            "def train(width=1): ...",
            {"variants": {"wide": {"args.widht": 2}}},
            r"study\['variants'\]\['wide'\]\['args.widht'\]: .* Did you mean 'width'",
        ),
        ("def train(w): ...", {"base": {"args.w": {0: 1, 1: 5}}}, "list of pairs"),
        ("def train(w): ...", {"base": {"args.w.0": 1}}, "list of pairs"),
        ("def train(): ...", {"parent": {}, "shared": ["."]}, "working directory of its own"),
        ("def train(width): ...", {}, "needs args.width"),
        ("def train(lr=1): ...", {"vary": {"lr": [2]}}, "Did you mean 'args.lr'"),
        ("def train(seed): ...", {"base": {"args.seed": 1}}, "leave args.seed out"),
        ("def train(model): ...", {"base": {"args.model": dict}}, "Pass a name"),
        ("def train(): ...", {"metrics": {}}, "name your function and what it reports"),
        (
            "import threading\nLOCK = threading.Lock()\ndef train(): LOCK",
            {},
            "uses 'LOCK', which cannot be pickled",
        ),
    ],
)
def test_a_mistake_is_named_before_anything_trains(tmp_path, cell, keys, message):
    with pytest.raises(InputError, match=message):
        run(cell, **keys)
    assert not (tmp_path / "mlruns" / "runs").exists()


def test_a_function_in_a_file_is_repeated_when_a_file_that_it_imports_changes(tmp_path):
    (tmp_path / "fitting.py").write_text(
        "def train(seed):\n    import scaling\n    return seed * scaling.BY"
    )
    study = "function: ./fitting.py:train\nmetrics: {loss: min}\nseeds: 2\n"
    (tmp_path / "study.yaml").write_text(study)
    for factor in (2, 30):
        (tmp_path / "scaling.py").write_text(f"BY = {factor}")
        found = runs_of(table_json("run", "study.yaml"))
        assert [x["metrics"]["loss"] for x in found] == [factor, 2 * factor]
    (tmp_path / "scaling.py").write_text("BY = 1")
    assert "Out of date" in call("table", "study.yaml").stderr
    call("export", "study.yaml", "-o", "study.zip")
    exported = {Path(x).name for x in zipfile.ZipFile("study.zip").namelist()}
    assert "fitting.py" in exported and "scaling.py" not in exported


HELPERS = """
RATE, OPTIONS = 1, {"lr": 1}
class Config:
    lr = 1
def act(x): return x
def fit(seed): return act(seed) * RATE * OPTIONS["lr"] * Config.lr
"""


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    (tmp_path / "helpers_of_mine.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield "import helpers_of_mine as mine\nfrom helpers_of_mine import *\n"
    del sys.modules["helpers_of_mine"]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("mine.RATE = 5", "RATE"),
        ("Config.lr = 7", "Config.lr"),
        ("def act(x): return 9\nmine.act = act", "act"),
    ],
)
def test_a_change_that_a_worker_would_not_see_stops_its_runs(helpers, change, name):
    cell = f"{helpers}{change}\ndef train(seed): return fit(seed)"
    errors = [x["error"] for x in runs_of(run(cell))]
    assert all(f"helpers_of_mine.{name} is not what it was" in x for x in errors)


def test_a_runs_change_to_a_helpers_global_reaches_the_helper(helpers):
    cell = f"{helpers}def train(seed, lr=1):\n    OPTIONS['lr'] = lr\n    return fit(seed)"
    assert losses(cell, vary={"args.lr": 5}) == [1, 2, 5, 10]


def test_a_run_can_save_a_class_of_the_notebook():
    cell = (
        "import pickle\nclass Net:\n    size = 3\n"
        "def train(seed): return seed * pickle.loads(pickle.dumps(Net())).size"
    )
    assert losses(cell) == [3, 6]


@pytest.mark.parametrize("workers", [0, 1])
def test_data_that_a_loader_reads_by_an_absolute_path_counts(tmp_path, workers):
    cell = (
        "import os, torch\nHERE = os.getcwd()\nclass Numbers:\n    def __len__(self): return 1\n"
        "    def __getitem__(self, n): return int(open(f'{HERE}/{n}.txt').read())\n"
        f"def train(): return sum(torch.utils.data.DataLoader(Numbers(), num_workers={workers}))[0]"
    )
    for number in (3, 40):
        (tmp_path / "0.txt").write_text(str(number))
        assert losses(cell, seeds=1) == [number]


@pytest.mark.parametrize(
    ("made", "used"),
    [
        ("TfidfVectorizer().fit(['a dog', 'the cat'])", "X._stop_words_id += 1"),
        ("csr_matrix(([1, 2], [1, 0], [0, 2]))", "X.sum_duplicates()"),
        ("torch.nn.ReLU(); X.register_forward_hook(print)", ""),
    ],
)
def test_an_id_ignores_a_librarys_addresses_and_caches(made, used):
    imports = (
        "import torch\nfrom scipy.sparse import csr_matrix\n"
        "from sklearn.feature_extraction.text import TfidfVectorizer\n"
    )
    cell = f"{imports}X = {made}\ndef train(): X\n"
    assert hash_of(cell) == hash_of(cell + used)


def test_an_id_covers_a_decorators_state_and_the_variables_that_are_read(monkeypatch):
    cell = (
        "import functools, os\nclass Scaled:\n"
        "    def __init__(self, f, by): functools.update_wrapper(self, f); self.by = by\n"
        "    def __call__(self): return self.by\n"
        "f = Scaled(abs, 2)\ndef train(): return f() * float(os.environ['LR'])"
    )
    monkeypatch.setenv("LR", "1")
    before, other = hash_of(cell), hash_of(cell.replace("abs, 2", "abs, 3"))
    monkeypatch.setenv("LR", "2")
    assert len({before, other, hash_of(cell)}) == 3


def test_a_dict_is_merged_into_its_default_and_the_validation_score_beats_a_yielded_one():
    cell = "def train(w={'lr': 1, 'wd': 20}): yield 0.5; return {'val': {'loss': sum(w.values())}}"
    assert losses(cell, seeds=1, variants={"more": {"args.w": {"lr": 3}}}) == [21, 23]


CONTINUES = """
import os
from pathlib import Path
def train(seed, folder, add=1):
    file = PATH
    total = add + (int(file.read_text()) if add != 100 else seed * 1000)
    file.write_text(str(total))
    AFTER
    return total
"""
WITH_A_PARENT = {"parent": {"args.add": 100}, "variants": {"more": {"args.add": 2}}}


def continuing(path="folder / 'state'", after="pass"):
    return CONTINUES.replace("PATH", path).replace("AFTER", after)


def test_a_link_to_a_parents_checkpoint_leads_to_the_copy():
    link = "if add == 100: file.rename(folder / 'real'); file.symlink_to(folder / 'real')"
    assert losses(continuing(after=link), **WITH_A_PARENT) == [1101, 2101, 1102, 2102]


def test_an_interrupted_child_starts_from_its_parent_again(monkeypatch):
    cell = continuing(
        after="assert add == 100 or 'DIE' not in dict(os.environb)".replace("'DIE'", "b'DIE'")
    )
    monkeypatch.setenv("DIE", "1")
    assert losses(cell, seeds=1, **WITH_A_PARENT) == [None, None]
    monkeypatch.delenv("DIE")
    assert losses(cell, seeds=1, **WITH_A_PARENT) == [1101, 1102]


@pytest.mark.parametrize(
    ("cell", "shared", "message"),
    [
        (
            "HERE = __import__('os').getcwd()" + continuing("Path(HERE, 'pre.pt')"),
            [],
            "another run",
        ),
        (continuing("Path('ckpts/pre.pt')"), ["ckpts"], "the parent wrote ckpts/pre.pt"),
        (
            continuing(
                "Path((folder / 'at').read_text()) if add != 100 else folder / 'state'",
                "(folder / 'at').write_text(str(file))",
            ),
            [],
            "its parent's state changed",
        ),
    ],
    ids=["absolute", "shared", "through a stored path"],
)
def test_a_parents_checkpoint_that_other_runs_see_stops_the_study(cell, shared, message, capsys):
    assert losses(cell, shared=shared, **WITH_A_PARENT) == [None] * 4
    assert message in capsys.readouterr().err


def test_a_parent_may_return_anything_and_diverges_with_a_nan():
    cell = "def train(seed, first=False): return [object(), float('nan')][seed - 1] if first else 1"
    found = runs_of(run(cell, parent={"args.first": True}))
    assert [x["status"] for x in found] == ["finished", "diverged"]


def test_check_calls_the_function(tmp_path):
    (tmp_path / "broken.py").write_text("def train(seed): raise RuntimeError('no data')")
    (tmp_path / "study.yaml").write_text("function: ./broken.py:train\nmetrics: {loss: min}")
    done = call("check", "study.yaml", code=2)
    assert "no data" in done.stdout and "train(seed=1)" in done.stderr
