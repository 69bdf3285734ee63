"""Scores come from the files that the run itself wrote, with all their digits."""

import json
import math
import subprocess
import sys
import zipfile

import pytest

from ablations import InputError
from ablations.store.folders import TrainingFolder
from ablations.tasks.command.scores import ProgramReport
from ablations.tasks.command.written_files import SCORE_FILES, WrittenFiles
from tests.ablations.tasks.command.programs import COUNTS, losses, run, setup_of
from tests.in_process import call
from tests.support import runs_of

LIGHTNING = "epoch,step,train_loss,val_loss\n0,9,0.9,\n0,9,,0.71234\n1,19,0.8,\n1,19,,0.61234\n"


def state(*values):
    history = [{"eval_loss": x, "step": 10 * (n + 1)} for n, x in enumerate(values)]
    return json.dumps({"global_step": 10 * len(values), "log_history": history})


@pytest.fixture
def score(tmp_path):
    def read(files, printed="", name="val_loss", **config):
        (own := tmp_path / "program" / "out").mkdir(parents=True)
        config = {"patterns": {}, "lists": None, "scores": None, "shared": []} | config
        watch, place = WrittenFiles(own, config["scores"]), own.with_name("code")
        for file, text in files.items():
            path = place / file.replace("{folder}", str(own))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        (tmp_path / "output.txt").write_text(printed)
        watch.keep(tmp_path / SCORE_FILES, place, tmp_path / "project", [], lambda _: False)
        report = ProgramReport(tmp_path, setup_of({name: "min"}, config))
        return report.evaluations(print)["valid"].metrics[name]

    def expect(expected, *given, **options):
        if isinstance(expected, str):
            with pytest.raises(InputError, match=expected):
                read(*given, **options)
        else:
            assert read(*given, **options) == pytest.approx(expected, abs=1e-12, nan_ok=True)

    return expect


@pytest.mark.parametrize(
    ("files", "printed", "expected"),
    [
        ({"logs/version_0/metrics.csv": LIGHTNING}, "val_loss=0.612", 0.61234),
        ({"{folder}/a/metrics.csv": LIGHTNING}, "val_loss=0.712", "ends at 0.61234"),
        ({"best/metrics.json": '{"val_loss": 0.4}'}, "val_loss: 0.4\nval_loss: nan", math.nan),
        ({"best/metrics.json": '{"val_loss": 0.4}'}, "val_loss: 0.6", "ends at 0.4"),
        ({"train_results.json": '{"val_loss": 0.1}'}, "val_loss: 0.3", 0.3),
        (
            dict.fromkeys(["test_results.json", "all_results.json"], '{"val_loss": 24.09}'),
            "val_loss: 0.82\nval_loss: 24.09",
            "the one in its test_results.json",
        ),
        ({"metrics.csv": "epoch,val_loss,note\n1,0.7,lr drop\n2,0.5,\n3,0.3,saved\n"}, "", 0.3),
        ({"metrics.csv": "1,0.5\n2,0.3\n", "metrics.json": "[0.5, 0.3]"}, "val_loss: 0.3", 0.3),
        ({"metrics.csv": LIGHTNING}, "val_loss: 0.3", "ends at 0.61234 .* printed: val_loss: 0.3"),
        ({"metrics.csv": "step,val_loss\n1,12.3456\n"}, "val_loss=12.30", 12.3456),
        ({"metrics.csv": f"{LIGHTNING}2,29,,nan\n"}, "", math.nan),
        ({"metrics.csv": LIGHTNING, "out/metrics.json": '{"val_loss": 0.2}'}, "", 0.2),
        ({"metrics.csv": "step,lr\n1,0.1\n"}, "val loss 0.4", 0.4),
        ({"metrics.csv": "step,lr\n1,0.1\n"}, "", "its metrics.csv has only step, lr"),
        ({"a/metrics.csv": LIGHTNING, "b/metrics.csv": LIGHTNING}, "", 0.61234),
        (
            {"a/metrics.csv": LIGHTNING, "b/metrics.csv": "step,val_loss\n1,0.5\n"},
            "val_loss: 0.5",
            "more than one number: .*0.61234 in a/metrics.csv",
        ),
        ({"log.json": '{"val_loss": 0.2}'}, "", "to read log.json, name it under 'scores:'"),
    ],
)
def test_the_usual_files_are_found_and_must_agree_with_the_output(score, files, printed, expected):
    score(expected, files, printed)


