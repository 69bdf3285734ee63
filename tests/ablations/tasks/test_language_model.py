import json
import math
import shutil

import pytest
import torch

from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows
from ablations.tasks.language_model.inputs import mixture_of
from ablations.tasks.lightning import recorders
from ablations.workflows.finished_runs import load_run
from lightning_modules.data.demo import demo_splits
from lightning_modules.training.learner import Learner
from tests.in_process import call
from tests.support import (
    NEWEST_OPTIMIZER,
    ROOT,
    local_client,
    logged_runs,
    planned,
    same_weights,
    table_json,
    train_here,
    weights_of,
)

TINY = {
    "model.layers": 1,
    "model.d_model": 16,
    "model.d_ff": 24,
    "model.heads": 4,
    "model.context": 16,
    "model.dropout": 0.1,
    "tokenizer.vocab_size": 320,
    "train.steps": 6,
    "train.warmup": 3,
    "train.batch_tokens": 64,
}
SIZES = {"train": 200, "valid": 12, "test": 12}


def lines(split):
    return "".join(f"{one} «{other}»\n" for one, other in demo_splits()[split][: SIZES[split]])


def write_study(folder, base={}, **keys):  # noqa: B006
    (folder / "text").mkdir(exist_ok=True)
    for split in SIZES:
        (folder / "text" / f"{split}.txt").write_text(lines(split), encoding="utf-8")
    study = {"task": "language_model", "scale": "demo", "seeds": 1, "data": {"path": "text"}}
    (folder / "study.yaml").write_text(json.dumps(study | {"base": TINY | base} | keys))
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("language")
    variants = {"bytes": {"tokenizer.type": "bytes"}, "short": {"model.context": 8}}
    path = write_study(folder, {"evaluate.contexts": [40]}, variants=variants, seeds=2)
    store = Store(folder / "store")
    table = table_json("run", path, "--store", store.root)
    return store, planned(path, store), table


def brute_force(trained, ids, context):
    """One forward pass for each token, on just what it may see."""
    ids, bits = [trained.tokenizer.line_end, *ids], 0.0
    with torch.no_grad():
        for at in range(len(ids) - 1):
            hidden = trained.model(torch.tensor([ids[at - at % context : at + 1]]))[0, -1]
            logits = trained.model.output_weight.double() @ hidden.double()
            bits -= math.log2(logits.softmax(0)[ids[at + 1]])
    return bits


@pytest.mark.parametrize(("row", "context", "suffix"), [(0, 16, ""), (0, 40, "_40"), (1, 16, "")])
def test_bits_per_byte_is_what_brute_force_gives(finished, row, context, suffix):
    store, plan, _ = finished
    run, text = plan.rows[row].runs[0], lines("test")
    trained = load_run(store, run.id)
    ids = trained.tokenizer.encode(text)
    bits, metrics = (
        brute_force(trained, ids, context),
        store.folder(run).record().splits["test"].metrics,
    )
    assert metrics[f"bits_per_byte{suffix}"] == pytest.approx(bits / len(text.encode()), rel=1e-6)
    assert metrics[f"perplexity{suffix}"] == pytest.approx(2 ** (bits / len(ids)), rel=1e-5)


def test_every_tokenizer_and_context_scores_the_same_stretches_of_bytes(finished):
    store, plan, table = finished
    stretches = list(mixture_of(plan.rows[0].setup, store.cache).held_out["valid"][0].segments())
    assert len(stretches) > 3 and "".join(stretches) == lines("valid")
    counts = [store.folder(row.runs[0]).counts("valid") for row in plan.rows]
    for scored in (x[name] for x in counts for name in ("bits_per_byte", "bits_per_byte_40")):
        assert scored[:, 1].tolist() == [len(x.encode()) for x in stretches]
    assert 1.5 * counts[0]["perplexity"][:, 1].sum() < counts[1]["perplexity"][:, 1].sum()
    assert next(iter(table["rows"][1]["metrics"])) == "bits_per_byte"
    assert table["rows"][1]["metrics"]["bits_per_byte"]["p"] is not None
    assert table["rows"][1]["metrics"]["perplexity"]["p"] is None


