"""A vector of 16 floats for Numba, which LLVM maps to whatever SIMD registers the CPU has.

Numba's own vectorizer gives up on loops as short as a sentence or a head. Nothing here checks
bounds: `load` and `store` take a flat float32 array and the index of the first lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
HALF = LANES // 2
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FUSE = ("contract",)  # allows multiply-add, but no reordering and no assumptions about NaN


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles on first use, and keeps the result on disk where there is a place to write."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        compiled: Callable[..., Any] = numba.njit(cache=True, **options)(function)
    except RuntimeError:
        compiled = numba.njit(**options)(function)
    return compiled


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_vector = _VectorType("float32x16")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


register_model(_VectorType)(_VectorModel)


def _instruction(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """A function for kernels whose body is the IR that `emit(builder, *values)` writes."""

    def typed() -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if kind is _ARRAY else value
                for kind, value in zip(arguments, values, strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else emitted

        return result(*arguments), generate

    by_arity = {1: lambda _, a: typed(), 2: lambda _, a, b: typed(), 3: lambda _, a, b, c: typed()}
    return intrinsic(by_arity[len(arguments)])


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS([0] * LANES))


def _maximum(builder: Any, left: Any, right: Any) -> Any:
    """A NaN on the left is kept."""
    return builder.select(builder.fcmp_ordered("<", left, right), right, left)


def _partners(builder: Any, vector: Any, distance: int) -> Any:
    lanes = _INTS([lane ^ distance for lane in range(LANES)])
    return builder.shuffle_vector(vector, vector, lanes)


def _group_totals(builder: Any, vector: Any, size: Any) -> Any:
    """Each lane gets the sum of its `size` neighbours, a power of two; of all, from 16 on."""
    sums = cgutils.alloca_once_value(builder, vector)
    for distance in (8, 4, 2, 1):
        with builder.if_then(builder.icmp_signed(">", size, size.type(distance))):
            before = builder.load(sums)
            builder.store(builder.fadd(before, _partners(builder, before, distance)), sums)
    return builder.load(sums)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1):
            vector = combine(builder, vector, _partners(builder, vector, distance))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return emit


def _any_above(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANES))
    return cgutils.is_true(builder, bits)


def _exp(builder: Any, x: Any) -> Any:
    """e^x = 2^n · e^r with |r| ≤ ln(2)/2, to float32's precision, for x from -80 to 88."""

    def constant(value: float) -> Any:
        return _FLOATS([value] * LANES)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)

    x = _maximum(builder, x, constant(-80.0))
    rounder = constant(1.5 * 2**23)  # adding it leaves the nearest integer in the lowest bits
    shifted = multiply_add(x, constant(1.4426950408889634), rounder)
    n = builder.fsub(shifted, rounder)
    r = multiply_add(n, constant(-0.693359375), x)  # ln 2 in two parts, the first exact
    r = multiply_add(n, constant(2.1219444e-4), r)
    series = constant(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = multiply_add(series, r, constant(coefficient))
    exponent = builder.add(builder.bitcast(shifted, _INTS), _INTS([127] * LANES))
    power = builder.bitcast(builder.shl(exponent, _INTS([23] * LANES)), _FLOATS)
    return builder.fmul(series, power)


def _half_address(builder: Any, data: Any, starts: Any, half: int) -> Any:
    at = builder.gep(data, [builder.extract_value(starts, half)])
    return builder.bitcast(at, ir.VectorType(ir.FloatType(), HALF).as_pointer())


def _load_halves(builder: Any, data: Any, starts: Any) -> Any:
    low, high = (builder.load(_half_address(builder, data, starts, n), align=4) for n in (0, 1))
    return builder.shuffle_vector(low, high, _INTS(list(range(LANES))))


def _store_halves(builder: Any, data: Any, starts: Any, vector: Any) -> None:
    for n in (0, 1):
        lanes = ir.VectorType(ir.IntType(32), HALF)(list(range(n * HALF, (n + 1) * HALF)))
        half = builder.shuffle_vector(vector, vector, lanes)
        builder.store(half, _half_address(builder, data, starts, n), align=4)


def _transpose_halves(builder: Any, block: Any) -> Any:
    """Eight vectors are two 8×8 matrices side by side. A stage swaps a bit of row and column."""
    rows = [builder.extract_value(block, n) for n in range(HALF)]
    for bit in (1, 2, 4):
        upper = _INTS([lane + LANES - bit if lane & bit else lane for lane in range(LANES)])
        lower = _INTS([lane + LANES if lane & bit else lane + bit for lane in range(LANES)])
        rows = [
            builder.shuffle_vector(rows[n & ~bit], rows[n | bit], lower if n & bit else upper)
            for n in range(HALF)
        ]
    return cgutils.pack_array(builder, rows)


def product_tile(rows: int, vectors: int, panel: int) -> Any:
    """A function that sets a tile of `rows` by `vectors` to `source` plus a matrix product.

    Its arguments are tuples that start with a flat array and an index into it:
    (left, at, row step, term step, rows), (right, at, terms), and for source and target
    (array, at, row step). With fewer rows than a tile has, the last one is repeated.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def unpacked(value: Any) -> list[Any]:
            array, at, *others = cgutils.unpack_tuple(builder, value)
            data = context.make_array(_ARRAY)(context, builder, array).data
            return [builder.gep(data, [at]), *others]

        (left, row_step, term_step, height), (right, terms), source, target = map(unpacked, values)
        number, last = height.type, builder.sub(height, height.type(1))
        each_row = [
            builder.select(builder.icmp_signed("<", number(n), height), number(n), last)
            for n in range(rows)
        ]

        def places(data: Any, step: Any) -> list[Any]:
            starts = (builder.gep(data, [builder.mul(row, step)]) for row in each_row)
            return [_address(builder, x, number(n * LANES)) for x in starts for n in range(vectors)]

        sums = [
            cgutils.alloca_once_value(builder, builder.load(x, align=4)) for x in places(*source)
        ]
        strips = [builder.gep(left, [builder.mul(row, row_step)]) for row in each_row]
        with cgutils.for_range(builder, terms) as loop:
            line = builder.gep(right, [builder.mul(loop.index, number(panel))])
            addresses = (_address(builder, line, number(n * LANES)) for n in range(vectors))
            factors = [builder.load(address, align=4) for address in addresses]
            at = builder.mul(loop.index, term_step)
            for row, strip in enumerate(strips):
                scalar = _splat(builder, builder.load(builder.gep(strip, [at])))
                for own, factor in zip(sums[row * vectors :], factors, strict=False):
                    term = builder.fmul(scalar, factor, flags=_FUSE)
                    builder.store(builder.fadd(builder.load(own), term, flags=_FUSE), own)
        for own, place in zip(sums, places(*target), strict=True):
            builder.store(builder.load(own), place, align=4)
        return context.get_dummy_value()

    def typed(_: Any, left: Any, right: Any, source: Any, target: Any) -> Any:
        return types.none(left, right, source, target), generate

    return intrinsic(typed)


def _define_operator(symbol: Any, name: str) -> None:
    apply = _instruction(
        _vector, (_vector, _vector), lambda builder, a, b: getattr(builder, name)(a, b, flags=_FUSE)
    )
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _vector else None)


_ARRAY = types.float32[::1]
load = _instruction(
    _vector, (_ARRAY, types.intp), lambda b, data, at: b.load(_address(b, data, at), align=4)
)
store = _instruction(
    types.none,
    (_ARRAY, types.intp, _vector),
    lambda b, data, at, value: b.store(value, _address(b, data, at), align=4),
)
_TWO_STARTS, _BLOCK = types.UniTuple(types.intp, 2), types.UniTuple(_vector, HALF)
load_halves = _instruction(_vector, (_ARRAY, _TWO_STARTS), _load_halves)
store_halves = _instruction(types.none, (_ARRAY, _TWO_STARTS, _vector), _store_halves)
transpose_halves = _instruction(_BLOCK, (_BLOCK,), _transpose_halves)
broadcast = _instruction(
    _vector, (_ARRAY, types.intp), lambda b, data, at: _splat(b, b.load(b.gep(data, [at])))
)
splat = _instruction(_vector, (types.float32,), _splat)
maximum = _instruction(_vector, (_vector, _vector), _maximum)
exp = _instruction(_vector, (_vector,), _exp)
total = _instruction(types.float32, (_vector,), _reduction(ir.IRBuilder.fadd))
group_totals = _instruction(_vector, (_vector, types.intp), _group_totals)
largest = _instruction(types.float32, (_vector,), _reduction(_maximum))
any_above = _instruction(types.boolean, (_vector, _vector), _any_above)

_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