STATES = {"checkpoint-10/trainer_state.json": state(0.912345)}
STATES["checkpoint-20/trainer_state.json"] = state(0.912345, 0.812345)


@pytest.mark.parametrize(
    ("files", "last_printed", "expected"),
    [
        (STATES, "0.8123", 0.812345),
        (STATES, "0.8", 0.8),  # evaluated again after the last checkpoint
        (STATES, "0.9123", 0.9123),  # and with the best model loaded
        (STATES | {"all_results.json": '{"eval_loss": 0.912345}'}, "0.9123", 0.912345),
    ],
)
def test_a_trainers_state_gives_way_to_a_later_evaluation(score, files, last_printed, expected):
    printed = "".join(f"{{'eval_loss': '{x}'}}\n" for x in ("0.9123", "0.8123", last_printed))
    score(expected, files, printed, "eval_loss")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("r.json", '{"val_loss": 0.25, "note": "x"}', 0.25),
        ("r.json", '[{"epoch": 1, "val_loss": 0.5}, {"epoch": 2, "val_loss": 0.25}]', 0.25),
        ("r.json", '{"step": 1, "val_loss": 0.5}\n{"step": 2, "val_loss": 0.25}\n', 0.25),
        ("r.json", '{"val_loss": 0.2', "its r.json is not JSON"),
        ("r.json", '{"val_loss": null}', "has null for val_loss"),
        ("r.jsonl", '{"step": 1, "val_loss": 0.25}\n{"step": 2, "loss": 1}\n', 0.25),
        ("r.jsonl", '{"val_loss": 0.5}\n{"loss": 1}\n{"val_loss": null}', "has null for val_loss"),
        ("r.csv", "step,val_loss\n1,n/a\n2,0.25\n3,n/a\n", 0.25),
        ("r.tsv", "\ufeffepoch\tval_loss\r\n1\t0.5\r\n2\t0.25\r\n", 0.25),
        ("r.csv", "epoch,step,val_loss\n1,9,0.5\n2,3,0.25\n", 0.25),
        ("r.csv", "f1_epoch,step,val_loss\n0.9,1,0.5\n0.8,2,0.25\n", 0.25),
        ("r.csv", "metric,value\nval_loss,0.25\nval_acc,0.9\n", 0.25),
        ("r.csv", "epoch;val_loss\n1;0,25\n", 'has "0,25" for val_loss'),
        ("r.csv", "epoch,val_loss\n1,0.5\n2,\n", "but not in the last"),
        ("r.csv", "epoch,val_loss\n1,0.5\n2,0.25\nbest,0.1\n", 'has "best" for epoch'),
        ("r.csv", "epoch,val_loss\n2,0.25\n1,0.5\n", "no rising step"),
        ("r.csv", "example,val_loss\n1,0.5\n2,0.25\n", "no rising step"),
        ("r.csv", "fold,epoch,val_loss\n1,1,0.5\n2,1,0.25\n", "has only epoch, 1/val_loss"),
        ("r.csv", "epoch,val_loss,x\n1,0.5,1\n2,0.2", "r.csv:3 has 2 cells"),
        ("r.txt", "val loss 0.5\nval loss 0.25\n", 0.25),
        ("r.txt", "0.25\n", 0.25),
    ],
)
def test_a_named_file_is_read_or_refused(score, name, text, expected):
    score(expected, {name: text, "metrics.json": '{"val_loss": 9}'}, scores=name)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"scores": "*/log-{seed}.csv", "name": "val/loss"}, 0.25),
        ({"scores": "{folder}/**/*.csv", "name": "train/loss"}, 0.125),
        ({"scores": "*.csv"}, r"no file matches .* wrote only .*\{folder\}/a/log-1.csv"),
        ({"scores": "each.txt", "patterns": {"val_loss": r"got (\S+)"}}, 3),
        ({"scores": "each.tsv", "lists": "examples"}, 1.5),
        ({"scores": "each.tsv", "lists": "history"}, 2),
    ],
)
def test_the_keys_say_which_number_is_meant(score, options, expected):
    log = "epoch,split,loss\n1,val,0.5\n2,val,0.25\n2,train,0.125\n"
    files = {"{folder}/a/log-1.csv": log, "each.txt": "got 3", "each.tsv": "val_loss\n1\n2\n"}
    score(expected, files, **options)


def test_a_pattern_overrules_a_file_that_was_only_searched_for(score):
    score(0.3, {"metrics.csv": LIGHTNING}, "best 0.3", patterns={"val_loss": r"best (\S+)"})


