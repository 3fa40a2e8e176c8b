"""Array helpers that serve NumPy and JAX alike.

Whatever has the shape of the user's data is written against `namespace`, so that on NumPy input
it compiles nothing, and on traced input it is differentiable. Kernels see padded sizes only.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.threads import one_blas_thread

Array: TypeAlias = jax.Array | np.ndarray
Scalar: TypeAlias = Array | float
Condition: TypeAlias = Array | np.bool_ | bool
T = TypeVar("T")
_FLOAT32_ROOM = 1e30
_HOST_TYPES = (np.ndarray, np.generic, float, int)


def static(**kwargs: Any) -> Any:
    """Declare a field of a `pytree` as part of its structure, not a leaf."""
    return dataclasses.field(metadata={"static": True}, **kwargs)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    """Make a class an immutable dataclass that JAX can trace through."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))


def namespace(*trees: Any) -> Any:
    """`jax.numpy` if any leaf is a JAX array, and `numpy` otherwise."""
    return jnp if _holds(jax.Array, trees) else np


def is_traced(*trees: Any) -> bool:
    return _holds(jax.core.Tracer, trees)


def _holds(kind: type, trees: Any) -> bool:
    # NumPy's types are ruled out first: JAX's own test of a type is many times as slow.
    for leaf in jax.tree_util.tree_leaves(trees):
        if not isinstance(leaf, _HOST_TYPES) and isinstance(leaf, kind):
            return True
    return False


def to_host(array: Any) -> Any:
    """View a JAX array on one CPU as NumPy's. Anything else stays where it is."""
    if isinstance(array, jax.Array) and not is_traced(array):
        devices: set[Any] = array.sharding.device_set
        if len(devices) == 1 and next(iter(devices)).platform == "cpu":
            return np.asarray(array)
    return array


def detach(tree: T) -> T:
    """`stop_gradient` on the tracers alone. Under a plain `grad`, what comes back is concrete."""
    if not is_traced(tree):
        return tree
    return jax.tree.map(lambda x: to_host(jax.lax.stop_gradient(x)) if is_traced(x) else x, tree)


@contextmanager
def concrete_float64() -> Iterator[None]:
    """Run at once and in float64, outside any trace that the caller has open."""
    with jax.core.eval_context(), jax.enable_x64(True), one_blas_thread():
        yield


def precision_of(*inputs: Any) -> AbstractContextManager[None]:
    """The scope of a public call: float64 if its inputs are concrete, and the trace's otherwise."""
    return nullcontext() if is_traced(*inputs) else concrete_float64()


def deliver(result: T) -> T:
    """Give a result the array type in which the caller can use it without losing digits."""
    if is_traced(result):
        return as_jax(result)
    if not jax.enable_x64.value:
        return jax.tree.map(np.asarray, result)
    with jax.core.eval_context():
        return as_jax(result)


def as_jax(tree: T) -> T:
    return jax.tree.map(lambda a: a if isinstance(a, jax.Array) else jax.device_put(a), tree)


def matmul(a: Array, b: Array) -> Array:
    """A product at full precision: GPUs would otherwise round float32 operands to TF32."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a @ b
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def apply(matrix: Array, vectors: Array) -> Array:
    """`matrix` times each vector on the last axis.

    With the matrix on the left, XLA reads it in place. On the right it is repacked on each call,
    which for a few vectors takes as long as the product.
    """
    flat = vectors.reshape(-1, vectors.shape[-1])
    return matmul(matrix, flat.T).T.reshape(*vectors.shape[:-1], len(matrix))


def segment_sum(values: Array, segments: Array, count: int) -> Array:
    """Sum the entries of the last axis that share a segment id."""
    shape = (*values.shape[:-1], count)
    if namespace(values, segments) is np:
        rows = values.reshape(-1, values.shape[-1])
        return np.reshape([np.bincount(segments, row, count) for row in rows], shape)
    return jnp.zeros(shape, values.dtype).at[..., segments].add(values)


def safe_sqrt(x: Scalar) -> Array:
    """A square root whose derivatives at zero are zero."""
    xp = namespace(x)
    return xp.where(x > 0, xp.sqrt(xp.where(x > 0, x, 1)), 0)


def divide(a: Scalar, b: Scalar, otherwise: Scalar = 0.0) -> Array:
    """`a / b` where b is positive, and `otherwise` elsewhere, with finite derivatives."""
    xp = namespace(a, b, otherwise)
    return xp.where(b > 0, a / xp.where(b > 0, b, 1), otherwise)


def within_float32(values: Array) -> Array:
    """Round to float32 without overflow: a row of no weight may be huge, and 0·inf is not 0."""
    return values.clip(-_FLOAT32_ROOM, _FLOAT32_ROOM).astype(np.float32)


def pad(array: Array, size: int, fill: float = 0, axis: int = -1) -> Array:
    """Lengthen one axis to `size`."""
    if array.shape[axis] == size:
        return array
    xp = namespace(array)
    shape = list(array.shape)
    shape[axis] = size - shape[axis]
    return xp.concatenate([array, xp.full(shape, fill, array.dtype)], axis=axis)


def scatter(values: Array, in_use: np.ndarray | None) -> Array:
    """Spread the last axis over the places `in_use`, with zeros between. None means all."""
    if in_use is None:
        return values
    spread = np.zeros((*values.shape[:-1], len(in_use)))
    spread[..., np.flatnonzero(in_use)] = values
    return spread


def aligned_empty(shape: tuple[int, int]) -> np.ndarray:
    """A float64 array on a 64-byte boundary, which JAX can use on a CPU without copying it."""
    spare = np.empty(shape[0] * shape[1] + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + shape[0] * shape[1]].reshape(shape)


def padded_size(size: int, per_octave: int = 2, smallest: int = 16) -> int:
    """Round up to one of a few sizes per doubling, so that similar shapes share a kernel."""
    if size <= smallest:
        return smallest
    unit = max(2 ** (int(size - 1).bit_length() - 1) // per_octave, smallest)
    return int(-(-size // unit) * unit)


def largest(scores: Array, count: int) -> Array:
    """The places of the `count` largest scores, in ascending order of place."""
    return jnp.sort(jax.lax.top_k(scores.astype(jnp.float32), count)[1])


def select(condition: Array, new: T, old: T) -> T:
    """Choose between two pytrees; `condition` is a scalar or spans their leading axes."""

    def choose(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, jnp.ndim(a))), a, b)

    return jax.tree.map(choose, new, old)
