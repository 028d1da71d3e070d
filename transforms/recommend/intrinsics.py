"""What kernels need of the processor and Numba does not offer."""

from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from liftmark.transforms.recommend.measures import Formula

_FORMULA = numba.float64(*[numba.float64] * 5)


@intrinsic  # type: ignore[untyped-decorator]
def add_pair(typing: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add to `array[index]` and to the float after it, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        kind = ir.VectorType(ir.DoubleType(), 2)
        place = builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())
        pair = kind(None)
        for lane, value in enumerate(arguments[2:]):
            pair = builder.insert_element(pair, value, ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(place, align=8), pair), place, align=8)

    return numba.void(array, numba.uint64, numba.float64, numba.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def call_formula(
    typing: Any, address: Any, shared: Any, own: Any, other: Any, total: Any, asymmetry: Any
) -> Any:
    """Call a measure by its address, so that one compiled kernel serves all of them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 5)
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return numba.float64(numba.intp, *_FORMULA.args), generate


@cache
def compiled(formula: Formula) -> Any:
    """A measure as machine code. Its `address` is what `call_formula` takes."""
    try:
        return numba.cfunc(_FORMULA, cache=True, error_model="numpy")(formula)
    except RuntimeError:  # There is nowhere to keep the cache.
        return numba.cfunc(_FORMULA, error_model="numpy")(formula)
