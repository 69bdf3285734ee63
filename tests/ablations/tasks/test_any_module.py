"""Modules that a plain Trainer fits. What it gives is the reference."""

import importlib
import json
import re
import runpy
import textwrap
from unittest import mock

import pytest

from ablations.execution.work import run_job
from ablations.tasks.lightning import recorders
from ablations.tasks.project import fixed_paths
from ablations.tracking.trackers import Trackers
from lightning_modules.plugins import load_class
from tests.in_process import call
from tests.support import job_for, planned, runs_of, table_json

pytestmark = pytest.mark.filterwarnings("ignore")

PLAIN = """
import dataclasses, enum, pathlib, typing
import numpy, torch
import PACKAGE as pl
from torch.utils.data import DataLoader

def rows(count, seed):
    return torch.randn(count, 3, generator=torch.Generator().manual_seed(seed))

class Plain(pl.LightningModule):
    def __init__(self, lr: float = 0.1):
        super().__init__()
        self.lr, self.scale, self.net = lr, 1.0, torch.nn.Linear(3, 1)
        torch.nn.init.zeros_(self.net.weight), torch.nn.init.zeros_(self.net.bias)
    def errors(self, x): return (self.scale * self.net(x)[:, 0] - x.sum(1)).square()
    def training_step(self, x): return self.errors(x).mean()
    def validation_step(self, x): self.log("val_loss", self.errors(x).mean())
    def configure_optimizers(self): return torch.optim.SGD(self.parameters(), self.lr)
    def train_dataloader(self): return DataLoader(rows(32, 0), 8)
    def val_dataloader(self): return DataLoader(rows(10, 1), 4)
    def test_dataloader(self): return DataLoader(rows(10, 1), 4)

class Model(Plain):
"""
TESTED = 'def test_step(self, x): self.log("test_loss", self.errors(x).mean())\n'
FADING = "def errors(self, x): return super().errors(x) + 1 / (1 + self.current_epoch)\n"
HALVING = "def on_train_epoch_start(self): self.scale *= 0.9\n"


@pytest.fixture(autouse=True)
def no_trackers():
    with mock.patch.object(Trackers, "sync"):
        yield


@pytest.fixture
def study(tmp_path):
    def write(body="pass", base={}, package="pytorch_lightning", after="", **keys):  # noqa: B006
        methods = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        source = PLAIN.replace("PACKAGE", package) + f"{methods}\n{textwrap.dedent(after)}"
        (tmp_path / "own.py").write_text(source)
        usual = {"module": "./own.py:Model", "metrics": {"val_loss": "min"}, "seeds": 1}
        budget = {} if {"train.steps", "trainer.max_epochs"} & set(base) else {"train.epochs": 3}
        (tmp_path / "own.yaml").write_text(json.dumps(usual | {"base": budget | base} | keys))
        return tmp_path / "own.yaml"

    return write


def score(path, store, *flags, command="run"):
    [first, *_] = runs_of(table_json(command, path, "--store", store.root, *flags))
    return next(iter(first["metrics"].values()))


def watching(callback, metric):
    return {"class_path": callback, "init_args": {"monitor": metric}}


def fitted_alone(tmp_path, package="pytorch_lightning", **options):
    module = runpy.run_path(str(tmp_path / "own.py"))["Model"]()
    quiet = {"enable_progress_bar": False, "default_root_dir": tmp_path / "alone"}
    trainer = importlib.import_module(package).Trainer(**({"max_epochs": 3} | quiet | options))
    trainer.fit(module)
    return trainer


