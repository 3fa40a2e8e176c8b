"""The fits that others are measured from: the null model, and the fit at an infinite alpha."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxreg import implicit
from jaxreg.arrays import Array, detach, is_traced, namespace, pad
from jaxreg.problem import GramLoss, Lanes, Problem
from jaxreg.problem.data import Data
from jaxreg.problem.scaling import Scaled
from jaxreg.schedule import Settings, Solution

_MOST_STEPS = 200


class Baseline(NamedTuple):
    """A fit at unit scale, with minus the loss's gradient there, and the loss."""

    coef: Array
    dual: Array
    loss: Array


def with_fitted_null(data: Data, scaled: Scaled) -> Scaled:
    """Start from the null model where, with an offset, its intercept has no closed form."""
    if data.offset is None or not scaled.units.leading_intercept:
        return scaled
    problem = scaled.problem
    unbounded = dataclasses.replace(problem.penalty, low=None, high=None)
    is_intercept = np.arange(problem.loss.shape[1]) == 0
    null = _fit_only(
        is_intercept, dataclasses.replace(problem, penalty=unbounded), scaled.start, data
    )
    loss = detach(null.loss[0, 0])
    xp = namespace(loss, problem.unit)
    # A null model that fits to rounding leaves gaps absolute, as one that fits exactly does.
    exact = loss <= 64 * xp.finfo(loss.dtype).eps * xp.maximum(problem.unit, 1)
    problem = dataclasses.replace(problem, unit=xp.where(exact, 1, loss))
    return dataclasses.replace(
        scaled, problem=problem, start=detach(null.coef[0, 0]), start_loss=null.loss[0, 0]
    )


def baseline(data: Data, scaled: Scaled) -> Baseline:
    """The fit of the unpenalised features, with the others as near zero as their bounds allow."""
    loss, penalty = scaled.problem.loss, detach(scaled.problem.penalty)
    xp = namespace(penalty)
    unpenalised = xp.equal(penalty.l2, 0)
    in_use = unpenalised | (penalty.clip(xp.zeros(unpenalised.shape)) != 0)
    used = np.arange(len(in_use)) if is_traced(in_use) else np.flatnonzero(in_use)
    leading = scaled.units.leading_intercept
    if len(used) == leading and (loss.quadratic or (leading and data.offset is None)):
        return Baseline(scaled.start, scaled.cross, scaled.start_loss)
    solution = _fit_only(unpenalised, scaled.problem, scaled.start, data)
    coef = solution.coef[0, 0]
    if isinstance(loss, GramLoss):
        return Baseline(coef, -loss.gradient(coef), solution.loss[0, 0])
    loss = scaled.rows
    size = len(used) + 1
    eta = loss.take(used, size).predictor(pad(coef[:, used], size))[:, : loss.rows]
    dual = loss.X.correlate(loss.weights * (loss.y - loss.family.mean(eta)))
    return Baseline(coef, dual, solution.loss[0, 0])


def _fit_only(movable: Array, problem: Problem, start: Array, data: Data) -> Solution:
    """Fit the `movable` features without penalty, to the last digit."""
    support = namespace(movable).broadcast_to(movable, (1, 1, *problem.loss.shape))
    lanes = Lanes(np.zeros((1, 1)), np.zeros((1, 1)), support)
    settings = Settings(0.0, _MOST_STEPS * data.valid, "newton")
    # The gap closes with half the digits right, and one more Newton step doubles them.
    rough = implicit.solve(detach(problem), lanes, start, settings)
    return implicit.solve(problem, lanes, rough.coef, settings)