@pytest.mark.parametrize(
    ("final", "curve"), [(0.812345, [0.912345, 0.812345]), (0.7, [0.9123, 0.8123, 0.7])]
)
def test_a_checkpoints_log_is_the_curve_only_if_it_reaches_the_end(study, store, final, curve):
    files = {"trainer_state.json": state(0.912345, 0.812345)}
    files["all_results.json"] = json.dumps({"eval_loss": final})
    script = f"""
for name, text in {files}.items(): open(name, 'w').write(text)
for x in (0.9123, 0.8123, {final}): print({{'eval_loss': f'{{x:.4g}}'}})
"""
    run(study(script, metrics={"eval_loss": "min"}), store)
    [folder] = store.root.glob("runs/*")
    assert [x["eval_loss"] for x in TrainingFolder(folder).history()] == curve


WRITES = """
import json, os, sys
how, value = sys.argv[-3], float(sys.argv[-1])
new = {"val_loss" if value else "train_loss": value}
if how in ("merge", "replace"):
    old = json.load(open(path)) if how == "merge" and os.path.exists(path) else {}
    json.dump(old | new, open(path, "w"))
elif how == "append":
    is_new = not os.path.exists(path)
    print("step,val_loss,x\\n" * is_new + f"{value},{value or ''},1", file=open(path, "a"))
elif how == "checkpoint":
    old = json.load(open(path))["log_history"] if os.path.exists(path) else []
    path = path.replace("trainer", "later/trainer") if old else path
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    json.dump({"log_history": [*old, new | {"step": len(old)}]}, open(path, "w"))
"""
KINDS = [("merge", "all_results.json"), ("append", "metrics.csv")]
KINDS += [("checkpoint", "trainer_state.json")]


@pytest.mark.parametrize(("how", "file"), KINDS)
@pytest.mark.parametrize("in_folder", [True, False])
def test_a_parents_lines_are_not_the_childs(study, store, how, file, in_folder):
    place = "__import__('os').environ['ABLATE_FOLDER'] + '/' + " if in_folder else ""
    path = study(
        f"path = {place}{file!r}{WRITES}",
        parent={"args.value": 7},
        base={"args.how": how, "args.value": 3},
        variants={"no score": {"args.value": 0}},
    )
    scored, unscored = runs_of(run(path, store, code=1))
    assert scored["metrics"]["val_loss"] == 3 and "was there before the run" in unscored["error"]
    folder = TrainingFolder(next(store.root.glob(f"runs/*/{scored['id']}")).parent)
    assert [x["val_loss"] for x in folder.history()] == ([] if how == "merge" else [3])


@pytest.mark.parametrize(("how", "file"), [*KINDS, ("replace", "metrics.json")])
def test_the_users_old_files_are_not_a_runs(study, store, tmp_path, how, file):
    (folder := tmp_path / "project").mkdir()
    variants = {"no score": {"args.value": 0}, "untouched": {"args.how": "not"}}
    base = {"args.how": how, "args.value": 7 if how == "replace" else 3}
    path = study(f"path = {file!r}{WRITES}", folder=folder, base=base, variants=variants)
    subprocess.run([sys.executable, "train.py", how, "-", "7"], cwd=folder, check=True)
    found = [x["metrics"].get("val_loss") for x in runs_of(run(path, store, code=1))]
    assert found == [base["args.value"], None, None]


def test_naming_the_file_costs_no_training_and_exports_hold_it_on_request(study, store, tmp_path):
    (folder := tmp_path / "project").mkdir()
    script = COUNTS + "open('log.csv', 'w').write('epoch,val_loss\\n1,0.5\\n2,0.25')"
    said = call("run", study(script, folder=folder, scores="x.csv"), "--store", store.root, code=1)
    assert "no file matches 'scores: x.csv'; it wrote only log.csv" in said.stderr
    path = study(script, folder=folder, scores="*.csv")
    assert losses(path, store) == [0.25] and (tmp_path / "count").read_text() == "x"
    [history] = store.root.glob("runs/*/history.json")
    assert [x["val_loss"] for x in json.loads(history.read_text())] == [0.5, 0.25]
    for n, flags in enumerate([[], ["--with-output"]]):
        call("export", path, "--store", store.root, "-o", tmp_path / f"{n}.zip", *flags)
        names = zipfile.ZipFile(tmp_path / f"{n}.zip").namelist()
        assert any(x.endswith(SCORE_FILES) for x in names) == bool(flags)


