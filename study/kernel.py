"""How every numba kernel is compiled: once, cached on disk, and with NumPy's rules for division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

Array = NDArray[Any]
Index = Any  # a signed or unsigned integer: kernels index with the latter, which spares a check for negatives
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    import numba

    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For part of a kernel's inner loop, where a call would cost more than the work."""
    import numba

    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
