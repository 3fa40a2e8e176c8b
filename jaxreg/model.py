"""From checked input to fits in the user's units: the steps that every public call shares."""

import dataclasses
import inspect
import traceback
import warnings
from typing import Any, NamedTuple, Self

import numpy as np

from jaxreg import implicit
from jaxreg.arrays import Array, detach, divide, is_traced, namespace, pad, pytree, static
from jaxreg.errors import ConvergenceWarning
from jaxreg.inputs.options import Request
from jaxreg.inputs.values import Checks, as_real, describe_non_finite
from jaxreg.problem import GramLoss, Lanes, RowLoss, scaling
from jaxreg.problem.data import Data
from jaxreg.problem.scaling import Scaled, Summary
from jaxreg.results import Fit, Path
from jaxreg.schedule import Settings, Solution

#: The most grid points, and the most coefficients (16 GiB), that one result may have.
MOST_LANES = 10**6
MOST_COEFFICIENTS = 2**31


class Baseline(NamedTuple):
    """A fit at unit scale, with minus the loss's gradient there, and the loss."""

    coef: Array
    dual: Array
    loss: Array


@pytree
class Model:
    """A problem that is ready to be solved at any (alpha, l1_ratio)."""

    data: Data
    scaled: Scaled
    settings: Settings
    #: Where solving begins, at unit scale.
    start: Array
    null_loss: Array
    relax: bool = static()
    #: Whether `start` is the user's.
    warm: bool = static(default=False)

    @classmethod
    def of(cls, request: Request, lanes: int, summary: Summary | None = None) -> Self:
        """Prepare for a grid of `lanes` points, from a pass over X unless `summary` has one."""
        data, settings, relax, init = request
        check_size(lanes, data)
        if summary is None:
            summary = scaling.summarise(data, scaling.wants_gram(data, lanes))
        data = dataclasses.replace(data, valid=check_moments(data, summary))
        scaled = scaling.scale(data, summary)
        model = cls(
            data,
            scaled,
            settings,
            scaled.problem.penalty.clip(scaled.start),
            scaled.start_loss,
            relax,
        )
        if scaled.units.leading_intercept and data.offset is not None:
            model = model._with_fitted_null()
        return (
            model
            if init is None
            else dataclasses.replace(model, start=model._warm_start(init), warm=True)
        )

    def fit(self, alpha: Array, l1_ratio: Array, valid: Array | bool = True) -> Path:
        """Fit a grid of shape (rows, alphas)."""
        valid, problem = valid & self.data.valid, self.scaled.problem
        # Nothing is to be gained by iterating on invalid input.
        settings = dataclasses.replace(self.settings, max_iter=self.settings.max_iter * valid)
        solution = implicit.solve(problem, lanes_of(alpha, l1_ratio), self.start, settings)
        converged = (solution.gap <= settings.tol) & solution.exists & valid
        final = self._relaxed(solution, settings) if self.relax else solution
        converged &= (final.gap <= settings.tol) & final.exists

        coef, intercept = self._in_user_units(final.coef)
        xp = namespace(converged, alpha, l1_ratio)
        return Path(
            coef=coef,
            intercept=intercept,
            alpha=alpha,
            l1_ratio=namespace(l1_ratio).broadcast_to(l1_ratio, alpha.shape),
            objective=solution.objective * self.scaled.units.response_scale**2,
            gap=solution.gap,
            converged=xp.asarray(converged),
            n_iter=solution.n_iter + final.n_iter * self.relax,
            deviance_explained=1 - divide(final.loss, self.null_loss, 1.0),
            tol=settings.tol,
            family=self.data.family,
            feature_names=self.data.feature_names,
        )

    def baseline(self) -> Baseline:
        """The fit that an infinite alpha gives."""
        data, scaled = self.data, self.scaled
        loss, penalty = scaled.problem.loss, scaled.problem.penalty
        known = detach(penalty)
        if self._start_is_baseline():
            return Baseline(scaled.start, scaled.cross, scaled.start_loss)
        solution = self._fit_only(known.l2 == 0, scaled.problem)
        coef = solution.coef[0, 0]
        if isinstance(loss, GramLoss):
            return Baseline(coef, -loss.gradient(coef), solution.loss[0, 0])
        assert isinstance(loss, RowLoss)
        in_use = (known.l2 == 0) | (known.clip(0 * known.l2) != 0)
        used = np.arange(loss.shape[1]) if is_traced(in_use) else np.flatnonzero(in_use)
        size = len(used) + 1
        eta = loss.take(used, size).predictor(pad(coef[:, used], size))[:, : loss.rows]
        dual = loss.X.correlate(loss.weights, loss.y - data.family.mean(eta))
        return Baseline(coef, dual, solution.loss[0, 0])

    def _start_is_baseline(self) -> bool:
        data = self.data
        factor, low, high = detach((data.factor, data.low, data.high))
        if is_traced(factor, low, high) or not factor.all():
            return False
        holds_zero = low is None or bool(np.all((low <= 0) & (high >= 0)))
        return holds_zero and (
            data.family.quadratic or (data.fit_intercept and data.offset is None)
        )

    def _fit_only(self, movable: Array, problem: Any) -> Solution:
        """Fit the `movable` features without penalty, to the last digit."""
        support = namespace(movable).broadcast_to(movable, (1, 1, *problem.loss.shape))
        lanes = Lanes(np.zeros((1, 1)), np.zeros((1, 1)), support)
        settings = Settings(0.0, 100 * self.data.valid, "newton")
        # The gap closes with half the digits right, and one more Newton step doubles them.
        rough = implicit.solve(detach(problem), lanes, self.scaled.start, settings)
        return implicit.solve(problem, lanes, rough.coef, settings)

    def _with_fitted_null(self) -> Self:
        """With an offset, the null model's intercept has no closed form."""
        problem = self.scaled.problem
        unbounded = dataclasses.replace(problem.penalty, low=None, high=None)
        null = self._fit_only(
            np.arange(problem.loss.shape[1]) == 0, dataclasses.replace(problem, penalty=unbounded)
        )
        null_loss = null.loss[0, 0]
        # A null model that fits to rounding leaves gaps absolute, as one that fits exactly does.
        xp = namespace(null_loss, problem.unit)
        exact = detach(null_loss) <= 64 * xp.finfo(null_loss.dtype).eps * xp.maximum(
            problem.unit, 1
        )
        problem = dataclasses.replace(problem, unit=xp.where(exact, 1, detach(null_loss)))
        scaled = dataclasses.replace(self.scaled, problem=problem, start=detach(null.coef[0, 0]))
        return dataclasses.replace(
            self, scaled=scaled, start=problem.penalty.clip(scaled.start), null_loss=null_loss
        )

    def _warm_start(self, init: Any) -> Array:
        units, (outputs, features) = self.scaled.units, (len(self.data.y), self.data.X.shape[1])
        coef = as_real("init", init.coef if isinstance(init, Fit) else init)
        if coef.shape != (outputs, features)[self.data.single_output :]:
            raise ValueError(
                f"init must be one Fit, or coefficients of shape {(outputs, features)[self.data.single_output :]}; got shape {coef.shape}."
            )
        coef = Checks().finite("init", coef).reshape(outputs, features)
        if isinstance(init, Fit):
            start = units.from_user(coef, as_real("init", init.intercept).reshape(outputs))
        else:
            start = units.from_user(coef, -coef @ units.centre) + self.scaled.start
        return detach(self.scaled.problem.penalty.clip(start))

    def _relaxed(self, solution: Solution, settings: Settings) -> Solution:
        penalty, coef = detach((self.scaled.problem.penalty, solution.coef))
        nothing = np.zeros(coef.shape[:2])
        lanes = Lanes(nothing, nothing, (penalty.norm(coef) > 0) | (penalty.l2 == 0))
        return implicit.solve(
            self.scaled.problem, lanes, coef, dataclasses.replace(settings, method="newton")
        )

    def _in_user_units(self, unit_coef: Array) -> tuple[Array, Array]:
        data = self.data
        coef, intercept = self.scaled.units.to_user(unit_coef)
        if data.low is not None:
            # Rescaling leaves a coefficient that is at its bound a rounding error off it.
            known, low, high = detach((coef, data.low, data.high))
            xp = namespace(known, low, high)
            close = 4 * xp.finfo(known.dtype).eps * abs(known)
            exact = xp.where(
                known <= low + close, low, xp.where(known >= high - close, high, known)
            )
            coef = coef + (exact - known)
        if data.family.shift_invariant:
            intercept = intercept - intercept.mean(axis=-1, keepdims=True)
        return (coef[..., 0, :], intercept[..., 0]) if data.single_output else (coef, intercept)


