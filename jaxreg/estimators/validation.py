"""scikit-learn's input checks, with errors that name the column or the parameter at fault."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from jaxreg.inputs.values import Checks, as_matrix, as_real, describe_non_finite


def validate(estimator: BaseEstimator, X: Any, *y: Any, **checks: Any) -> Any:
    """Return X, or (X, y), as `validate_data` does."""
    try:
        return validate_data(
            estimator, X, *y, accept_sparse=["csr", "csc"], dtype=[np.float64, np.float32], **checks
        )
    except (TypeError, ValueError):
        # If the columns are not the fitted ones, that is the fault to report.
        columns = list(getattr(X, "columns", []))
        if columns and columns == list(getattr(estimator, "feature_names_in_", columns)):
            _blame_a_column(X)
        raise


def _blame_a_column(frame: Any) -> None:
    values, names = as_matrix(frame)
    suspects = ~np.isfinite(values).all(axis=0)
    if suspects.any():
        raise ValueError(describe_non_finite(values, names, suspects) + ".")


def as_weights(sample_weight: Any, rows: int) -> np.ndarray:
    return one_each("sample_weight", sample_weight, rows, "rows", allow_all_zero=False)


def one_each(
    name: str, value: Any, count: int, what: str, *, allow_all_zero: bool = True
) -> np.ndarray:
    """`count` numbers that are not negative, from as many, from one, or from None for 1."""
    values = as_real(name, 1.0 if value is None else value)
    if values.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must have one value for each of the {count} {what}; got shape {values.shape}."
        )
    Checks().non_negative(name, values)
    if not (allow_all_zero or values.any()):
        raise ValueError(f"{name} is all zero.")
    return np.full(count, values)


def as_list(name: str, value: Any) -> np.ndarray:
    values = np.atleast_1d(as_real(name, value))
    if values.ndim > 1 or not values.size:
        raise ValueError(f"{name} must be a number or a list of them; got shape {values.shape}.")
    return values


def as_ratios(name: str, value: Any) -> np.ndarray:
    ratios = as_list(name, value)
    Checks().share(name, ratios)
    return ratios


def as_number(name: str, value: Any) -> float:
    number = as_real(name, value)
    if number.ndim:
        raise ValueError(f"{name} must be one number; got shape {number.shape}.")
    return float(number)


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
