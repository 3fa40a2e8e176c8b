"""The objective as a smooth function of the coefficients that are off every kink and bound."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array
from jaxreg.problem import Problem


class Face(NamedTuple):
    """The gradient and Hessian on a face, in the variables coef / `scale`.

    `scale` is 0 off the face. On it, it evens out L2 terms that would dwarf the loss's curvature.
    """

    scale: Array
    gradient: Array
    hessian_product: Callable[[Array], Array]


def smooth_gradient(problem: Problem, coef: Array) -> Array:
    """The objective's gradient, which has a meaning on the face of `coef` only."""
    return problem.loss.gradient(coef) + jax.grad(problem.penalty.value)(coef)


def face_at(problem: Problem, coef: Array) -> Face:
    gradient, product = jax.linearize(lambda point: smooth_gradient(problem, point), coef)
    curvature = problem.loss.magnitude * problem.spread**2 + problem.penalty.l2
    scale = jnp.where(problem.penalty.face(coef), jax.lax.rsqrt(curvature), 0)
    scale = jax.lax.stop_gradient(scale)
    return Face(scale, scale * gradient, lambda vector: scale * product(scale * vector))
