"""Sixteen floats that a kernel adds and multiplies as one value, in whatever vector registers the processor has.

numba vectorizes a loop, but sends its sums through memory at every turn. A sum of these stays in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16
type Lanes = Any
intrinsic: Callable[[Any], Callable[..., Lanes]] = extending.intrinsic  # a caller leaves out the first argument


class _LanesType(types.Type):
    pass


_LANES, _VECTOR = _LanesType("lanes"), ir.VectorType(ir.FloatType(), LANES)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    indices = cgutils.unpack_tuple(builder, values[1])
    first = cgutils.get_item_pointer(context, builder, kinds[0], array, indices)
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kinds[0].dtype), LANES).as_pointer())


@intrinsic
def load(_typing: Any, array: Any, at: Any) -> Any:
    """`array[at]` and the items after it, of float32 or int16. Nothing checks that the row is long enough."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = builder.load(_address(context, builder, signature.args, values), align=1)
        return items if array.dtype == types.float32 else builder.sitofp(items, _VECTOR)

    return (_LANES(array, at), build) if array.layout == "C" and array.dtype in (types.float32, types.int16) else None


@intrinsic
def store(_typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature.args, values), align=1)

    return (types.void(array, at, lanes), build) if array.layout == "C" and array.dtype == types.float32 else None


@intrinsic
def same(_typing: Any, _value: Any) -> Any:
    """One value in every lane."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float32), build


@intrinsic
def larger(_typing: Any, _left: Any, _right: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, both: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *both), *both)

    return _LANES(_LANES, _LANES), build


def _define(instruction: str, operation: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        return _LANES(left, right), lambda _context, builder, _signature, both: getattr(builder, instruction)(*both)

    overload(operation, inline="always")(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define("fadd", operator.add)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
