import csv
import io

import pytest

from tests.in_process import call
from tests.support import table_json, write_study

PARTS = {"A": {"toy.a": 5}, "B": {"toy.b": -5}, "C": {"toy.width": 12}}


def rows_of(table):
    return {row["name"]: row for row in table["rows"]}


@pytest.mark.parametrize(
    "design, expected",
    [
        (None, {"with A": "base", "with B": "base", "with C": "base"}),
        ("cumulative", {"with A": "base", "with B": "with A", "with C": "with B"}),
        (
            "Leave_One_Out",
            {"all": "base", "without A": "all", "without B": "all", "without C": "all"},
        ),
        (
            ["cumulative", "add-one"],
            {
                "with A": "base",
                "with B": "base",
                "with C": "base",
                "up to B": "with A",
                "up to C": "up to B",
            },
        ),
    ],
)
def test_each_design_names_its_rows_and_what_they_are_against(toy, design, expected):
    rows = table_json("plan", toy(parts=PARTS, design=design), "--no-probe")["rows"]
    assert {row["name"]: row["against"] for row in rows} == {"base": None, **expected}


def test_a_without_row_is_tested_against_all_even_where_it_shares_its_runs(toy):
    parts = {"A": {"toy.a": 5}, "B": {"toy.b": 10}}
    done = call("run", toy(parts=parts, design=["add-one", "leave-one-out"]))
    assert "6 variants, 12 runs" in done.stderr
    assert "from 'all' in a 'without' variant" in done.stdout
    rows = rows_of(table_json("table", "toy"))
    points = {name: row["metrics"]["points"] for name, row in rows.items()}
    assert rows["without A"]["twin"] == "with B"
    assert (points["with B"]["verdict"], points["without A"]["verdict"]) == ("better", "worse")
    assert points["without A"]["delta"] == pytest.approx(
        points["with B"]["mean"] - points["all"]["mean"]
    )


def test_the_row_that_others_are_against_gets_their_seeds(toy):
    parts = {"A": {"toy.a": 9}, "B": {"toy.b": 0.001}}
    rows = rows_of(table_json("run", toy(parts=parts, design="leave-one-out", seeds="3..8")))
    counts = {name: len(row["runs"]) for name, row in rows.items()}
    assert counts == {"base": 3, "all": 8, "without A": 3, "without B": 8}


def test_across_says_what_holds_and_what_flips(toy):
    settings = {"up": {"toy.width": 10}, "down": {"toy.sign": -1, "toy.width": 20}}
    study = toy(
        variants={"a": {"toy.a": 5}, "b": {"toy.b": 5}, "c": {"toy.b": 0.001}}, across=settings
    )
    table = table_json("run", study)
    found = {name: row["across"].get("points") for name, row in rows_of(table).items()}
    assert found == {"base": None, "a": "flips", "b": "holds", "c": "open"}
    assert [x["name"] for x in table["settings"]] == ["up", "down"]
    alone = table_json(
        "run",
        toy(
            variants={"a": {"toy.a": 5}, "b": {"toy.b": 5}, "c": {"toy.b": 0.001}},
            base=settings["down"],
        ),
        "--store",
        "b",
    )
    assert [x["metrics"]["points"] for x in table["settings"][1]["rows"]] == [
        x["metrics"]["points"] for x in alone["rows"]
    ]
    lines = list(csv.DictReader(io.StringIO(call("table", "toy", "--format", "csv").stdout)))
    assert [(x["setting"], x["name"], x["points_across"]) for x in lines[5:7]] == [
        ("down", "a", "flips"),
        ("down", "b", "holds"),
    ]
    assert "flips" in call("table", "toy").stdout
    assert "down: points" in call("table", "toy", "--details").stdout


def test_match_finds_the_nearest_value_that_the_key_accepts(toy):
    variants = {"deep": {"toy.depth": 7}, "flat": {"toy.depth": 1}, "same": {"toy.a": 1}}
    study = toy(base={"toy.width": 100}, variants=variants, match={"parameters": "toy.width"})
    rows = rows_of(table_json("plan", study, "--no-probe"))
    for name, depth in (("deep", 7), ("flat", 1)):
        best = min(range(2, 999, 2), key=lambda width: abs(depth * width**2 - 20_000))
        assert rows[name]["changes"]["toy.width"] == best
    assert rows["same"]["changes"] == {"toy.a": 1}


