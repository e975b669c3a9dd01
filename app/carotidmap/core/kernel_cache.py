"""numba's cache of compiled kernels, read without starting its compiler."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):
    """numba's own first imports all that it knows how to compile, which takes longer than mapping a scan.

    Machine code needs only the allocator, unless it hashes, which no kernel does.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
