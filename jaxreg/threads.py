"""Share the host's cores between NumPy and XLA.

BLAS threads spin for some 30 ms after each call, and XLA kernels that run meanwhile take up to
three times as long. So a fit holds BLAS to one thread, and spreads large products by hand.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

#: Multiplications that take about as long as starting a thread.
_WORK_PER_THREAD = 2**24
_CORES = min(os.cpu_count() or 1, 16)


class _BlasLimit:
    """The limit is process-wide, so the first fit to start sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = threading.Lock(), 0, ExitStack()

    @functools.cached_property
    def _blas(self) -> ThreadpoolController:
        import scipy.linalg  # noqa: F401  JAX's LAPACK is SciPy's, which must be loaded to be found.

        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(self._blas.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _BlasLimit().held


def in_parallel(function: Callable[[slice], T], length: int, work: int) -> list[T]:
    """Apply a NumPy function to slices that cover `length`, on as many cores as `work` repays."""
    count = min(_CORES, work // _WORK_PER_THREAD, length)
    if count < 2:
        return [function(slice(0, length))]
    edges = np.linspace(0, length, count + 1).astype(int)
    first, *others = map(slice, edges[:-1], edges[1:])
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(function, part) for part in others]
        return [function(first), *(future.result() for future in futures)]


def steps(part: slice, step: int) -> Iterator[slice]:
    """Cut a slice into pieces of about `step`."""
    step = max(step, 1)
    return (
        slice(start, min(start + step, part.stop)) for start in range(part.start, part.stop, step)
    )