SOUND = {
    "fades by epoch": FADING + TESTED,
    "reads the Trainer": """
        def errors(self, x):
            rate = self.trainer.optimizers[0].param_groups[0]["lr"]
            return super().errors(x) + rate + self.global_step / self.trainer.max_epochs
    """,
    "is reset by setup": HALVING + "def setup(self, stage): self.scale = 1.0",
    "takes gradients in validation": """
        @torch.enable_grad()
        def validation_step(self, x):
            self.log("val_loss", torch.autograd.grad(self.errors(x).sum(), self.net.bias)[0][0])
    """,
    "has a plateau schedule": """
        def configure_optimizers(self):
            sgd = super().configure_optimizers()
            plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(sgd, "max", patience=0)
            return [sgd], [{"scheduler": plateau, "monitor": "val_loss"}]
    """,
    "uses its logger and a monitor": """
        def configure_callbacks(self): return pl.callbacks.LearningRateMonitor()
        def on_validation_epoch_end(self): self.logger.log_metrics({"x": 1}, self.global_step)
    """,
    "needs whole epochs": """
        def on_train_start(self): self.seen = []
        def on_train_batch_end(self, outputs, x, n): self.seen += list(x)
        def on_train_epoch_end(self): assert len(self.seen) % 32 == 0
        def on_validation_end(self): assert self.trainer.sanity_checking or self.seen[31:]
    """,
    "logs late, by step too": """
        def validation_step(self, x):
            if self.current_epoch == 2:
                self.log("val_loss", self.errors(x).mean(), on_step=True, on_epoch=True)
    """,
    "reloads its own checkpoint": """
        def on_train_end(self):
            best = torch.load(self.trainer.checkpoint_callback.best_model_path)
            self.load_state_dict(best["state_dict"])
    """,
}


@pytest.mark.parametrize("kind", SOUND)
def test_a_module_gets_the_score_of_its_own_trainer(study, store, tmp_path, kind):
    path = study(SOUND[kind])
    own = float(fitted_alone(tmp_path).callback_metrics["val_loss"])
    assert score(path, store) == pytest.approx(own)
    if "test_step" in SOUND[kind]:  # on the same data
        assert score(path, store, "--split", "test", command="table") == pytest.approx(own)
    if "plateau" in kind:
        assert table_json("plan", path, "--store", tmp_path / "fresh")["seconds"] > 0


def test_weights_that_change_after_the_last_validation_are_validated(study, store, tmp_path):
    for body, base, options in (
        ("def on_train_end(self): self.net.bias.data += 1", {}, {}),
        ("pass", {"train.steps": 6}, {"max_steps": 6}),
    ):
        path = study(body, base)
        trainer = fitted_alone(tmp_path, **options)
        [own] = trainer.validate(trainer.lightning_module, verbose=False)
        assert score(path, store) == pytest.approx(own["val_loss"])


def test_the_other_package_with_callbacks_and_trainer_arguments(study, store, tmp_path):
    import lightning.pytorch as pl

    stopping = {"monitor": "val_loss", "patience": 1, "min_delta": 0.05}
    path = study(
        package="lightning.pytorch",
        after="""
        class Shrink(pl.Callback):
            def __init__(self, by: float): self.by = by
            def on_train_epoch_start(self, trainer, module):
                assert isinstance(module, Model)
                module.scale *= self.by
        """,
        base={"trainer.max_epochs": 40, "trainer.gradient_clip_val": 1.5},
        callbacks=[
            {"class_path": "lightning.pytorch.callbacks.EarlyStopping", "init_args": stopping},
            {"class_path": "ModelCheckpoint", "init_args": {"filename": "mine"}},
            {"class_path": "./own.py:Shrink", "init_args": {"by": "0.99"}},
        ],
    )
    shrink = pl.callbacks.LambdaCallback(
        on_train_epoch_start=lambda _, module: setattr(module, "scale", module.scale * 0.99)
    )
    callbacks = [pl.callbacks.EarlyStopping(**stopping), shrink]
    trainer = fitted_alone(
        tmp_path, "lightning.pytorch", max_epochs=40, gradient_clip_val=1.5, callbacks=callbacks
    )
    assert trainer.current_epoch < 40
    assert score(path, store) == pytest.approx(float(trainer.callback_metrics["val_loss"]))
    assert len(list(store.root.glob("runs/**/mine.ckpt"))) == 1


def test_keep_best_scores_the_best_epoch_on_both_splits(study, store):
    spoiling = "def on_train_epoch_start(self): self.scale = [1, 1, 1, -1, 3][self.current_epoch]\n"
    path = study(spoiling + FADING + TESTED, {"train.epochs": 5, "train.keep": "best"})
    best = score(path, store)
    [history] = (json.loads(x.read_text()) for x in store.root.glob("runs/*/history.json"))
    assert best == history[2]["val_loss"] == min(x["val_loss"] for x in history)
    assert score(path, store, "--split", "test", command="table") == pytest.approx(best)


