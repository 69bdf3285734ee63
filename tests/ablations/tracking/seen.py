"""What a user of MLflow finds, on the store's database or on a server."""

import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from playwright.sync_api import expect

from tests.browsers import browser_page
from tests.support import logged_runs

PATIENCE = 60_000


def by_name(client, title, kind="run"):
    return {run.info.run_name: run for run in logged_runs(client, title, kind)}


def artifact(client, run, name):
    with tempfile.TemporaryDirectory() as scratch:
        return Path(client.download_artifacts(run.info.run_id, name, scratch)).read_text()


def load_model(client, run, **options):
    """By the line that the run's description gives."""
    import mlflow

    [uri] = re.findall(r'load_model\("(.*?)"\)', run.data.tags["mlflow.note.content"])
    assert [f"models:/{x.model_id}" for x in run.outputs.model_outputs] == [uri]
    with mock.patch.dict("os.environ", MLFLOW_TRACKING_URI=client.tracking_uri):
        return mlflow.pyfunc.load_model(uri, **options)


def snippet(run):
    return run.data.tags["mlflow.note.content"].split("```")[1]


def printed_links(lines):
    return dict(re.findall(r"^ +(\w+): +(.*)$", "".join(lines), re.MULTILINE))


@contextmanager
def mlflow_page():
    """As on a first visit."""
    with browser_page(1440, 900) as page:
        here = ("http://127.0.0.1:", "blob:")
        page.route(lambda url: not url.startswith(here), lambda route: route.abort())
        # The assistant could have the server look for a local Ollama.
        page.route(re.compile("/ajax-api/.*/assistant/"), lambda route: route.abort())
        page.set_default_timeout(PATIENCE)
        yield page


def assert_on_screen(*locators):
    for locator in locators:
        expect(locator.first).to_be_in_viewport(timeout=PATIENCE)


def cells(page, column):
    """Of MLflow's table, from the top."""
    found = page.locator(f'.ag-cell[col-id="{column}"]').evaluate_all(
        "cells => cells.map(x => [+x.parentElement.getAttribute('row-index'), x.innerText.trim()])"
    )
    return [text for _, text in sorted(found)]


def assert_column(page, column, expected):
    """`expected` is a pattern for its cells, a line each."""
    deadline = time.monotonic() + PATIENCE / 1000
    while not re.fullmatch(expected, shown := "\n".join(cells(page, column))):
        assert time.monotonic() < deadline, shown
        page.wait_for_timeout(200)


def lines_of_chart(page, metric, run):
    """Of the first, once it has that run: by name, the values that are drawn, and their colour."""
    expect(page.get_by_text(f"{run} ({metric})").first).to_be_attached(timeout=PATIENCE)
    assert_on_screen(page.locator(".scatterlayer .trace"))
    chart = page.locator(".js-plotly-plot", has=page.locator(".scatterlayer .trace")).first
    lines = chart.evaluate("x => x._fullData.map(y => [y.name, [[...y.y], y.line.color]])")
    return dict(lines)


def assert_each_link_shows_the_answer(page, links, row, change):
    """`row` is one of the table's JSON, with two seeds or more."""
    score = row["metrics"]["perplexity"]
    page.goto(links["rows"])
    line = page.locator(".ag-row", has_text=change)
    assert_on_screen(*map(line.get_by_text, [change, str(score["mean"])[:2], score["verdict"]]))

    page.goto(links["curves"])
    bar = page.locator(".bartext", has_text=str(score["mean"])[:2])
    assert_on_screen(page.get_by_text("valid_loss"), page.locator(".scatterlayer .trace"), bar)
    assert_on_screen(page.get_by_text(f"{change}) / mean of 2 (valid_loss)"))

    page.goto(links["report"])
    line = page.frame_locator("iframe").locator("tr", has_text=change).first
    assert_on_screen(line.get_by_text(change), line.get_by_text(str(score["mean"])[:2]))
    assert line.bounding_box()["y"] < 850

    page.goto(links["runs"])
    line = page.locator(".ag-row", has_text=change)
    best = min(run["metrics"]["perplexity"] for run in row["runs"])
    assert_on_screen(*map(line.first.get_by_text, [change, str(best)[:6]]))
