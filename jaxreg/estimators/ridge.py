"""`Ridge`."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from jaxreg.conventions import convert
from jaxreg.estimators.base import LinearRegressor
from jaxreg.estimators.solving import Fits
from jaxreg.estimators.validation import as_list, check_choice, one_each

_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class RidgeModel(MultiOutputMixin, LinearRegressor):
    """The fits that `Ridge` and `RidgeCV` share."""

    def _path(self, X: Any, y: np.ndarray, weights: np.ndarray, alphas: np.ndarray) -> Fits:
        """Fits over (alphas, targets), all from one decomposition of X."""
        targets = y.reshape(len(y), -1)
        # Ridge is linear in y. At a common scale, one gap speaks for small targets as for large.
        scale = np.ptp(targets[weights > 0], axis=0)
        scale[scale == 0] = 1
        alphas = convert({"alpha": alphas}, "sklearn_ridge", n_samples=weights.sum())["alpha"]
        fits = self._solve(
            X, targets / scale, weights, alphas=alphas, l1_ratios=[0.0], grouped=False
        ).at(0)
        return Fits(
            coef=fits.coef * scale[:, None],
            intercept=fits.intercept * scale,
            gap=np.outer(fits.gap, scale**2),
            n_iter=np.repeat(fits.n_iter[:, None], len(scale), axis=1),
            alpha=np.repeat(fits.alpha[:, None], len(scale), axis=1),
        )

    def _fit_at(self, X: Any, y: np.ndarray, weights: np.ndarray, alpha: Any) -> None:
        """Fit and keep one alpha, or one for each target."""
        count, alphas = y.size // len(y), as_list("alpha", alpha)
        alphas = one_each("alpha", alphas[0] if len(alphas) == 1 else alphas, count, "targets")
        targets = y.reshape(len(y), -1)
        groups = [
            self._path(X, targets[:, alphas == value], weights, np.array([value])).at(0)
            for value in np.unique(alphas)
        ]
        by_alpha = Fits(*map(np.concatenate, zip(*groups, strict=True)))
        self._keep(by_alpha.at(alphas.argsort(kind="stable").argsort()), X, y)


class Ridge(RidgeModel):
    """Minimise ‖y − Xw − b‖² + alpha·‖w‖², a sum over rows and not a mean.

    The parameters and attributes are those of `sklearn.linear_model.Ridge`, with `penalty_factor`
    and `standardize` from `jaxreg.solve`. `alpha` may hold one value for each column of y.
    `solver`, `copy_X` and `random_state` have no effect.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each column of y."""
        check_choice("solver", self.solver, *_SOLVERS)
        self._fit_at(*self._read(X, y, sample_weight), self.alpha)
        self.n_iter_ = np.atleast_1d(self.n_iter_)
        return self