def test_a_metric_that_both_splits_share_starts_the_test_empty(study, store):
    sharing = """
        def __init__(self):
            super().__init__()
            self.mean = __import__("torchmetrics").MeanMetric()
        def validation_step(self, x): self.mean(self.errors(x)), self.log("val_loss", self.mean)
        def test_step(self, x): self.mean(self.errors(x)), self.log("test_loss", self.mean)
    """
    for base in ({"train.keep": "best"}, {"train.steps": 6}):
        path = study(sharing, base)
        valid = score(path, store)
        assert score(path, store, "--split", "test", command="table") == pytest.approx(valid)


def test_values_by_example_widen_the_verdict_and_other_names_are_found(study, store):
    path = study(
        """
        def validation_step(self, x):
            self.log("valid_loss", self.errors(x).mean(), on_step=True, on_epoch=True)
            return {"valid_loss": self.errors(x)}
        def train_dataloader(self): return DataLoader(rows(32, 0), 8, shuffle=True)
        def test_step(self, x): self.log("test_loss", self.errors(x).mean())
        """,
        metrics={"valid_loss_epoch": "min"},
        variants={"slow": {"module.lr": 0.01}},
        seeds=2,
    )
    flags = [path, "--store", store.root]
    assert "10 examples" in call("run", *flags).stdout
    assert "this test set" in call("table", *flags, "--split", "test", "--details").stdout
    valid, test = (
        table_json("table", *flags, "--split", x)["rows"][1]["metrics"]["valid_loss_epoch"]
        for x in ("valid", "test")
    )
    assert valid["delta"] == pytest.approx(test["delta"]) and valid["se"] > 3 * test["se"]


TYPED = """
    def __init__(self, bias: bool = True, act: "Act" = None, shape: tuple[int, ...] = (),
                 loose=False,
                 where: pathlib.Path | None = None, options: "Options" = None, mode: str = "on",
                 rate: int = 0.5, kind: typing.Literal["a", "b"] = "a", anything=None, **others):
        super().__init__(**others)
        self.given = dict(locals())
"""
TYPES = """
    class Act(enum.Enum): RELU = "relu"
    @dataclasses.dataclass
    class Options: tied: bool = True
"""


def test_values_are_fitted_to_annotations(study, store):
    from ablations.tasks.module.training import ModuleTraining

    def row(**values):
        base = {f"module.{key}": value for key, value in values.items()}
        return planned(study(TYPED, base, after=TYPES), store)

    given = {"bias": "off", "act": "relu", "shape": [1, "2"], "loose": "no", "where": "x"}
    plan = row(**given, options={"tied": "off"}, mode="off", rate=0.25, lr="1e-2")
    module = ModuleTraining(plan.rows[0].setup, 1).module
    got = module.given
    assert (got["bias"], got["loose"], got["options"].tied) == (False, False, False)
    assert (got["act"].name, got["shape"], got["where"].name) == ("RELU", (1, 2), "x")
    assert (got["mode"], got["rate"], module.lr) == ("off", 0.25, 0.01)
    assert not plan.warnings
    assert row(bias="off").rows[0].runs == row(bias=False).rows[0].runs


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"base": {"module.bias": "maybe"}}, "module.bias is 'maybe', but it must be true"),
        ({"base": {"module.anything": "off"}}, "text 'off', which Python .* Write false"),
        ({"base": {"module.anything": [1, "None"]}}, "text 'None', which Python .* Write null"),
        ({"base": {"module.anything": [{"bias": "no"}]}}, "text 'no', which Python"),
        ({"callbacks": [{"class_path": "own.Log", "init_args": {"loud": "off"}}],
          "after": "class Log(pl.Callback):\n  def __init__(self, loud): pass"}, "text 'off'"),
        ({"base": {"module.kind": "c"}}, "must be 'a' or 'b'"),
        ({"base": {"module.options.tied": 7}}, "module.options.tied is 7"),
        ({"base": {"trainer.gradient_clip": 1}}, "Did you mean 'trainer.gradient_clip_val'"),
        ({"base": {"trainer.devices": 2}}, "one device"),
        ({"callbacks": ["EarlyStoping"]}, "Did you mean 'EarlyStopping'"),
        ({"callbacks": ["EarlyStopping"]}, "needs 'monitor'"),
        ({"callbacks": ["own.Options"]}, "must be a pytorch_lightning.Callback"),
        ({"after": "import argparse\nargparse.ArgumentParser().error('x')"}, "parses arguments"),
    ],
)  # fmt: skip
def test_a_mistake_is_named_before_any_training(study, store, keys, message):
    path = study(TYPED, **({"after": TYPES} | keys))
    said = call("run", path, "--store", store.root, code=2).stderr
    assert re.search(rf"own\.yaml:1: .*{message}", said) and "Interrupted" not in said


