"""Long and wide tables of runs, and tables of examples, in a file and in a DataFrame alike."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ablations
from ablations.compare import table_files
from lightning_modules.errors import InputError
from tests.in_process import call
from tests.support import real_data


@pytest.fixture(params=["file", "DataFrame"])
def compare(request):
    """The table as JSON, or the message that refuses the frame."""

    def compare_frame(frame, by="method", metric="score", refused=False, **options):
        if request.param == "file":
            frame.to_csv("table.csv", index=False)
            flags = [
                f"--{key}" if x is True else f"--{key}={x}"
                for key, value in {"by": by, "metric": metric, **options}.items()
                for x in (value if isinstance(value, list) else [value])
            ]
            done = call("compare", "table.csv", "--format=json", *flags, code=2 * refused)
            return done.stderr if refused else json.loads(done.stdout)
        if refused:
            with pytest.raises(InputError) as caught:
                ablations.compare(frame, by, metric, **options)
            return str(caught.value)
        with warnings.catch_warnings(action="ignore"):
            return ablations.compare(frame, by, metric, **options).to_dict()

    return compare_frame


def average(table, variant, metric="score"):
    """The Average's cell, or an empty one."""
    rows = [row for row in table["rows"] if row["name"] == variant and row.get("average")]
    return rows[0]["average"].get(metric) or {} if rows else {}


