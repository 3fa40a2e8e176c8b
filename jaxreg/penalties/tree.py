"""The elastic net over a pytree of parameters: one `Penalty` for each leaf."""

import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, Scalar, is_traced, namespace, pytree, segment_sum
from jaxreg.inputs.options import as_labels
from jaxreg.penalties.base import Penalty
from jaxreg.penalties.elastic_net import ElasticNet
from jaxreg.penalties.group import GroupElasticNet
from jaxreg.solvers.proximal_gradient import Params


@pytree
class TreePenalty:
    """alpha·(l1_ratio·Σ √size·‖group‖ + (1 − l1_ratio)·‖params‖²/2), over what a mask selects."""

    #: In the order of `jax.tree.leaves`. One with groups acts on its leaf flattened.
    penalties: list[Penalty]

    @classmethod
    def of(
        cls, params: Params, alpha: Scalar, l1_ratio: Scalar, mask: Any, feature_groups: Any
    ) -> Self:
        leaves = jax.tree.leaves(params)
        masks = _per_leaf("mask", True if mask is None else mask, params)
        labels = _per_leaf("feature_groups", feature_groups, params)
        l1, l2 = alpha * l1_ratio, alpha * (1 - l1_ratio)
        return cls([_penalty(l1, l2, *each) for each in zip(leaves, masks, labels, strict=True)])

    def map(self, function: Callable[..., Array], params: Params, *others: Params) -> Params:
        """Call `function(penalty, leaf, *other_leaves)`, for a result of each leaf's shape."""

        def of_leaf(penalty: Penalty, *leaves: Array) -> Array:
            laid_out = (_lay_out(penalty, leaf) for leaf in leaves)
            return function(penalty, *laid_out).reshape(jnp.shape(leaves[0]))

        penalties = jax.tree.unflatten(jax.tree.structure(params), self.penalties)
        return jax.tree.map(
            lambda leaf, p, *rest: of_leaf(p, leaf, *rest), params, penalties, *others
        )

    def value(self, params: Params) -> Array:
        terms = self.map(lambda penalty, leaf: penalty.terms(leaf), params)
        return jax.tree.reduce(jnp.add, jax.tree.map(jnp.sum, terms))

    def prox(self, params: Params, step_size: Scalar) -> Params:
        return self.map(lambda penalty, leaf: penalty.prox(leaf, step_size), params)

    def face(self, params: Params) -> Params:
        return self.map(lambda penalty, leaf: penalty.face(leaf), params)


def _lay_out(penalty: Penalty, leaf: Array) -> Array:
    return jnp.ravel(leaf) if isinstance(penalty, GroupElasticNet) else jnp.asarray(leaf)


def _per_leaf(name: str, spec: Any, params: Params) -> list[Any]:
    """What `spec` says of each leaf. It is a prefix of `params`, or a function that gives one."""
    tree: Any = jax.tree.structure(params)
    # A callable pytree, such as an Equinox module of flags, is a value and not a function.
    if callable(spec) and jax.tree.all(jax.tree.map(callable, spec)):
        spec = spec(params)
    try:
        return tree.flatten_up_to(spec)  # Lets a list of labels stand for one leaf.
    except ValueError:
        pass
    try:
        return tree.flatten_up_to(jax.tree.broadcast(spec, params, is_leaf=lambda s: s is None))
    except ValueError as error:
        raise ValueError(
            f"{name} must have the structure of params, or be a prefix of it: {error}"
        ) from error


def _penalty(l1: Scalar, l2: Scalar, leaf: Array, mask: Any, labels: Any) -> Penalty:
    shape, dtype = jnp.shape(leaf), jnp.promote_types(jnp.result_type(leaf), jnp.float32)
    mask = _fitted("mask", mask, shape)
    if mask.dtype != bool:
        raise ValueError(f"mask must hold True or False; got dtype {mask.dtype}.")
    l1, l2 = (jnp.asarray(strength, dtype) * mask for strength in (l1, l2))
    if labels is None:
        return ElasticNet(l1, l2)

    def flat(values: Array) -> Array:
        return namespace(values).broadcast_to(values, shape).ravel()

    groups, count = flat(_group_ids(_fitted("feature_groups", labels, shape))), math.prod(shape)
    size = segment_sum(np.ones(count, dtype), groups, count)[groups]
    if mask.ndim and not is_traced(mask, groups):
        masked = np.bincount(groups, flat(mask))[groups]
        if np.any((masked > 0) & (masked < size)):
            raise ValueError("mask must be equal within each of feature_groups.")
    return GroupElasticNet(flat(l1) * jnp.sqrt(size).astype(dtype), flat(l2), groups=groups)


def _fitted(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """`values` as an array that broadcasts to a leaf's `shape`."""
    array = jnp.asarray(values) if is_traced(values) else np.asarray(values)
    sizes = zip(reversed(array.shape), reversed(shape), strict=False)
    if array.ndim > len(shape) or any(given not in (1, size) for given, size in sizes):
        raise ValueError(
            f"{name} has shape {array.shape}, which does not broadcast to its leaf's, {shape}."
        )
    return array


def _group_ids(labels: Array) -> Array:
    if is_traced(labels):  # As `optax.inject_hyperparams` makes of any array.
        ids = jnp.unique(labels, return_inverse=True, size=labels.size)[1]
    else:
        ids = as_labels("feature_groups", labels.ravel(), labels.size, "entries")
    return ids.reshape(labels.shape)
