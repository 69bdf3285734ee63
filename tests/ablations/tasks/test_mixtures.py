import json
import zipfile

import numpy as np
import pytest
from scipy import stats

from ablations.analysis.table import build_table
from ablations.planning.results import read_results
from ablations.planning.staleness import with_staleness
from ablations.records.results import CHANCE, GROUPS, Metric, RowResult, RunResult, StudyResults
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows
from ablations.tasks.language_model.data_keys import sources_in, weights_in
from ablations.tasks.lightning import recorders
from ablations.tasks.reported_metrics import mean_of_counts
from ablations.workflows.finished_runs import load_run
from lightning_modules.data.demo import demo_splits
from lightning_modules.errors import InputError
from lightning_modules.training.learner import Learner
from tests.ablations.tasks.test_language_model import TINY, brute_force
from tests.in_process import call
from tests.support import planned, same_weights, table_json, train_here, weights_of

SOURCES = {"big": "big", "small": "small"}


def text(source, split):
    count = {"big": 120, "small": 4}[source] if split == "train" else 4
    return "".join(pair[source == "small"] + "\n" for pair in demo_splits()[split][:count])


def write_sources(folder):
    for source in SOURCES:
        (folder / source).mkdir(exist_ok=True)
        for split in ("train", "valid", "test"):
            (folder / source / f"{split}.txt").write_text(text(source, split))


def write_study(folder, base={}, **keys):  # noqa: B006
    write_sources(folder)
    study = {"task": "language_model", "scale": "demo", "seeds": 1, "data": {"sources": SOURCES}}
    (folder / "study.yaml").write_text(json.dumps(study | {"base": TINY | base} | keys))
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixture")
    sentences = (text("big", "train").splitlines()[:2], ["a b c d"] * 2)
    rows = (f"{n},{x},{x[::-1]}\n" for n, own in enumerate(sentences) for x in own)
    (folder / "pairs.csv").write_text("group,good,bad\n" + "".join(rows))
    path = write_study(
        folder,
        {"data.mix": {"big": 1}},
        variants={"mixed": {"data.mix.small": 3}},
        benchmarks=["big", "small", {"pairs": {"path": "pairs.csv"}}],
    )
    store = Store(folder / "store")
    done = call("run", path, "--store", store.root, "--format", "json")
    return store, store.plans()[0], json.loads(done.stdout), done.stderr


def test_a_split_joins_the_sources_and_a_benchmark_takes_one(finished):
    store, plan, table, _ = finished
    run = plan.rows[0].runs[0]
    trained, scored = load_run(store, run.id), store.folder(run).record().splits
    bits = [brute_force(trained, trained.tokenizer.encode(text(x, "test")), 16) for x in SOURCES]
    sizes = [len(text(x, "test")) for x in SOURCES]
    found = [scored[x].metrics["bits_per_byte"] for x in ("big", "small", "test")]
    assert found == pytest.approx([*np.divide(bits, sizes), sum(bits) / sum(sizes)], rel=1e-6)
    assert table["rows"][0]["average"]["bits_per_byte"]["mean"] == pytest.approx(np.mean(found[:2]))
    assert len({store.folder(row.runs[0]).record().tokenizer for row in plan.rows}) == 1
    assert [bool(scored[x].trivial) for x in ("big", "small", "test")] == [True, False, False]


def test_questions_are_scored_by_their_likelihoods(finished):
    store, plan, table, _ = finished
    trained, lines = load_run(store, plan.rows[0].runs[0].id), text("big", "train").splitlines()
    ids = [trained.tokenizer.encode(f" {x}") for x in ("a b c d", "d c b a")]
    good, bad = (2 ** -brute_force(trained, x, 16) for x in ids)
    counts = store.folder(plan.rows[0].runs[0]).counts("pairs")
    assert counts["probability"][2, 0] == pytest.approx(good / (good + bad), rel=1e-4)
    assert counts["accuracy"][2, 0] == (good > bad) and counts[GROUPS].sum() == 2
    assert [*table["benchmarks"][2]["metrics"]] == ["accuracy", "probability", "accuracy_norm"]
    assert "accuracy" not in table["metrics"]
    leaked = len(" ".join(lines[:2]).split())
    assert f"'pairs': {leaked / (leaked + 8):.1%} in big, 0.0% in small" in finished[3]
    assert any(f"'pairs': {leaked / (leaked + 8):.1%} in big." in x for x in table["warnings"])