def long_table(seeds=3):
    """`mine` gains 0.02, and each trained model is lucky or unlucky on all data sets at once."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        [
            (method, dataset, seed, level + gain + luck + random.normal(0, 0.002))
            for method, gain in (("base", 0), ("mine", 0.02))
            for seed, luck in enumerate(random.normal(0, 0.01, seeds))
            for dataset, level in (("arc", 0.3), ("piqa", 0.7), ("boolq", 0.6), ("sciq", 0.9))
        ],
        columns=["method", "dataset", "seed", "score"],
    )


def wide(frame):
    return frame.pivot(index=["method", "seed"], columns="dataset", values="score").reset_index()


DATASETS = ["arc", "piqa", "boolq", "sciq"]


def test_long_and_wide_tables_average_within_each_seed(compare):
    frame = long_table(seeds=5)
    base, mine = frame.groupby(["method", "seed"]).score.mean().unstack().to_numpy()
    table = compare(frame.sample(frac=1, random_state=0), across="dataset")
    assert sorted(setting["name"] for setting in table["settings"]) == sorted(DATASETS)
    side_by_side = compare(wide(frame), metric=DATASETS, average=True)
    for cell in (average(table, "mine"), average(side_by_side, "mine", "average")):
        assert (cell["mean"], cell["delta"]) == pytest.approx((mine.mean(), (mine - base).mean()))
        assert cell["se"] == pytest.approx(np.hypot(stats.sem(base), stats.sem(mine)), rel=0.1)
        assert cell["covers"] == ["seeds"]


def test_another_label_than_a_seed_names_the_trained_model_too(compare):
    frame = long_table(seeds=5).sample(frac=1, random_state=0)
    labelled = frame.assign(run=[f"model {x}" for x in frame.seed]).drop(columns="seed")
    cells = [average(compare(x, across="dataset"), "mine") for x in (frame, labelled)]
    assert cells[1]["se"] == pytest.approx(cells[0]["se"])


def test_one_run_a_cell_is_paired_over_settings(compare):
    frame = long_table(seeds=1)
    base, mine = (frame.score[frame.method == name].to_numpy() for name in ("base", "mine"))
    by_method = frame.pivot(index="dataset", columns="method", values="score").reset_index()
    cells = [
        average(compare(frame.drop(columns="seed"), across="dataset"), "mine"),
        average(compare(wide(frame), metric=DATASETS, average=True), "mine", "average"),
        average(
            compare(by_method, [], ["base", "mine"], across="dataset", goal="max"), "mine", "value"
        ),
    ]
    for cell in cells:
        assert cell["p"] == pytest.approx(stats.ttest_rel(mine, base).pvalue)
        assert (cell["covers"], cell["verdict"]) == (["settings"], "better")


def test_each_combination_of_across_is_a_setting(compare):
    frame = pd.concat([long_table().assign(shots=n) for n in (0, 5)])
    table = compare(frame, across=["dataset", "shots"], base="mine", margin=0.5)
    assert len(table["settings"]) == 8
    assert all(setting["rows"][0]["name"] == "mine" for setting in table["settings"])
    assert average(table, "base")["within_margin"]


@pytest.mark.parametrize("lacking", ["base", "mine"])
def test_missing_cells_give_no_average_over_other_benchmarks(compare, lacking):
    frame = long_table()
    frame = frame[(frame.method != lacking) | (frame.dataset != "arc")]
    shared = frame[frame.dataset != "arc"].groupby("method").score.mean()
    delta = average(compare(frame, across="dataset"), "mine").get("delta")
    assert delta == (pytest.approx(shared.mine - shared.base) if lacking == "base" else None)


def test_an_average_needs_several_columns_with_one_direction(compare):
    frame = wide(long_table()).rename(columns={"sciq": "loss"})
    assert "no Average" in compare(frame, metric=["arc", "loss"], average=True, refused=True)
    assert "needs several columns" in compare(frame, metric="arc", average=True, refused=True)


def test_a_line_of_averages_and_a_slip_in_a_name_are_no_data_sets(compare):
    frame = long_table()
    expected = average(compare(frame, across="dataset"), "mine")
    means = frame.groupby(["method", "seed"], as_index=False).score.mean().assign(dataset="Avg.")
    frame.loc[5, "dataset"] = "PIQA"
    assert average(compare(pd.concat([frame, means]), across="dataset"), "mine") == expected


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("column", ["dataset", "Benchmark", "eval_set", "where", "name", "file"])
def test_data_sets_that_are_not_named_are_a_question(compare, column, seeds):
    frame = long_table(seeds).rename(columns={"dataset": column}).drop(columns="seed")
    assert f"--across {column}" in compare(frame, refused=True)


def test_a_direction_comes_from_what_the_table_says_is_measured(compare):
    frame = long_table(seeds=10).rename(columns={"score": "test"})

    def verdict(frame):
        return average(compare(frame, metric="test", across="dataset"), "mine", "test")["verdict"]

    assert verdict(frame.assign(metric="accuracy")) == "better"
    assert verdict(frame.assign(metric="minus_rmse")) == "better"
    assert verdict(frame.assign(metric="rmse")) == "worse"
    assert "--goal test=max" in compare(frame, metric="test", across="dataset", refused=True)
    mixed = long_table().assign(metric=["loss", "accuracy"] * 12)
    assert "some should be low" in compare(mixed, across="dataset", refused=True)
    named = long_table().replace("arc", "wikitext ppl")
    assert "--goal score=max" in compare(named, across="dataset", refused=True)


def items(suites=20, size=20):
    """Each suite suits `mine` more or less. Items are numbered within their suite."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        [
            (method, f"suite {suite}", item, random.random() < chance)
            for suite, gain in enumerate(random.uniform(-0.4, 0.4, suites))
            for item in range(size)
            for method, chance in (("base", 0.5), ("mine", 0.5 + gain))
        ],
        columns=["method", "suite", "item", "correct"],
    )


def test_examples_are_paired_by_id_and_groups_resampled_whole(compare):
    frame = items()
    scores = frame.pivot(index=["suite", "item"], columns="method", values="correct").astype(float)
    gain = scores.mine - scores.base

    def cell(frame, **options):
        table = compare(frame, metric="correct", base="base", **options)
        return table["rows"][1]["metrics"]["correct"]

    single = cell(frame, example=["suite", "item"])
    assert (single["delta"], single["covers"]) == (pytest.approx(gain.mean()), ["examples"])
    assert single["se"] == pytest.approx(stats.sem(gain), rel=0.1)
    grouped = cell(frame, example="item", group="suite")
    assert grouped["se"] == pytest.approx(stats.sem(gain.groupby("suite").mean()), rel=0.1)
    assert cell(frame.sample(frac=1, random_state=0), example="item", group="suite") == grouped
    assert cell(frame.rename(columns={"suite": "group"}), example="item") == grouped


