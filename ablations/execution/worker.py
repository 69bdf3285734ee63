"""The worker's main loop: a job per line of standard input, an outcome per line of output."""

import faulthandler
import os
import queue
import signal
import sys
import threading
from typing import IO


def _read_jobs(pipe: IO[bytes], lines: "queue.Queue[bytes]") -> None:
    for line in pipe:
        lines.put(line)
    os._exit(1)  # the owner is gone; every file in the store is whole or absent


def main() -> None:
    # Ctrl-C reaches the whole process group, but it is the coordinator's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # so is Slurm's warning, its array task's
    # Private copies of the pipes, so that nothing a model reads or prints gets in the way.
    jobs, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lines: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_read_jobs, args=(jobs, lines), daemon=True).start()
    faulthandler.enable(sys.stderr)

    from pydantic import TypeAdapter

    from ablations.execution.jobs import Check, Job
    from ablations.execution.work import run_check, run_job

    while True:
        job: Job | Check = TypeAdapter(Job | Check).validate_json(lines.get())
        outcome = run_job(job) if isinstance(job, Job) else run_check(job)
        outcomes.write(outcome.model_dump_json().encode() + b"\n")


if __name__ == "__main__":
    main()
