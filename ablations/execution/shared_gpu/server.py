"""A worker's side: each job gets a host, and if it shares the worker, a thread."""

import os
import signal
import traceback
from collections.abc import Callable

from ablations.execution.shared_gpu.sharing import Sharing
from ablations.execution.shared_gpu.threads import Turns
from ablations.tasks.host import Host


class Server:
    def __init__(self) -> None:
        self._turns = Turns()

    def serve(self, sharing: Sharing, answer: Callable[[Host], None]) -> None:
        """Returns at once if the job shares the worker."""
        turns = self._turns if sharing.runs_per_worker > 1 else None

        def answer_with_host() -> None:
            from ablations.execution.shared_gpu.host import GraphHost, SharedHost

            answer(SharedHost(turns, sharing.capture) if turns else GraphHost(capture=True))

        def answer_or_exit() -> None:
            try:
                answer_with_host()
            except BaseException:  # such as a broken GPU; the others resume in a new worker
                traceback.print_exc()
                os._exit(1)

        if turns:
            signal.signal(signal.SIGTERM, lambda *_: self._turns.stop())
            turns.start(answer_or_exit)
        else:
            answer_with_host()
