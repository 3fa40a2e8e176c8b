"""Unpenalised columns that are nearly, but not quite, collinear.

A gradient at rounding level proves little along a direction whose curvature is below rounding
too, so such fits are made again in an orthonormal basis of those columns. Exact collinearity is
harmless, since there is nothing to gain along it.
"""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

from jaxreg import schedule
from jaxreg.arrays import Array, is_traced, namespace
from jaxreg.design import DenseColumns, DenseDesign
from jaxreg.problem import GramLoss, Lanes
from jaxreg.problem.scaling import Scaled
from jaxreg.schedule import Settings, Solution

#: Singular values, as shares of the largest, that count as zero, and that need no new basis.
_EXACT, _RESOLVED = 1e-13, 1e-4
#: Past this, a gap from the original columns is void.
_TRUSTED_CONDITION = 1e7
_NO_PENALTY = 1e-14
_MOST_ENTRIES = 2**27
_ROUNDING = 4 * np.finfo(float).eps


class _Basis(NamedTuple):
    features: np.ndarray
    #: The features' columns times this matrix are orthonormal, or zero.
    mixing: np.ndarray
    condition: float


def resolved(scaled: Scaled, lanes: Lanes, solution: Solution, settings: Settings) -> Solution:
    """Refit the lanes that leave such columns unpenalised, if the data are concrete on the host."""
    if is_traced(solution):
        return solution
    penalty = scaled.problem.penalty
    strength, factor = np.asarray(lanes.l1 + lanes.l2), np.asarray(penalty.l1 + penalty.l2)
    few = np.count_nonzero(strength.min() * factor < _NO_PENALTY) < 2 + scaled.rows.X.intercept
    if few or namespace(scaled.rows) is not np:
        return solution
    solution, unpenalised = solution.widened(), strength[..., None] * factor < _NO_PENALTY
    if lanes.support is not None:
        unpenalised &= np.all(lanes.support, axis=-2)
    held = _is_held(scaled, solution.coef, unpenalised)
    free, gap = unpenalised & ~held, np.asarray(solution.gap)
    for mask in {mask.tobytes(): mask for mask in free.reshape(strength.size, -1)}.values():
        if (basis := _basis(scaled, np.flatnonzero(mask))) is None:
            continue
        which = (free == mask).all(axis=-1)
        if basis.condition > _TRUSTED_CONDITION:
            gap[which] = np.abs(solution.objective[which]) / scaled.problem.unit
        which &= ~(gap <= settings.tol)
        chosen = jax.tree.map(lambda field, which=which: np.asarray(field)[which][None], lanes)
        if which.any() and (refit := _refit(scaled, chosen, basis, settings)) is not None:
            # A refit had no bounds on the basis, and no basis for the features that bounds held.
            let_go = held[which] & ~_is_held(scaled, refit.coef, held[which][None])
            feasible = (penalty.clip(refit.coef) == refit.coef).all(axis=(-2, -1))
            _adopt(solution, which, refit, feasible & ~let_go.any(axis=-1))
    return solution


def _is_held(scaled: Scaled, coef: Array, unpenalised: np.ndarray) -> np.ndarray:
    """Per lane, the `unpenalised` features pressed against a bound by more than rounding error."""
    penalty, held = scaled.problem.penalty, np.zeros(unpenalised.shape, bool)
    if penalty.low is None or penalty.high is None:
        return held
    features = np.flatnonzero(coef.any(axis=(0, 1, 2)) | unpenalised.any(axis=(0, 1)))
    if not features.size:
        return held
    loss, coef = scaled.problem.loss.take(features, len(features)), coef[..., features]
    low, high = np.asarray(penalty.low)[features], np.asarray(penalty.high)[features]
    gradient = np.asarray(loss.gradient(coef))
    size = float(loss.magnitude) * (1 + np.abs(coef).sum(axis=(-2, -1), keepdims=True))
    noise = 100 * _ROUNDING * size
    pressed = ((coef == low) & (gradient > noise)) | ((coef == high) & (-gradient > noise))
    held[..., features] = np.all(pressed | (low == high), axis=-2)
    return held & unpenalised