def test_match_can_spare_a_row_and_without_can_drop_one(toy):
    variants = {"deep": {"toy.depth": 8}, "big": {"toy.width": 300}}
    study = toy(
        base={"toy.width": 100},
        variants=variants,
        match={"parameters": "toy.width", "rows": "deep"},
        groups={"all": ["deep", "big"]},
    )
    rows = rows_of(table_json("plan", study, "--no-probe"))
    assert [rows[name]["changes"]["toy.width"] for name in variants] == [50, 300]
    fewer = table_json("run", study, "--without", "deep")
    assert list(rows_of(fewer)) == ["base", "big"] and "Left out: 'deep'." in fewer["notes"]
    assert rows_of(fewer)["big"]["changes"] == {"toy.width": 300}
    assert "Did you mean 'deep'" in call("run", study, "--without", "dep", code=2).stderr


@pytest.mark.parametrize(
    "across", [{}, {"across": {"small": {}, "large": {"toy.depth": 3}}, "average": True}]
)
def test_without_equals_a_study_that_never_had_the_values(toy, across):
    def table(widths, *flags):
        study = toy(grid={"toy.a": [1, 2], "toy.width": widths}, **across)
        return table_json("run", study, *flags)

    flags = ["--without", "a 1, width 30", "--without", "a 2, width 30"]
    fewer, written = table([12, 20, 30], *flags), table([12, 20])
    assert fewer["effects"] and "Left out: 'a 1, width 30', 'a 2, width 30'." in fewer["notes"]
    assert all(fewer[key] == written[key] for key in ("rows", "grid", "effects"))


def test_a_grid_without_a_cell_has_a_gap_and_no_effects(toy):
    study = toy(vary={"toy.b": [1, 2]}, grid={"toy.a": [1, 2], "toy.width": [12, 20]})
    flags = ["--without", "b 1", "--without", "a 2, width 20"]
    table = table_json("run", study, *flags)
    assert list(rows_of(table))[1:] == ["b 2", "a 1, width 12", "a 1, width 20", "a 2, width 12"]
    assert "effects" not in table
    lines = call("table", study, *flags, "--details").stdout.splitlines()
    assert next(x for x in lines if x.startswith("2 ")).endswith("–")
    cells = [f"--without=a {a}, width {width}" for a in (1, 2) for width in (12, 20)]
    assert table_json("table", study, *cells)["grid"] == {}


@pytest.mark.parametrize("name", ["base", "with A"])
def test_without_keeps_what_others_are_compared_with(toy, name):
    failed = call("run", toy(parts=PARTS, design="cumulative"), "--without", name, code=2)
    assert "It takes those of variants, vary and grid" in " ".join(failed.stderr.split())


def test_match_gives_real_models_the_bases_parameters_and_compute(tmp_path):
    study = write_study(
        tmp_path,
        {"train.steps": 500, "model.d_ff": 256},
        variants={"deep": {"model.layers": 2}},
        match={"parameters": "model.d_ff", "flops": "train.steps"},
    )
    base, deep = table_json("plan", study, "--no-probe", cwd=tmp_path)["rows"]
    assert deep["changes"]["model.d_ff"] < 128
    assert deep["parameters"] == pytest.approx(base["parameters"], rel=0.005)
    assert deep["flops"] == pytest.approx(base["flops"], rel=0.005)


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"design": "add-one"}, "a design needs 'parts:'"),
        ({"parts": PARTS, "design": "add-two"}, "design"),
        ({"parts": PARTS, "variants": {"with A": {"toy.b": 1}}}, "two variants are named 'with A'"),
        ({"parts": PARTS, "match": {"parameters": "toy.width"}}, "variant 'with C' cannot set it"),
        ({"match": {"parameters": "toy.wdth"}}, "there is no key 'toy.wdth'"),
        ({"match": {"parameters": "toy.noise"}}, "must be a whole number"),
        ({"parts": {"A": {"toy.a": 1}}, "match": {"flops": "toy.width"}}, "cannot be counted"),
        (
            {"parts": {"A": {"toy.depth": 999}}, "match": {"parameters": "toy.width"}},
            "no toy.width gives",
        ),
        (
            {"vary": {"toy.a": list(range(99))}, "across": dict.fromkeys(map(str, range(99)))},
            "a study may have 1,000",
        ),
        ({"seeds": {"min": 3, "most": 5}}, "not 'most'"),
    ],
)
def test_a_faulty_design_is_refused_with_its_place(toy, keys, message):
    error = call("run", toy(**keys), code=2).stderr
    assert message in error
    assert "toy.yaml" in error