RESUMES = """
import os
n = len(os.listdir(os.environ["ABLATE_FOLDER"]))
os.mkdir(folder := f"{os.environ['ABLATE_FOLDER']}/version_{n}")
rows = [f"{step},{1 / step}" for step in ([1, 2, 3], [3, 4])[n]]
open(f"{folder}/metrics.csv", "w").write("\\n".join(["step,val_loss", *rows]))
exit(1 - n)
"""


def test_a_resumed_run_has_one_score_and_a_whole_curve(study, store):
    assert [losses(study(RESUMES), store, code=code) for code in (1, 0)] == [[None], [0.25]]
    [history] = store.root.glob("runs/*/history.json")
    assert [x["val_loss"] for x in json.loads(history.read_text())] == [1, 1 / 2, 1 / 3, 1 / 4]


def test_a_search_uses_the_files_scores_and_prunes_by_the_printed_curve(study, store):
    script = """
import sys
values = [float(sys.argv[-1]) + 1 / n for n in range(1, 9)]
print(*(f"val loss {x:.3f}" for x in values[1::2]), sep="\\n")
rows = (f"{n},{x}" for n, x in enumerate(values))
print("step,val_loss", *rows, sep="\\n", file=open("metrics.csv", "w"))
"""
    table = run(study(script, tune={"trials": 2, "space": {"args.x": [0.123456, 2]}}), store)
    assert runs_of(table)[0]["metrics"]["val_loss"] == 0.123456 + 1 / 8
    lengths = [len(TrainingFolder(x).history()) for x in store.root.glob("runs/*")]
    assert sorted(lengths) == [4, 4, 8]


def test_a_nan_in_a_log_and_then_a_crash_is_a_divergence(study, store):
    script = "open('metrics.csv', 'w').write('step,val_loss\\n1,nan'); exit(1)"
    assert [x["status"] for x in runs_of(run(study(script), store))] == ["diverged"]


LIGHTNING_CLI = """
import json, os, torch, lightning
from lightning.pytorch.cli import LightningCLI

class Model(lightning.LightningModule):
    def __init__(self, width: int = 4):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(3, width), []
    def training_step(self, batch):
        return self.layer(batch).square().mean()
    def validation_step(self, batch):
        self.log("val_loss", loss := self.training_step(batch), prog_bar=True, batch_size=1)
        self.seen += [] if self.trainer.sanity_checking else [loss.item()]
    def train_dataloader(self):
        return torch.utils.data.DataLoader(torch.ones(2, 3), 2)
    val_dataloader = train_dataloader
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

json.dump(LightningCLI(Model).model.seen, open(os.environ["SEEN"], "w"))
"""
TRAINER = """
import json, os
from transformers import BertConfig, BertForSequenceClassification, HfArgumentParser
from transformers import Trainer, TrainingArguments

def compute_metrics(p):
    return {"accuracy": float((p.predictions.argmax(-1) == p.label_ids).mean())}

[args] = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
config = BertConfig(vocab_size=9, hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
data = [{"input_ids": [n, 1], "label": n % 2} for n in range(7)]
model = BertForSequenceClassification(config)
trainer = Trainer(model, args, None, data, data, compute_metrics=compute_metrics)
trainer.train()
seen = [x["eval_loss"] for x in trainer.state.log_history if "eval_loss" in x]
if args.do_eval:
    trainer.save_metrics("eval", trainer.evaluate())
json.dump(seen, open(os.environ["SEEN"], "w"))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "flags", "metric"),
    [
        (LIGHTNING_CLI, "--trainer.max_epochs 3", "val_loss"),
        (TRAINER, "--eval_strategy epoch --save_strategy epoch --report_to none", "eval_loss"),
    ],
    ids=["LightningCLI", "Trainer"],
)
def test_real_libraries_from_new_to_every_digit(
    tmp_path, store, monkeypatch, script, flags, metric
):
    (folder := tmp_path / "project").mkdir()
    (folder / "train.py").write_text(script)
    monkeypatch.setenv("SEEN", str(tmp_path / "seen"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    call("new", "s.yaml", "--command", f"{sys.executable} train.py {flags}", cwd=folder)
    said = call("check", "s.yaml", "--store", store.root, "--format=json", cwd=folder).stdout
    seen = json.loads((tmp_path / "seen").read_text())
    found = {x["metric"]: x["score"] for x in json.loads(said)["baseline"]["scores"]}
    [history] = store.root.glob("runs/*/history.json")
    curve = [x[metric] for x in json.loads(history.read_text()) if metric in x]
    assert found[metric] == seen[-1] and curve == seen and len(seen) == 3
