"""Whether a problem has an optimum at all. Under separation the gap closes, but there is none."""

import dataclasses

import jax.numpy as jnp

from jaxreg.arrays import Array
from jaxreg.problem import Problem, RowLoss
from jaxreg.solvers.face import face_at
from jaxreg.solvers.linear import conjugate_residuals


def has_optimum(problem: Problem, coef: Array) -> Array:
    """Look for a proof, starting from a `coef` whose gap has closed.

    An optimum exists just if some means strictly inside their range leave a residual orthogonal
    to the unpenalised columns. So draw the fitted means in from the edge, restore orthogonality
    by one linearised Newton step, and see whether that puts any of them back on the edge.
    """
    loss, penalty = problem.loss, problem.penalty
    assert isinstance(loss, RowLoss)
    family = loss.family
    eta = family.moderate(loss.predictor(coef), -0.5 * jnp.log(jnp.finfo(coef.dtype).eps))
    unchecked = (penalty.l1 == 0) & (penalty.l2 == 0) & penalty.face(coef)
    if penalty.low is not None and penalty.high is not None:
        unchecked &= jnp.isinf(penalty.high - penalty.low)
    at_eta = dataclasses.replace(
        problem,
        loss=dataclasses.replace(loss, offset=eta),
        penalty=dataclasses.replace(penalty, low=None, high=None).pinned(unchecked),
    )
    face = face_at(at_eta, jnp.zeros_like(coef))
    step = conjugate_residuals(face.hessian_product, face.gradient, 0.0, 20 * unchecked.sum())
    mean = family.mean(eta)
    restored = mean - family.hessian_product(eta, loss.X.dot(face.scale * step))
    return jnp.all((family.variance(restored) > 0.1 * family.variance(mean)) | (loss.weights == 0))
