"""Whether a problem has an optimum at all. Under separation the gap closes, but there is none."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array
from jaxreg.problem import Problem, RowLoss
from jaxreg.solvers.face import face_at
from jaxreg.solvers.linear import conjugate_residuals

_MOST_STEPS = 20


def has_optimum(problem: Problem, coef: Array) -> Array:
    """Look for a proof, starting from a `coef` whose gap has closed.

    An optimum exists just if some means strictly inside their range leave a residual orthogonal
    to the unpenalised columns. So draw the fitted means in from the edge, restore orthogonality
    by one linearised Newton step, and see whether that puts any of them back on the edge.
    """
    loss, penalty = problem.loss, problem.penalty
    assert isinstance(loss, RowLoss)
    family, limit = loss.family, -0.5 * jnp.log(jnp.finfo(coef.dtype).eps)
    unchecked = (penalty.l1 == 0) & (penalty.l2 == 0) & penalty.face(coef)
    if penalty.low is not None and penalty.high is not None:
        unchecked &= jnp.isinf(penalty.high - penalty.low)
    penalty = dataclasses.replace(penalty, low=None, high=None).pinned(unchecked)
    # Penalised features alone may put the means on the edge. Newton's method then starts anew.
    neutral = family.link((loss.y + (loss.weights * loss.y).sum(axis=-1, keepdims=True)) / 2)

    def attempt(search: tuple[Any, ...]) -> tuple[Any, ...]:
        eta, _, count = search
        eta = family.moderate(eta, limit)
        at_eta = dataclasses.replace(loss, offset=eta)
        face = face_at(dataclasses.replace(problem, loss=at_eta, penalty=penalty), 0 * coef)
        step = conjugate_residuals(face.hessian_product, face.gradient, 0.0, 20 * unchecked.sum())
        change, mean = loss.X.dot(face.scale * step), family.mean(eta)
        restored = mean - family.hessian_product(eta, change)
        inside = (family.variance(restored) > 0.1 * family.variance(mean)) | (loss.weights == 0)
        return jnp.where(count > 0, eta - change, neutral), inside.all(), count + 1

    first: tuple[Any, ...] = (loss.predictor(coef), jnp.asarray(False), 0)
    return jax.lax.while_loop(lambda s: ~s[1] & (s[2] < _MOST_STEPS), attempt, first)[1]