def test_the_table_has_shares_and_passes_and_warns_of_a_repeat(finished):
    store, plan, table, said = finished
    tokenizer = load_run(store, plan.rows[0].runs[0].id).tokenizer
    passes = 0.75 * 6 * 64 / len(tokenizer.encode(text("small", "train")))
    cells = [
        [x["metrics"][f"{y}_small"]["mean"] for y in ("share", "passes")] for x in table["rows"]
    ]
    assert cells == [[0, 0], [0.75, pytest.approx(passes)]]
    warning = f"The source 'small' is repeated. Its passes: {passes:.3g} in 'mixed'."
    assert warning in table["warnings"] and f"small 75% ({passes:.3g} passes)" in said
    assert "small passes" in call("table", "study", "--details", "--store", store.root).stdout


def test_the_methods_and_the_report_name_the_mix(finished, tmp_path):
    at = ("--store", finished[0].root)
    assert "mixed as 100.0% big," in " ".join(call("methods", "study", *at).stdout.split())
    call("report", "study", "-o", tmp_path / "report.html", *at)
    assert "small passes" in (tmp_path / "report.html").read_text()


def test_an_export_has_no_path_and_gives_the_table_without_the_data(finished, tmp_path):
    store, _, table, _ = finished
    call("export", "study", "-o", tmp_path / "a.zip", "--store", store.root)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert not any(
            str(store.root.parent).encode() in archive.read(x) for x in archive.namelist()
        )
    call("import", tmp_path / "a.zip", "--store", tmp_path / "other")
    imported = table_json("table", "study", "--store", tmp_path / "other")
    assert (imported["rows"], imported["warnings"]) == (table["rows"], table["warnings"])


def test_a_new_mix_prepares_nothing_and_an_equal_one_is_the_same_run(tmp_path, store):
    before = planned(write_study(tmp_path), store)
    prepared = set(store.cache.glob("*/*"))
    variants = {"same": {"data.mix": {"small": 0.1, "big": 0.1}}, "other": {"data.mix.big": 2}}
    reordered = {"sources": dict(reversed(SOURCES.items()))}
    base, same, other = planned(
        write_study(tmp_path, variants=variants, data=reordered), store
    ).rows
    assert before.rows[0].runs == base.runs == same.runs != other.runs
    assert set(store.cache.glob("*/*")) == prepared
    assert not with_staleness(store, before.model_copy(update={"source": "gone"})).warnings
    (tmp_path / "small" / "train.txt").write_text(text("small", "test"))
    assert "train.txt changed" in with_staleness(store, before).warnings[0]


def test_weights_work_with_every_design(tmp_path):
    keys = {
        "parts": {x: {f"data.mix.{x}": 1} for x in ("small", "third")},
        "design": "leave-one-out",
        "variants": {"whole": {"data.mix": {"small": 1}}, "half": {"data.mix.big": {"times": 0.5}}},
        "vary": {"data": {"mix": {"small": [0, 0.5]}}},
        "grid": {"data.mix": [{"third": 3}]},
    }
    path = write_study(tmp_path, {"data.sources.third": "3.txt", "data.mix": {"big": 2}}, **keys)
    rows = expand_rows(load_study(path, Overrides()))
    assert {row.name: [*weights_in(row.config).values()] for row in rows} == {
        "base": [2, 0, 0],
        "all": [2, 1, 1],
        "without small": [2, 0, 1],
        "without third": [2, 1, 0],
        "whole": [0, 1, 0],
        "half": [1, 0, 0],
        "small 0.5": [2, 0.5, 0],
        'mix {"third": 3}': [0, 0, 3],
    }


def test_a_flag_replaces_where_a_source_is_or_sets_one_of_its_keys():
    given = {"wiki": "/a", "news.path": "/b", "captions.revision": "v1"}
    study = load_study("mixtures", Overrides(settings={"data.sources": given}))
    config = study.resolve(study.base)
    assert config["data.hub"] is None
    assert [x.model_dump(exclude_none=True) for x in sources_in(config).values()] == [
        {"hub": "bentrevett/multi30k", "revision": "v1", "column": "en"},
        {"path": "/b"},
        {"path": "/a"},
    ]


def test_a_weight_is_tuned_as_a_real_number(tmp_path, store):
    tune = {"trials": 2, "space": {"data.mix.small": {"low": 0, "high": 2}}}
    [row] = table_json("run", write_study(tmp_path, tune=tune), "--store", store.root)["rows"]
    weight = row["tuned"]["data.mix.small"]
    assert not weight.is_integer()
    assert row["metrics"]["share_small"]["mean"] == pytest.approx(weight / (1 + weight), abs=1 / 48)


