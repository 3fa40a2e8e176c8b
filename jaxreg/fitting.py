"""`solve` and `path`."""

from typing import Any, Unpack

from jaxreg.arrays import Array, deliver, is_traced, precision_of
from jaxreg.diagnosis import warn_unless_converged
from jaxreg.grids import read_grid
from jaxreg.inputs import Checks, Options, as_real, read
from jaxreg.meshes import on_any_mesh
from jaxreg.model import Model
from jaxreg.results import Fit, Path


@on_any_mesh
def solve(X: Any, y: Any, /, *, alpha: Any, l1_ratio: Any = 1.0, **options: Unpack[Options]) -> Fit:
    """Fit one elastic net, and certify it by a duality gap.

    With η = intercept + X·coef + offset, weights s and penalty factors f, this minimises

        Σ s·loss(y, η) / Σ s  +  alpha · Σ f·(l1_ratio·|coef| + (1 − l1_ratio)·coef² / 2)

    where the loss is half the unit deviance: (y − η)² / 2 for the gaussian family, as in
    scikit-learn's `ElasticNet`. The call works under `jit`, `vmap` and `grad`.

    Args:
        X: (rows, features): an array, a data frame or a SciPy sparse matrix.
        y: (rows,), or (rows, outputs) for several responses.
        alpha: The strength of the penalty.
        l1_ratio: 1 for the lasso, 0 for ridge.
        family: "gaussian" (the default), "binomial", "poisson" or "multinomial".
        fit_intercept: True by default. The intercept is never penalised.
        standardize: If true, the penalty sees columns divided by their standard deviation.
            Results are always in the original units.
        sample_weight: Per row. An integer weight equals repeating the row.
        offset: Per row, added to the linear predictor.
        penalty_factor: Per feature, never rescaled. 0 leaves a feature unpenalised.
        bounds: (low, high) on the coefficients, each a number or one per feature.
        feature_groups: A label per feature. The L1 term becomes Σ √size·‖coef of the group‖.
        grouped: Whether a feature's coefficients for all outputs enter together. By default they
            do for several responses, and do not for the multinomial family.
        relax: If true, refit the selected features without a penalty.
        init: A warm start: a `Fit`, or coefficients.
        tol: The gap to reach, as a share of the null objective: 1e-6, or 1e-4 in a float32 trace.
        max_iter: The most steps for each fit; 100,000 by default.
        method: "auto", or "ista" or "fista" for exactly the textbook method.

    Raises:
        ValueError: On concrete bad input. Traced bad input gives a fit that is not `converged`.

    Example:
        >>> fit = solve([[1], [2], [3], [4]], [1, 3, 2, 5], alpha=0.1)
        >>> round(float(fit.coef[0]), 4), bool(fit.converged)
        (1.02, True)
    """
    inputs = (X, y, alpha, l1_ratio, options)
    with precision_of(inputs):
        request = read(X, y, options, is_traced(inputs))
        checks = Checks()
        alpha = checks.non_negative("alpha", as_one("alpha", alpha))
        l1_ratio = checks.share("l1_ratio", as_one("l1_ratio", l1_ratio))
        fit = Model.of(request, lanes=1).fit(alpha, l1_ratio, checks.valid)[0, 0]
    warn_unless_converged(fit, request.settings.max_iter)
    return deliver(fit)


@on_any_mesh
def path(
    X: Any,
    y: Any,
    /,
    *,
    l1_ratio: Any = 1.0,
    alphas: Any = 100,
    alpha_min_ratio: float | None = None,
    **options: Unpack[Options],
) -> Path:
    """Fit `solve`'s model over a grid of (l1_ratio, alpha). The options are `solve`'s.

    Args:
        l1_ratio: A number, for results over (alphas,), or a list, for results over
            (l1_ratios, alphas).
        alphas: A count, one list for every ratio, or an array with a row for each. A count gives
            a geometric grid down from the smallest alpha at which the fit stops changing; for
            ridge, from near the null model to near least squares.
        alpha_min_ratio: The last alpha of an automatic grid as a share of the first: by default
            1e-3, or 1e-2 with at least as many features as rows.
    """
    inputs = (X, y, l1_ratio, alphas, alpha_min_ratio, options)
    with precision_of(inputs):
        request = read(X, y, options, is_traced(inputs))
        grid = read_grid(l1_ratio, alphas, alpha_min_ratio)
        model, alphas = grid.on(Model.of(request, grid.size))
        fits = grid.shaped(model.fit(alphas, grid.l1_ratio, grid.valid))
    warn_unless_converged(fits, request.settings.max_iter)
    return deliver(fits)


def as_one(name: str, value: Any) -> Array:
    """A single number, as a grid of shape (1, 1)."""
    number = as_real(name, value)
    if number.ndim:
        raise ValueError(
            f"{name} must be one number; got shape {number.shape}. For several, use path or vmap."
        )
    return number.reshape(1, 1)
