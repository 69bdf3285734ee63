"""All that capturing asks of CUDA. Each run has a stream, a generator and a pool of its own."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

_spare_streams: list[torch.cuda.Stream] = []
"""PyTorch hands out its 32 in a circle, and two runs on one would share cuBLAS's scratch memory."""


class Graphs:
    def __init__(self) -> None:
        self._default = torch.cuda.default_generators[torch.cuda.current_device()]
        self._generator = self._default.clone_state()
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def use_own_generator(self) -> None:
        """Graphs that run at once would otherwise overwrite each other's seed."""
        self._default.graphsafe_set_state(self._generator)

    @contextmanager
    def forbidding_waits(self) -> Iterator[None]:
        """A read of a value raises RuntimeError here, where that is harmless."""
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    def record(self, work: Callable[[], object]) -> Callable[[], None]:
        """Runs none of its kernels, and returns what does. They leave no result in the pool."""
        # Not `torch.cuda.graph`, which would wait for the other runs' streams.
        graph = torch.cuda.CUDAGraph()
        self._graphs.append(graph)
        gc.disable()  # freeing another run's graph is illegal during a capture
        graph.capture_begin(self._pool)
        try:
            work()
        finally:
            gc.enable()
            graph.capture_end()
        return graph.replay

    def close(self) -> None:
        for graph in self._graphs:
            graph.reset()


@contextmanager
def own_stream() -> Iterator[Graphs]:
    torch.cuda.init()
    stream = _spare_streams.pop() if _spare_streams else torch.cuda.Stream()
    graphs = Graphs()
    stream.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(stream):
            yield graphs
    finally:
        stream.synchronize()
        graphs.close()
        _spare_streams.append(stream)
