import shutil

import pytest

from ablations import InputError
from ablations.execution.work import run_job
from ablations.planning.repeats import Repeats
from ablations.planning.runs import plan_study
from ablations.planning.sampling import ask
from ablations.planning.tuning import BATCH, with_searches
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows
from ablations.tracking.mlflow.client import sqlite_uri
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.tables import tabulate
from tests.support import (
    job_for,
    local_client,
    logged_runs,
    trials,
    write_small_corpus,
    write_study,
)

SPACE = {"train.lr": {"low": 1e-5, "high": 0.02, "log": True}, "model.d_ff": {"low": 8, "high": 32}}


def tune(path, store, order=1):
    """Asks and trains in turn, as `run` does, with each batch forwards or backwards."""
    study = load_study(path, Overrides(data=path.parent / "corpus"))
    rows = expand_rows(study)
    store.create()
    untuned = plan_study(study, rows, store.cache)
    while True:
        plan = with_searches(study, rows, untuned, store, store.cache, Repeats(store), True)
        wanted = [(x, x.run) for row in plan.rows for x in row.trials] + plan.table_runs()
        if not (missing := [pair for pair in wanted if not store.folder(pair[1]).record()]):
            return store.remember(plan)
        for holder, run in missing[::order]:
            assert run_job(job_for(store, holder, run)).status == "done"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    write_small_corpus(folder / "corpus")
    variants = {"lstm": {"model.architecture": "lstm"}}
    study = write_study(
        folder, {"train.steps": 20}, variants=variants, tune={"trials": 7, "space": SPACE}
    )
    return study, (store := Store(folder / "store")), tune(study, store)


def test_each_row_trains_its_seeds_with_its_own_best_trial(tuned):
    _, store, plan = tuned
    for row in plan.rows:
        records = [store.folder(trial.run).record() for trial in row.trials]
        scored = {
            x.splits["valid"].metrics["perplexity"]: n for n, x in enumerate(records) if x.splits
        }
        assert len(records) == 7 and row.tuned == row.trials[scored[min(scored)]].params
        assert {key: row.setup.config[key] for key in SPACE} == row.tuned
        assert type(row.tuned["model.d_ff"]) is int
        assert {trial.run.seed for trial in row.trials}.isdisjoint(run.seed for run in row.runs)
        assert sum(row.importances.values()) == pytest.approx(1)
        assert all(record.status == "finished" for record in records[:4])
    assert tabulate(store, plan).results.split == "test"


def test_the_winner_depends_on_neither_order_nor_interruptions(tuned, tmp_path):
    study, store, plan = tuned
    assert tune(study, Store(tmp_path / "backwards"), order=-1).rows == plan.rows
    copy = Store(shutil.copytree(store.root, tmp_path / "copy"))
    shutil.rmtree(copy.folder(plan.rows[0].trials[2].run).training.path)
    assert tune(study, copy).rows == plan.rows


def test_laggards_are_pruned_and_a_winner_at_the_edge_is_pointed_out(tmp_path, store):
    write_small_corpus(tmp_path / "corpus")
    space = {"train.lr": {"low": 1e-4, "high": 1e-3, "log": True}}
    plan = tune(
        write_study(tmp_path, {"train.steps": 20}, tune={"trials": 12, "space": space}), store
    )
    assert "is at the edge of its range" in plan.warnings[0]

    slow = plan.rows[0].trials[0]
    bars = {"key": "valid_loss", "goal": "min", "bars": [None, 0.0, 0.0]}
    run = slow.run.model_copy(update={"training_id": "0" * 16, "pruning": bars})
    run_job(job_for(store, slow, run))
    assert (store.folder(run).record().status, store.folder(run).record().steps) == ("pruned", 10)


def test_trials_are_kept_apart_and_open_in_optuna_dashboard(tuned):
    import json
    from wsgiref.util import setup_testing_defaults

    import optuna_dashboard

    _, store, plan = tuned
    Trackers(store, Servers(), pytest.fail).sync(plan)
    client = local_client(store.root)
    assert len(logged_runs(client, plan.title)) == 2 and not logged_runs(
        client, plan.title, "trial"
    )
    assert len(logged_runs(client, f"{plan.title} tuning", "trial")) == 14
    searched = trials(store.root, f"{plan.title} tuning: lstm")
    assert [trial.params for trial in searched] == [trial.params for trial in plan.rows[1].trials]

    def get(path):
        setup_testing_defaults(request := {"PATH_INFO": path})
        return json.loads(b"".join(app(request, lambda *_: None)))

    app = optuna_dashboard.wsgi(sqlite_uri(store.root / "optuna.db"))
    studies = get("/api/studies")["study_summaries"]
    assert sorted(len(get(f"/api/studies/{x['study_id']}")["trials"]) for x in studies) == [2, 7, 7]


def test_a_search_neither_compares_nor_prunes_by_what_does_not_suit_its_metric(tmp_path, store):
    write_small_corpus(tmp_path / "corpus")
    search = {"trials": 5, "space": {"tokenizer.vocab_size": [300, 320]}}
    with pytest.raises(InputError, match=r"perplexity does not compare across .*vocab_size"):
        tune(write_study(tmp_path, tune=search), store)
    plan = tune(write_study(tmp_path, tune=search | {"metric": "bleu"}), store)
    assert [trial.run.pruning for trial in plan.rows[0].trials] == [None] * 5


@pytest.mark.parametrize("choices", [[1, 2], [1, 2, 4], [1, 2, 4, 8]])
def test_as_many_trials_as_choices_try_each(choices):
    asked = ask({"rate": {"choices": choices}}, "min", [], BATCH)
    assert sorted(x["rate"] for x in asked[: len(choices)]) == choices