def test_off_stays_text_for_a_module_that_knows_the_word(study, store):
    body = """
        def __init__(self, norm=None):
            super().__init__()
            self.scale = 0.0 if norm == "off" else 1.0
        def errors(self, x): return super().errors(x) * self.scale
    """
    assert score(study(body, {"module.norm": "off"}), store) == 0


def test_a_file_that_parses_arguments_on_import_gets_its_defaults(study, store):
    parsing = "import argparse\nprint('hello', argparse.ArgumentParser().parse_args())"
    assert score(study(after=parsing), store) > 0


def test_a_variant_with_more_optimizers_must_not_train_less(study, store):
    two = """
        def __init__(self, both: bool = True):
            super().__init__()
            self.both, self.automatic_optimization = both, False
        def configure_optimizers(self): return [Plain.configure_optimizers(self) for _ in "ab"]
        def training_step(self, x):
            self.manual_backward(self.errors(x).mean())
            for optimizer in self.optimizers()[: 1 + self.both]:
                optimizer.step(), optimizer.zero_grad()
    """
    path = study(two, {"train.steps": 8}, variants={"one": {"module.both": False}})
    said = call("run", path, "--store", store.root, code=2).stderr
    assert "1 steps a batch and the baseline's 2" in said and "train.steps: 4" in said
    assert not (store.root / "runs").exists()
    rows = {"one": {"module.both": False, "train.steps": 4}}
    said = call("run", study(two, {"train.steps": 8}, variants=rows), "--store", store.root).stderr
    assert "Unequal" not in said


def test_unequal_passes_over_the_data_are_pointed_out(study, store):
    rows = {"slow": {"trainer.accumulate_grad_batches": 2}, "longer": {"train.steps": 8}}
    path = study(base={"train.steps": 4}, variants=rows)
    said = call("run", path, "--store", store.root).stderr
    assert re.search(r"'slow' trained on 8 batches \(2 epochs\), the baseline on 4 \(1\)", said)
    assert "'longer' trained" not in said


@pytest.mark.parametrize(
    ("body", "keys", "split"),
    [
        ("", {"after": "def main(): pl.callbacks.EarlyStopping('val_loss')"}, "valid"),
        ("", {"base": {"train.keep": "best"}}, "test"),
        ("", {"variants": {"best": {"train.keep": "best"}}}, "test"),
        ("", {"callbacks": [watching("EarlyStopping", "val_loss")]}, "test"),
        ("", {"callbacks": [watching("EarlyStopping", "train_loss")]}, "valid"),
        ("", {"callbacks": [watching("ModelCheckpoint", "val_loss")]}, "valid"),
        ("def configure_callbacks(self): return pl.callbacks.EarlyStopping('x')", {}, "test"),
        (textwrap.dedent(SOUND["reloads its own checkpoint"]), {}, "test"),
        (textwrap.dedent(SOUND["has a plateau schedule"]), {}, "test"),
    ],
)  # fmt: skip
def test_what_was_chosen_on_validation_is_shown_on_the_test_split(study, store, body, keys, split):
    assert planned(study(TESTED + body, **keys), store).split == split


def test_runs_are_repeated_when_a_file_that_an_argument_names_changes(study, store, tmp_path):
    body = """
        def __init__(self, file: str): super().__init__(); self.file = pathlib.Path(file)
        def validation_step(self, x): self.log("val_loss", float(self.file.read_text()))
    """
    path = study(body, {"module.file": str(tmp_path / "data.txt")})
    for value in (1, 20, 1):
        (tmp_path / "data.txt").write_text(str(value))
        assert score(path, store) == value
    assert len(list(store.root.glob("runs/*"))) == 2


