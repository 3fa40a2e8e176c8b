"""`jax.jit` for the large kernels, of which a process must not keep too many.

A kernel for a CPU takes some 400 memory mappings, Linux allows 65,530, and XLA aborts the process
when they run out. JAX's own caches hold thousands of kernels, so only the latest are kept here.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax

T = TypeVar("T")

MOST_KERNELS = 80


def kernel(function: Callable[..., T]) -> Callable[..., T]:
    """Compile a function, with its keyword arguments static."""

    @functools.wraps(function)
    def call(*arguments: Any, **static: Hashable) -> T:
        leaves, tree = jax.tree.flatten(arguments)
        signature = tree, *[getattr(leaf, "shape", ()) for leaf in leaves]
        return _compiled(function, signature, **static)(*arguments)

    return call


@functools.lru_cache(MOST_KERNELS)
def _compiled(function: Callable[..., T], _: Hashable, **static: Hashable) -> Callable[..., T]:
    # JAX keeps what it compiles for as long as the function lives, so each entry has its own.
    return jax.jit(functools.wraps(function)(functools.partial(function, **static)))
