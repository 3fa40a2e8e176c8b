"""`RidgeCV`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from jaxreg.estimators import leave_one_out
from jaxreg.estimators.ridge import Ridge, RidgeModel
from jaxreg.estimators.selection import CrossValidated, Rows, score
from jaxreg.estimators.validation import as_list, check_choice, one_each
from jaxreg.inputs.values import Checks


class RidgeCV(RidgeModel, CrossValidated):
    """`Ridge` at the alpha that scores best: by exact leave-one-out, unless `cv` is given.

    The parameters and attributes are those of `sklearn.linear_model.RidgeCV`, with
    `penalty_factor` and `standardize` from `jaxreg.solve`. `rule="one_se"` takes instead the
    largest alpha within one standard error of the best. `gcv_mode` has no effect.
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        penalty_factor: Any = None,
        standardize: bool = False,
        rule: str = "best",
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.rule = rule

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Score each alpha, then refit on all rows. `groups=` goes to the splitter."""
        check_choice("gcv_mode", self.gcv_mode, None, "auto", "svd", "eigen")
        alphas = as_list("alphas", self.alphas)
        Checks().non_negative("alphas", alphas)
        rows = Rows(*self._read(X, y, sample_weight, ensure_min_samples=2))
        if self.cv is None:
            Checks().require(not params, f"{', '.join(params)} needs a splitter: set cv")
            scores = self._leave_one_out_scores(rows, alphas)
        elif self.store_cv_results or self.alpha_per_target:
            raise ValueError("store_cv_results and alpha_per_target need cv=None.")
        else:
            folds = self._folds(rows, params)
            scores = np.array([[self._fold_scores(*fold, alphas) for fold in folds]])

        # There is one table of (folds, alphas), or one for each target.
        chosen = [self._choose(table[:, None], alphas)[1] for table in scores]
        best = scores.mean(axis=1)[np.arange(len(scores)), chosen]
        tables = 0 if len(scores) == 1 else slice(None)
        self.alpha_, self.best_score_ = alphas[chosen][tables], best[tables]
        self._fit_at(*rows, self.alpha_)
        return self

    def _fold_scores(self, train: Rows, test: Rows, alphas: np.ndarray) -> list[float]:
        model, fits, scores = (
            Ridge(fit_intercept=self.fit_intercept),
            self._path(*train, alphas),
            [],
        )
        scorer = check_scoring(model, self.scoring)
        for index, alpha in enumerate(alphas):
            model.alpha = alpha
            model._keep(fits.at(index), train.X, train.y)
            scores.append(score(scorer, model, test))
        return scores

    def _leave_one_out_scores(self, rows: Rows, alphas: np.ndarray) -> np.ndarray:
        """Scores over (tables, folds, alphas). A scorer sees all rows at once, as one fold."""
        check_choice("rule", self.rule, "best", "one_se")
        Checks().require(alphas > 0, "alphas must be positive for leave-one-out")
        counted, shape = rows.weights > 0, (*rows.y.shape, len(alphas))
        X, y, weights = rows if counted.all() else rows.take(counted)
        targets = y.reshape(len(y), -1)
        factor = one_each("penalty_factor", self.penalty_factor, X.shape[1], "features")
        errors = leave_one_out.residuals(
            X, targets, weights, alphas, factor, self.fit_intercept, self.standardize
        )
        results = np.zeros((len(counted), *errors.shape[1:]))
        if self.scoring is None:
            results[counted] = errors**2 * weights[:, None, None]
            scores = -results.swapaxes(0, 1)
            scores = scores if self.alpha_per_target else scores.mean(axis=0, keepdims=True)
        else:
            results[counted], results[~counted] = targets[..., None] - errors, np.nan
            scores = self._score_predictions(results[counted], y, weights)[:, None]
        if self.store_cv_results:
            self.cv_results_ = results.reshape(shape)
        return scores

    def _score_predictions(
        self, predicted: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Scores over (tables, alphas), from predictions over (rows, targets, alphas)."""
        if self.rule == "one_se":
            raise ValueError("rule='one_se' with a scorer needs folds to compare: set cv.")
        scorer, predicted = check_scoring(self, self.scoring), predicted.reshape(*y.shape, -1)
        tables = [(predicted, y)]
        if self.alpha_per_target and y.ndim == 2:
            tables = list(zip(predicted.swapaxes(0, 1), y.T, strict=True))
        return np.array(
            [
                [
                    score(scorer, _Echo(), Rows(at, truth, weights))
                    for at in np.moveaxis(table, -1, 0)
                ]
                for table, truth in tables
            ]
        )


class _Echo(RegressorMixin, BaseEstimator):
    """Predicts its input, so that a scorer can be shown predictions that no one model made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X
