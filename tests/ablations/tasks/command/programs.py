"""What the tests of users' programs share."""

import subprocess

from ablations.records.plan import Setup
from ablations.tasks.command.scores import ProgramReport
from tests.support import planned, runs_of, table_json

SCORE = "import sys; print('val_loss:', 1 + int(sys.argv[1]) / 100)\n"
COUNTS = "import os; open(os.environ['ABLATE_HERE'] + '/../count', 'a').write('x')\n"


def run(path, store, *flags, **options):
    return table_json("run", path, "--store", store.root, *flags, **options)


def losses(path, store, *flags, **options):
    return [x["metrics"]["val_loss"] for x in runs_of(run(path, store, *flags, **options))]


def first_id(path, store):
    return planned(path, store).rows[0].runs[0].id


def git(folder, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    local = ["-c", "protocol.file.allow=always"]
    return subprocess.check_output(["git", "-C", folder, *who, *local, *arguments], text=True)


def read_scores(folder, setup, warn):
    return ProgramReport(folder, setup).evaluations(warn)


def setup_of(goals, config):
    return Setup(
        task="command",
        config=config,
        training_identity={},
        evaluation_identity={},
        data_label="",
        goals=goals,
        splits=["valid", "test", *config.get("benchmarks", {})],
    )