def test_a_resumed_child_and_its_parent_are_one_unbroken_training(tmp_path, store, monkeypatch):
    steady = {"train.schedule": "constant", "train.warmup": 0, "data.mix.big": 2}
    [whole] = train_here(write_study(tmp_path, steady | {"train.steps": 7}), store).rows[0].runs
    path = write_study(tmp_path, steady | {"train.steps": 3}, parent={"train.steps": 4})
    step, steps = Learner.training_step, []

    def failing_once(self, update):
        steps.append(self.global_step)
        if len(steps) == 7:
            raise RuntimeError("stopped")
        return step(self, update)

    monkeypatch.setattr(Learner, "training_step", failing_once)
    monkeypatch.setattr(recorders, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(recorders, "_WORK_PER_CHECKPOINT", 0)
    for code in (1, 0):
        call("run", path, "--store", store.root, code=code)
    [child] = planned(path, store).rows[0].runs
    assert steps == [0, 1, 2, 3, 0, 1, 2, 2]
    assert same_weights(weights_of(store, child), weights_of(store, whole))
    assert len({store.folder(x).record().costs["passes_small"] for x in (child, whole)}) == 1


def test_the_shipped_study_leaves_out_each_generated_source(store):
    plan = train_here("mixtures", store, scale="demo", seeds=1, settings=TINY)
    results = read_results(store, plan)
    shares = [[x.runs[0].metrics[f"share_{y}"] for y in results.benchmarks] for x in results.rows]
    assert shares == [[1 / 3] * 3, *((1 - np.eye(3)) / 2).tolist()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base:\n  data.mix:\n    big: 1\n    smal: 1", ":11: there is no source 'smal'. Did you"),
        ("base:\n  data.mix:\n    small: -1\n    big: 2", ":10: data.mix.small is -1, but"),
        ("variants:\n  a: {data.mix.big: much}", ":9: in the variant 'a': data.mix.big is 'much'"),
        ("base:\n  data.mix: {big: 0}", ":9: data.mix has no weight above 0"),
        ("base:\n  data.mix: big", ":9: data.mix must give weights"),
        ("    more:", ":8: the source 'more' needs a path"),
        ("    more: empty.txt", ":8: the source 'more': empty.txt is empty"),
        ("    more: absent.txt", "absent.txt does not exist"),
        ("    more: big/", ":8: the sources 'big' and 'more' have the same training text"),
        ("    more: {path: small, colum: a}", ":8: unknown key 'data.sources.more.colum'. Did"),
        ("  path: big", ":8: data.path is for one text"),
        ("base: {model.context: 400}", ":8: the source 'small' (train.txt) has"),
        ("benchmarks: [smal]", ":8: the benchmark 'smal' needs a path"),
        ("benchmarks: {a: {path: a.csv, split: x}}", ":8: the benchmark 'a' has a path, so"),
        ("benchmarks: {a: a.csv}", "a.csv:3: the answer 'E' is not among its choices, 'A', 'B'"),
        (
            "benchmarks: {b: b.csv}\ntune: {metric: accuracy, space: {train.lr: [0.1]}}",
            "only benchmarks have accuracy",
        ),
    ],
)
def test_bad_data_is_refused_with_its_line(tmp_path, store, text, message):
    write_sources(tmp_path)
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "a.csv").write_text("A,B,answer\nx,y,B\nx,y,E\n")
    (tmp_path / "b.csv").write_text("A,B,answer\nx,y,B\n")
    start = "task: language_model\nscale: demo\nseeds: 1\ndata:\n  sources:\n"
    (path := tmp_path / "s.yaml").write_text(f"{start}    big: big\n    small: small\n{text}\n")
    with pytest.raises(InputError) as refusal:
        planned(path, store)
    assert message in str(refusal.value) and str(refusal.value).startswith(f"{path}:")


@pytest.mark.parametrize("right", [180, 215, 225])
def test_chance_is_marked_unless_a_binomial_test_rejects_it(right):
    counts = {"accuracy": np.column_stack([np.arange(400) < right, np.ones(400)])}
    scores = {"metrics": {"accuracy": right / 400}, "trivial": {CHANCE: 0.5}}
    run = RunResult("a", 1, "finished", counts=lambda: counts, **scores)
    metric = Metric("accuracy", "accuracy", "max", from_counts=mean_of_counts)
    table = build_table(StudyResults("s", "quiz", [metric], [RowResult("base", [run])]))
    is_above = stats.binomtest(right, 400, alternative="greater").pvalue < 0.025
    assert any("at chance" in x for x in table.warnings) != is_above
    assert not table.rows[0].flags
