"""Training problems, each with the rows that score it: a validation set, or folds."""

from typing import Any, NamedTuple

import numpy as np

from jaxreg.arrays import Array
from jaxreg.folds import assign_folds, model_without
from jaxreg.inputs import Checks, as_matrix, as_real
from jaxreg.inputs.options import Request, as_offset
from jaxreg.inputs.values import by_name, describe_non_finite
from jaxreg.model import Model
from jaxreg.problem.data import Data
from jaxreg.problem.scaling import Summary

#: About how often a split is fitted, which decides whether a Gram matrix repays its cost.
FITS = 100


class Rows(NamedTuple):
    """Held-out rows, laid out as in `Data`."""

    X: Any
    y: Array
    offset: Array
    weights: Array


class Split(NamedTuple):
    model: Model
    #: Only the rows of positive weight: one of none may be wild enough to overflow.
    held_out: Rows


def fold_splits(request: Request, summary: Summary, folds: Any, seed: int) -> list[Split]:
    data = request.data
    ids = assign_folds(folds, data, seed)
    rows = Rows(data.X, data.y, 0 * data.y if data.offset is None else data.offset, data.weights)
    return [
        Split(model_without(ids == fold, fold, request, summary, FITS), _counted(rows, ids == fold))
        for fold in np.unique(ids[np.asarray(data.weights) > 0])
    ]


def validation_split(model: Model, y: Any, validation: Any) -> Split:
    """Check (X, y) or (X, y, extras) against the training data, whose own response is `y`."""
    data, checks = model.data, Checks()
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError("validation must be (X, y), or (X, y, a dict of their own options).")
    extras = validation[2] if len(validation) == 3 else {}
    if not isinstance(extras, dict) or extras.keys() - {"sample_weight", "offset"}:
        raise ValueError("The third item of validation must be a dict of sample_weight and offset.")
    X = _validation_matrix(validation[0], data)
    count = X.shape[0]

    y, new = as_real("y", y), checks.finite("validation y", as_real("validation y", validation[1]))
    if new.shape != (count, *y.shape[1:]):
        raise ValueError(f"validation y must have shape {(count, *y.shape[1:])}; got {new.shape}.")
    # Encoded together, so that the validation rows need not show every class.
    both = data.family.encode(np.concatenate([y, new]))
    if len(both) != len(data.y):
        raise ValueError("validation y has a class that y lacks.")
    for complaint, holds in data.family.requirements(both, np.ones(len(y) + count)).items():
        checks.require(holds, f"In validation, {complaint}")

    name, weights, offset = (
        "validation sample_weight",
        *map(extras.get, ("sample_weight", "offset")),
    )
    weights = (
        np.ones(count) if weights is None else checks.non_negative(name, as_real(name, weights))
    )
    checks.require(
        weights.shape == (count,), f"{name} must have one value for each of {count} rows"
    )
    checks.require(weights.sum() > 0, "validation has no row of positive weight")
    checks.require(
        offset is not None or data.offset is None,
        "The fit has an offset, so validation needs one: pass (X, y, {'offset': ...})",
    )
    offset = as_offset(0 if offset is None else offset, len(both), count)
    rows = Rows(X, both[:, len(y) :], checks.finite("validation offset", offset), weights)
    return Split(model, _counted(rows, True))


def _validation_matrix(X: Any, data: Data) -> Any:
    X, names = as_matrix(by_name(X, data.feature_names, "validation X"))
    if X.shape[1] != data.X.shape[1]:
        raise ValueError(f"validation X has {X.shape[1]} columns, but X has {data.X.shape[1]}.")
    with np.errstate(invalid="ignore"):
        suspects = ~np.isfinite(X.sum(axis=0, dtype=float))
    if suspects.any():
        raise ValueError(f"In validation, {describe_non_finite(X, names, suspects)}.")
    return X


def _counted(rows: Rows, chosen: np.ndarray | bool) -> Rows:
    y, offset, weights = map(np.asarray, rows[1:])
    index = np.flatnonzero(chosen & (weights > 0))
    return Rows(rows.X[index], y[:, index], offset[:, index], weights[index])
