"""Turn whatever users hold their numbers in into arrays, or say why that cannot be done."""

import decimal
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, Condition, detach, is_traced, namespace, to_host


class Checks:
    """Collects the conditions on traced values, which cannot raise."""

    def __init__(self, valid: Array | bool = True) -> None:
        self.valid = valid

    def require(self, condition: Condition, complaint: str) -> None:
        if is_traced(condition):
            self.valid = self.valid & jnp.all(condition)
        elif not (condition if isinstance(condition, bool) else condition.all()):
            raise ValueError(f"{complaint}.")

    def finite(self, name: str, values: Array) -> Array:
        known = detach(values)
        self.require(namespace(known).isfinite(known), f"{name} contains NaN or infinity")
        return values

    def squarable(self, name: str, values: Array) -> None:
        """Sums of squares must neither overflow nor vanish. Applies to each column."""
        size, limit = (
            namespace(values).abs(detach(values)).max(axis=0),
            float(jnp.finfo(values.dtype).max) ** 0.45,
        )
        self.require(size < limit, f"{name} has values too large to square: rescale it")
        self.require(
            (size > 1 / limit) | (size == 0), f"{name} has values too small to square: rescale it"
        )

    def non_negative(self, name: str, values: Array) -> Array:
        self.require(self.finite(name, detach(values)) >= 0, f"{name} must not be negative")
        return values

    def share(self, name: str, values: Array) -> Array:
        known = self.finite(name, detach(values))
        self.require((known >= 0) & (known <= 1), f"{name} must lie in [0, 1]")
        return values


def as_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def as_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def as_real(name: str, value: Any, *, keep_device: bool = False) -> Array:
    """An array of the widest float there is, on the host unless traced or told otherwise."""
    array = _as_numbers(name, value)
    if not keep_device and not is_traced(array):
        array = np.asarray(array)
    return array.astype(namespace(array).result_type(float))


def as_matrix(X: Any) -> tuple[Any, tuple[str, ...] | None]:
    """X without a copy where it is dense, in its own dtype, and its column names if it has any."""
    names = tuple(map(str, X.columns)) if hasattr(X, "columns") else None
    if names is not None and len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"X has more than one column named {twice!r}.")
    sparse = hasattr(X, "tocsc")
    X = X if sparse else _as_numbers("X", X)
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, (rows, features); got shape {X.shape}.")
    if sparse:
        import scipy.sparse  # Slow to import, and loaded already by whoever made X.

        _check_dtype("X", X.dtype)
        # Widened first: duplicates summed in a small integer type would overflow.
        X = scipy.sparse.csc_array(X.astype(np.float64))
        X.sum_duplicates()
    return X, names


def by_name(X: Any, names: tuple[str, ...] | None, subject: str = "X") -> Any:
    """The columns of a frame that have the given names, in that order. An array is left alone."""
    if names is None or not hasattr(X, "columns"):
        return X
    labels = {str(label): label for label in X.columns}
    if missing := [name for name in names if name not in labels]:
        raise ValueError(f"{subject} lacks columns: {', '.join(map(repr, missing[:10]))}.")
    return X[[labels[name] for name in names]]


def describe_non_finite(X: Any, names: tuple[str, ...] | None, suspects: Array) -> str:
    """Say what is wrong with the first column that `suspects` marks."""
    index = int(np.argmax(suspects))
    column = detach(X)[:, [index]]
    column = column.toarray() if hasattr(column, "toarray") else np.asarray(column)
    where = f"column {index if names is None else names[index]!r}"
    if np.isnan(column).any():
        return f"X contains NaN (a missing value) in {where}, row {np.argmax(np.isnan(column))}"
    if np.isinf(column).any():
        return f"X contains infinity in {where}, row {np.argmax(np.isinf(column))}"
    return f"X has values too large to square in {where}: rescale it"


def _as_numbers(name: str, value: Any) -> Array:
    if hasattr(value, "columns"):
        return _frame_as_numbers(name, value)
    if isinstance(value, list | tuple) and is_traced(value):
        value = jnp.asarray(value)
    if isinstance(value, jax.Array):
        _check_dtype(name, value.dtype)
        return to_host(value.astype(jnp.float32) if value.dtype.kind == "V" else value)
    if hasattr(value, "tocsc"):
        raise ValueError(f"{name} must be dense; only X may be sparse.")
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise ValueError(f"{name} has masked (missing) values.")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype == object:
        for item in array.flat:
            if not isinstance(item, numbers.Real | np.bool_ | decimal.Decimal):
                kind = "text" if isinstance(item, str | bytes) else "a missing or non-numeric value"
                raise ValueError(f"{name} must hold real numbers, and has {kind}: {item!r}.")
    else:
        _check_dtype(name, array.dtype)
    return array if np.can_cast(array.dtype, np.float64) else array.astype(np.float64)


def _frame_as_numbers(name: str, frame: Any) -> Array:
    if len(set(frame.dtypes)) < 2 and (array := np.asarray(frame)).dtype.kind in "biuf":
        return array
    columns = [_as_numbers(f"column {label!r} of {name}", frame[label]) for label in frame.columns]
    return np.array(columns, np.float64).reshape(len(columns), len(frame)).T


def _check_dtype(name: str, dtype: np.dtype) -> None:
    if dtype.kind not in "biuf" and not jnp.issubdtype(dtype, jnp.floating):
        kind = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}.get(
            dtype.kind, f"dtype {dtype}"
        )
        raise ValueError(f"{name} must hold real numbers, and has {kind}.")
