"""Writes finished studies into docs/results.md, with their figures and every run's scores.

python -m benchmarks.results STORE [TITLE...]

`<!-- TITLE: PANEL; PANEL -->` and `<!-- end -->` enclose a study's Markdown output. Panels whose
titles start that way are shown, and the rest are folded. A picture `results/STUDY.FIGURE.png`
is that figure of the study's report. Studies that the store lacks stay as they are. The README
gets a copy of the scorecard.
"""

import argparse
import csv
import json
import re
import shutil
import tempfile
from pathlib import Path

from ablations.store.store import Store
from benchmarks.harness import ablate

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
README = PAGE.parents[1] / "README.md"
RUNS = PAGE.with_suffix("") / "runs.csv"
BLOCK = re.compile(
    r"<!-- (?P<title>[^:\n]+): (?P<shown>[^\n]*) -->\n(?P<body>.*?)<!-- end -->", re.S
)
SCORECARD = re.compile(r"(?<=\*\*Claims\*\*\n\n)(?:\|.*\n)+")
RUN_KEYS = ("study", "split", "row", "seed", "id", "status")


def folded(markdown: str, shown: list[str], cost: str) -> str:
    heading, *panels = re.split(r"(?<!\*\*)\n\n", markdown.strip())
    starts = tuple(f"**{title}" for title in shown)
    above = [panel for panel in panels if panel.startswith(starts)]
    below = [panel for panel in panels if panel not in above]
    summary = "<details><summary>The rest of the output</summary>"
    return "\n\n".join([heading + cost, *above, summary, *below, "</details>"])


def run_records(table: dict) -> list[dict]:
    return [
        dict(zip(RUN_KEYS, (table["title"], table["split"], row["name"]), strict=False))
        | {key: run[key] for key in ("seed", "id", "status")}
        | {name: f"{x:.6g}" for name, x in run["metrics"].items() if x is not None}
        for row in table["rows"]
        for run in row["runs"]
    ]


def core_minutes(table: dict) -> float:
    """Runs that share a training count once."""
    runs = [run for row in table["rows"] for run in row["runs"]]
    runs.sort(key=lambda run: run["metrics"].get("seconds") or 0)
    longest = {Path(run["folder"]).parent: run["metrics"].get("seconds") or 0 for run in runs}
    return sum(longest.values()) / 60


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


def copy_figures(store: Path, title: str, page: str) -> None:
    name = title.split(" (", maxsplit=1)[0]
    if wanted := re.findall(rf"\(results/{re.escape(name)}\.([\w-]+\.png)\)", page):
        with tempfile.TemporaryDirectory() as scratch:
            flags = ("--figures", scratch, "--figure-format", "png", "--store", store)
            ablate("report", title, "-o", Path(scratch) / "report.html", *flags)
            for figure in wanted:
                shutil.copy(Path(scratch) / figure, RUNS.with_name(f"{name}.{figure}"))


def written(block: re.Match, store: Path) -> str:
    title, cost = block["title"], ""
    table = json.loads(ablate("table", title, "--store", store, "--format", "json")[1])
    if table["split"]:  # Table 1 has no runs
        records = run_records(table)
        if any(record["status"] not in ("finished", "diverged") for record in records):
            print(f"{title} is not finished.")
            return block[0]
        replace_runs(title, records)
        copy_figures(store, title, block.string)
        cost = f". It cost about {core_minutes(table):.0f} minutes of one core."
    markdown = ablate("table", title, "--store", store, "--format", "markdown")[1]
    body = folded(markdown, block["shown"].split("; "), cost)
    return f"<!-- {title}: {block['shown']} -->\n{body}\n\n<!-- end -->"


def copy_scorecard(page: str) -> None:
    if scorecard := SCORECARD.search(page):
        readme = SCORECARD.sub(lambda _: scorecard[0], README.read_text(encoding="utf-8"))
        README.write_text(readme, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", type=Path)
    parser.add_argument("titles", nargs="*", help="default: all in the store that have runs")
    arguments = parser.parse_args()
    titles = arguments.titles or [plan.title for plan in Store(arguments.store).plans()]
    page = BLOCK.sub(
        lambda block: written(block, arguments.store) if block["title"] in titles else block[0],
        PAGE.read_text(encoding="utf-8"),
    )
    PAGE.write_text(page, encoding="utf-8")
    copy_scorecard(page)


if __name__ == "__main__":
    main()
