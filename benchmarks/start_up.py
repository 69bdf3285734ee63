"""How long ablate takes to answer, against the time that importing MLflow takes."""

import os
import subprocess
import sys
import time

from benchmarks.harness import Bench, heading, ratios, row, spread

ROUNDS = 5
STUDY = """
command: sh score.sh {seed}
metrics: {val_loss: min}
variants: {other: {args.other: 1}}
"""


def seconds_of(*arguments: object) -> tuple[float, float]:
    """Until Python's first output, and until its end."""
    started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    quiet = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=quiet, **pipes) as process:
        process.stdout.read(1)
        first = time.perf_counter() - started
        process.communicate()
    if process.returncode:
        sys.exit(f"{command} failed")
    return first, time.perf_counter() - started


def one_round(bench: Bench, number: int) -> dict[str, float]:
    study = [bench.scratch / "study.yaml", "--store", bench.scratch / f"store-{number}"]
    table, end = seconds_of("-m", "ablations", "run", *study)
    return {
        "`import mlflow`": seconds_of("-c", "import mlflow")[1],
        "`ablate run`, six instant runs, until the table": table,
        "the same, until MLflow and Optuna have everything": end,
        "`ablate run` again, with nothing to do": seconds_of("-m", "ablations", "run", *study)[1],
        "`ablate table`": seconds_of("-m", "ablations", "table", *study)[1],
        "`ablate status`": seconds_of("-m", "ablations", "status", *study)[1],
        "`ablate --help`": seconds_of("-m", "ablations", "--help")[1],
    }


def run(bench: Bench) -> None:
    (bench.scratch / "study.yaml").write_text(STUDY)
    (bench.scratch / "score.sh").write_text('echo "val_loss: $1.$#"')
    rounds = [one_round(bench, number) for number in range(ROUNDS)]
    heading("command", "seconds", "× `import mlflow`")
    for name in rounds[0]:
        seconds = [x[name] for x in rounds]
        row(name, spread(seconds), ratios(seconds, [x["`import mlflow`"] for x in rounds]))
