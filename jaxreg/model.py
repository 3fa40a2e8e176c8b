"""From checked input to fits in the user's units: the steps that every public call shares."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxreg import implicit
from jaxreg.arrays import Array, detach, divide, is_traced, namespace, pytree, scatter, static
from jaxreg.baseline import Baseline, baseline, with_fitted_null
from jaxreg.collinearity import resolved
from jaxreg.inputs.matrix import check_moments, check_size
from jaxreg.inputs.options import Request
from jaxreg.inputs.values import Checks, as_real
from jaxreg.penalties import Penalty
from jaxreg.problem import Lanes, scaling
from jaxreg.problem.data import Data
from jaxreg.problem.scaling import Scaled, Summary
from jaxreg.results import Fit, Path
from jaxreg.schedule import Settings, Solution


@pytree
class Model:
    """A problem that is ready to be solved at any (alpha, l1_ratio)."""

    data: Data
    scaled: Scaled
    settings: Settings
    #: Where solving begins, at unit scale.
    start: Array
    relax: bool = static()
    #: Whether `start` is the user's.
    warm: bool = static()

    @classmethod
    def of(cls, request: Request, lanes: int, summary: Summary | None = None) -> Self:
        """Prepare for a grid of `lanes` points, from a pass over X unless `summary` has one."""
        data, settings, relax, init = request
        check_size(lanes, data)
        if summary is None:
            summary = scaling.summarise(data, scaling.wants_gram(data, lanes))
        data = dataclasses.replace(data, valid=check_moments(data, summary))
        scaled = with_fitted_null(data, scaling.scale(data, summary))
        start = scaled.start if init is None else _warm_start(init, data, scaled)
        start = detach(scaled.problem.penalty.clip(start))
        return cls(data, scaled, settings, start, relax, warm=init is not None)

    def fit(
        self, alpha: Array, l1_ratio: Array, valid: Array | bool = True, exact: bool = False
    ) -> Path:
        """Fit a grid of shape (rows, alphas); if `exact`, past `tol` to the last digit."""
        valid, lanes, tol = valid & self.data.valid, lanes_of(alpha, l1_ratio), self.settings.tol
        # Nothing is to be gained by iterating on invalid input.
        settings = Settings(
            0.0 if exact else tol, self.settings.max_iter * valid, self.settings.method
        )
        solution = self.solve(lanes, self.start, settings)
        final = self._relaxed(solution, settings) if self.relax else solution
        gap = solution.gap + self._cost_of_rounding(solution)
        converged = (gap <= tol) & (final.gap <= tol) & solution.exists & final.exists

        coef, intercept = self._in_user_units(final, alpha)
        xp = namespace(converged, valid, alpha, l1_ratio)
        return Path(
            coef=coef,
            intercept=intercept,
            alpha=alpha,
            l1_ratio=namespace(l1_ratio).broadcast_to(l1_ratio, alpha.shape),
            objective=solution.objective * self.scaled.units.response_scale**2,
            gap=gap,
            converged=xp.asarray(converged & valid),
            n_iter=solution.n_iter + final.n_iter * self.relax,
            deviance_explained=1 - divide(final.loss, self.scaled.start_loss, 1.0),
            tol=tol,
            family=self.data.family,
            feature_names=self.data.feature_names,
        )

    def solve(self, lanes: Lanes, start: Array, settings: Settings) -> Solution:
        solution = implicit.solve(self.scaled.problem, lanes, start, settings)
        return resolved(self.scaled, lanes, solution, settings)

    def baseline(self) -> Baseline:
        """The fit that an infinite alpha gives."""
        return baseline(self.data, self.scaled)

    def _relaxed(self, solution: Solution, settings: Settings) -> Solution:
        penalty, coef = detach((self.scaled.problem.penalty, solution.coef))
        nothing = np.zeros(coef.shape[:2])
        lanes = Lanes(nothing, nothing, (penalty.norm(coef) > 0) | (penalty.l2 == 0))
        return self.solve(lanes, coef, dataclasses.replace(settings, method="newton"))

    def _cost_of_rounding(self, solution: Solution) -> Array | float:
        """What float32 results add to the gap, when terms far from zero cancel in predictions."""
        if solution.values.dtype != np.float32:
            return 0.0
        coef, units = detach((solution.values, self.scaled.units))
        xp, slopes = namespace(coef, units), coef[..., int(units.leading_intercept) :]
        size = xp.sum(xp.abs(slopes) * (1 + xp.abs(units.centre) / units.scale), axis=-1)
        size += xp.abs(units.response_centre) / units.response_scale
        error = size * float(np.finfo(np.float32).eps) / 2
        problem = self.scaled.problem
        return detach(problem.loss.magnitude) * (error**2).sum(axis=-1) / 2 / problem.unit

    def _in_user_units(self, solution: Solution, alpha: Array) -> tuple[Array, Array]:
        data, units, coef, in_use = self.data, self.scaled.units, solution.values, solution.in_use
        if data.family.shift_invariant:
            penalty = self.scaled.problem.penalty
            if in_use is not None:
                penalty = penalty.take(np.flatnonzero(in_use), coef.shape[-1])
            coef = _centred(coef, penalty, alpha)
        if in_use is not None:
            in_use = in_use[int(units.leading_intercept) :]
            units = units.take(in_use)
        coef, intercept = units.to_user(coef)
        coef = scatter(coef, in_use)
        if data.low is not None and data.high is not None:
            coef = _onto_bounds(coef, data.low, data.high)
        if data.family.shift_invariant:
            intercept = intercept - intercept.mean(axis=-1, keepdims=True)
        return (coef[..., 0, :], intercept[..., 0]) if data.single_output else (coef, intercept)


def _centred(coef: Array, penalty: Penalty, alpha: Array) -> Array:
    """Where no penalty chooses among shifts that change nothing, centre as far as bounds allow."""
    shift, xp = coef.mean(axis=-2), namespace(coef, penalty)
    if penalty.low is not None and penalty.high is not None:
        shift = xp.clip(shift, coef.max(axis=-2) - penalty.high, coef.min(axis=-2) - penalty.low)
    return coef - ((detach(alpha[..., None] * penalty.l2) == 0) * shift)[..., None, :]


def _onto_bounds(coef: Array, low: Array, high: Array) -> Array:
    """Rescaling leaves a coefficient that is at its bound a rounding error off it."""
    known, low, high = detach((coef, low, high))
    xp = namespace(known, low, high)
    close = 4 * xp.finfo(known.dtype).eps * xp.abs(known)
    exact = xp.where(known <= low + close, low, xp.where(known >= high - close, high, known))
    return coef + (exact - known)


def lanes_of(alpha: Array, l1_ratio: Array) -> Lanes:
    # A ridge that is known for one stays so, even with alpha traced.
    is_ridge = not is_traced(l1_ratio) and not l1_ratio.any()
    return Lanes(np.zeros(alpha.shape) if is_ridge else alpha * l1_ratio, alpha * (1 - l1_ratio))


def _warm_start(init: Any, data: Data, scaled: Scaled) -> Array:
    shape = len(data.y), data.X.shape[1]
    coef = Checks().finite("init", as_real("init", init.coef if isinstance(init, Fit) else init))
    if coef.shape != (expected := shape[data.single_output :]):
        raise ValueError(
            f"init must be one Fit, or coefficients of shape {expected}; got shape {coef.shape}."
        )
    coef, units = coef.reshape(shape), scaled.units
    if isinstance(init, Fit):
        return units.from_user(coef, as_real("init", init.intercept).reshape(-1))
    return units.from_user(coef, -coef @ units.centre) + scaled.start
