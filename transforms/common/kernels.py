"""The one way that inner loops are compiled, and what all of them share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from liftmark.transforms.common.kernel_cache import KernelCache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, so that shards run on plain threads.

    Numba caches beside the source, or in the user's cache folder where that is read-only.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    compiled._cache = KernelCache(compiled)
    return cast(Function, compiled)


def read_only(array: Array) -> Array:
    """Numba compiles anew for a writable array, so kernels get their inputs like this."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]`. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.gep(data, [context.cast(builder, arguments[1], index, numba.intp)])
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [builder.bitcast(place, pointer), word(0), word(3), word(1)])

    return numba.void(array, index), generate