def test_a_random_split_is_the_same_in_the_fit_and_in_the_test(study, store):
    body = """
        def setup(self, stage): self.parts = torch.randperm(40).float().view(2, -1, 1).expand(-1, -1, 3)
        def train_dataloader(self): return DataLoader(self.parts[0] / 40, 8, shuffle=True)
        def on_train_end(self): self.trained_on = self.parts[0]
        def test_dataloader(self): return DataLoader(self.parts[1], 20)
        def test_step(self, x): self.log("test_loss", torch.isin(x, self.trained_on).float().sum())
    """  # noqa: E501
    assert score(study(body, split="test"), store) == 0


SEVERAL = """
    def loaders(self, *seeds): return [DataLoader(rows(10, seed), 4) for seed in seeds]
    def val_dataloader(self): return self.loaders(1, 2)
    def test_dataloader(self): return self.loaders(3, 4)
    def validation_step(self, x, n, dataloader_idx): self.log("val_loss", self.errors(x).mean())
    def test_step(self, x, n, dataloader_idx): self.log("test_loss", self.errors(x).mean())
"""
BY_LOADER = {f"val_loss/dataloader_idx_{n}": "min" for n in (0, 1)}


def scores_by_loader(path, store):
    call("run", *(flags := (path, "--store", store.root)))
    tables = [table_json("table", *flags, "--split", split) for split in ("valid", "test")]
    return [runs_of(table)[0]["metrics"][name] for table in tables for name in BY_LOADER]


@pytest.mark.parametrize("base", [{}, {"train.steps": 6}, {"train.keep": "best"}], ids=str)
def test_each_of_several_loaders_gets_its_score(study, store, tmp_path, base):
    path = study(SEVERAL, base, metrics=BY_LOADER)
    trainer = fitted_alone(tmp_path, max_steps=base.get("train.steps", -1))
    stages = (trainer.validate, trainer.test)
    logged = [x for stage in stages for x in stage(trainer.lightning_module, verbose=False)]
    own = [value for loader in logged for value in loader.values()]
    assert len(set(own)) == 4 and scores_by_loader(path, store) == pytest.approx(own)


@pytest.mark.parametrize(
    ("body", "base", "trainings"),
    [("", {}, 1), (HALVING, {}, 2), ("", {"train.steps": 6}, 2)],
    ids=["from its weights", "plain state", "a value of earlier weights"],
)
def test_scores_that_several_loaders_lost_come_back(study, store, body, base, trainings):
    path = study(textwrap.dedent(SEVERAL) + body, base, metrics=BY_LOADER)
    right = scores_by_loader(path, store)
    store.root.joinpath("runs").rename(store.root / "right")
    with (
        mock.patch("ablations.tasks.module.validation_log._logged_values", lambda _: {}),
        mock.patch("ablations.tasks.module.task.ModuleTask.revision", 2),
        mock.patch("ablations.tasks.module.task._COMPLETE_SINCE", 2),
    ):
        call("run", path, "--store", store.root)
    [scores] = store.root.glob("runs/*/scores.json")
    assert not json.loads(scores.read_text())["splits"]["test"]["values"]
    assert scores_by_loader(path, store) == pytest.approx(right)
    assert scores.with_name("log.txt").read_text().count("Starting.") == trainings


RELOADING = """
    def path(self): return pathlib.Path(WHERE) / "best.pt"
    def on_train_end(self):
        SAVE
        self.meanwhile()
        self.load_state_dict(torch.load(self.path())["state_dict"])
    def meanwhile(self): pass
"""
SAVES = {
    "torch": 'torch.save({"state_dict": self.state_dict()}, self.path())',
    "Lightning": "self.trainer.save_checkpoint(self.path())",
}


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize(
    ("where", "overlap", "is_refused"),
    [("'.'", True, True), ("'.'", False, False), ("self.trainer.default_root_dir", True, False)],
)
def test_a_run_never_loads_another_runs_weights(
    study, store, tmp_path, monkeypatch, save, where, overlap, is_refused
):
    monkeypatch.chdir(tmp_path)
    body = RELOADING.replace("WHERE", where).replace("SAVE", SAVES[save])
    first, second = planned(study(body, variants={"slow": {"module.lr": 0.001}}), store).rows

    def run_the_second(module):
        if module.lr == 0.1:  # between the first run's save and its load, as if in another worker
            with mock.patch.object(fixed_paths, "_watched", []):
                run_job(job_for(store, second))

    if overlap:
        monkeypatch.setattr(load_class(first.setup.config["module"]), "meanwhile", run_the_second)
    else:
        assert run_job(job_for(store, second)).status == "done"
    cause, record = run_job(job_for(store, first)).cause, store.folder(first.runs[0]).record()
    if is_refused:
        assert "reads best.pt, which another run" in cause and record is None
    else:
        own = fitted_alone(tmp_path).callback_metrics["val_loss"]
        assert record.splits["valid"].metrics["val_loss"] == float(own)


