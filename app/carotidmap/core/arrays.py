"""Array types, small sums on them, and the one way that numerical kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[np.bool_]

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

bytes(30 << 20)  # once glibc has freed so large a block, it stops asking for fresh pages for every array


def kernel(function: Kernel) -> Kernel:
    """Compile with numba, cached on disk. The GIL is released, so the window stays live.

    A kernel is inlined in those that call it, which spares counting the references to its arrays.
    """
    import numba

    from carotidmap.core.kernel_cache import KernelCache

    compiled: Any = numba.njit(nogil=True, error_model="numpy", forceinline=True)(function)
    with suppress(RuntimeError):  # with nowhere to write, each run compiles it again
        compiled._cache = KernelCache(function)
    return cast(Kernel, compiled)


def unit(vectors: Floats) -> Floats:
    """Scale to length one along the last axis; zero vectors stay zero."""
    return vectors / np.maximum(length(vectors), 1e-30)[..., None]


def nanmean(values: Floats, axis: int = 0) -> Floats:
    """Mean of the finite values along an axis; NaN, with no warning, where there are none."""
    known = np.isfinite(values)
    count = known.sum(axis)
    return np.where(count > 0, np.where(known, values, 0).sum(axis) / np.maximum(count, 1), np.nan)


def dot(first: Floats, second: Floats) -> Floats:
    """Scalar product along the last axis."""
    return np.einsum("...i,...i->...", first, second)


def length(vectors: Floats) -> Floats:
    """Along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def robust_sd(values: Floats) -> float:
    """The standard deviation that the median absolute deviation of finite values implies."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def extreme(values: Floats) -> int | None:
    """The place of the value that is furthest from zero; None if none is known."""
    return int(np.nanargmax(np.abs(values))) if np.isfinite(values).any() else None
