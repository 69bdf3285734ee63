"""What a CUDA graph does, on a CPU: the same operators on the same tensors, and no Python."""

import contextlib

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
READS = (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal)


class NoReads(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.overloadpacket in READS:
            raise RuntimeError(f"{operator} reads a value back")
        return operator(*arguments, **options or {})


class Tape(NoReads):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options, schema = options or {}, operator._schema
        given = dict(zip((x.name for x in schema.arguments), arguments, strict=False)) | options
        written = [x.name for x in schema.arguments if x.alias_info and x.alias_info.is_write]
        tensors = tree_leaves([given[name] for name in written if given.get(name) is not None])
        self.overwritten += [(x.detach(), x.detach().clone()) for x in tensors]
        result = super().__torch_dispatch__(operator, types, arguments, options)
        is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
        if not is_view and operator.namespace == "aten":
            # A later operator may change a tensor's shape in place.
            fixed = torch.utils._pytree.tree_map_only(
                torch.Tensor, torch.Tensor.detach, (arguments, options, () if written else result)
            )
            self.calls.append((operator, *fixed))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, arguments, options, places in self.calls:
            results = tree_leaves(operator(*arguments, **options))
            for place, result in zip(tree_leaves(places), results, strict=False):
                if place is not None:
                    place.copy_(result)


class EmulatedGraphs:
    def use_own_generator(self):
        pass

    def forbidding_waits(self):
        return NoReads()

    def record(self, work):
        with torch.random.fork_rng(), Tape() as tape:
            work()
        for tensor, before in reversed(tape.overwritten):
            tensor.copy_(before)
        return tape.replay


def emulated():
    return contextlib.nullcontext(EmulatedGraphs())
