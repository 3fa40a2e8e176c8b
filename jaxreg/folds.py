"""Splitting rows into folds, and fitting without each of them."""

import dataclasses
import numbers
from typing import Any

import numpy as np

from jaxreg.arrays import Array, detach, is_traced, namespace
from jaxreg.design import Moments
from jaxreg.inputs.options import Request, as_labels
from jaxreg.inputs.values import Checks, as_count
from jaxreg.model import Model
from jaxreg.problem import scaling
from jaxreg.problem.data import Data
from jaxreg.problem.scaling import Summary

#: Subtraction may cost a fold's Gram matrix this share of its significance, and no more.
_LEAST_REMAINDER = 1e-3


def assign_folds(folds: Any, data: Data, seed: int) -> np.ndarray:
    """One fold id per row: the user's, or a seeded shuffle that keeps the classes in balance."""
    rows = data.X.shape[0]
    if not isinstance(folds, numbers.Number):
        codes = as_labels("folds", folds, rows, "rows")
        if not codes.any():
            raise ValueError("folds must name at least two folds.")
        return np.array(folds) if np.asarray(folds).dtype.kind in "iu" else codes
    count = as_count("folds", folds, 2)
    y, weights = detach((data.y, data.weights))
    counted = np.ones(rows, bool) if is_traced(weights) else np.asarray(weights) > 0
    if count > counted.sum():
        raise ValueError(
            f"folds is {count}, but there are only {counted.sum()} rows (of positive weight)."
        )
    # Rows of no weight come last, so that the others fall as they would without them.
    random = np.random.default_rng(as_count("seed", seed, 0))
    order = random.permutation(np.flatnonzero(counted))
    if data.family.classifies and not is_traced(y):
        order = order[np.lexsort(np.asarray(y)[:, order])]
    ids = np.empty(rows, int)
    ids[np.append(order, np.flatnonzero(~counted))] = np.arange(rows) % count
    return ids


def model_without(
    held_out: np.ndarray, name: Any, request: Request, whole: Summary, lanes: int
) -> Model:
    """The model on the rows not `held_out`, centred and scaled by those rows alone."""
    data, checks = request.data, Checks(request.data.valid)
    weights = data.weights * ~held_out
    checks.require(weights.sum() > 0, f"Without fold {name}, sample_weight is all zero")
    for complaint, holds in data.family.requirements(data.y, weights).items():
        checks.require(holds, f"Without fold {name}, {complaint}")
    training = dataclasses.replace(data, weights=weights, valid=checks.valid)
    return Model.of(request._replace(data=training), lanes, _subtract(whole, data, held_out))


def _subtract(whole: Summary, data: Data, held_out: np.ndarray) -> Summary | None:
    """The training rows' moments as the total less the held-out part, if that is accurate."""
    design, total, origin = whole
    if total.square.ndim == 1 or namespace(whole, data.weights, data.y) is not np:
        return None
    rows, weights = np.flatnonzero(held_out), data.weights / data.weights.sum()
    response = scaling.response_of(data) - origin[:, None]
    part = dataclasses.replace(design, X=design.X[rows]).moments(
        weights[rows], response[:, rows], True
    )
    share = weights[~held_out].sum()
    rest = Moments(*((all_rows - some) / share for all_rows, some in zip(total, part, strict=True)))
    kept, kept_weights = response[:, ~held_out], weights[~held_out]
    left = np.append(
        scaling.variance_of(rest) * share,
        (kept - (kept @ kept_weights)[:, None] / share) ** 2 @ kept_weights,
    )
    before: Array = np.append(total.square.diagonal(), response**2 @ weights)
    return Summary(design, rest, origin) if np.all(left >= _LEAST_REMAINDER * before) else None
