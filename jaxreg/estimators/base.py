"""What all the estimators share, and what the regressors do."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import check_is_fitted

from jaxreg.estimators.solving import Fits, fit_grid
from jaxreg.estimators.validation import as_weights, validate
from jaxreg.inputs.values import as_flag, as_real

#: The parameters that pass straight to the solver, from the estimators that have them.
_OPTIONS = ("fit_intercept", "penalty_factor", "standardize", "tol", "max_iter")


class LinearModel(BaseEstimator):
    fit_intercept: bool
    coef_: Any
    intercept_: Any
    dual_gap_: Any
    n_iter_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _solve(self, X: Any, y: np.ndarray, weights: np.ndarray, **options: Any) -> Fits:
        own = {name: getattr(self, name) for name in _OPTIONS if hasattr(self, name)}
        if as_flag("positive", getattr(self, "positive", False)):
            own["bounds"] = (0, np.inf)
        return fit_grid(X, y, weights, **own | options)

    def _linear_predictor(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "coef_")
        X = validate(self, X, reset=False)
        return safe_sparse_dot(X, self.coef_.T, dense_output=True) + self.intercept_

    def _warm_start(self, outputs: int, features: int) -> np.ndarray | None:
        """The last fit's coefficients, as (outputs, features), if the next is to start there."""
        if not (getattr(self, "warm_start", False) and hasattr(self, "coef_")):
            return None
        coef = np.atleast_2d(dense(self.coef_))
        if coef.shape != (outputs, features):
            raise ValueError(
                f"warm_start needs the last fit's shape, {coef.shape} outputs and features;"
                f" this one has {(outputs, features)}."
            )
        return coef


class LinearRegressor(RegressorMixin, LinearModel):
    def predict(self, X: Any) -> np.ndarray:
        """X·coef_ + intercept_."""
        return self._linear_predictor(X)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, **checks: Any
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        several = self.__sklearn_tags__().target_tags.multi_output
        X, y = validate(self, X, y, y_numeric=True, multi_output=several, **checks)
        return X, np.asarray(as_real("y", y)), as_weights(sample_weight, len(y))

    def _keep(self, fits: Fits, X: Any, y: np.ndarray) -> None:
        """Store fits whose one leading axis is the targets, in scikit-learn's shapes and dtype."""
        targets = 0 if len(fits.coef) == 1 else slice(None)
        intercept = fits.intercept.astype(X.dtype)
        self.coef_ = fits.coef[targets].astype(X.dtype)
        self.intercept_ = intercept.reshape(y.shape[1:])[()] if self.fit_intercept else 0.0
        self.dual_gap_ = fits.gap[targets]
        self.n_iter_ = fits.n_iter[targets].tolist()


def stack_targets(fits: list[Fits]) -> Fits:
    """Join separate fits of one target each."""
    joined = Fits(*map(np.array, zip(*fits, strict=True)))
    return joined._replace(coef=joined.coef[:, 0], intercept=joined.intercept[:, 0])


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix
