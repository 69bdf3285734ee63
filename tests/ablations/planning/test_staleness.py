"""No table is stale or wrong in silence."""

import csv
import io
import json
import shlex
import shutil

import pytest

from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.tasks.environment import processor
from tests.in_process import call
from tests.support import ROOT, runs_of, table_json, write_small_corpus, write_study

PARTS = """
import torch.nn.functional as F
from lightning_modules import Positions, Score
from lightning_modules.models.attention import Attention
from lightning_modules.models.transformer import Transformer

class Same(Score):
    def forward(self, queries, keys):
        return queries @ keys.mT

class Shifted(Positions):
    def add(self, embeddings, positions):
        return embeddings + 0.1 * positions[:, None]

class Fused(Transformer):
    def __init__(self, config, vocab_size):
        super().__init__(config, vocab_size)
        for layer in self.modules():
            if isinstance(layer, Attention):
                layer._attend = self.attend

    def attend(self, q, k, v, mask):
        heads_first = (x.transpose(1, 2) for x in (q, k, v))
        return F.scaled_dot_product_attention(*heads_first, mask.allowed()).transpose(1, 2)
"""
VARIANTS = {
    "shifted": {"model.positions": "./parts.py:Shifted"},
    "same": {"model.attention": "./parts.py:Same", "model.scaled": True},
    "idle": {"model.max_positions": 7},
    "fused": {"model.architecture": "./parts.py:Fused"},
    "wide": {"model.d_ff": 512},
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    write_small_corpus(folder / "corpus")
    (folder / "parts.py").write_text(PARTS)
    paper = {"base": {"bleu": 25.8}}
    write_study(folder, data={"path": "corpus"}, variants=VARIANTS, seeds=2, paper=paper)
    return folder, table_json("run", "study.yaml", cwd=folder)


@pytest.fixture
def project(ran, tmp_path):
    return shutil.copytree(ran[0], tmp_path / "copy")


def in_every_format(project):
    call("report", "study", cwd=project)
    formats = ("text", "markdown", "csv", "json")
    printed = [call("table", "study", f"--format={x}", cwd=project).stdout for x in formats]
    printed.append(call("table", "study", "--format=latex", cwd=project).stderr)
    return [" ".join(x.split()) for x in (*printed, (project / "report.html").read_text())]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("parts.py", "0.1", "0.2"),
        ("parts.py", "class Same", "klass Same"),
        ("corpus/train.de", "kano", "kana"),
        ("corpus/valid.de", "\n", "\n\nx"),
        ("study.yaml", '"seeds": 2', '"seeds": 3'),
    ],
)
def test_an_edit_is_said_in_every_format(project, name, old, new):
    assert not any("Out of date" in text for text in in_every_format(project))
    (project / name).write_text((project / name).read_text().replace(old, new, 1))
    for text in (*in_every_format(project), call("status", cwd=project).stdout):
        assert "Out of date" in text
    lines = list(
        csv.reader(io.StringIO(call("table", "study", "--format=csv", cwd=project).stdout))
    )
    assert (
        len(lines) == len(VARIANTS) + 2 and "Out of date" in lines[-1][lines[0].index("warnings")]
    )


def test_saving_again_is_no_edit(project):
    for name in ("parts.py", "corpus/train.de", "study.yaml"):
        (project / name).write_bytes((project / name).read_bytes().replace(b"\n", b"\r\n"))
    (project / "study.yaml").write_text("# mine\n" + (project / "study.yaml").read_text())
    assert "Out of date" not in call("table", "study.yaml", cwd=project).stdout


def test_a_run_translates_with_the_source_that_it_was_trained_from(ran, project):
    (project / "parts.py").write_text("raise SystemExit")
    (ran[0] / "parts.py").rename(away := ran[0] / "away")
    try:
        run, sources = ran[1]["rows"][1]["runs"][0], (project / "corpus" / "valid.en").read_text()
        outputs = call("translate", run["id"], input=sources, cwd=project).stdout
    finally:
        away.rename(ran[0] / "parts.py")
    assert outputs == (project / "mlruns" / run["folder"] / "valid.txt").read_text()


def test_size_and_mixed_hardware_are_said_in_every_format(ran, project):
    path = project / "mlruns" / runs_of(ran[1])[0]["folder"] / "result.json"
    record = json.loads(path.read_text())
    assert (record["precision"], record["device"]) == ("32-true", "cpu")
    assert processor().items() <= record["environment"].items()
    record["environment"] |= {"hardware": "Z80"}
    path.write_text(json.dumps(record))
    for text in in_every_format(project):
        assert "Z80" in text and "s parameters" in text


def test_a_row_that_is_the_base_in_effect_is_said_to_be(ran):
    rows = {row["name"]: row["metrics"]["perplexity"] for row in ran[1]["rows"]}
    for name in ("same", "idle"):
        found = rows[name]
        assert (found["reason"], found["verdict"], found["seeds_needed"]) == (
            "same as base",
            None,
            None,
        )
    assert rows["shifted"]["verdict"]


def test_fused_attention_in_a_plugin_counts_and_an_old_count_is_fixed(ran, project):
    base, fused = (row for row in ran[1]["rows"] if row["name"] in ("base", "fused"))
    assert fused["flops"] == base["flops"]
    for run in (base["runs"][0], fused["runs"][0]):
        path = project / "mlruns" / run["folder"] / "result.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"revision": 1, "flops": 1.0}))
    [warning] = [x for x in table_json("table", "study", cwd=project)["warnings"] if "earlier" in x]
    assert warning.startswith("'base / seed 1' and 'fused / seed 1': an earlier release")
    done = call("run", "study.yaml", "--format=json", cwd=project)
    assert "To be scored again" in done.stderr and "2 to score" in done.stderr
    assert json.loads(done.stdout)["rows"][4]["flops"] == fused["flops"]


def test_the_footnote_describes_this_run(ran):
    assert "1 layer of width 16" in ran[1]["notes"][-1] and "corpus en-de" in ran[1]["notes"][-1]


@pytest.mark.parametrize("command", ["table", "status", "report"])
def test_looking_at_a_module_that_has_not_run_runs_none_of_it(tmp_path, command):
    shutil.copy(ROOT / "examples" / "digits.yaml", tmp_path)
    (tmp_path / "digits.py").write_text("open('imported', 'w')")
    done = call(command, "digits.yaml", cwd=tmp_path)
    assert not (tmp_path / "imported").exists()
    assert {"table": "narrow", "status": "not started"}.get(command, "") in done.stdout


@pytest.mark.parametrize("seeds", [[4, 9], (7,), 2])
def test_the_recorded_command_is_the_same_study(tmp_path, seeds):
    settings = {"data.version": "a: [b", "model.window": None, "model.d_ff": {"times": 2}}
    study = load_study(write_study(tmp_path), Overrides(seeds=seeds, settings=settings))
    again = table_json("table", *shlex.split(study.command)[2:], cwd=tmp_path)
    assert [run["seed"] for run in runs_of(again)] == list(study.seeds)
    assert again["command"] == study.command
