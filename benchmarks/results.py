"""Writes each finished study into docs/results/, with its figures and every run's scores.

python -m benchmarks.results STORE [TITLE...]

A picture `PAGE.FIGURE.png` beside a study's `PAGE.md` is that figure of its report, and is
drawn again. So is a study's export. The Table 3 and the scorecard of docs/results.md follow from
the exports.
"""

import argparse
import csv
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from ablations.records.plan import Run
from ablations.store.archive import MANIFEST
from ablations.store.folders import RunFolder
from ablations.store.spent import seconds_by_training
from ablations.store.store import Store
from benchmarks import headlines
from benchmarks.harness import ablate

OVERVIEW = Path(__file__).parents[1] / "docs" / "results.md"
FOLDER = OVERVIEW.with_suffix("")
RUNS = FOLDER / "runs.csv"
RUN_KEYS = ("study", "split", "row", "seed", "id", "status")
WITH_OUTPUTS = ("wu2021", "positions")
"""Whole exports: one so that anyone can score it again, and one for its claim on long sentences."""


def page_of(title: str) -> Path:
    return FOLDER / f"{re.sub(r'[^a-z0-9]+', '-', title.lower()).strip('-')}.md"


def all_rows(table: dict) -> list[dict]:
    """With `across`, the top-level rows have only the first setting's runs."""
    named = [
        row | {"name": f"{setting['name']}: {row['name']}"}
        for setting in table.get("settings") or []
        for row in setting["rows"]
    ]
    return named or table["rows"]


def run_records(table: dict) -> list[dict]:
    return [
        dict(zip(RUN_KEYS, (table["title"], table["split"], row["name"]), strict=False))
        | {key: run[key] for key in ("seed", "id", "status")}
        | {name: f"{x:.6g}" for name, x in run["metrics"].items() if x is not None}
        for row in all_rows(table)
        for run in row["runs"]
    ]


def cores_of(folder: RunFolder) -> int:
    """A run with `--devices 2` has hardware such as "2 × AMD EPYC"."""
    trained = folder.training.trained()
    environment = trained.environment if trained else {}
    count, times, _ = environment.get("hardware", "").partition(" × ")
    return (int(count) if times else 1) * int(environment.get("threads", 1))


def cost_of(title: str, store: Store) -> str:
    def minutes(runs: Iterable[Run]) -> str:
        groups = groupby(sorted(map(store.folder, runs), key=cores_of), cores_of)
        return f"{sum(cores * sum(seconds_by_training(own)) for cores, own in groups) / 60:.0f}"

    plan = next(plan for plan in store.plans() if plan.title == title)
    trials = [trial.run for row in plan.rows for trial in row.trials if trial.run]
    tuning = f", {minutes(trials)} of them for tuning" if trials else ""
    return f"It cost about {minutes(plan.needed_runs())} minutes of one core{tuning}."


def read_runs() -> list[dict]:
    if not RUNS.exists():
        return []
    with RUNS.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def replace_runs(title: str, records: list[dict]) -> None:
    kept = [record for record in read_runs() if record["study"] != title]
    records = sorted(kept + records, key=lambda record: record["study"])
    RUNS.parent.mkdir(exist_ok=True)
    with RUNS.open("w", newline="", encoding="utf-8") as file:
        keys = list(dict.fromkeys(key for record in records for key in record))
        writer = csv.DictWriter(file, keys, lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)


def copy_figures(store: Path, title: str) -> None:
    name = page_of(title).stem
    if wanted := [path.name.removeprefix(f"{name}.") for path in FOLDER.glob(f"{name}.*.png")]:
        with tempfile.TemporaryDirectory() as scratch:
            flags = ("--figures", scratch, "--figure-format", "png", "--store", store)
            ablate("report", title, "-o", Path(scratch) / "report.html", *flags)
            for figure in wanted:
                shutil.copy(Path(scratch) / figure, RUNS.with_name(f"{name}.{figure}"))


def write(title: str, store: Path) -> None:
    table, cost = json.loads(ablate("table", title, "--store", store, "--format", "json")[1]), ""
    if table["split"]:  # Table 1 has no runs
        records = run_records(table)
        if any(record["status"] not in ("finished", "diverged") for record in records):
            print(f"{title} is not finished.")
            return
        replace_runs(title, records)
        copy_figures(store, title)
        cost = f". {cost_of(title, Store(store))}"
    markdown = ablate("table", title, "--store", store, "--format", "markdown", "--details")[1]
    page = "<!-- Written by `python -m benchmarks.results`. -->\n"
    page += markdown.replace("\n", f"{cost}\n", 1)
    if title in headlines.CONVERGED.values():
        evidence = headlines.evidence(headlines.claims_of(title, Store(store)))
        page += f"\n**The claims that rest on this table**\n\n{evidence}"
    page_of(title).write_text(page, encoding="utf-8")
    for export in FOLDER.glob("*.zip"):
        if json.loads(zipfile.Path(export, MANIFEST).read_bytes())["plan"]["title"] == title:
            extent = [] if export.stem in WITH_OUTPUTS else ["--scores-only"]
            ablate("export", title, "--store", store, *extent, "-o", export)


def current_overview() -> str:
    with tempfile.TemporaryDirectory() as store:
        claims = {}
        for name, title in headlines.CONVERGED.items():
            ablate("import", FOLDER / f"{name}.zip", "--store", store)
            claims |= headlines.claims_of(title, Store(store))
        table = ablate("table", headlines.TABLE3, "--store", store, "--format", "json")[1]
    quick_page = page_of(headlines.CLAIMS).read_text(encoding="utf-8")
    overview = OVERVIEW.read_text(encoding="utf-8")
    overview = headlines.with_table(overview, headlines.beside_the_paper(json.loads(table)))
    return headlines.with_table(overview, headlines.scorecard(quick_page, claims))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", type=Path)
    parser.add_argument("titles", nargs="*", help="default: all in the store that have runs")
    arguments = parser.parse_args()
    titles = arguments.titles or [plan.title for plan in Store(arguments.store).plans()]
    for title in titles:
        write(title, arguments.store)
    OVERVIEW.write_text(current_overview(), encoding="utf-8")


if __name__ == "__main__":
    main()
