import itertools
import shutil
import subprocess

import psutil
import pytest
from playwright.sync_api import expect

from ablations import InputError
from ablations.tracking.mlflow.client import connect, sqlite_uri
from ablations.tracking.mlflow.ui import free_port, server_environment, serving
from tests.ablations.tracking.seen import (
    artifact,
    assert_each_link_shows_the_answer,
    by_name,
    load_model,
    mlflow_page,
    printed_links,
)
from tests.in_process import call
from tests.support import ABLATE, ROOT, runs_of, table_json, wait_for, write_study

pytestmark = pytest.mark.slow


def test_the_server_can_find_no_docker_and_takes_no_other_host(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HOST", "0.0.0.0")
    environment = server_environment(str(tmp_path))
    assert shutil.which("docker", path=environment["PATH"]) is None
    assert "MLFLOW_HOST" not in environment and environment["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_each_link_opens_on_the_answer_and_two_runs_compare(finished, project):
    write_study(project, variants={"left behind": {"model.heads": 4}}, data={"path": "corpus"})
    call("run", "study.yaml", cwd=project)
    shutil.copy(finished[0] / "study.yaml", project)
    call("run", "study.yaml", cwd=project)
    command = [*ABLATE, "ui", "--store", project / "mlruns", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            links = printed_links(itertools.islice(ui.stdout, 6))
            assert list(links) == ["rows", "runs", "curves", "report", "file"]
            family = psutil.Process(ui.pid).children(recursive=True)
            listening = [
                x for process in family for x in process.net_connections() if x.status == "LISTEN"
            ]
            assert {x.laddr.ip for x in listening} == {"127.0.0.1"}
            with mlflow_page(links["rows"]) as page:
                row = finished[1]["rows"][1]
                assert_each_link_shows_the_answer(page, links, row, "model.heads=1")
                expect(page.get_by_text("4 matching runs")).to_be_visible()
                page.locator(".ag-header-select-all input:visible").first.check()
                page.get_by_role("button", name="Compare").or_(
                    page.get_by_role("link", name="Compare")
                ).first.click()
                page.get_by_role("link", name="train_loss").click()
                page.locator(".scatterlayer .trace").nth(3).wait_for()
                expect(page.get_by_text("base / seed 1 (train_loss)").first).to_be_visible()
        finally:
            ui.kill()
    wait_for(
        lambda: not [x for x in family if x.is_running() and x.status() != psutil.STATUS_ZOMBIE], 60
    )


def test_a_separate_server_gets_the_same_views_artifacts_and_models(project, tmp_path):
    shutil.copy(ROOT / "examples" / "cosine.py", project)
    change = {"model.attention": "./cosine.py:Cosine"}
    write_study(project, variants={"mine": change}, seeds=2, data={"path": "corpus"})
    server, port = tmp_path / "server", free_port(0)
    server.mkdir()
    uri = f"http://me:s3cr3t@127.0.0.1:{port}"
    with serving(sqlite_uri(server / "mlflow.db"), server / "artifacts", port):
        table = table_json("run", "study.yaml", "--tracking-uri", uri, cwd=project)
        printed = call("ui", "--tracking-uri", uri, cwd=project).stdout
        assert "s3cr3t" not in printed
        links, client = printed_links(printed), connect(uri)
        with mlflow_page(links["rows"]) as page:
            assert_each_link_shows_the_answer(page, links, table["rows"][1], "Cosine")

        logged = by_name(client, table["title"])
        first, second = logged["mine / seed 1"], logged["mine / seed 2"]
        assert first.info.artifact_uri.startswith("mlflow-artifacts:")
        sources = (project / "corpus" / "valid.en").read_text().splitlines()
        outputs = [
            (project / "mlruns" / run["folder"] / "valid.txt").read_text().splitlines()
            for run in runs_of(table)[2:]
        ]
        assert sources[0] in artifact(client, second, "valid-with-references.txt")
        done = call("translate", second.info.run_id, input="\n".join(sources), cwd=project)
        assert done.stdout.splitlines() == load_model(client, second).predict(sources) == outputs[1]

        # As for a colleague, who has neither the store nor the plug-in.
        moved = project.rename(tmp_path / "elsewhere") / "mlruns"
        assert len(list(server.rglob("weights.pt"))) == len(table["rows"])
        assert load_model(client, first).predict(sources) == outputs[0]
        with pytest.raises(InputError, match="which is not here"):
            load_model(client, second)
        found = load_model(client, second, model_config={"store": str(moved)})
        assert found.predict(sources) == outputs[1]
