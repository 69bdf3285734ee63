"""The worker's main loop: a numbered job per line of input, and an outcome per line of output."""

import faulthandler
import os
import queue
import signal
import sys
import threading
import traceback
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
    from ablations.execution.work import run_check, run_job, tidy_after
    from ablations.tasks.turns import Company

    def answer(number: bytes, job: Job | Check) -> None:
        outcome = run_job(job) if isinstance(job, Job) else run_check(job)
        outcomes.write(b"%s %s\n" % (number, outcome.model_dump_json().encode()))
        outcomes.flush()

    def answer_in_company(number: bytes, job: Job) -> None:
        try:
            answer(number, job)
            tidy_after(job)
        except BaseException:  # such as a broken GPU; the others go on in a new worker
            traceback.print_exc()
            os._exit(1)

    company = Company()
    while True:
        try:
            number, text = lines.get(timeout=0.2).split(b" ", 1)
        except queue.Empty:  # a signal that reached another thread is handled only now
            continue
        job: Job | Check = TypeAdapter(Job | Check).validate_json(text)
        if isinstance(job, Job) and job.together > 1:
            signal.signal(signal.SIGTERM, lambda *_: company.stop())
            company.start(partial(answer_in_company, number, job))
        else:
            answer(number, job)


if __name__ == "__main__":
    main()
