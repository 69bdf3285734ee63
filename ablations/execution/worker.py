"""The worker's main loop: a numbered job per line of input, and an outcome per line of output."""

import faulthandler
import os
import queue
import signal
import sys
import threading
from functools import partial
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
    jobs, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lines: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_read_jobs, args=(jobs, lines), daemon=True).start()
    faulthandler.enable(sys.stderr)

    from pydantic import TypeAdapter

    from ablations.execution.jobs import Check, Job
    from ablations.execution.shared_gpu.server import Server
    from ablations.execution.work import run_check, run_job, tidy_after
    from ablations.tasks.host import Host

    def answer(number: bytes, job: Job | Check, host: Host) -> None:
        outcome = run_job(job, host) if isinstance(job, Job) else run_check(job)
        outcomes.write(b"%s %s\n" % (number, outcome.model_dump_json().encode()))
        outcomes.flush()
        if isinstance(job, Job) and outcome.status != "busy":
            tidy_after(job)

    shared = Server()
    while True:
        try:
            number, text = lines.get(timeout=0.2).split(b" ", 1)
        except queue.Empty:  # a signal that reached another thread is handled only now
            continue
        job: Job | Check = TypeAdapter(Job | Check).validate_json(text)
        if isinstance(job, Job) and job.sharing.is_used:
            shared.serve(job.sharing, partial(answer, number, job))
        else:
            answer(number, job, Host())


if __name__ == "__main__":
    main()
