"""The numba decorators that the kernels share, and an intrinsic for prefetching memory."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile a function once for each machine, and free of the GIL so that threads help."""
    return cast(Function, numba.njit(cache=True, nogil=True)(function))


def inlined(function: Function) -> Function:
    """Inline a step of an inner loop, where a call would cost more than the work."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False)(function))


def _prefetch(_: Any, table: Any, row: Any) -> tuple[Any, Callable[..., None]]:
    """Have the processor fetch a row that will be needed soon, instead of waiting for it then."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        number = context.cast(builder, arguments[1], row, numba.intp)
        offset = builder.mul(number, builder.extract_value(array.strides, 0))
        address = cgutils.pointer_add(builder, array.data, offset, ir.PointerType())
        for_writing, keep_close, is_data = (ir.IntType(32)(flag) for flag in (1, 3, 1))
        flags = [for_writing, keep_close, is_data]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *flags]
        )

    return numba.void(table, row), generate


prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
