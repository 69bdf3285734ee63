import pytest

from ablations import InputError
from ablations.study.included import load_included
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.shipped import SCALES, TEMPLATE, shipped_studies
from ablations.study.variants import expand_rows
from ablations.workflows.estimates import estimate
from ablations.workflows.lookup import fresh_plan
from ablations.workflows.tables import tabulate
from tests.in_process import call
from tests.support import table_json, train_here, write_small_corpus

TRAINED = [name for name in shipped_studies() if name != "table1"]


def counts(name, store, **overrides):
    study = load_study(name, Overrides(**overrides))
    return estimate(study, store, store.cache, None, print, set()).data


@pytest.mark.parametrize("name", [*TRAINED, TEMPLATE], ids=str)
def test_every_study_has_rows_at_every_scale_and_plans(name, store):
    assert all(len(expand_rows(load_study(name, Overrides(scale)))) > 1 for scale in SCALES)
    rows = counts(name, store, scale="quick")["rows"]
    assert rows[0]["name"] == "base" and rows[0]["changes"] == {}
    assert all(row["parameters"] > 0 and row["flops"] > 0 and row["runs"] for row in rows)


def test_table3_has_the_papers_parameter_counts_without_any_data(store):
    rows = counts("table3", store, scale="paper", settings={"tokenizer.vocab_size": 40_960})["rows"]
    millions = [round(row["parameters"] / 1e6) for row in rows]
    # No vocabulary fits both the base's 65 and the 213 that the paper gives for big.
    assert millions == [65] * 5 + [58, 60, 36, 50, 80, 28, 168, 53, 90] + [65] * 5 + [218]
    assert not store.root.exists()


def test_at_paper_scale_table2_has_the_papers_recipes():
    for languages, dropout, pieces in (("en-de", 0.3, 37_000), ("en-fr", 0.1, 32_000)):
        base, big, *_ = expand_rows(load_study("table2", Overrides("paper", languages=languages)))
        assert (base.config["train.average_last"], base.config["train.average_every"]) == (5, 1500)
        assert (big.config["train.average_last"], big.config["train.average_every"]) == (20, 600)
        assert (big.config["model.dropout"], big.config["tokenizer.vocab_size"]) == (
            dropout,
            pieces,
        )
        assert (big.config["train.steps"], big.config["model.d_k"]) == (300_000, 64)


def test_a_shipped_table_at_a_small_scale_points_to_converged():
    def points(name, *overrides, **more):
        return "--scale converged" in load_study(name, Overrides(*overrides, **more)).pointer

    assert [x for x in SCALES if points("table3", x)] == ["demo", "quick", "laptop"]
    assert not any(points(name, "quick") for name in ("core", "glu", "wu2021"))
    assert not points("table3", settings={"train.steps": 9000})


def test_the_scorecard_can_do_without_variants_of_the_studies_it_includes():
    cell = "attention additive, scaled true, d_k 64"
    included = load_included(load_study("claims", Overrides(without=["big", cell])))
    assert [len(expand_rows(included[name])) for name in ("table3", "attention")] == [19, 12]
    assert included["table3"].command == "ablate run table3 --scale quick --without big"
    with pytest.raises(InputError, match="no variant 'bg'"):
        load_included(load_study("claims", Overrides(without=["bg"])))


def test_every_study_trains_a_few_steps(tmp_path, store):
    from ablations.workflows.claims import compute_claims, require_testable

    few = {"train.steps": 2, "decode.extra_length": 0, "decode.beam": 2}
    corpus = write_small_corpus(tmp_path / "corpus")
    translators = set(TRAINED) - {"modern", "glu", "lengths", "mixtures"}  # tested with their task
    for name in sorted(translators, key=lambda name: (name == "claims", name)):
        flags = {
            "scale": "demo",
            "seeds": 1,
            "settings": few | ({"train.warmup": 2} if name == "wu2021" else {}),
            "data": None if name == "table4" else corpus,
        }
        train_here(name, store, **flags)
        study = load_study(name, Overrides(**flags))
        plan = fresh_plan(study, store, store.cache)
        table = tabulate(store, plan.model_copy(update={"computed": compute_claims(store, plan)}))
        assert {run.status for row in table.rows for run in row.result.runs} == {"finished"}
        assert ("f1" in table.rows[0].scores) == (name == "table4")
        if name == "table4":
            repaired = [row.scores["repaired"].mean for row in table.rows[:5]]
            assert min(repaired[:3]) > 0 and repaired[3:] == [0, 0]
    require_testable(study, plan)
    verdicts = [claim.verdict for claim in table.results.claims]
    assert len(verdicts) == 17
    # One seed settles no comparison; what holds by construction holds after two steps too.
    assert {n for n, x in enumerate(verdicts, 1) if x != "inconclusive"} == {6, 7, 8, 10}
    assert [verdicts[n - 1] for n in (6, 7, 10)] == ["supported"] * 3


def test_table1_is_measured_once_and_found_by_its_name_or_title(store):
    at = ("--store", store.root)
    for scale in SCALES:
        assert table_json("plan", "table1", "--scale", scale, *at)["rows"] == []
    assert "has not been run" in call("table", "table1", *at, code=2).stderr
    measured = table_json("run", "table1", "--scale", "demo", *at)
    counted = {name: x["multiplications"] for name, x in measured["exponents"].items()}
    assert counted.pop("self-attention") == pytest.approx(2)
    assert list(counted.values()) == pytest.approx([1] * 4, abs=0.01)
    for name in ("table1", "table1 (demo)"):
        assert table_json("table", name, *at) == measured