def test_a_run_samples_shows_its_attention_and_is_in_the_report_and_mlflow(finished, tmp_path):
    store, plan, _ = finished
    run, at = plan.rows[0].runs[0], ("--store", store.root)
    samples = [call("generate", run.id, "the dog", "--seed", n, *at).stdout for n in (0, 0, 1)]
    assert samples[0] == samples[1] != samples[2] and samples[0].startswith("the dog")
    call("attention", run.id, "the dog", "-o", tmp_path / "maps.json", *at)
    [layer] = json.loads((tmp_path / "maps.json").read_text())
    weights = torch.tensor(layer["weights"])
    assert "".join(layer["keys"]) == "\\nthe\u2581dog" and weights.equal(weights.tril())
    assert "reads 16 at once" in call("attention", run.id, "dog " * 20, *at, code=2).stderr
    call("report", "study", "-o", tmp_path / "report.html", *at)
    assert lines("valid")[:20] in (tmp_path / "report.html").read_text()
    logged = logged_runs(local_client(store.root), plan.title)
    assert len(logged) == 6 and "valid_bits_per_byte" in logged[0].data.metrics


def test_further_contexts_and_new_held_out_text_retrain_nothing(tmp_path, store):
    [before] = planned(write_study(tmp_path), store).rows[0].runs
    path = write_study(tmp_path, variants={"longer": {"evaluate.contexts": 32}})
    (tmp_path / "text" / "test.txt").write_text(lines("valid"))
    runs = [before, *(row.runs[0] for row in planned(path, store).rows)]
    assert len({run.training_id for run in runs}) == 1 and len({run.id for run in runs}) == 3
    (tmp_path / "text" / "train.txt").write_text(lines("train") + " ")
    assert planned(path, store).rows[0].runs[0].training_id != before.training_id


def test_a_resumed_run_ends_with_the_same_weights(tmp_path, store, monkeypatch):
    recipe = {
        "train.optimizer": NEWEST_OPTIMIZER,
        "train.weight_decay": 0.1,
        "train.clip_norm": 0.5,
    }
    path = write_study(tmp_path, recipe | {"train.average_last": 5, "model.attention_dropout": 0.1})
    [run] = train_here(path, unbroken := Store(tmp_path / "unbroken")).rows[0].runs
    step, steps = Learner.training_step, []

    def failing_once(self, update):
        steps.append(self.global_step)
        if len(steps) == 5:
            raise RuntimeError("stopped")
        return step(self, update)

    monkeypatch.setattr(Learner, "training_step", failing_once)
    monkeypatch.setattr(recorders, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(recorders, "_WORK_PER_CHECKPOINT", 0)
    with pytest.raises(AssertionError, match="stopped"):
        train_here(path, store)
    train_here(path, store)
    assert steps == [0, 1, 2, 3, 4, 4, 5]
    assert same_weights(weights_of(store, run), weights_of(unbroken, run))


def test_a_search_picks_the_rate_with_the_fewest_bits_and_plan_counts_it(tmp_path, store):
    path = write_study(tmp_path, tune={"trials": 2, "space": {"train.lr": [1e-6, 0.02]}})
    [counted] = table_json("plan", path, "--store", store.root)["rows"]
    [row] = table_json("run", path, "--store", store.root)["rows"]
    assert row["tuned"] == {"train.lr": 0.02}
    scored = [len(list(store.root.glob(f"runs/*/*/{split}.txt"))) for split in ("valid", "test")]
    assert scored == [3, 1]  # a trial never meets the test split
    layer = 4 * 16 * 17 + 17 * 24 + 25 * 16 + 2 * 32
    assert counted["parameters"] == row["parameters"] == 320 * 16 + layer + 32
    products = 4 * 16 * 16 + 2 * 16 * 24 + 2 * 16 * 16 + 16 * 320
    assert counted["flops"] == row["flops"] == 6 * products * 6 * 64


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ({"model.context": 30_000, "train.batch_tokens": 30_000}, "the train text (train.txt) has"),
        ({"evaluate.contexts": [5000]}, "fewer than one window of evaluate.contexts (5,000)"),
        ({"model.context": 100}, "cannot hold one window"),
        ({"model.architecture": "lstm"}, "give model.self_attention a plug-in"),
        ({"model.encoder_layers": 3}, "has no encoder"),
        ({"model.kv_heads": 3}, "model.kv_heads (3) does not divide model.heads (4)"),
        ({"model.feed_forward": "swigul"}, "Did you mean 'swiglu'?"),
        ({"train.betas": 0.9}, "must be two numbers"),
        ({"model.options.slope": 1}, "model.options.slope is for a plug-in, but there is none"),
        ({"decode.beam": 1}, "unknown key 'decode.beam'"),
        (
            {"model.norm_type": f"{ROOT}/examples/blocks.py:DynamicTanh", "model.options.slop": 1},
            "model.options.slop is no argument of DynamicTanh",
        ),
        ({"model.self_attention": f"{ROOT}/examples/blocks.py:Mish"}, "lightning_modules.Mixer"),
        (
            {"train.optimizer": "torch.optim:SGD", "train.eps": 0.1},
            "train.eps would have no effect",
        ),
    ],
)
def test_a_bad_setting_is_named_before_any_training(tmp_path, store, base, message):
    failure = call("run", write_study(tmp_path, base), "--store", store.root, code=2).stderr
    assert message in failure and "study.yaml:1" in failure
    assert not list(store.root.glob("runs/*"))


