"""Accept arrays on a mesh with explicit axes, which is what `jax.make_mesh` builds.

There, each slice or sum over sharded rows must say where its result goes. jaxreg leaves that to
the compiler, so a public call sees the same shards on the same mesh with automatic axes.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from jaxreg.arrays import is_traced

T = TypeVar("T")
Arguments = ParamSpec("Arguments")


def on_any_mesh(function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        leaves, tree = jax.tree.flatten((args, kwargs))
        explicit = {i: leaf for i, leaf in enumerate(leaves) if _is_explicit(leaf)}
        if not explicit:
            return function(*args, **kwargs)

        def with_leaves(changed: dict[int, Any]) -> T:
            args, kwargs = jax.tree.unflatten(
                tree, [changed.get(*pair) for pair in enumerate(leaves)]
            )
            return function(*args, **kwargs)

        first = min(explicit.values(), key=is_traced)
        mesh = (jax.typeof(first) if is_traced(first) else first).sharding.mesh
        replicated = NamedSharding(mesh, PartitionSpec())
        if is_traced(leaves):
            # Every tracer has to change mesh, for its derivative to find the way back.
            others = {i: a for i, a in enumerate(leaves) if is_traced(a) and i not in explicit}
            crossing = explicit | jax.sharding.reshard(others, replicated)
            return jax.sharding.auto_axes(with_leaves, out_sharding=replicated)(crossing)

        def put_back(leaf: Any) -> Any:
            return jax.device_put(leaf, replicated) if isinstance(leaf, jax.Array) else leaf

        with jax.core.eval_context(), jax.set_mesh(_automatic(mesh)):
            result = with_leaves(jax.tree.map(_with_automatic_axes, explicit))
        return jax.tree.map(put_back, result)

    return call


def _is_explicit(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and bool(jax.typeof(leaf).sharding.mesh.explicit_axes)


def _automatic(mesh: Any) -> Any:
    return mesh.update(axis_types=(AxisType.Auto,) * len(mesh.axis_names))


def _with_automatic_axes(array: Any) -> jax.Array:
    return jax.device_put(array, array.sharding.update(mesh=_automatic(array.sharding.mesh)))
