"""`LogisticRegressionCV`."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring, log_loss

from jaxreg.estimators.logistic import LogisticModel, LogisticRegression
from jaxreg.estimators.selection import CrossValidated, Rows, score
from jaxreg.estimators.solving import Fits
from jaxreg.estimators.validation import as_list, as_ratios, as_weights, check_choice
from jaxreg.inputs.values import Checks, as_count


class LogisticRegressionCV(LogisticModel, CrossValidated):
    """`LogisticRegression` at the C and l1_ratio that score best, by accuracy unless told.

    The parameters are those of `sklearn.linear_model.LogisticRegressionCV`, with `penalty_factor`
    and `standardize` from `jaxreg.solve`, and the attributes are the ones that it has with
    `use_legacy_attributes=False`. `rule="one_se"` takes instead the smallest C within one standard
    error of the best, at the same l1_ratio.
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = (0.0,),
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int | None = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
        penalty_factor: Any = None,
        standardize: bool = False,
        rule: str = "best",
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.rule = rule

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Search the grid, then refit or average the folds. `groups=` goes to the splitter."""
        check_choice("use_legacy_attributes", self.use_legacy_attributes, False)
        if self.rule == "one_se" and not self.refit:
            raise ValueError("rule='one_se' needs refit=True.")
        Cs, ratios = self._grid(), as_ratios("l1_ratios", self.l1_ratios)
        rows, by_class = self._read(X, y, sample_weight)
        paths, scores = [], []
        for train, test in self._folds(rows, params):
            paths.append(self._path(train, by_class, Cs, ratios))
            scores.append(self._scores(paths[-1], test, Cs, ratios))
        folds = Fits(*map(np.array, zip(*paths, strict=True)))

        self.Cs_, self.l1_ratios_, self.scores_ = Cs, ratios, np.array(scores)
        self.n_iter_, self.coefs_paths_ = folds.n_iter, folds.coef
        if self.fit_intercept:
            self.coefs_paths_ = np.concatenate([folds.coef, folds.intercept[..., None]], axis=-1)
        fit = self._refit(rows, by_class) if self.refit else self._average_of_best(folds)
        self._keep(fit, np.float64)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that `scoring` names, or accuracy."""
        rows = Rows(X, y, as_weights(sample_weight, len(np.asarray(y))))
        return score(self._scorer(), self, rows)

    def _grid(self) -> np.ndarray:
        if isinstance(self.Cs, numbers.Integral):
            return np.logspace(-4, 4, as_count("Cs", self.Cs, 1))
        Cs = as_list("Cs", self.Cs)
        Checks().require(Cs > 0, "Cs must be positive")
        return Cs

    def _scorer(self) -> Any:
        if self.scoring == "neg_log_loss":
            return _negative_log_loss
        return check_scoring(self, "accuracy" if self.scoring is None else self.scoring)

    def _scores(self, fits: Fits, test: Rows, Cs: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        scorer, scores = self._scorer(), np.empty(fits.gap.shape)
        for row, column in np.ndindex(scores.shape):
            model = LogisticRegression(C=Cs[column], l1_ratio=ratios[row])
            model.classes_ = self.classes_
            model._keep(fits.at(row, column), np.float64)
            scores[row, column] = score(scorer, model, test)
        return scores

    def _refit(self, rows: Rows, by_class: np.ndarray) -> Fits:
        # Ties, which accuracy often has, go to the earliest C and then to the earliest ratio.
        row = _first_best(self.scores_.mean(axis=0))[0]
        column = self._choose(self.scores_[:, [row]], 1 / self.Cs_)[1]
        self.C_, self.l1_ratio_ = float(self.Cs_[column]), float(self.l1_ratios_[row])
        return self._path(rows, by_class, [self.C_], [self.l1_ratio_]).at(0, 0)

    def _average_of_best(self, folds: Fits) -> Fits:
        rows, columns = np.array([_first_best(scores) for scores in self.scores_]).T
        self.C_, self.l1_ratio_ = (
            float(self.Cs_[columns].mean()),
            float(self.l1_ratios_[rows].mean()),
        )
        best = folds.at(np.arange(len(rows)), rows, columns)
        # The average solves no one problem, so the gap reported is the worst of its parts.
        return Fits(*(field.mean(axis=0) for field in best))._replace(gap=best.gap.max())


def _first_best(scores: np.ndarray) -> tuple[int, int]:
    """The (l1_ratio, C) of the highest score."""
    column, row = divmod(int(np.nan_to_num(scores, nan=-np.inf).T.argmax()), len(scores))
    return row, column


def _negative_log_loss(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Unlike the stock scorer, this one accepts test rows that lack a class."""
    return -log_loss(y, model.predict_proba(X), sample_weight=sample_weight, labels=model.classes_)
