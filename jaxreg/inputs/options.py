"""The options that every fitting call shares."""

import difflib
import numbers
from typing import Any, Literal, NamedTuple, TypedDict

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, detach, is_traced, namespace
from jaxreg.families import Family, get_family
from jaxreg.inputs.values import Checks, as_count, as_flag, as_matrix, as_real
from jaxreg.problem.data import Data
from jaxreg.schedule import Settings


class Options(TypedDict, total=False):
    """The keywords of `solve`, `path`, `cross_validate`, `solve_constrained` and `tune`."""

    family: str | Family
    fit_intercept: bool
    standardize: bool
    sample_weight: Any
    offset: Any
    penalty_factor: Any
    bounds: tuple[Any, Any] | None
    feature_groups: Any
    grouped: bool | None
    relax: bool
    init: Any
    tol: float | None
    max_iter: int
    method: Literal["auto", "ista", "fista"] | None


class Request(NamedTuple):
    data: Data
    settings: Settings
    relax: bool
    init: Any


def read(X: Any, y: Any, options: Options, traced: bool) -> Request:
    """Check everything but X's values, which the pass that standardises them checks."""
    for name in options.keys() - Options.__annotations__.keys():
        close = difflib.get_close_matches(name, Options.__annotations__, n=1)
        hint = (
            f"Did you mean {close[0]!r}?"
            if close
            else f"The options are {', '.join(Options.__annotations__)}."
        )
        raise ValueError(f"Unknown option {name!r}. {hint}")
    relax = as_flag("relax", options.get("relax", False))
    return Request(_data(X, y, options), _settings(options, traced), relax, options.get("init"))


def as_offset(offset: Any, outputs: int, rows: int) -> Array:
    """One offset, one per row, or one per row and output, as shape (outputs, rows)."""
    offset = as_real("offset", offset, keep_device=True)
    if offset.shape not in ((), (rows,), (rows, outputs)):
        raise ValueError(
            f"offset must have one value for each of the {rows} rows; got shape {offset.shape}."
        )
    return namespace(offset).broadcast_to(offset.T, (outputs, rows))


def as_labels(name: str, labels: Any, count: int, what: str) -> np.ndarray:
    """Number the distinct labels of `count` rows or features from 0, in sorted order."""
    if is_traced(labels):
        raise ValueError(f"{name} must be concrete: close over it, or make it static.")
    labels = np.asarray(labels)
    if labels.shape != (count,):
        raise ValueError(
            f"{name} must have one label for each of the {count} {what}; got shape {labels.shape}."
        )
    if labels.dtype.kind in "fO":
        if not all(isinstance(label, str | numbers.Real) and label == label for label in labels):
            raise ValueError(f"{name} has a missing label.")
        labels = np.asarray(labels.tolist())
    return np.unique(labels, return_inverse=True)[1]


def _data(X: Any, y: Any, options: Options) -> Data:
    checks, family = Checks(), get_family(options.get("family", "gaussian"))
    X, names = as_matrix(X)
    per_feature = "penalty_factor", "bounds", "feature_groups"
    factor, bounds, labels = (in_order(options.get(name), names) for name in per_feature)
    rows, features = X.shape
    if not rows or not features:
        raise ValueError(f"X has no {'columns' if rows else 'rows'}: its shape is {X.shape}.")
    y = as_real("y (class labels as 0, 1, ...)" if family.classifies else "y", y, keep_device=True)
    if y.ndim not in (1, 2) or len(y) != rows or not y.size:
        raise ValueError(
            f"y must have one value or row for each of the {rows} rows of X; got shape {y.shape}."
        )
    encoded = family.encode(checks.finite("y", y))
    checks.squarable("y", y)

    weights = checks.non_negative(
        "sample_weight", _per("sample_weight", options.get("sample_weight"), 1, rows, "rows")
    )
    checks.require(weights.sum() > 0, "sample_weight is all zero")
    for complaint, holds in family.requirements(encoded, weights).items():
        checks.require(holds, complaint)
    offset = options.get("offset")
    if offset is not None:
        offset = checks.finite("offset", as_offset(offset, len(encoded), rows))

    factor = checks.non_negative(
        "penalty_factor",
        _per("penalty_factor", factor, 1, features, "features"),
    )
    low, high = _bounds(bounds, features, checks)
    grouped = options.get("grouped")
    groups = None if labels is None else as_labels("feature_groups", labels, features, "features")
    grouped = len(encoded) > 1 and (
        family.quadratic if grouped is None else as_flag("grouped", grouped)
    )
    _check_groups(groups, grouped, factor, low, high, checks)
    return Data(
        X, encoded, weights, offset, factor, low, high, groups, checks.valid,
        family=family,
        fit_intercept=as_flag("fit_intercept", options.get("fit_intercept", True)),
        standardize=as_flag("standardize", options.get("standardize", False)),
        grouped=grouped,
        single_output=len(encoded) == 1 and not (family.quadratic and y.ndim == 2),
        feature_names=names,
    )  # fmt: skip


