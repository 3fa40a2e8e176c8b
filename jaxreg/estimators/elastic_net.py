"""`ElasticNet` and `Lasso`."""

from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.base import MultiOutputMixin
from sklearn.utils.metadata_routing import UNUSED

from jaxreg.estimators.base import LinearRegressor, stack_targets
from jaxreg.estimators.validation import as_number, check_choice
from jaxreg.inputs.values import Checks


class ElasticNet(MultiOutputMixin, LinearRegressor):
    """Minimise ‖y − Xw − b‖² / 2n + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖² / 2).

    The parameters and attributes are those of `sklearn.linear_model.ElasticNet`, with
    `penalty_factor` and `standardize` from `jaxreg.solve`. `precompute`, `copy_X`, `random_state`
    and `selection` steer coordinate descent, and have no effect here.

    Example:
        >>> model = ElasticNet(alpha=0.5).fit([[1], [2], [3], [4]], [1, 3, 2, 5])
        >>> model.coef_.round(4)
        array([0.75])
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit each column of y separately. Input is checked whatever `check_input` says."""
        check_choice("selection", self.selection, "cyclic", "random")
        alpha = Checks().non_negative("alpha", np.array([as_number("alpha", self.alpha)]))
        point = {"alphas": alpha, "l1_ratios": [as_number("l1_ratio", self.l1_ratio)]}
        X, y, weights = self._read(X, y, sample_weight)
        targets = y.reshape(len(y), -1).T
        starts = self._warm_start(len(targets), X.shape[1])
        fits = [
            self._solve(X, target, weights, **point, init=None if starts is None else starts[k])
            for k, target in enumerate(targets)
        ]
        self._keep(stack_targets([fit.at(0, 0) for fit in fits]), X, y)
        return self

    @property
    def sparse_coef_(self) -> scipy.sparse.csr_matrix:
        return scipy.sparse.csr_matrix(self.coef_)


class Lasso(ElasticNet):
    """Minimise ‖y − Xw − b‖² / 2n + alpha·‖w‖₁: `ElasticNet` with `l1_ratio=1`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        super().__init__(
            alpha=alpha,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            penalty_factor=penalty_factor,
            standardize=standardize,
            l1_ratio=1.0,
        )
