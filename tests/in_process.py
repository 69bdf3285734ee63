"""The `ablate` command in the test's own process, without the seconds that imports take.

Jobs go through the worker's own function. Tests of crashes, signals and engines use processes.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from sqlalchemy import make_url
from typer.testing import CliRunner

from ablations.cli.app import app
from ablations.execution.jobs import Job
from ablations.execution.work import run_check, run_job
from ablations.tracking import databases
from lightning_modules.errors import InputError


class Worker:
    """Stands in for both an engine and a worker process."""

    is_alive, slots = True, 1

    def __init__(self, *_, **__):
        self.waiting = []

    def run(self, job):
        with contextlib.redirect_stdout(sys.__stdout__), contextlib.redirect_stderr(sys.__stderr__):
            return run_job(job) if isinstance(job, Job) else run_check(job)

    def submit(self, jobs):
        self.waiting += jobs

    def collect(self, timeout):
        return [(job := self.waiting.pop(0), self.run(job))] if self.waiting else []

    def close(self, patience=0):
        pass


_database = databases._database
_EMPTY = tempfile.TemporaryDirectory()


def _copied_database(path, create, *others):
    """Creating one takes three seconds, so that is done once."""

    def copy(uri):
        _database(empty := Path(_EMPTY.name) / path.name, create, *others)
        shutil.copy(empty, make_url(uri).database)

    return _database(path, copy, *others)


def call(*arguments, code=0, cwd=".", input=None, env={}, figures=False, engine=Worker):  # noqa: B006
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(cwd))
        for name, stand_in in {
            "ablations.execution.coordinator.start_engine": engine,
            "ablations.workflows.checks.WorkerProcess": Worker,
            "ablations.workflows.probes.local_engine": Worker,
            "ablations.tracking.databases._database": _copied_database,
            **({} if figures else {"ablations.report.formats.page.draw": lambda *_: []}),
        }.items():
            stack.enter_context(mock.patch(name, stand_in))
        done = CliRunner().invoke(app, list(map(str, arguments)), input=input, env=env)
    status, errors = done.exit_code, done.stderr
    if isinstance(done.exception, InputError):
        status, errors = 2, f"{errors}{done.exception}\n"
    elif done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    assert status == code, errors
    return SimpleNamespace(stdout=done.stdout, stderr=errors, returncode=status)
