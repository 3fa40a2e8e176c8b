"""`ElasticNetCV` and `LassoCV`."""

import numbers
from typing import Any, Self

import numpy as np

from jaxreg.estimators.base import LinearRegressor, stack_targets
from jaxreg.estimators.selection import CrossValidated, Rows
from jaxreg.estimators.validation import as_list, as_number, as_ratios, check_choice
from jaxreg.inputs.values import Checks, as_count


class ElasticNetCV(LinearRegressor, CrossValidated):
    """`ElasticNet` at the alpha and l1_ratio with the least held-out squared error.

    The parameters and attributes are those of `sklearn.linear_model.ElasticNetCV`, with
    `penalty_factor` and `standardize` from `jaxreg.solve`. `rule="one_se"` takes instead the
    largest alpha within one standard error of the least, at the same l1_ratio.
    """

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        standardize: bool = False,
        rule: str = "best",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.rule = rule

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Search the grid, then refit on all rows. `groups=` goes to the splitter."""
        check_choice("selection", self.selection, "cyclic", "random")
        ratios = as_ratios("l1_ratio", self.l1_ratio)
        rows = Rows(*self._read(X, y, sample_weight))
        alphas = self._grid(rows, ratios)
        grid = np.broadcast_to(alphas, (len(ratios), alphas.shape[-1]))
        errors = np.array([self._errors(*fold, grid, ratios) for fold in self._folds(rows, params)])
        row, column = self._choose(-errors, grid)

        self.alphas_, self.mse_path_ = alphas, np.moveaxis(errors, 0, -1).squeeze()
        self.alpha_, self.l1_ratio_ = grid[row, column], ratios[row]
        fit = self._solve(*rows, alphas=[self.alpha_], l1_ratios=[self.l1_ratio_]).at(0, 0)
        self._keep(stack_targets([fit]), rows.X, rows.y)
        return self

    def _grid(self, rows: Rows, ratios: np.ndarray) -> np.ndarray:
        """Descending alphas: one list, or a row for each of several ratios if automatic."""
        if not isinstance(self.alphas, numbers.Integral):
            return np.sort(as_list("alphas", self.alphas))[::-1]
        count, eps = as_count("alphas", self.alphas, 1), as_number("eps", self.eps)
        Checks().require(0 < eps < np.inf, "eps must be positive and finite")
        Checks().require(
            ratios > 0, "l1_ratio=0 has no automatic grid: list alphas, or use RidgeCV"
        )
        tops = self._solve(*rows, alphas=1, l1_ratios=[1.0]).alpha.item() / ratios
        grid = tops[:, None] * np.geomspace(1, eps, count)
        return grid if len(ratios) > 1 else grid[0]

    def _errors(self, train: Rows, test: Rows, grid: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        fits = self._solve(*train, alphas=grid, l1_ratios=ratios)
        predicted = test.X @ fits.coef.reshape(grid.size, -1).T + fits.intercept.ravel()
        squares = (predicted - test.y[:, None]) ** 2
        return np.average(squares, axis=0, weights=test.weights).reshape(grid.shape)


class LassoCV(ElasticNetCV):
    """`Lasso` at the alpha with the least held-out squared error. See `ElasticNetCV`."""

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        standardize: bool = False,
        rule: str = "best",
    ) -> None:
        super().__init__(
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            cv=cv,
            copy_X=copy_X,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
            penalty_factor=penalty_factor,
            standardize=standardize,
            rule=rule,
            l1_ratio=1.0,
        )
