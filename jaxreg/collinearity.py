"""Where a gap cannot be trusted: unpenalised columns that are nearly, but not quite, collinear.

A gradient at rounding level proves little along a direction whose curvature is below rounding
too. Exact collinearity is harmless, since there is nothing to gain along it.
"""

import numpy as np

from jaxreg.arrays import is_traced, namespace
from jaxreg.design import DenseColumns
from jaxreg.problem import GramLoss, Lanes
from jaxreg.problem.scaling import Scaled
from jaxreg.schedule import Solution

#: Singular values, as shares of the largest, between exact collinearity and what products resolve.
_EXACT, _RESOLVED = 1e-13, 1e-7
_NO_PENALTY = 1e-14
_MOST_ENTRIES = 2**27


def is_unresolved(scaled: Scaled, lanes: Lanes, solution: Solution) -> np.ndarray:
    """Which lanes leave such columns unpenalised. Known only for concrete data on the host."""
    verdict, penalty = np.zeros(lanes.l1.shape, bool), scaled.problem.penalty
    if is_traced(solution.values):
        return verdict
    strength, factor = np.asarray(lanes.l1 + lanes.l2), np.asarray(penalty.l1 + penalty.l2)
    if np.count_nonzero(strength.min() * factor < _NO_PENALTY) < 2 + scaled.design.intercept:
        return verdict
    seen: dict[bytes, bool] = {}
    coef = solution.coef
    for lane in np.ndindex(strength.shape) if namespace(scaled.design) is np else ():
        free = strength[lane] * factor < _NO_PENALTY
        if penalty.low is not None and penalty.high is not None:
            free &= ((penalty.low < coef[lane]) & (coef[lane] < penalty.high)).any(axis=0)
        if free.tobytes() not in seen:
            seen[free.tobytes()] = _nearly_collinear(scaled, np.flatnonzero(free))
        verdict[lane] = seen[free.tobytes()]
    return verdict


def _nearly_collinear(scaled: Scaled, features: np.ndarray) -> bool:
    loss, rows = scaled.problem.loss, len(scaled.weights)
    if len(features) < 2 or rows * len(features) > _MOST_ENTRIES:
        return False
    if isinstance(loss, GramLoss):
        values = np.linalg.eigvalsh(loss.gram[np.ix_(features, features)])
        if values[0] > 100 * _RESOLVED**2 * values[-1]:
            return False
    columns = scaled.design.take(features, len(features), rows)
    if not isinstance(columns, DenseColumns):
        return False
    root = columns.values * np.sqrt(scaled.weights)[:, None] / scaled.problem.spread[features]
    values = np.linalg.svdvals(root)
    exact = max(_EXACT, rows * np.finfo(float).eps)
    return bool(np.any((values > exact * values[0]) & (values < _RESOLVED * values[0])))