@pytest.mark.parametrize("task", ["language_model", "translation"])
def test_plugins_pass_the_checks_and_a_leak_does_not(tmp_path, task):
    source = (ROOT / "examples" / "blocks.py").read_text()
    (tmp_path / "blocks.py").write_text(source)
    (tmp_path / "leaky.py").write_text(source.replace("allowed.to", "allowed.mT.to"))
    study = (ROOT / "examples" / "blocks.yaml").read_text().replace("language_model", task)
    (tmp_path / "a.yaml").write_text(study + "  leak: {model.self_attention: ./leaky.py:Pooling}\n")
    checks = table_json("check", tmp_path / "a.yaml", "--set", "model.layers=1", code=2)["checks"]
    problems = {(x["row"], x["check"]) for x in checks if x["problem"]}
    assert ("leak", "future") in problems and {row for row, _ in problems} == {"leak"}


def test_options_reach_their_plugins_and_the_ids(tmp_path, store):
    shutil.copy(ROOT / "examples" / "blocks.py", tmp_path)
    parts = {"model.norm_type": "./blocks.py:DynamicTanh", "train.optimizer": "./blocks.py:Signum"}
    vary = {"model.options.slope": [3], "model.options.momentum": [0]}
    plan = train_here(write_study(tmp_path, parts | {"train.lr": 0.01}, vary=vary), store)
    base, steep, forgetful = (weights_of(store, row.runs[0]) for row in plan.rows)
    slopes = [float(x["decoder_norm.slope"]) for x in (base, steep, forgetful)]
    assert slopes == pytest.approx([0.5, 3, 0.5], abs=0.06) and not same_weights(base, forgetful)


def test_the_shipped_studies_have_their_rows_and_train(tmp_path, store):
    rows = {x: expand_rows(load_study(x, Overrides("demo"))) for x in ("modern", "glu", "lengths")}
    assert list(map(len, rows.values())) == [18, 8, 5]
    variants = {x.name: x.changes for x in (rows["modern"][9], rows["glu"][6], rows["lengths"][4])}
    variants["all"]["train.optimizer"] = NEWEST_OPTIMIZER
    plan = train_here(write_study(tmp_path, variants=variants), store)
    assert [row.name for row in plan.rows] == ["base", "all", "SwiGLU", "ALiBi"]
    assert {store.folder(row.runs[0]).record().status for row in plan.rows} == {"finished"}


def test_the_paper_scale_is_gpt2_small(store):
    settings = ("--set", "model.positions=learned", "--store", store.root)
    base = table_json("plan", "glu", "--scale", "paper", *settings)["rows"][0]
    assert base["parameters"] == 124_439_808
    per_token = 12 * (12 * 768**2 + 2 * 768 * 1024) + 768 * 50_257
    assert base["flops"] == pytest.approx(6 * per_token * 20_000 * 65_536)
