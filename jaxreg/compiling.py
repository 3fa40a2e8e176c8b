"""Two ways to use `jax.jit`: for large kernels, and for small steps that NumPy may do."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax

from jaxreg.arrays import is_traced

T = TypeVar("T")

#: A kernel for a CPU takes some 400 memory mappings, Linux allows 65,530, and XLA aborts the
#: process when they run out. JAX's own caches would keep thousands of kernels.
MOST_KERNELS = 80


def kernel(function: Callable[..., T]) -> Callable[..., T]:
    """Compile a function, with its keyword arguments static. Only the latest kernels are kept."""

    @functools.wraps(function)
    def call(*arguments: Any, **static: Hashable) -> T:
        leaves, tree = jax.tree.flatten(arguments)
        signature = tree, *[getattr(leaf, "shape", ()) for leaf in leaves]
        return _compiled(function, signature, **static)(*arguments)

    return call


def fused(function: Callable[..., T]) -> Callable[..., T]:
    """Run as it is on NumPy, and on tracers as one call, since a plain `grad` pays for each."""
    compiled = jax.jit(function)

    @functools.wraps(function)
    def run(*arguments: Any) -> T:
        return (compiled if is_traced(arguments) else function)(*arguments)

    return run


@functools.lru_cache(MOST_KERNELS)
def _compiled(function: Callable[..., T], _: Hashable, **static: Hashable) -> Callable[..., T]:
    # JAX keeps what it compiles for as long as the function lives, so each entry has its own.
    return jax.jit(functools.wraps(function)(functools.partial(function, **static)))