def in_order(value: Any, names: tuple[str, ...] | None) -> Any:
    """Per-feature values that are labelled by X's column names, in the order of those names."""
    if isinstance(value, tuple) and len(value) == 2:
        return tuple(in_order(bound, names) for bound in value)
    labelled = {str(key): item for key, item in value.items()} if hasattr(value, "items") else {}
    return [labelled[name] for name in names] if names and labelled.keys() >= set(names) else value


def _per(name: str, value: Any, default: float, count: int, what: str) -> Array:
    """A scalar, or one value for each of `count` rows or features."""
    if value is None:
        return np.full(count, float(default))
    values = as_real(name, value, keep_device=what == "rows")
    if values.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must have one value for each of the {count} {what}; got shape {values.shape}."
        )
    return values if values.ndim else values * np.ones(count)


def _bounds(bounds: Any, features: int, checks: Checks) -> tuple[Array | None, Array | None]:
    if bounds is None:
        return None, None
    if not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(f"bounds must be a pair (low, high); got {bounds!r}.")
    low = _per("the lower bounds", bounds[0], -np.inf, features, "features")
    high = _per("the upper bounds", bounds[1], np.inf, features, "features")
    checks.require((low == low) & (high == high), "bounds contain NaN")
    checks.require(low <= high, "bounds are crossed: a lower bound exceeds its upper bound")
    checks.require((low < np.inf) & (high > -np.inf), "bounds leave a coefficient no finite value")
    return low, high


def _check_groups(
    groups: np.ndarray | None,
    grouped: bool,
    factor: Array,
    low: Array | None,
    high: Array | None,
    checks: Checks,
) -> None:
    in_block = np.asarray(grouped)
    if groups is not None:
        in_block = in_block | (np.bincount(groups)[groups] > 1)
        first = np.unique(groups, return_index=True)[1][groups]
        checks.require(
            detach(factor == factor[first]),
            "penalty_factor must be equal within each of feature_groups",
        )
    for bound in () if low is None or high is None else (low, high):
        checks.require(
            ~in_block | (bound == 0) | (abs(bound) == np.inf),
            "bounds within a group, of features or of outputs, must be 0 or infinite",
        )


def as_tolerance(tol: Any, traced: bool) -> float:
    if tol is None:
        return 1e-4 if traced and jnp.result_type(float) == jnp.float32 else 1e-6
    if is_traced(tol) or np.ndim(tol) or not 0 <= float(as_real("tol", tol)) < np.inf:
        raise ValueError(
            f"tol must be a concrete, finite number that is not negative; got {tol!r}."
        )
    return float(tol)


def _settings(options: Options, traced: bool) -> Settings:
    method = options.get("method")
    if method not in (None, "auto", "ista", "fista"):
        raise ValueError(f"method must be 'auto', 'ista' or 'fista'; got {method!r}.")
    max_iter = min(as_count("max_iter", options.get("max_iter", 100_000), 1), 2**30)
    return Settings(
        as_tolerance(options.get("tol"), traced), max_iter, None if method == "auto" else method
    )
