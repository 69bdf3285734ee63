import shutil

import pytest

import ablations
from ablations.tasks.module.training import ModuleTraining
from tests.in_process import Worker
from tests.support import ROOT, local_client, logged_curve, logged_runs, planned, trials

EXAMPLE = (ROOT / "examples" / "digits.yaml").read_text()


@pytest.fixture
def study(tmp_path):
    shutil.copy(ROOT / "examples" / "digits.py", tmp_path)

    def write(old="", new=""):
        (tmp_path / "digits.yaml").write_text(EXAMPLE.replace(old, new))
        return tmp_path / "digits.yaml"

    return write


def test_a_users_module_gets_tuning_verdicts_and_trackers(study, store):
    tuned = study(
        "seeds: 5", "tune: {trials: 5, space: {module.lr: {low: 1e-4, high: 1e-2, log: true}}}"
    )
    result = ablations.run(tuned, store=store.root, seeds=4, set={"train.epochs": 2}, workers=1)
    table, frame = result.to_dict(), result.to_pandas().set_index("name")
    assert table["split"] == "test" and table["rows"][1]["changes"] == {"module.hidden": 8}
    assert frame.loc["base", "parameters"] == 64 * 64 + 64 + 64 * 10 + 10
    assert frame.loc["base", "val_accuracy_mean"] > 0.8
    assert frame.loc["narrow", "val_loss_verdict"] == "worse"
    assert "<table" in result._repr_html_()
    assert ablations.table("digits", store=store.root).to_dict() == table

    client = local_client(store.root)
    logged = {run.data.tags["ablate.id"]: run for run in logged_runs(client, table["title"])}
    first = table["rows"][0]["runs"][0]
    assert logged[first["id"]].data.metrics["test_val_accuracy"] == first["metrics"]["val_accuracy"]
    assert len(logged_curve(client, logged[first["id"]], "val_loss")) == 2
    assert len(logged) == len(trials(store.root, table["title"])) == 12


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "module.dropout",
            "module.dropuot",
            r":9: .*takes no argument 'dropuot'. Did you mean 'module.dropout'",
        ),
        (
            "val_loss: min",
            "val_los: min",
            "never logs 'val_los' in validation; it logs val_loss, val_accuracy",
        ),
        (
            "dropout: 0.2",
            "dropout: 7",
            r":9: the variant 'dropout' fails .*ValueError.*digits.py:\d+",
        ),
        ("train.epochs: 10", "data.version: 1", "set train.steps or train.epochs"),
        ("py:Classifier", "py:Digits", "must be a subclass of pytorch_lightning.LightningModule"),
        ("digits.py:Classifier", "absent.py:Classifier", ":2: module: there is no file"),
    ],
)
def test_a_mistake_fails_before_any_training(study, store, old, new, message, monkeypatch):
    monkeypatch.setattr("ablations.workflows.checks.WorkerProcess", Worker)
    with pytest.raises(ablations.InputError, match=message):
        ablations.run(study(old, new), store=store.root)
    assert not (store.root / "runs").exists()


def test_a_default_spelled_out_is_the_same_run_and_a_data_version_is_not(study, store):
    runs = [
        planned(study(), store, settings=settings).rows[0].runs
        for settings in ({}, {"module.dropout": 0, "module.hidden": 64}, {"data.version": 2})
    ]
    assert runs[0] == runs[1] != runs[2]


def test_a_mapping_and_its_absence_are_different_rows(tmp_path, store):
    (tmp_path / "own.py").write_text(
        "import pytorch_lightning as pl\n"
        "class Own(pl.LightningModule):\n"
        "    def __init__(self, opt=None, extra=None, inner=None):\n"
        "        super().__init__()\n"
        "        self.given = opt, extra, inner\n"
    )
    (tmp_path / "own.yaml").write_text(
        "{module: ./own.py:Own, metrics: {x: min}, "
        "base: {train.steps: 1, module.opt: null, module.inner: {a: 1}}, variants: {"
        "a: {module.opt: {lr: 1}}, b: {module.extra: {}}, c: {module.inner: null}}}"
    )
    rows = planned(tmp_path / "own.yaml", store).rows
    assert len({row.runs[0].id for row in rows}) == 4
    assert [ModuleTraining(row.setup, 1).module.given for row in rows] == [
        (None, None, {"a": 1}),
        ({"lr": 1}, None, {"a": 1}),
        (None, {}, {"a": 1}),
        (None, None, None),
    ]