def lanes_of(alpha: Array, l1_ratio: Array) -> Lanes:
    # A ridge that is known for one stays so, even with alpha traced.
    is_ridge = not is_traced(l1_ratio) and not l1_ratio.any()
    return Lanes(np.zeros(alpha.shape) if is_ridge else alpha * l1_ratio, alpha * (1 - l1_ratio))


def check_moments(data: Data, summary: Summary) -> Array | bool:
    """Check X's values by their moments, which any NaN or infinity spoils."""
    moments = detach(summary.moments)
    square = moments.square.diagonal() if moments.square.ndim == 2 else moments.square
    finite = namespace(square).isfinite(square)
    checks = Checks(data.valid)
    if is_traced(finite):
        checks.require(finite, "X contains NaN or infinity")
    elif not finite.all():
        raise ValueError(describe_non_finite(data.X, data.feature_names, ~finite) + ".")
    # A column whose squares underflow would otherwise pass for a constant one.
    level = abs(moments.mean) + abs(summary.design.origin)
    checks.squarable(
        "X", namespace(level, square).where(square > 0, 1, namespace(level).minimum(level, 1))[None]
    )
    return checks.valid


def warn_unless_converged(result: Fit, max_iter: Any, prefix: str = "") -> bool:
    """Warn of a concrete result's worst fit, if any failed, and say whether one did."""
    converged, gap, n_iter, alpha = detach(
        (result.converged, result.gap, result.n_iter, result.alpha)
    )
    if is_traced(converged, gap, alpha) or np.all(converged):
        return False
    failed = ~np.ravel(converged)
    worst = np.flatnonzero(failed)[np.argmax(np.ravel(gap)[failed])]
    gap, n_iter, alpha = (np.ravel(field)[worst] for field in (gap, n_iter, alpha))
    if n_iter >= max_iter:
        cause = f"it reached max_iter={max_iter}; raise max_iter or tol"
    elif gap <= result.tol:
        cause = (
            "no optimum exists, as when unpenalised features separate the classes; add a penalty"
        )
    else:
        cause = "rounding error keeps the gap from closing, as with nearly collinear unpenalised features; raise tol or alpha"
    subject = "The fit" if failed.size == 1 else f"{failed.sum()} of {failed.size} fits"
    warnings.warn(
        f"{prefix}{subject} did not converge: {cause}. The gap is {gap:.2e} at alpha={alpha:.4g}, against tol={result.tol:g}.",
        ConvergenceWarning,
        stacklevel=_depth_of_caller(),
    )
    return True


def _depth_of_caller() -> int:
    """The `stacklevel` that points a warning at the user's line, however deep the call."""
    frames = enumerate(traceback.walk_stack(inspect.currentframe()))
    return next(
        (
            depth
            for depth, (frame, _) in frames
            if not frame.f_globals.get("__name__", "").startswith("jaxreg.")
        ),
        1,
    )


def check_size(lanes: int, data: Data) -> None:
    per_lane = len(data.y) * data.X.shape[1]
    if lanes > MOST_LANES or lanes * per_lane > MOST_COEFFICIENTS:
        raise ValueError(
            f"The result would have {lanes:,} fits of {per_lane:,} coefficients ({lanes * per_lane / 2**27:,.1f} GiB)."
            f" The limits are {MOST_LANES:,} fits and {MOST_COEFFICIENTS / 2**27:.0f} GiB: ask for fewer alphas."
        )