def _basis(scaled: Scaled, features: np.ndarray) -> _Basis | None:
    """None if the columns will do as they are, or are too large to tell."""
    loss, rows = scaled.problem.loss, scaled.rows.rows
    spread = scaled.problem.spread[features]
    if len(features) < 2 or rows * len(features) > _MOST_ENTRIES:
        return None
    if isinstance(loss, GramLoss):
        gram = loss.gram[np.ix_(features, features)] / np.outer(spread, spread)
        squares = np.linalg.eigvalsh(gram)
        if squares[0] > _RESOLVED**2 * squares[-1]:
            return None
    columns = scaled.rows.X.take(features, len(features), rows)
    if not isinstance(columns, DenseColumns):
        return None
    root = columns.values * np.sqrt(scaled.rows.weights)[:, None] / spread
    _, values, vectors = np.linalg.svd(np.linalg.qr(root, mode="r"), full_matrices=False)
    values = values[values > _EXACT * values[0]]
    if not values.size or values[-1] > _RESOLVED * values[0]:
        return None
    mixing = np.zeros((len(features), len(features)))
    mixing[:, : len(values)] = vectors[: len(values)].T / values / spread[:, None]
    return _Basis(features, mixing, values[0] / values[-1])


def _refit(scaled: Scaled, lanes: Lanes, basis: _Basis, settings: Settings) -> Solution | None:
    """Solve with the basis in place of its features and without their bounds, and map back."""
    problem, (rows, count) = scaled.problem, scaled.rows.X.shape
    if settings.method in ("ista", "fista") or rows * count > _MOST_ENTRIES:
        return None
    columns = scaled.rows.X.take(np.arange(count), count, rows)
    if not isinstance(columns, DenseColumns):
        return None
    X, mixed = np.asarray(columns.values), np.isin(np.arange(count), basis.features)
    X[:, mixed] = X[:, mixed] @ basis.mixing
    design = DenseDesign(X, np.zeros(count), np.zeros(count), np.ones(count))
    penalty = problem.penalty
    if penalty.low is not None and penalty.high is not None:
        low, high = np.where(mixed, -np.inf, penalty.low), np.where(mixed, np.inf, penalty.high)
        penalty = dataclasses.replace(penalty, low=low, high=high)
    rebased = dataclasses.replace(
        problem,
        loss=dataclasses.replace(scaled.rows, X=design),
        penalty=penalty.scaled(~mixed, ~mixed),
        spread=np.where(mixed, 1, problem.spread),
    )
    start = penalty.clip(np.zeros(problem.loss.shape))
    solution = schedule.solve(rebased, lanes, start, settings).widened()
    coef = np.asarray(solution.coef)
    coef[..., mixed] = coef[..., mixed] @ basis.mixing.T
    # The basis is exact for columns a rounding error away, which huge coefficients magnify.
    size = _ROUNDING * np.abs(coef * (problem.spread + _offsets(scaled))).sum(axis=(-2, -1))
    magnitude, loss = float(scaled.rows.magnitude), np.abs(solution.loss)
    error = size * (np.sqrt(2 * magnitude * loss) + magnitude * size)
    error += (_ROUNDING * basis.condition) ** 2 * loss
    # A penalty too small to matter to the solver may still matter to such coefficients.
    neglected = problem.penalty.scaled(
        mixed * lanes.l1[..., None, None], mixed * lanes.l2[..., None, None]
    )
    extra = neglected.terms(coef).sum(axis=(-2, -1))
    gap = solution.gap + (error + extra) / problem.unit
    return solution._replace(gap=gap, objective=solution.objective + extra)


def _offsets(scaled: Scaled) -> Array:
    """The columns' means at unit scale, less what averaging over rows takes off their rounding."""
    units = scaled.units
    means = np.append(np.zeros(int(units.leading_intercept)), units.centre / units.scale)
    return np.abs(means) / np.sqrt(scaled.rows.rows)


def _adopt(solution: Solution, which: np.ndarray, refit: Solution, sound: np.ndarray) -> None:
    """Overwrite the lanes `which` with their refits, where those are `sound`."""
    taken = which.copy()
    taken[which] = sound[0]
    for old, new in zip(jax.tree.leaves(solution), jax.tree.leaves(refit), strict=True):
        old[taken] = new[sound]
