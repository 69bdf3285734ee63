import random

import pytest

from tests.in_process import Worker, call
from tests.support import table_json

STUDY = {
    "variants": {"far": {"toy.a": 9}, "near": {"toy.a": 0.45}, "wild": {"toy.noise": 9}},
    "seeds": "3..13",
    "margin": {"points": 0.1},
}


def outcome(table):
    return {
        row["name"]: (len(row["runs"]), *(row["metrics"]["points"][x] for x in ("verdict", "p")))
        for row in table["rows"]
    }


def engine_with(slots, dies_after=None, log=None):
    """Its jobs end in a random order."""
    generator = random.Random(slots)

    class Engine(Worker):
        def __init__(self, *_):
            self.waiting, self.slots, self.ended = [], slots, 0

        def collect(self, timeout):
            if self.ended == dies_after:
                raise SystemExit(130)
            self.ended += 1
            if log is not None:
                log.append((min(slots, len(self.waiting)), self.waiting[0].runs[0]))
            job = self.waiting.pop(generator.randrange(min(slots, len(self.waiting))))
            return [(job, self.run(job))]

    return Engine


def test_settled_rows_stop_whatever_the_workers_the_kills_and_the_store(toy):
    study = toy(**STUDY)
    clean = table_json("run", study, "--store", "one")
    counts = {name: found[0] for name, found in outcome(clean).items()}
    assert counts["far"] == 3 < counts["near"] <= counts["base"] == counts["wild"] == 13
    assert [outcome(clean)[x][1] for x in ("far", "near", "wild")] == [
        "better",
        "better",
        "inconclusive",
    ]
    assert clean["rounds"] == {"looks": [3, 5, 8, 13], "settle": ["points"]}
    assert outcome(table_json("table", study, "--store", "one")) == outcome(clean)

    assert outcome(table_json("run", study, "--store", "many", engine=engine_with(7))) == outcome(
        clean
    )
    for slots, after in ((3, 5), (1, 9), (6, 8)):
        call("run", study, "--store", "killed", engine=engine_with(slots, after), code=130)
    assert outcome(table_json("run", study, "--store", "killed")) == outcome(clean)
    call("run", study, "--store", "full", "--seeds", 13)
    again = call("run", study, "--store", "full", "--format", "json")
    assert "all are trained" in again.stderr
    assert outcome(table_json("table", study, "--store", "full")) == outcome(clean)


def test_no_worker_idles_at_a_rounds_end_and_the_longest_start_first(toy):
    log = []
    study = toy(**STUDY | {"variants": STUDY["variants"] | {"deep": {"toy.depth": 9, "toy.a": 9}}})
    call("run", study, engine=engine_with(4, log=log))
    assert {busy for busy, _ in log[:-10]} == {4}
    assert log[0][1][0].config["toy.depth"] == 9


def test_plan_gives_the_least_and_the_most(toy):
    study = toy(**STUDY)
    before = table_json("plan", study, "--no-probe")
    assert (before["runs_to_do"], before["runs_at_most"]) == (12, 52)
    assert "3 to 13 seeds, 12 to 52 runs to do" in call("plan", study, "--no-probe").stdout
    call("run", study)
    assert table_json("plan", study, "--no-probe")["runs_at_most"] == 0


def test_a_budget_stops_in_good_order_and_the_same_command_goes_on(toy):
    study = toy(**STUDY | {"seeds": "3..5"})
    first = call("run", study, "--budget", "0.001s")
    assert "the budget of 0.001s is used up" in first.stderr
    assert "provisional: 11 runs to go for this analysis" in first.stdout
    while "used up" in call("run", study, "--budget", "0.05s").stderr:
        pass
    assert outcome(table_json("table", study)) == outcome(table_json("run", study, "--store", "b"))


def test_a_failed_row_holds_up_no_other(toy):
    variants = {"broken": {"toy.fails": 2}, "wild": {"toy.noise": 9}}
    found = outcome(table_json("run", toy(variants=variants, seeds="3..5"), code=1))
    assert (found["broken"][:2], found["wild"][0]) == ((3, None), 5)


