"""Held-out scores, lower always better.

Each maps (family, y, eta, weights) to one number per fit: `y` is (outputs, rows), `eta` has the
fits' axes before those, and the weights are the user's.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from jaxreg.arrays import Array, divide, namespace
from jaxreg.families import Family
from jaxreg.inputs.values import Checks
from jaxreg.problem.data import Data

Metric: TypeAlias = Callable[[Family, Array, Array, Array], Array]


def deviance(family: Family, y: Array, eta: Array, weights: Array) -> Array:
    return 2 * _mean(family.loss(y, eta), weights)


def mse(family: Family, y: Array, eta: Array, weights: Array) -> Array:
    return _mean((y - family.mean(eta)) ** 2, weights).mean(axis=-1)


def mae(family: Family, y: Array, eta: Array, weights: Array) -> Array:
    return _mean(namespace(y, eta).abs(y - family.mean(eta)), weights).mean(axis=-1)


def misclassification(family: Family, y: Array, eta: Array, weights: Array) -> Array:
    wrong = (
        (eta[..., 0, :] > 0) != (y[0] > 0)
        if len(y) == 1
        else eta.argmax(axis=-2) != y.argmax(axis=0)
    )
    return _mean(wrong, weights)


def auc(family: Family, y: Array, eta: Array, weights: Array) -> Array:
    """1 − the area under the ROC curve, with a tie counting half."""
    xp = namespace(y, eta, weights)
    positive, negative = xp.asarray(weights * y[0]), xp.asarray(weights * (1 - y[0]))
    pairs = positive.sum() * negative.sum()
    Checks().require(pairs > 0, "metric='auc' needs both classes in every fold: use fewer folds")
    order = xp.argsort(eta[..., 0, :], axis=-1)
    score = xp.take_along_axis(eta[..., 0, :], order, axis=-1)
    through = xp.cumsum(negative[order], axis=-1)
    opens_tie = xp.diff(score, axis=-1, prepend=-np.inf) > 0
    closes_tie = xp.diff(score, axis=-1, append=np.inf) > 0
    below = xp.maximum.accumulate(xp.where(opens_tie, through - negative[order], 0), axis=-1)
    backwards = xp.where(closes_tie, through, np.inf)[..., ::-1]
    not_above = xp.minimum.accumulate(backwards, axis=-1)[..., ::-1]
    return 1 - (positive[order] * (below + not_above)).sum(axis=-1) / (2 * pairs)


METRICS: dict[str, Metric] = {f.__name__: f for f in (mse, mae, deviance, misclassification, auc)}


def get_metric(metric: Any, data: Data, weighted: bool) -> tuple[str, Metric]:
    """A metric and its name. A function of the user's is called as scikit-learn's metrics are."""
    family = data.family
    if callable(metric):
        return getattr(metric, "__name__", "loss"), _from_function(
            metric, data.single_output, weighted
        )
    name = ("mse" if family.quadratic else "deviance") if metric is None else metric
    if not isinstance(name, str) or name not in METRICS:
        raise ValueError(
            f"metric must be a function or one of {', '.join(METRICS)}; got {metric!r}."
        )
    if name in ("misclassification", "auc") and not (
        family.classifies and (name != "auc" or len(data.y) == 1)
    ):
        raise ValueError(f"metric={name!r} does not apply to the {family.name} family.")
    return name, METRICS[name]


def _mean(rows: Array, weights: Array) -> Array:
    return (rows * divide(weights, weights.sum())).sum(axis=-1)


def _from_function(function: Callable[..., Any], single_output: bool, weighted: bool) -> Metric:
    def metric(family: Family, y: Array, eta: Array, weights: Array) -> Array:
        labels = y[0] if single_output else y.argmax(axis=0) if family.classifies else y.T
        means = family.mean(eta).reshape(-1, *y.shape)
        extra = {"sample_weight": weights} if weighted else {}
        scores = [function(labels, mean[0] if single_output else mean.T, **extra) for mean in means]
        if any(np.ndim(score) for score in scores):
            raise ValueError("metric must return one number for (y, prediction).")
        xp = namespace(eta, y, weights)
        values = xp.asarray(scores).reshape(eta.shape[:-2])
        Checks().require(~xp.isnan(values).all(), "metric returned NaN for every fit of a fold")
        return values

    return metric
