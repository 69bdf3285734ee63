"""How long the commands that train nothing take to answer."""

from benchmarks.harness import Bench, ablate, heading, row, spread


def run(bench: Bench) -> None:
    store = ["--store", bench.store.root]
    ablate("run", "core", "--scale", "demo", "--set", "train.steps=5", *store)
    heading("command", "seconds")
    for command in (["--help"], ["status", "core", *store], ["table", "core", *store]):
        row(f"`ablate {command[0]}`", spread([ablate(*command)[0] for _ in range(7)]))
