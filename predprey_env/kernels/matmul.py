"""Register-blocked float32 matrix products on tiles of (feature, sample).

They are written as LLVM vector code, which LLVM lowers to whatever the processor has. A sample's
sum always runs in one order, so its result does not depend on the samples beside it; BLAS makes
no such promise. Rows of a tile are contiguous, and `samples` is a multiple of BLOCK, except
for `affine`, which rounds it up to one vector or to whole blocks.
`floor` is an array because a scalar would be kept in a register, and AVX2 has none to spare.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_FEATURES = numba.config.CPU_FEATURES
LANES = 16 if "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES) else 8
BLOCK = 2 * LANES

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZERO = _VECTOR([0.0] * LANES)


class _Emitter:
    """Short names for the few instructions that the products use."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def shape(self, array: Any) -> Any:
        return cgutils.unpack_tuple(self.builder, array.shape)

    def plus(self, index: Any, offset: int) -> Any:
        return self.builder.add(index, _INDEX(offset))

    def address(self, array: Any, *indices: Any) -> Any:
        builder = self.builder
        pointer = builder.bitcast(array.data, ir.IntType(8).as_pointer())
        for index, stride in zip(
            indices, cgutils.unpack_tuple(builder, array.strides), strict=True
        ):
            pointer = builder.gep(pointer, [builder.mul(index, stride)])
        return builder.bitcast(pointer, _FLOAT.as_pointer())

    def item(self, indices: Any, place: Any) -> Any:
        return self.builder.load(self.builder.gep(indices.data, [place]))

    def vector_address(self, tile: Any, row: Any, sample: Any) -> Any:
        start = self.address(tile, row, _INDEX(0))
        return self.builder.bitcast(self.builder.gep(start, [sample]), _VECTOR.as_pointer())

    def load(self, tile: Any, row: Any, sample: Any) -> Any:
        return self.builder.load(self.vector_address(tile, row, sample), align=4)

    def prefetch(self, tile: Any, row: Any, sample: Any) -> None:
        """Ask for a vector to be brought to the second-level cache. Any address is allowed."""
        builder, flag = self.builder, ir.IntType(32)
        pointer = builder.bitcast(self.vector_address(tile, row, sample), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, flag(0), flag(2), flag(1)])

    def broadcast(self, array: Any, *indices: Any) -> Any:
        value = self.builder.load(self.address(array, *indices))
        first = self.builder.insert_element(_ZERO, value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, _lanes([0] * LANES))

    def accumulator(self, start: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, start)

    def multiply_add(self, total: Any, left: Any, right: Any) -> None:
        builder = self.builder
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
        )
        builder.store(builder.call(function, [left, right, builder.load(total)]), total)

    def add_sums_to(self, target: Any, accumulators: list[Any]) -> None:
        """Add each accumulator's lanes up, onto consecutive floats. There are 1, 2 or 4."""
        builder, count = self.builder, len(accumulators)

        def fold(one: Any, other: Any, low: list[int], high: list[int]) -> Any:
            halves = [builder.shuffle_vector(one, other, _lanes(lanes)) for lanes in (low, high)]
            return builder.fadd(*halves)

        # Neighbours are added within groups of four lanes, where shuffles are cheapest.
        even = [group + lane for group in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
        odd = [lane + 1 for lane in even]
        a, b, c, d = [builder.load(each) for each in accumulators] * (4 // count)
        total = fold(fold(a, b, even, odd), fold(c, d, even, odd), even, odd)
        width = LANES
        while width > 4:
            width //= 2
            total = fold(total, total, list(range(width)), list(range(width, 2 * width)))
        total = builder.shuffle_vector(total, total, _lanes(range(count)))
        target = builder.bitcast(target, total.type.as_pointer())
        builder.store(builder.fadd(builder.load(target, align=4), total), target, align=4)

    @contextmanager
    def loop(self, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
        with cgutils.for_range_slice(self.builder, start, stop, _INDEX(step)) as (index, _):
            yield index

    def blocks(self, count: Any, sizes: tuple[int, ...]) -> Iterator[list[Any]]:
        """Emit one loop per size, largest first, that together cover `count` indices."""
        start = _INDEX(0)
        for size in sizes:
            left_over = self.builder.urem(self.builder.sub(count, start), _INDEX(size))
            stop = self.builder.sub(count, left_over)
            with self.loop(start, stop, size) as first:
                yield [self.plus(first, offset) for offset in range(size)]
            start = stop


def _lanes(numbers: Any) -> Any:
    return ir.VectorType(ir.IntType(32), len(numbers))(list(numbers))


def _emit_product(
    emit: _Emitter,
    weights: Any,
    inputs: Any,
    outputs: Any,
    samples: Any,
    start: Any,
    finish: Any,
    used_inputs: Any = None,
    is_narrow: bool = False,
) -> None:
    """outputs = finish(start + weights @ inputs), a few rows by 2 vectors at a time, or by 1."""
    height, depth = emit.shape(weights)
    # Six rows just fit AVX2, but with `used_inputs` LLVM loads all weights first, and spills.
    sizes = (6, 5, 4, 2, 1) if used_inputs is None else (4, 2, 1)
    with emit.loop(_INDEX(0), samples, BLOCK) as first:
        columns = [first] if is_narrow else [first, emit.plus(first, LANES)]
        for rows in emit.blocks(height, (8, 5, 1) if is_narrow else sizes):
            totals = [[emit.accumulator(start(row)) for _ in columns] for row in rows]
            with emit.loop(_INDEX(0), depth if used_inputs is None else used_inputs.nitems) as j:
                k = j if used_inputs is None else emit.item(used_inputs, j)
                vectors = [emit.load(inputs, k, column) for column in columns]
                for row, row_totals in zip(rows, totals, strict=True):
                    weight = emit.broadcast(weights, row, k)
                    for total, vector in zip(row_totals, vectors, strict=True):
                        emit.multiply_add(total, weight, vector)
            for row, row_totals in zip(rows, totals, strict=True):
                for column, total in zip(columns, row_totals, strict=True):
                    result = finish(emit.builder.load(total), row, column)
                    emit.builder.store(result, emit.vector_address(outputs, row, column), align=4)


@intrinsic
def affine(
    _: Any, weights: Any, bias: Any, inputs: Any, outputs: Any, samples: Any, floor: Any
) -> Any:
    """outputs = max(floor[0], weights @ inputs + bias). NaN stays NaN."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        weights, bias, inputs, outputs, samples, floor = emit.arguments

        def raise_to_floor(value: Any, row: Any, column: Any) -> Any:
            lowest = emit.broadcast(floor, _INDEX(0))
            return emit.builder.select(emit.builder.fcmp_ordered(">", lowest, value), lowest, value)

        start = partial(emit.broadcast, bias)
        product = partial(_emit_product, emit, weights, inputs, outputs, samples, start)
        is_narrow = emit.builder.icmp_signed("<=", samples, _INDEX(LANES))
        with emit.builder.if_else(is_narrow) as (narrow, wide):
            with narrow:
                product(raise_to_floor, is_narrow=True)
            with wide:
                product(raise_to_floor)

    return types.none(weights, bias, inputs, outputs, types.int64, floor), generate


@intrinsic
def gated(
    _: Any, weights: Any, inputs: Any, used: Any, outputs: Any, samples: Any, gate: Any, floor: Any,
    tile_rows: Any,
) -> Any:  # fmt: skip
    """outputs = weights[:, used] @ inputs[used] where gate > floor[0], else 0: a step back.

    Gates have left the cache since the forward pass, so the next tile's are fetched meanwhile.
    """

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        weights, inputs, used, outputs, samples, gate, floor, tile_rows = emit.arguments

        def close_gate(value: Any, row: Any, column: Any) -> Any:
            lowest = emit.broadcast(floor, _INDEX(0))
            emit.prefetch(gate, emit.builder.add(row, tile_rows), column)
            is_open = emit.builder.fcmp_ordered(">", emit.load(gate, row, column), lowest)
            return emit.builder.select(is_open, value, _ZERO)

        _emit_product(emit, weights, inputs, outputs, samples, lambda _: _ZERO, close_gate, used)

    return types.none(
        weights, inputs, used, outputs, types.int64, gate, floor, types.int64
    ), generate


@intrinsic
def add_row_products(_: Any, left: Any, used: Any, right: Any, totals: Any, samples: Any) -> Any:
    """totals[used] += left[used] @ right.T, 3 by 4 rows at a time: a layer's weight gradient."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        left, used, right, totals, samples = emit.arguments
        for columns in emit.blocks(emit.shape(totals)[1], (4, 2, 1)):
            for places in emit.blocks(used.nitems, (3, 2, 1)):
                rows = [emit.item(used, place) for place in places]
                sums = [[emit.accumulator(_ZERO) for _ in columns] for _ in rows]
                with emit.loop(_INDEX(0), samples, LANES) as sample:
                    vectors = [emit.load(left, row, sample) for row in rows]
                    for index, column in enumerate(columns):
                        other = emit.load(right, column, sample)
                        for row_sums, vector in zip(sums, vectors, strict=True):
                            emit.multiply_add(row_sums[index], vector, other)
                for row, row_sums in zip(rows, sums, strict=True):
                    emit.add_sums_to(emit.address(totals, row, columns[0]), row_sums)

    return types.none(left, used, right, totals, types.int64), generate


@intrinsic
def any_nonzero(_: Any, tile: Any, row: Any, samples: Any) -> Any:
    """Whether a row holds anything but zeros."""

    def generate(*call: Any) -> Any:
        emit = _Emitter(*call)
        builder, (tile, row, samples) = emit.builder, emit.arguments
        found = emit.accumulator(ir.IntType(LANES)(0))
        with emit.loop(_INDEX(0), samples, LANES) as sample:
            lanes = builder.fcmp_unordered("!=", emit.load(tile, row, sample), _ZERO)
            bits = builder.bitcast(lanes, ir.IntType(LANES))
            builder.store(builder.or_(builder.load(found), bits), found)
        return builder.icmp_unsigned("!=", builder.load(found), ir.IntType(LANES)(0))

    return types.boolean(tile, types.int64, types.int64), generate
