from pathlib import Path
from unittest import mock

import pytest

from ablations.execution.work import run_job
from ablations.store.store import Store
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.mlflow_links import prepare_links
from ablations.workflows.tables import tabulate
from tests import in_process
from tests.ablations.tracking.seen import artifact, by_name, printed_links
from tests.in_process import call
from tests.support import job_for, local_client, planned, table_json, wait_for

ROW = "one `head` / summary"


def summaries(project, title):
    return by_name(local_client(project / "mlruns"), title, "summary")


def test_a_row_has_the_numbers_of_the_table(finished):
    folder, table = finished
    logged, score = summaries(folder, table["title"])[ROW].data, table["rows"][1]["metrics"]["chrf"]
    for ours, theirs in {"delta_low": "low", "delta_high": "high", "n": "n"}.items():
        assert logged.metrics[f"chrf_{ours}"] == score[theirs]
    assert not {"chrf_low", "chrf_high"} & logged.metrics.keys()
    verdict, delta = (table["rows"][1]["metrics"]["perplexity"][x] for x in ("verdict", "delta"))
    assert logged.params["perplexity_verdict"] == verdict
    shown = logged.tags["perplexity verdict"].split()
    assert shown[0] == verdict and float(shown[1]) == pytest.approx(delta, abs=0.5)


def test_a_stopped_rerun_shows_its_own_table_at_the_same_address(finished, project):
    title, client = finished[1]["title"], local_client(project / "mlruns")
    before, jobs = summaries(project, title), []

    def stop_after_one(_, job):
        if jobs:
            raise SystemExit(130)
        jobs.append(job)
        return run_job(job)

    with mock.patch.object(in_process.Worker, "run", stop_after_one):
        call("run", "study.yaml", "--set", "decode.beam=1", code=130, cwd=project)
    after, table = summaries(project, title), table_json("table", "study", cwd=project)
    base = after["base / summary"].data
    assert base.metrics["chrf_n"] == 1 and "chrf_sd" not in base.metrics
    assert base.metrics["chrf_mean"] == table["rows"][0]["metrics"]["chrf"]["mean"]
    assert not after[ROW].data.metrics and "perplexity_verdict" not in after[ROW].data.params
    assert after[ROW].data.tags["seeds"] == "0 of 2, 2 pending"
    assert after["report"].info.run_id == before["report"].info.run_id
    for name in ("report.html", "table.md"):
        assert "provisional" in artifact(client, after["report"], name)
    old = {f"[old] {row['name']} / seed {seed}" for row in table["rows"] for seed in (1, 2)}
    assert set(by_name(client, title)) == {*old, "base / seed 1"}

    call("run", "study.yaml", cwd=project)
    again = summaries(project, title)
    assert again[ROW].info.run_id == after[ROW].info.run_id
    assert again[ROW].data.metrics == before[ROW].data.metrics
    assert again[ROW].data.params == before[ROW].data.params
    assert "provisional" not in artifact(client, again["report"], "report.html")
    assert [name for name in by_name(client, title) if "old" in name] == ["[old] base / seed 1"]


def test_the_table_follows_the_runs_as_they_end(finished, project, monkeypatch):
    monkeypatch.setattr("ablations.tracking.trackers._SECONDS_BETWEEN_SYNCS", 0.05)
    monkeypatch.setattr("ablations.tracking.trackers._TABLE_SHARE", 1e9)
    store = Store(project / "mlruns")
    plan = store.remember(planned(project / "study.yaml", store, seeds=3))

    def base_with(seeds):
        found = summaries(project, plan.title).get("base / summary")
        return found and found.data.metrics.get("chrf_n") == seeds and found

    def verdict():
        found = summaries(project, plan.title).get(ROW)
        return found.data.tags.get("perplexity verdict", "") if found else ""

    with Trackers(store, Servers(), pytest.fail, tabulate).live(plan):
        wait_for(lambda: verdict().startswith("so far: "))
        first = wait_for(lambda: base_with(2))
        run_job(job_for(store, plan.rows[0], plan.rows[0].runs[2]))
        assert wait_for(lambda: base_with(3)).info.run_id == first.info.run_id


def test_summaries_and_report_come_back_with_a_deleted_database(finished, project, monkeypatch):
    monkeypatch.setattr("ablations.report.formats.page.draw", lambda *_: [])
    store, title = Store(project / "mlruns"), finished[1]["title"]
    before = summaries(project, title)
    (store.root / "mlflow.db").unlink()
    printed = prepare_links(store, store.plans(), Servers(), "http://here", pytest.fail)
    after, links = summaries(project, title), printed_links("\n".join(printed))
    assert {k: x.data.metrics for k, x in after.items()} == {
        k: x.data.metrics for k, x in before.items()
    }
    assert after["report"].info.run_id in links["report"]
    assert "model.heads=1" in Path(links["file"]).read_text()


def test_links_need_the_address_of_a_page(finished):
    done = call("ui", "--tracking-uri", "postgresql://me:s3cr3t@db/x", code=2, cwd=finished[0])
    assert "http URL" in done.stderr and "s3cr3t" not in done.stderr
