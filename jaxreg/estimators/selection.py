"""What the CV estimators share: splitting rows, scoring, and choosing a grid point."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from jaxreg.estimators.validation import check_choice
from jaxreg.progress import progress


class Rows(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray

    def take(self, index: Any) -> "Rows":
        return Rows(*(field[index] for field in self))


class CrossValidated(BaseEstimator):
    """An estimator with a `cv` and a `rule`.

    `jaxreg.cross_validate` does not serve here: a splitter's test sets may overlap or leave rows
    out, and scikit-learn holds C and the ridge alpha fixed across folds of different sizes.
    """

    cv: Any
    rule: str

    def get_metadata_routing(self) -> MetadataRouter:
        """Pass on to the splitter whatever it asks of `fit`, such as `groups`."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=to_split)

    def _folds(self, rows: Rows, params: dict[str, Any]) -> Iterator[tuple[Rows, Rows]]:
        """Each split's training and test rows."""
        check_choice("rule", self.rule, "best", "one_se")
        if sklearn.get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params)["splitter"]["split"]
        elif unknown := params.keys() - {"groups"}:
            raise ValueError(f"fit takes sample_weight and groups; got {', '.join(unknown)}.")
        cv = self.cv
        if cv is None and is_classifier(self):
            # Five stratified folds are possible only if some class has five rows.
            cv = int(np.unique_counts(rows.y).counts.max().clip(2, 5))
        splitter = check_cv(cv, rows.y, classifier=is_classifier(self))
        splits = list(splitter.split(rows.X, rows.y, **params))
        if not splits:
            raise ValueError("cv gave no splits.")
        for number, (train, test) in enumerate(progress(splits, "folds")):
            if not (rows.weights[train].any() and rows.weights[test].any()):
                raise ValueError(
                    f"Split {number} of cv has no training or no test rows of positive weight."
                )
            yield rows.take(train), rows.take(test)

    def _choose(self, scores: np.ndarray, strength: np.ndarray) -> tuple[int, int]:
        """The point that `rule` picks from scores over (folds, l1_ratios, strengths)."""
        mean = scores.mean(axis=0)
        if np.isnan(mean).all():
            raise ValueError("Every cross-validation score is NaN: check scoring and cv.")
        row, column = divmod(int(np.nanargmax(mean)), mean.shape[1])
        if self.rule == "best":
            return row, column
        if len(scores) < 2:
            raise ValueError("rule='one_se' needs at least two splits.")
        error = scores[:, row, column].std(ddof=1) / np.sqrt(len(scores))
        close = mean[row] >= mean[row, column] - error
        return row, int(np.where(close, np.broadcast_to(strength, mean.shape)[row], -1).argmax())


def score(scorer: Callable[..., float], model: Any, rows: Rows) -> float:
    """Call a scorer, with the weights if they matter and it can take them."""
    if np.ptp(rows.weights) and any(
        parameter.name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in inspect.signature(scorer).parameters.values()
    ):
        return scorer(model, rows.X, rows.y, sample_weight=rows.weights)
    return scorer(model, rows.X, rows.y)