def test_an_open_claim_keeps_its_rows_going_and_can_be_required(toy):
    variants = {"a": {"toy.a": 9}, "b": {"toy.a": 9.01}, "c": {"toy.a": 20}}

    def claiming(row):
        test = {"row": row, "against": "a", "metric": "points", "expect": "better"}
        return toy(variants=variants, seeds="3..8", claims=[{"says": "It wins.", "tests": test}])

    found = outcome(table_json("run", claiming("b"), "--require-claims", code=3))
    assert {name: x[0] for name, x in found.items()} == {"base": 3, "a": 8, "b": 8, "c": 3}
    assert "supported" in call("run", claiming("c"), "--require-claims").stdout
    assert "has no 'claims:'" in call("run", toy(), "--require-claims", code=2).stderr


def test_rounds_follow_the_searches(toy):
    tune = {"trials": 5, "space": {"toy.b": {"low": -0.1, "high": 0.1}}}
    study = toy(**STUDY | {"seeds": "3..5", "tune": tune})
    found = outcome(table_json("run", study))
    assert (found["far"][0], found["wild"][0]) == (3, 5)
    assert outcome(table_json("run", study, "--store", "b", engine=engine_with(9))) == found


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv", "json"])
def test_seeds_or_a_margin_changed_after_the_results_are_named_in_every_format(toy, format):
    variants = {"near": {"toy.a": 0.1}}
    assert not table_json("run", toy(variants=variants))["warnings"]
    study = toy(variants=variants, seeds=4, margin={"points": 2})
    call("run", study)
    done = call("table", study, "--format", format)
    shown = " ".join((done.stderr if format == "latex" else done.stdout).split())
    assert "seeds from 3 to 4; the margin of points from none to 2" in shown
    assert not table_json("run", toy(variants=variants))["warnings"]


def test_other_seeds_are_named_too_but_a_new_question_is_not(toy):
    study = toy(variants={"near": {"toy.a": 0.1}})
    call("run", study)
    assert (
        "seeds from 3 to [7, 8, 9]" in table_json("table", study, "--seeds", "7,8,9")["warnings"][0]
    )
    assert not table_json("run", study, "--seeds", 5, "--set", "toy.b=1")["warnings"]


def test_the_next_step_is_one_that_works(toy):
    study = toy(variants={"near": {"toy.a": 0.45}})
    advice = table_json("run", study)["next"]
    assert advice.startswith("Next: --seeds 3..")
    most = int(advice.split()[2][3:])
    assert f"{2 * (most - 3)} runs ({2 * (most - 3)} min of one worker)" in advice
    assert table_json("run", study, "--seeds", f"3..{most}")["rounds"]["looks"][-1] == most


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--seeds", "1..5"], "from 2 seeds or more"),
        (["--seeds", "8..5"], "from 2 seeds or more"),
        (["--seeds", "3..99999"], "10,000 at most"),
        (["--settle", "points"], "--settle goes with sequential testing"),
        (["--seeds", "3..5", "--settle", "pints"], "--settle: there is no metric 'pints'"),
        (["--metric", "pints"], "--metric: there is no metric 'pints'"),
    ],
)
def test_bad_flags_are_refused_before_training(toy, tmp_path, flags, message):
    assert message in call("run", toy(), *flags, code=2).stderr
    assert not (tmp_path / "mlruns" / "runs").exists()


def test_a_variant_whose_seed_fails_late_has_no_verdict_and_gets_no_more_seeds(toy):
    variants = {"broken": {"toy.fails": 4, "toy.noise": 9}, "wild": {"toy.noise": 9}}
    table = table_json("run", toy(variants=variants, seeds="3..8"), code=1)
    assert (outcome(table)["broken"], outcome(table)["wild"][0]) == ((5, None, None), 8)
    assert table["rows"][1]["metrics"]["points"]["reason"] == "seeds failed"