def test_a_run_does_not_start_from_the_last_runs_file_but_may_share_a_cache(
    study, store, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    body = """
        def train_dataloader(self):
            if pathlib.Path("data.pt").exists(): torch.load("data.pt")
            torch.save(rows(32, 0), "data.pt")
            return DataLoader(torch.load("data.pt"), 8)
        def on_train_start(self):
            if pathlib.Path("last.pt").exists(): self.load_state_dict(torch.load("last.pt"))
        def on_train_end(self):
            with __import__("contextlib").suppress(Exception):
                torch.save(self.state_dict(), "last.pt")
    """
    [row] = planned(study(body, seeds=2), store).rows
    first, second = (run_job(job_for(store, row, run)) for run in row.runs)
    assert first.status == "done" and "reads last.pt, and then replaces it" in second.cause
    assert store.folder(row.runs[1]).record() is None


def test_a_run_resumes_with_numpy_scalars_own_classes_and_plain_attributes(
    study, store, tmp_path, monkeypatch, capsys
):
    body = """
        def configure_optimizers(self):
            sgd = super().configure_optimizers()
            return [sgd], [torch.optim.lr_scheduler.LambdaLR(sgd, lambda n: numpy.cos(n / 3))]
        def on_save_checkpoint(self, checkpoint):
            checkpoint["more"] = Options(), pathlib.Path("x"), numpy.arange(3), Act.RELU
        def on_train_epoch_start(self):
            if self.current_epoch == 2 and STOP.exists(): STOP.unlink(), 1 / 0
            self.scale *= 0.9
    """
    path = study(body, after=f"{TYPES}\n    STOP = pathlib.Path({str(tmp_path / 'stop')!r})")
    monkeypatch.setattr(recorders, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(recorders, "_WORK_PER_CHECKPOINT", 0)
    own = fitted_alone(tmp_path, enable_checkpointing=False).callback_metrics["val_loss"]
    [row] = planned(path, store).rows
    (tmp_path / "stop").touch()
    assert "ZeroDivision" in run_job(job_for(store, row)).cause
    assert not run_job(job_for(store, row)).notes
    folder = store.folder(row.runs[0])
    assert "Resuming after step 8" in capsys.readouterr().out
    assert folder.record().splits["valid"].metrics["val_loss"] == float(own)


def as_the_first_release_left_it(store, wrong=None):
    for folder in store.root.glob("runs/*"):
        (folder / "scores.json").unlink()
        for path in (folder / "trained.json", *folder.glob("*/result.json")):
            record = json.loads(path.read_text())
            del record["revision"], record["files"]
            if wrong and "splits" in record:
                record["splits"]["valid"]["metrics"]["val_loss"] = wrong
            path.write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("body", "base", "wrong", "trainings"),
    [
        (TESTED, {}, None, 1),
        (TESTED, {"train.steps": 6}, None, 1),
        (FADING, {}, 3.25, 1),
        (HALVING, {}, 3.25, 2),
        (TYPED, {"module.mode": "off"}, None, 1),
    ],
    ids=["sound", "ends mid-epoch", "by epoch", "plain state", "real text"],
)
def test_older_runs_are_scored_again_and_trained_only_if_their_weights_do_not_suffice(
    study, store, body, base, wrong, trainings
):
    path = study(body, base, after=TYPES)
    right = score(path, store)
    as_the_first_release_left_it(store, wrong)
    assert "an earlier release" in call("table", path, "--store", store.root).stderr
    assert score(path, store) == pytest.approx(right)
    [log] = store.root.glob("runs/*/log.txt")
    assert log.read_text().count("Starting.") == trainings
    assert "an earlier release" not in call("table", path, "--store", store.root).stderr
