"""Steps that take several elements at once, on whatever vectors the machine has.

Most runs here are a few vectors long. For those, the set-up and the scalar tail of a loop that LLVM
has vectorised by itself would be most of the cost.

A *lane* is a value of LANE words, and loads and stores are told how many words their run has
left. If those are fewer, the rest of the lane reads as 0, and is not written.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANE = 8
BLOCK = 32

_WORD, _INT = ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, LANE)


class _LaneType(types.Type):  # type: ignore[misc]
    pass


_LANE = _LaneType("lane")
extending.register_model(_LaneType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _load_lane(_typing_context: Any, words: Any, _start: Any, _left: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, left = arguments
        pointer = _element(context, builder, words, array, start, _VECTOR)
        lane = cgutils.alloca_once(builder, _VECTOR)
        with _by_length(builder, left) as (whole, short):
            with whole:
                builder.store(builder.load(pointer, align=8), lane)
            with short:
                rest = _INT(8), _mask(builder, left), _VECTOR(None)
                builder.store(_call(builder, "masked.load.v8i64.p0", _VECTOR, pointer, *rest), lane)
        return builder.load(lane)

    return _LANE(words, types.int64, types.int64), generate


def _store_lane(_typing_context: Any, words: Any, _start: Any, _left: Any, _lane: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        array, start, left, lane = arguments
        pointer = _element(context, builder, words, array, start, _VECTOR)
        with _by_length(builder, left) as (whole, short):
            with whole:
                builder.store(lane, pointer, align=8)
            with short:
                rest = _INT(8), _mask(builder, left)
                _call(builder, "masked.store.v8i64.p0", ir.VoidType(), lane, pointer, *rest)

    return types.none(words, types.int64, types.int64, _LANE), generate


def _count_lane(_typing_context: Any, _lane: Any) -> Any:
    """How many bits are set."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        counts = _call(builder, "ctpop.v8i64", _VECTOR, *arguments)
        return _call(builder, "vector.reduce.add.v8i64", _WORD, counts)

    return types.int64(_LANE), generate


def _both(_typing_context: Any, _left: Any, _right: Any) -> Any:
    """The AND of two lanes."""
    return _LANE(_LANE, _LANE), lambda _context, builder, _sig, lanes: builder.and_(*lanes)


def _is_within(_typing_context: Any, _inner: Any, _outer: Any) -> Any:
    """Whether every bit of the first lane is set in the second."""

    def generate(_context: Any, builder: Any, _signature: Any, lanes: Any) -> Any:
        same = builder.icmp_unsigned("==", builder.and_(*lanes), lanes[0])
        return _call(builder, "vector.reduce.and.v8i1", ir.IntType(1), same)

    return types.boolean(_LANE, _LANE), generate


def _copy_block(_typing_context: Any, target: Any, _at: Any, source: Any, _start: Any) -> Any:
    """Copy BLOCK elements. Both arrays must have that many from there on."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        to = _element(context, builder, target, *arguments[:2])
        origin = _element(context, builder, source, *arguments[2:])
        cgutils.raw_memcpy(builder, to, origin, _WORD(BLOCK), source.dtype.bitwidth // 8)

    return types.none(target, types.int64, source, types.int64), generate


def _prefetch(_typing_context: Any, array: Any, _index: Any) -> Any:
    """Start to load an element into the cache. It need not exist."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = _element(context, builder, array, *arguments)
        _call(builder, "prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(3), _INT(1))

    return types.none(array, types.int64), generate


load_lane, store_lane = map(extending.intrinsic, (_load_lane, _store_lane))
count_lane, both, is_within = map(extending.intrinsic, (_count_lane, _both, _is_within))
copy_block, prefetch = map(extending.intrinsic, (_copy_block, _prefetch))


def _element(
    context: Any, builder: Any, kind: Any, array: Any, index: Any, to: Any = cgutils.int8_t
) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _by_length(builder: Any, left: Any) -> Any:
    """Only a short lane gets a mask, since some machines take masked words one at a time."""
    return builder.if_else(builder.icmp_signed(">=", left, _WORD(LANE)))


def _mask(builder: Any, left: Any) -> Any:
    ones = builder.trunc(builder.sub(builder.shl(_WORD(1), left), _WORD(1)), ir.IntType(LANE))
    return builder.bitcast(ones, ir.VectorType(ir.IntType(1), LANE))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments)
