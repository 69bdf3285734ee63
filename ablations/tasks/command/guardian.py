"""Runs a program, and ends all that it started once it exits or standard input closes.

A process of its own, because a worker that is killed can clean up nothing. It is started for each
run, by its path, so it imports little.
"""

import contextlib
import ctypes
import os
import signal
import sys
from _thread import start_new_thread

_PR_SET_CHILD_SUBREAPER = 36


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _kill_when_abandoned(group: int) -> None:
    os.read(0, 1)
    _signal_group(group, signal.SIGKILL)


def _kill_orphans() -> None:
    """Those that left the group, as torchrun's workers do, have become our children."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            import site

            site.main()
            import psutil

            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
            os.waitpid(-1, 0)


def main(report: int, words: list[str]) -> None:
    """Writes the program's exit status, negative for a signal, to the descriptor `report`."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.set_inheritable(report, False)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        program = os.posix_spawnp(
            words[0],
            words,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigmask=(),
            setsigdef=(signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        print(f"Cannot run {words[0]}: {error.strerror}")
        os.write(report, b"127")
        return
    stops: list[int] = []

    def stop(number: int, _: object) -> None:
        stops.append(-number)
        _signal_group(program, number)

    start_new_thread(_kill_when_abandoned, (program,))
    signal.signal(signal.SIGTERM, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    while (ended := os.wait())[0] != program:
        pass
    _signal_group(program, signal.SIGKILL)
    _kill_orphans()
    # Lightning, for one, exits with 0 when it is told to stop half-way.
    with contextlib.suppress(BrokenPipeError):
        os.write(report, b"%d" % (stops[0] if stops else os.waitstatus_to_exitcode(ended[1])))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