def test_examples_of_several_seeds_cover_both_kinds_of_noise(compare):
    frame = pd.concat([items(2, 50).assign(seed=seed) for seed in range(3)], ignore_index=True)
    frame["correct"] = np.random.default_rng(0).random(len(frame)) < 0.5
    table = compare(frame, metric="correct", example=["suite", "item"])
    cell = table["rows"][1]["metrics"]["correct"]
    assert (cell["n"], cell["covers"]) == (3, ["seeds", "examples"])
    assert cell["mean"] == pytest.approx(frame.correct[frame.method == "mine"].mean())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.drop(7), "has no correct for 1 of another run's 120 examples"),
        (lambda x: x.assign(item=x.item + (x.method == "mine")), "on the same examples"),
        (lambda x: x.assign(label=x.index), "has another label"),
        (lambda x: x.assign(item=x.item % 60), "If suite tells them apart"),
        (lambda x: pd.concat([x, x[:1]]), "Keep one line for each example"),
    ],
)
def test_examples_that_do_not_match_are_refused(compare, change, message):
    frame = items(2, 60).assign(item=np.arange(240) // 2)
    assert message in compare(change(frame), metric="correct", example="item", refused=True)


def test_examples_do_not_pass_for_seeds(compare):
    frame = items(1, 100).rename(columns={"item": "id"})
    assert "--example id" in compare(frame, metric="correct", refused=True)


def test_too_many_lines_are_refused_before_they_are_read(monkeypatch):
    monkeypatch.setattr(table_files, "MOST_LINES", 10)
    Path("runs.csv").write_text('method,loss\n"not closed,1\n' + "a,1\n" * 10)
    message = call("compare", "runs.csv", "--by=method", "--metric=loss", code=2).stderr
    assert "more than the limit of 10 lines" in message


def test_the_published_average_of_tabular_models(compare):
    runs = pd.read_csv(real_data("runs/tabular") / "runs.csv").query("metric == 'accuracy'")
    table = compare(runs, "model", "test", across="dataset", base="mlp/tuned")
    assert average(table, "mlp/tuned", "test")["mean"] == pytest.approx(0.78457, abs=5e-6)
    for name, delta in (("resnet/tuned", 0.00530), ("ft_transformer/tuned", 0.00680)):
        cell = average(table, name, "test")
        assert (cell["delta"], cell["verdict"]) == (pytest.approx(delta, abs=5e-6), "better")
        assert cell["se"] == pytest.approx(0.0002, abs=1e-4)
    assert average(table, "lightgbm/tuned", "test").get("mean") is None


def test_seeds_of_one_configuration_on_syntaxgym():
    """Their checkpoints differ, which says nothing of a method; whole suites say so more rarely."""
    frame = pd.read_csv(real_data("runs/syntaxgym") / "items.csv")
    models = list(frame.columns[2:])
    pairs = [
        [a, b]
        for n, a in enumerate(models)
        for b in models[n + 1 :]
        if a.rpartition("_")[0] == b.rpartition("_")[0]
    ]

    def told_apart(**options):
        with warnings.catch_warnings(action="ignore"):
            tables = [
                ablations.compare(frame[["suite", "item", *x]], [], x, goal="max", **options)
                for x in pairs
            ]
        cells = [table.to_dict()["rows"][1]["metrics"]["value"] for table in tables]
        return sum(cell["verdict"] in ("better", "worse") for cell in cells)

    assert len(pairs) == 31
    assert told_apart(example=["suite", "item"]) == 14
    assert told_apart(example="item", group="suite") == 3
