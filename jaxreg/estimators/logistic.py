"""`LogisticRegression`."""

from typing import Any, Self

import numpy as np
import scipy.sparse
import scipy.special
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from jaxreg.conventions import convert
from jaxreg.estimators.base import LinearModel, dense
from jaxreg.estimators.selection import Rows
from jaxreg.estimators.solving import Fits
from jaxreg.estimators.validation import as_number, as_weights, check_choice, one_each, validate
from jaxreg.inputs.values import Checks

_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
#: Stands for the intercept, −∞, of a class with no rows: its probability is lost in rounding.
_ABSENT = -40.0


class LogisticModel(ClassifierMixin, LinearModel):
    """The fits and predictions that `LogisticRegression` and `LogisticRegressionCV` share."""

    class_weight: Any
    solver: str
    intercept_scaling: float
    penalty_factor: Any
    standardize: bool

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of `classes_[1]`, or with more classes a score for each."""
        scores = self._linear_predictor(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label for each row."""
        likeliest = self._logits(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, with a column for each of `classes_`."""
        return scipy.special.softmax(self._logits(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, computed without underflow."""
        return scipy.special.log_softmax(self._logits(X), axis=1)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix."""
        check_is_fitted(self, "coef_")
        self.coef_ = scipy.sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        check_is_fitted(self, "coef_")
        self.coef_ = dense(self.coef_)
        return self

    def _logits(self, X: Any) -> np.ndarray:
        scores = self._linear_predictor(X)
        return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, np.ndarray]:
        """The checked rows, and each class's weight."""
        check_choice("solver", self.solver, *_SOLVERS)
        if not isinstance(self.class_weight, dict):
            check_choice("class_weight", self.class_weight, None, "balanced")
        X, y = validate(self, X, y)
        check_classification_targets(y)
        self.classes_, weights = np.unique(y), as_weights(sample_weight, len(y))
        if self.class_weight is None:
            return Rows(X, y, weights), np.ones(len(self.classes_))
        with np.errstate(divide="ignore"):  # Balancing a class of no weight gives infinity.
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weights
            )
        by_class[[not weights[y == label].any() for label in self.classes_]] = 0
        Checks().non_negative("class_weight", by_class)
        return Rows(X, y, weights), by_class

    def _path(
        self, rows: Rows, by_class: np.ndarray, Cs: Any, l1_ratios: Any, init: Any = None
    ) -> Fits:
        """Fits over (l1_ratios, Cs), on rows that may lack some of `classes_`."""
        codes, binary = np.searchsorted(self.classes_, rows.y), len(self.classes_) == 2
        weights = rows.weights * by_class[codes]
        present = np.bincount(codes, weights, len(self.classes_)) > 0
        self._check_classes(present)
        family = "binomial" if binary else "multinomial"
        alphas = convert({"C": Cs}, "sklearn", family=family, n_samples=weights.sum())["alpha"]
        solve = self._solve_as_liblinear if self.solver == "liblinear" else self._solve
        fits = solve(
            rows.X,
            np.maximum(present.cumsum() - 1, 0)[codes],
            weights,
            family=family,
            alphas=alphas,
            l1_ratios=l1_ratios,
            init=None if init is None else init[0] if binary else init[present],
        )
        if present.all():
            return fits
        coef = np.zeros((*fits.gap.shape, len(present), rows.X.shape[1]))
        intercept = np.full(coef.shape[:-1], _ABSENT)
        coef[:, :, present], intercept[:, :, present] = fits.coef, fits.intercept
        return fits._replace(coef=coef, intercept=intercept)

    def _check_classes(self, present: np.ndarray) -> None:
        if present.sum() < 2:
            raise ValueError(
                "A fit needs two classes, but its rows of positive weight have at most one class:"
                f" {self.classes_[present].tolist()}."
            )
        if not (present.all() or self.fit_intercept):
            raise ValueError(
                "Without an intercept, every class needs training rows of positive weight;"
                f" class {self.classes_[~present].tolist()[0]!r} has none."
            )

    def _solve_as_liblinear(
        self, X: Any, y: np.ndarray, weights: np.ndarray, **options: Any
    ) -> Fits:
        """liblinear fits another model: its intercept is a penalised, constant feature."""
        if len(self.classes_) > 2 or self.standardize:
            raise ValueError("solver='liblinear' needs two classes and standardize=False.")
        if not self.fit_intercept:
            return self._solve(X, y, weights, **options)
        height = as_number("intercept_scaling", self.intercept_scaling)
        Checks().require(0 < height < np.inf, "intercept_scaling must be positive and finite")
        factor = one_each("penalty_factor", self.penalty_factor, X.shape[1], "features")
        options |= {"fit_intercept": False, "penalty_factor": np.append(factor, 1), "init": None}
        join: Any = scipy.sparse.hstack if scipy.sparse.issparse(X) else np.hstack
        fits = self._solve(join([X, np.full((len(y), 1), height)]), y, weights, **options)
        return fits._replace(coef=fits.coef[..., :-1], intercept=fits.coef[..., -1] * height)

    def _keep(self, fit: Fits, dtype: Any) -> None:
        self.coef_, self.intercept_ = fit.coef.astype(dtype), fit.intercept.astype(dtype)
        self.dual_gap_ = fit.gap


class LogisticRegression(LogisticModel):
    """Minimise C·Σ log-loss + l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖² / 2, for two classes or more.

    The parameters and attributes are those of `sklearn.linear_model.LogisticRegression`, with
    `penalty_factor` and `standardize` from `jaxreg.solve`. `C=np.inf` removes the penalty. Any
    `solver` takes any `l1_ratio`, and only "liblinear" has an effect: it penalises the intercept.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int | None = 100,
        verbose: int = 0,
        warm_start: bool = False,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit labels of any kind: a binomial model for two classes, and a multinomial for more."""
        C, l1_ratio = as_number("C", self.C), as_number("l1_ratio", self.l1_ratio)
        Checks().require(C > 0, "C must be positive")
        rows, by_class = self._read(X, y, sample_weight)
        init = self._warm_start(len(by_class) if len(by_class) > 2 else 1, rows.X.shape[1])
        fit = self._path(rows, by_class, [C], [l1_ratio], init).at(0, 0)
        self._keep(fit, rows.X.dtype)
        self.n_iter_ = np.array([fit.n_iter], np.int32)
        return self
