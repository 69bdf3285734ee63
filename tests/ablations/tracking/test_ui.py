import itertools
import json
import re
import shutil
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import psutil
import pytest
from playwright.sync_api import expect

from ablations import InputError
from ablations.store.store import Store
from ablations.tracking.mlflow.client import connect, sqlite_uri
from ablations.tracking.mlflow.ui import free_port, server_environment, serving
from ablations.workflows.finished_runs import load_run
from tests.ablations.tasks.test_language_model import write_study as write_language_study
from tests.ablations.tracking.seen import (
    PATIENCE,
    artifact,
    assert_column,
    assert_each_link_shows_the_answer,
    assert_on_screen,
    by_name,
    lines_of_chart,
    load_model,
    mlflow_page,
    printed_links,
    snippet,
)
from tests.ablations.tracking.troubled import VARIANTS, write_script_study
from tests.in_process import call
from tests.support import (
    ABLATE,
    ROOT,
    local_client,
    logged_runs,
    runs_of,
    table_json,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.slow
USERS_CODE = """
import torch
from pytorch_lightning import LightningModule

class Shrinking(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(()))

    def train_dataloader(self): return [torch.ones(1)]
    def val_dataloader(self): return [torch.ones(1)]
    def training_step(self, batch): return self.weight.square()
    def validation_step(self, batch): self.log("loss", self.weight.abs())
    def configure_optimizers(self): return torch.optim.SGD(self.parameters(), lr=0.1)
"""


def test_the_server_can_find_no_docker_and_takes_no_other_host(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HOST", "0.0.0.0")
    environment = server_environment(str(tmp_path))
    assert shutil.which("docker", path=environment["PATH"]) is None
    assert "MLFLOW_HOST" not in environment and environment["MLFLOW_DISABLE_TELEMETRY"] == "true"


@pytest.fixture(scope="module")
def page():
    with mlflow_page() as opened:
        yield opened


def run_other_tasks(folder):
    (folder / "language").mkdir()
    (folder / "mine.py").write_text(USERS_CODE)
    (folder / "plain.py").write_text("def train(seed): return {'loss': seed / 7}")
    studies = {
        "module": {"module": "./mine.py:Shrinking", "base": {"train.steps": 4}},
        "function": {"function": "./plain.py:train"},
    }
    paths = [write_language_study(folder / "language", name="language", seeds=2)]
    for name, keys in studies.items():
        paths.append(folder / f"{name}.yaml")
        paths[-1].write_text(json.dumps({**keys, "metrics": {"loss": "min"}, "seeds": 2}))
    return {x["study"]: x for x in (table_json("run", path, cwd=folder) for path in paths)}


@pytest.fixture(scope="module")
def served(finished, troubled, tmp_path_factory):
    """`ablate ui` on one store with every study: its folder, and each study's table and links."""
    folder = shutil.copytree(troubled[0], tmp_path_factory.mktemp("served") / "project")
    shutil.copytree(finished[0] / "corpus", folder / "corpus")
    shutil.copytree(finished[0] / "mlruns" / "runs", folder / "mlruns" / "runs", dirs_exist_ok=True)
    write_study(folder, variants={"left behind": {"model.heads": 4}}, data={"path": "corpus"})
    call("run", "study.yaml", cwd=folder)
    shutil.copy(finished[0] / "study.yaml", folder)
    write_script_study(folder, "large", variants={"faster": VARIANTS["faster"]}, seeds=52)
    tables = troubled[1] | run_other_tasks(folder)
    tables |= {x: table_json("run", f"{x}.yaml", cwd=folder) for x in ("study", "large")}
    command = [*ABLATE, "ui", "--store", folder / "mlruns", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            printed = "".join(itertools.islice(ui.stdout, 6 * len(tables) + 1))
            links = {x.split()[0]: printed_links(x) for x in re.split(r"\n(?=\S)", printed)}
            family = psutil.Process(ui.pid).children(recursive=True)
            yield SimpleNamespace(folder=folder, tables=tables, links=links, family=family)
        finally:
            ui.kill()
    wait_for(
        lambda: not [x for x in family if x.is_running() and x.status() != psutil.STATUS_ZOMBIE], 60
    )


def test_the_server_answers_only_on_this_machine_and_to_its_own_name(served):
    listening = [x for y in served.family for x in y.net_connections() if x.status == "LISTEN"]
    assert {x.laddr.ip for x in listening} == {"127.0.0.1"}
    with closing(HTTPConnection(*listening[0].laddr)) as connection:
        connection.request("GET", "/", headers={"Host": "example.invalid"})
        assert connection.getresponse().status == 403


def test_each_link_opens_on_the_answer_and_two_runs_compare(served, page):
    links, row = served.links["study"], served.tables["study"]["rows"][1]
    assert list(links) == ["rows", "runs", "curves", "report", "file"]
    assert_each_link_shows_the_answer(page, links, row, "model.heads=1")
    expect(page.get_by_text("4 matching runs")).to_be_visible()
    page.locator(".ag-header-select-all input:visible").first.check()
    page.get_by_role("button", name="Compare").or_(
        page.get_by_role("link", name="Compare")
    ).first.click()
    page.get_by_role("link", name="train_loss").click()
    page.locator(".scatterlayer .trace").nth(3).wait_for()
    expect(page.get_by_text("base / seed 1 (train_loss)").first).to_be_visible()


def shows_rows(page):
    expect(page.locator(".ag-row a", has_text="/ summary")).to_have_count(4, timeout=PATIENCE)
    assert_column(page, "metrics.`val_loss mean`", r"0\.1317\n0\.2567\n-\n-")
    assert_column(page, "tags.`status`", "final\nfinal\nfinal\nfinal")
    assert_on_screen(*map(page.get_by_text, ["1 of 3, 2 diverged", "0 of 3, 3 failed", "unstable"]))


def shows_runs(page):
    assert_column(page, "metrics.`val_loss`", r"(0\.\d+\n){7}((-|NaN)\n?){5}")
    assert_column(page, "tags.`status`", r"(finished\n){7}((diverged|failed): .*\n?){5}")
    assert_on_screen(page.get_by_text("failed: sh exited with code 3"))


def shows_trials(page):
    assert_column(page, "tags.`status`", r"(winner\n)+(finished\n)+(pruned: it lagged.*\n?)+")


def shows_curves(page):
    lines = lines_of_chart(page, "val_loss", "base / mean of 3")
    means = {name: line for name, line in lines.items() if "/ mean of" in name}
    assert len({colour for _, colour in means.values()}) == len(means) == 3, lines
    expected = [1 / n + 2 / 300 for n in (1, 2, 3, 4)]
    assert means["base / mean of 3"][0] == pytest.approx(expected, abs=1e-6)
    assert_on_screen(page.get_by_role("link", name="too fast / seed 1"))
    assert_on_screen(page.locator(".bartext", has_text="0.13"))
    titles = page.get_by_role("heading", level=4).all_inner_texts()
    assert "accuracy" in titles and "size" not in titles, titles


def shows_report(page):
    assert_on_screen(page.frame_locator("iframe").get_by_text("1 of 3, 2 diverged"))


@pytest.mark.parametrize(
    "shows", [shows_rows, shows_runs, shows_trials, shows_curves, shows_report]
)
def test_a_link_tells_the_truth_and_again_after_back_and_reload(served, page, shows):
    view = shows.__name__.removeprefix("shows_")
    page.goto(served.links["tuned" if view == "trials" else "troubled"][view])
    shows(page)
    if view == "report":
        page.get_by_role("tab", name="Overview").click()
    else:
        page.locator(".ag-row a").first.click()
    assert_on_screen(page.get_by_text("About this run"))
    page.go_back()
    shows(page)
    page.reload()
    shows(page)


def test_a_failed_run_shows_its_cause_and_its_log(served, page):
    page.goto(served.links["troubled"]["runs"])
    page.get_by_role("link", name="broken / seed 1").click()
    assert_on_screen(page.get_by_text("No score."), page.get_by_text("the disk is on fire"))
    page.get_by_role("tab", name="Model metrics").click()
    assert_on_screen(page.locator(".scatterlayer .trace"))
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("log.txt", exact=True).click()
    assert_on_screen(page.get_by_text("--zz_token ***"))


def test_the_contents_of_the_report_lead_to_its_sections(served, page):
    page.goto(served.links["study"]["report"])
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="To run it again").click()
    assert_on_screen(report.get_by_role("heading", name="To run it again"))


def test_the_curves_of_over_100_runs_are_the_means_of_all(served, page):
    page.goto(served.links["large"]["curves"])
    lines = lines_of_chart(page, "val_loss", "base / mean of 52")
    ends = sorted(values[-1] for values, _ in lines.values())
    rows = served.tables["large"]["rows"]
    assert ends == pytest.approx(sorted(row["metrics"]["val_loss"]["mean"] for row in rows))


def test_an_edit_of_the_study_is_marked_while_the_server_runs(served, page):
    path, client = served.folder / "large.yaml", local_client(served.folder / "mlruns")
    title, text = served.tables["large"]["title"], path.read_text()

    def status():
        return {x.data.tags.get("status") for x in logged_runs(client, title, "summary")} - {None}

    path.write_text(text.replace('"args.lr": 2', '"args.lr": 3'))
    wait_for(lambda: status() == {"Out of date"})
    page.goto(served.links["large"]["rows"])
    assert_column(page, "tags.`status`", "Out of date\nOut of date")
    path.write_text(text)
    wait_for(lambda: status() == {"final"})


@pytest.mark.parametrize(
    ("study", "metric", "datasets"),
    [("language", "perplexity", ["text"]), ("module", "loss", []), ("function", "loss", [])],
)
def test_other_tasks_show_their_runs(served, page, study, metric, datasets):
    table = served.tables[study]
    scores = sorted(run["metrics"][metric] for run in runs_of(table))
    page.goto(served.links[study]["runs"])
    assert_column(page, f"metrics.`{metric}`", "\n".join(f"{str(x)[:6]}.*" for x in scores))
    page.get_by_role("link", name="base / seed 1", exact=True).click()
    assert_on_screen(page.get_by_text("changes nothing"))
    run = by_name(local_client(served.folder / "mlruns"), table["title"])["base / seed 1"]
    assert [x.dataset.name for x in run.inputs.dataset_inputs] == datasets


def test_a_pasted_snippet_runs_in_a_new_session(served, page, tmp_path):
    page.goto(served.links["study"]["runs"])
    page.get_by_role("link", name="base / seed 1", exact=True).click()
    pasted = page.locator("pre", has_text="load_model").inner_text()
    done = subprocess.run(
        [sys.executable, "-c", pasted], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    model = load_run(Store(served.folder / "mlruns"), runs_of(served.tables["study"])[0]["id"])
    assert done.stdout.splitlines()[-1] == str(model.predict(["Some text."]))


def test_a_separate_server_gets_the_same_views_artifacts_and_models(project, page, tmp_path):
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
        page.route(f"http://127.0.0.1:{port}/ablate.js", lambda route: route.abort())  # as theirs
        assert_each_link_shows_the_answer(page, links, table["rows"][1], "Cosine")
        page.goto("about:blank")

        logged = by_name(client, table["title"])
        first, second = logged["mine / seed 1"], logged["mine / seed 2"]
        assert f"set_tracking_uri('http://127.0.0.1:{port}')" in snippet(first)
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
