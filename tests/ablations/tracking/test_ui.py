import re
import shutil
import subprocess

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from ablations.tracking.ui import server_environment
from tests.ablations.report.test_page import CHROMIUM, OFFLINE
from tests.support import ABLATE, train_here, wait_for, write_small_corpus, write_study

pytestmark = pytest.mark.slow


def test_the_server_can_find_no_docker_and_takes_no_other_host(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HOST", "0.0.0.0")
    environment = server_environment(str(tmp_path))
    assert shutil.which("docker", path=environment["PATH"]) is None
    assert "MLFLOW_HOST" not in environment and environment["MLFLOW_DISABLE_TELEMETRY"] == "true"


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_link_opens_the_runs_and_two_compare_with_their_curves(tmp_path, store):
    from ablations.tracking.trackers import Servers, Trackers

    corpus = write_small_corpus(tmp_path / "corpus")
    for name, heads in (("left behind", 4), ("one head", 1)):
        study = write_study(tmp_path, variants={name: {"model.heads": heads}})
        Trackers(store, Servers(), pytest.fail).sync(train_here(study, store, data=corpus))
    command = [*ABLATE, "ui", "--store", store.root, "--port", "0"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui,
        sync_playwright() as playwright,
    ):
        try:
            link = next(found[0] for line in ui.stdout if (found := re.search(r"http://\S+", line)))
            family = psutil.Process(ui.pid).children(recursive=True)
            listening = [
                x for process in family for x in process.net_connections() if x.status == "LISTEN"
            ]
            assert {x.laddr.ip for x in listening} == {"127.0.0.1"}

            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
            page = browser.new_page(viewport={"width": 1500, "height": 1000})
            page.route(
                lambda url: not url.startswith(link.partition("/#")[0]), lambda route: route.abort()
            )
            # MLflow's assistant panel could have the server look for a local Ollama.
            page.route(re.compile("/ajax-api/.*/assistant/"), lambda route: route.abort())
            page.set_default_timeout(90_000)
            page.goto(link)
            for name in ("base / seed 1", "one head / seed 1"):
                page.get_by_role("link", name=name).wait_for()
            expect(page.get_by_text("left behind")).to_have_count(0)
            page.screenshot(path=tmp_path / "runs.png")
            page.locator(".ag-header-select-all input:visible").first.check()
            page.get_by_role("button", name="Compare").or_(
                page.get_by_role("link", name="Compare")
            ).first.click()
            page.get_by_text("Comparing 2 Runs").first.wait_for()
            page.get_by_role("link", name="train_loss").click()
            page.locator(".scatterlayer .trace").nth(1).wait_for()
            page.screenshot(path=tmp_path / "curves.png")
            for name in ("base", "one head"):
                expect(page.get_by_text(f"{name} / seed 1 (train_loss)").first).to_be_visible()
        finally:
            ui.kill()
    wait_for(
        lambda: not [x for x in family if x.is_running() and x.status() != psutil.STATUS_ZOMBIE], 60
    )
