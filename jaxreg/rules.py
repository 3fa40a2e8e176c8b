"""`jax.custom_jvp` for functions of pytrees that hold more than JAX arrays."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
from jax.custom_derivatives import SymbolicZero

from jaxreg.arrays import Array, as_jax, is_traced

T = TypeVar("T")
#: Maps a function of the inputs, which returns (value, extra), to (value's tangent, extra).
Differentiate = Callable[[Callable[[T], tuple[Any, Any]]], tuple[Any, Any]]


def with_rule(
    function: Callable[[T], Any], rule: Callable[[T, Differentiate[T]], tuple[Any, Any]], inputs: T
) -> Any:
    """Call `function(inputs)`, with `rule` giving its value and tangent under differentiation.

    Only tracers pass through JAX, so NumPy data keep their precision and SciPy's are allowed.
    """
    leaves, tree = jax.tree.flatten(inputs)
    traced = [i for i, leaf in enumerate(leaves) if is_traced(leaf)]
    if not traced:
        return function(inputs)
    constants = [None if is_traced(leaf) else leaf for leaf in leaves]

    def rebuild(values: Sequence[Array]) -> T:
        known = dict(zip(traced, values, strict=True))
        return jax.tree.unflatten(tree, [known.get(i, leaf) for i, leaf in enumerate(constants)])

    @jax.custom_jvp
    def call(*values: Array) -> Any:
        return as_jax(function(rebuild(values)))

    def call_jvp(values: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        moving = {i: dot for i, dot in enumerate(tangents) if not isinstance(dot, SymbolicZero)}

        def differentiate(other: Callable[[T], tuple[Any, Any]]) -> tuple[Any, Any]:
            def of_moving(moved: dict[int, Array]) -> Any:
                return other(rebuild([moved.get(i, value) for i, value in enumerate(values)]))

            point = {i: values[i] for i in moving}
            return jax.jvp(of_moving, (point,), (moving,), has_aux=True)[1:]

        return rule(rebuild(values), differentiate)

    call.defjvp(call_jvp, symbolic_zeros=True)
    return call(*(leaves[i] for i in traced))
