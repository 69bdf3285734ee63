import json
import re
import shlex
import shutil
import textwrap
import zipfile

import pandas as pd
import pytest
import typer.main

from ablations.cli.app import app
from ablations.store.archive import MANIFEST
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows
from benchmarks import headlines, results
from tests import keys_page
from tests.in_process import call
from tests.support import ROOT, table_json

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    found = re.findall(
        rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE
    )
    return list(map(textwrap.dedent, found))


def test_the_page_of_keys_is_current():
    assert keys_page.PAGE.read_text() == keys_page.page()


@each_page
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        text = (page.parent / target).read_text(errors="ignore")
        headings = [
            x.lower().replace(" ", "-") for x in re.findall(r"^#+ (.*)", text, re.MULTILINE)
        ]
        assert not heading or heading in headings


def test_every_command_in_the_docs_parses():
    commands = typer.main.get_command(app).commands
    lines = [x for page in PAGES for block in blocks(page, "sh") for x in block.splitlines()]
    words = [
        shlex.split(line.partition(" > ")[0], comments=True)
        for line in lines
        if line.startswith("ablate ")
    ]
    assert len(words) > 10
    for _, name, *arguments in words:
        commands[name].make_context(name, arguments)
    manual = (ROOT / "docs" / "studies.md").read_text()
    assert all(f"`ablate {name}" in manual for name in commands)


def test_every_study_in_the_docs_and_examples_has_rows(tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for n, block in enumerate(block for page in PAGES for block in blocks(page, "yaml")):
        (folder / f"docs-{n}.yaml").write_text(block)
    for path in folder.glob("*.yaml"):
        rows = expand_rows(load_study(path, Overrides()))
        assert (len(rows) > 1) == bool(
            re.search("variants:|parts:|vary:|across:", path.read_text())
        )


def test_the_tables_of_results_follow_from_the_runs_beside_them():
    runs = pd.read_csv(results.RUNS)
    assert len(runs) > 0
    for (study, row), scores in runs.groupby(["study", "row"]):
        setting, name = re.fullmatch(r"(.*: )?(.*)", row).groups("")
        heading = f"**{setting}perplexity (lower is better"
        panel = results.page_of(study).read_text().split(heading)[1]
        cell = re.search(rf"\n\| {re.escape(name)} \| ([^|]+) \|", panel)[1]
        printed = cell.split(" ± ")
        rounding = 0.51 * 10 ** -len(printed[0].partition(".")[2])
        expected = scores.perplexity.agg(["mean", "std"]).dropna().tolist()
        assert list(map(float, printed)) == pytest.approx(expected, abs=rounding)


def test_the_overview_shows_table3_and_the_scorecard_of_the_results():
    overview = results.OVERVIEW.read_text()
    assert overview == results.current_overview()
    claims = load_study("claims", Overrides()).file.claims
    assert all(f"| {n}. {claim.says} |" in overview for n, claim in enumerate(claims, 1))
    for title in (headlines.CLAIMS, *headlines.CONVERGED.values()):
        assert "not computed" not in results.page_of(title).read_text()


def test_a_command_that_continues_an_export_has_its_settings():
    def settings(command):
        return sorted(re.findall(r"--(?:set|scale|languages) \S+", command))

    pairs = re.findall(r"ablate import (\S+)\n *(ablate run .*)", results.OVERVIEW.read_text())
    assert pairs
    for export, command in pairs:
        plan = json.loads(zipfile.Path(ROOT / export, MANIFEST).read_bytes())["plan"]
        assert settings(command) == settings(plan["command"])


@pytest.mark.parametrize("export", sorted(results.FOLDER.glob("*.zip")), ids=lambda x: x.name)
def test_an_export_holds_the_runs_of_its_page(export, tmp_path):
    call("import", export, "--store", tmp_path)
    (plan,) = Store(tmp_path).plans()
    found = results.run_records(table_json("table", plan.title, "--store", tmp_path))
    listed = [x for x in results.read_runs() if x["study"] == plan.title]
    assert [{key: str(value) for key, value in x.items()} for x in found] == [
        {key: value for key, value in x.items() if value} for x in listed
    ]
    assert results.cost_of(plan.title, Store(tmp_path)) in results.page_of(plan.title).read_text()


def test_the_published_score_is_the_exports_and_costs_both_its_cores(tmp_path):
    call("import", results.FOLDER / "wu2021.zip", "--store", tmp_path)
    table = table_json("table", "wu2021", "--store", tmp_path)
    (run,) = table["rows"][0]["runs"]
    bleu = f"{run['metrics']['bleu']:.2f}"
    assert f"[{bleu} BLEU]" in (ROOT / "README.md").read_text()
    assert f"**{bleu}**" in results.OVERVIEW.read_text()
    assert f"/{run['id']}/test.txt" in results.OVERVIEW.read_text()
    minutes = 2 * run["metrics"]["seconds"] / 60
    assert f"about {minutes:.0f} minutes" in results.cost_of(table["title"], Store(tmp_path))
