"""The held-out loss as a function of the penalty, and its gradient by the adjoint method.

`jax.grad` of `cross_validate` gives the same numbers, but would standardise every fold, and
trace and transpose the derivative rule, at each step. Here only the penalty changes.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg import schedule
from jaxreg.arrays import Array, pad
from jaxreg.design import product
from jaxreg.families import Family
from jaxreg.grids import largest_alpha
from jaxreg.metrics import Metric
from jaxreg.model import Model, lanes_of
from jaxreg.problem import Lanes, Problem
from jaxreg.problem.scaling import Units
from jaxreg.schedule import plan
from jaxreg.solvers.face import face_at
from jaxreg.solvers.linear import conjugate_residuals
from jaxreg.tuning.space import Point
from jaxreg.tuning.splits import Split

#: The gap bounds the objective, but a held-out loss is only as good as the coefficients.
_FINE_GAP = 1e-8
_ADJOINT_TOL = 1e-6


class Score(NamedTuple):
    loss: float
    #: Shape (2, features): derivatives in the logarithm of each feature's L1 and L2 strength.
    slopes: np.ndarray
    #: The worst among the splits' fits; infinite if one has no optimum.
    gap: float
    #: Each split's fit at unit scale, for the next to start from.
    coefs: list[Array]


class HeldOutLoss:
    """The mean of a metric over splits, weighted as `cross_validate` weights its folds."""

    def __init__(self, splits: list[Split], metric: Metric) -> None:
        self.splits, self.metric = splits, metric
        weights = np.array([split.held_out.weights.sum() for split in splits])
        self.shares = weights / weights.sum()

    def __call__(self, point: Point, near: Score | None, *, with_slopes: bool) -> Score:
        starts = [split.model.start for split in self.splits] if near is None else near.coefs
        losses, slopes, gaps, coefs = zip(
            *(
                _score(split, self.metric, point, start, with_slopes)
                for split, start in zip(self.splits, starts, strict=True)
            ),
            strict=True,
        )
        slope = np.tensordot(self.shares, slopes, 1)
        return Score(float(self.shares @ losses), slope, max(gaps), list(coefs))

    def largest_alpha(self, point: Point) -> float:
        """The alpha from which on no split's fit changes, so that the loss is flat."""
        ratio = np.full((1, 1), point.l1_ratio)
        return max(
            largest_alpha(reweighted(split.model, point), ratio, *baseline[:2]).item()
            for split, baseline in zip(self.splits, self._baselines, strict=True)
        )

    @functools.cached_property
    def _baselines(self) -> list[tuple[Array, Array, Array]]:
        return [split.model.baseline() for split in self.splits]


def reweighted(model: Model, point: Point) -> Model:
    """The model with the penalty factors of `point`."""
    scaled, problem = model.scaled, model.scaled.problem
    multiple = np.append(np.ones(int(scaled.units.leading_intercept)), point.multiple)
    problem = dataclasses.replace(problem, penalty=problem.penalty.scaled(multiple, multiple))
    return dataclasses.replace(model, scaled=dataclasses.replace(scaled, problem=problem))


def _score(
    split: Split, metric: Metric, point: Point, start: Array, with_slopes: bool
) -> tuple[float, np.ndarray, float, Array]:
    model, rows = reweighted(split.model, point), split.held_out
    problem, units, settings = model.scaled.problem, model.scaled.units, model.settings
    if with_slopes:
        settings = dataclasses.replace(settings, tol=min(settings.tol, _FINE_GAP))
    lanes = lanes_of(np.full((1, 1), point.alpha), np.full((1, 1), point.l1_ratio))
    solution = schedule.solve(problem, lanes, start, settings)
    coef, gap = solution.coef[0, 0], solution.gap.item() if solution.exists.item() else np.inf

    user_coef, intercept = units.to_user(coef)
    eta = product(rows.X, np.asarray(user_coef)) + np.asarray(intercept)[:, None] + rows.offset
    weights = rows.weights / rows.weights.sum()
    loss, eta_bar = jax.device_get(
        _metric_and_gradient(metric, model.data.family, rows.y, eta, weights)
    )
    slopes = np.zeros((2, coef.shape[1]))
    if with_slopes:
        coef_bar = _to_unit_scale(units, coef, product(rows.X.T, eta_bar), eta_bar.sum(axis=1))
        penalty = problem.penalty
        used = np.flatnonzero(penalty.share(1.0 * (coef.any(axis=0) | (penalty.l1 == 0))))
        size = plan.working_size(len(used), coef.shape[1])
        restricted = problem.take(used, size).at(Lanes(lanes.l1[0, 0], lanes.l2[0, 0]))
        on_face = (pad(np.asarray(array)[:, used], size) for array in (coef, coef_bar))
        slopes[:, used] = np.asarray(_adjoint(restricted, *on_face))[:, : len(used)]
    return float(loss), slopes[:, int(units.leading_intercept) :], gap, coef


@functools.partial(jax.jit, static_argnames=("metric", "family"))
def _metric_and_gradient(
    metric: Metric, family: Family, y: Array, eta: Array, weights: Array
) -> tuple[Array, Array]:
    try:
        return jax.value_and_grad(lambda eta: metric(family, y, eta, weights))(eta)
    except jax.errors.JAXTypeError as error:
        raise ValueError("metric must be written in JAX, for tune to differentiate it.") from error


@jax.jit
def _to_unit_scale(units: Units, coef: Array, coef_bar: Array, intercept_bar: Array) -> Array:
    return jax.vjp(units.to_user, coef)[1]((coef_bar, intercept_bar))[0]


@jax.jit
def _adjoint(problem: Problem, coef: Array, coef_bar: Array) -> Array:
    """The transpose of the derivative rule, from coefficients to the penalty's log-strengths."""
    face = face_at(problem, coef)
    budget = 100 + 20 * jnp.count_nonzero(face.scale)
    adjoint = face.scale * conjugate_residuals(
        face.hessian_product, face.scale * coef_bar, _ADJOINT_TOL, budget
    )

    def pressure(multiples: Array) -> Array:
        return -jnp.sum(adjoint * jax.grad(problem.penalty.scaled(*multiples).value)(coef))

    return jax.grad(pressure)(jnp.ones((2, coef.shape[1])))
