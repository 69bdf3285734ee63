"""A whole study: its wall time against its runs' own time, and against what `plan` foresaw."""

import json

from ablations.execution.engines.local import usable_cores
from benchmarks.harness import Bench, ablate, heading, row


def run(bench: Bench) -> None:
    data = ["--data", bench.data] if bench.data else []
    store = bench.kept_store or bench.store.root
    flags = ["core", "--scale", "quick", *data, "--store", store, "--format", "json"]
    planned = json.loads(ablate("plan", *flags)[1])["seconds"]
    wall, output = ablate("run", *flags)
    work = sum(run["metrics"]["seconds"] for x in json.loads(output)["rows"] for run in x["runs"])
    ideal = work / usable_cores()
    heading("wall time", "÷ (the runs' seconds ÷ cores)", "planned", "planned ÷ wall time")
    row(f"{wall:.0f} s", f"{wall / ideal:.2f}", f"{planned:.0f} s", f"{planned / wall:.2f}")
