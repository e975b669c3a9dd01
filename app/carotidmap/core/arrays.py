"""Array type names, and the one way that numerical kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[np.bool_]

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def kernel(function: Kernel) -> Kernel:
    """Compile with numba, cached on disk. The GIL is released, so the window stays live."""
    import numba

    return cast(Kernel, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def unit(vectors: Floats) -> Floats:
    """Scale to length one along the last axis; zero vectors stay zero."""
    length = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(length, 1e-30)[..., None]


def transform(matrix: Floats, points: Floats) -> Floats:
    """Apply a 4 × 4 matrix to points (..., 3)."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def known_mean(values: Floats, axis: int = 0) -> Floats:
    """Mean of the finite values along an axis; NaN, with no warning, where there are none."""
    known = np.isfinite(values)
    count = known.sum(axis)
    return np.where(count > 0, np.where(known, values, 0).sum(axis) / np.maximum(count, 1), np.nan)
