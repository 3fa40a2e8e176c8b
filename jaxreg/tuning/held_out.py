"""The held-out loss as a function of the penalty, and its gradient by the adjoint method.

`jax.grad` of `cross_validate` gives the same numbers, but would standardise every fold, and
trace and transpose the derivative rule, at each step. Here only the penalty changes.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg import compiling, implicit, schedule
from jaxreg.arrays import Array, pad
from jaxreg.design import product
from jaxreg.families import Family
from jaxreg.grids import largest_alpha
from jaxreg.metrics import Metric
from jaxreg.model import Model, lanes_of
from jaxreg.problem import Lanes, Problem
from jaxreg.problem.scaling import Units
from jaxreg.schedule import plan
from jaxreg.tuning.space import Point
from jaxreg.tuning.splits import Split

#: The gap bounds the objective, but a held-out loss is only as good as the coefficients.
_FINE_GAP = 1e-8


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
        used = np.flatnonzero(problem.penalty.in_use(coef))
        size = plan.working_size(len(used), coef.shape[1])
        on_face = (pad(np.asarray(array)[:, used], size) for array in (coef, coef_bar))
        found = _adjoint(problem.take(used, size), lanes, *on_face)
        slopes[:, used] = np.asarray(found)[:, : len(used)]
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


@compiling.kernel
def _adjoint(problem: Problem, lanes: Lanes, coef: Array, coef_bar: Array) -> Array:
    """The derivative rule transposed, from coefficients to the penalty's log-strengths."""
    ones: Array = jnp.ones((2, coef.shape[1]))

    def pose(multiples: Array) -> tuple[Problem, Lanes]:
        return dataclasses.replace(problem, penalty=problem.penalty.scaled(*multiples)), lanes

    def move(change: Array) -> Array:
        def differentiate(function: Callable[[Array], Any]) -> Any:
            return jax.jvp(function, (ones,), (change,), has_aux=True)[1:]

        return implicit.tangents(pose, differentiate, coef[None, None])[0][0, 0]

    return jax.vjp(move, ones)[1](coef_bar)[0]
