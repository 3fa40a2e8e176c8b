"""Ridge's leave-one-out residuals in closed form, from one eigendecomposition for all alphas.

A fit with hat matrix H leaves row i out with the residual ((I − H)y)ᵢ / (I − H)ᵢᵢ. Here the
unpenalised columns are projected away first, and the rest rescaled to share one penalty.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from jaxreg.estimators.base import dense

#: The most entries of X that are made dense at a time.
_BLOCK = 2**22
_ROUNDING = 1e-12


def residuals(
    X: Any,
    y: np.ndarray,
    weights: np.ndarray,
    alphas: np.ndarray,
    factor: np.ndarray,
    fit_intercept: bool,
    standardize: bool,
) -> np.ndarray:
    """Residuals over (rows, targets, alphas) for Σ weights·(y − Xw − b)² + alpha·Σ factor·w².

    The weights must be positive. `standardize` takes its scales from all rows.
    """
    sparse, root = scipy.sparse.issparse(X), np.sqrt(weights)[:, None]
    X = scipy.sparse.csr_array(X, dtype=float) if sparse else X.astype(float)
    if standardize:
        factor = factor * _variance(X, weights / weights.sum())
    if fit_intercept and not sparse:
        X -= weights @ X / weights.sum()  # Before any product, where a large mean would cancel.
    free = np.hstack([np.ones((len(y), int(fit_intercept))), dense(X[:, factor == 0])]) * root
    lengths = np.linalg.norm(free, axis=0)
    basis = scipy.linalg.orth(free[:, lengths > 0] / lengths[lengths > 0])
    if np.any((basis**2).sum(axis=1) > 1 - _ROUNDING):
        raise ValueError(
            "Leave-one-out is undefined: one row alone determines the intercept or an unpenalised"
            " feature."
        )
    Z, target = X[:, factor > 0] * root * factor[factor > 0] ** -0.5, y * root
    target = target - basis @ (basis.T @ target)
    solve = _by_rows if len(y) - basis.shape[1] <= Z.shape[1] else _by_columns
    return solve(Z.tocsr() if sparse else Z, target, basis, alphas) / root[..., None]


def _variance(X: Any, shares: np.ndarray) -> np.ndarray:
    """Each column's variance, or 1 for a constant."""
    mean = shares @ X
    variance = shares @ X**2 - mean**2 if scipy.sparse.issparse(X) else shares @ (X - mean) ** 2
    varies = dense(X.max(axis=0) - X.min(axis=0)).ravel() > 0
    return np.where(varies & (variance > 0), variance, 1)


def _by_rows(Z: Any, y: np.ndarray, basis: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """For wide Z: off `basis`, I − H is alpha·(ZZᵀ + alpha)⁻¹, so nothing is subtracted."""
    rest = np.linalg.qr(basis, mode="complete").Q[:, basis.shape[1] :]
    values, vectors = np.linalg.eigh(rest.T @ dense(Z @ Z.T) @ rest)
    vectors, inverse = rest @ vectors, 1 / (values.clip(0)[:, None] + alphas)
    filtered = (vectors.T @ y)[..., None] * inverse[:, None]
    return np.tensordot(vectors, filtered, 1) / (vectors**2 @ inverse)[:, None]


def _by_columns(Z: Any, y: np.ndarray, basis: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """For tall Z: off `basis`, H is Z(ZᵀZ + alpha)⁻¹Zᵀ, formed a block of rows at a time."""
    along = basis.T @ Z
    values, vectors = np.linalg.eigh(dense(Z.T @ Z) - along.T @ along)
    inverse = 1 / (values.clip(0)[:, None] + alphas)
    filtered = (vectors.T @ (Z.T @ y))[..., None] * inverse[:, None]
    result, step = np.empty((*y.shape, len(alphas))), max(_BLOCK // max(Z.shape[1], 1), 1)
    along = along @ vectors
    for first in range(0, len(y), step):
        rows = slice(first, first + step)
        scores = Z[rows] @ vectors - basis[rows] @ along
        leverage = (basis[rows] ** 2).sum(axis=1, keepdims=True) + scores**2 @ inverse
        errors = y[rows, :, None] - np.tensordot(scores, filtered, 1)
        result[rows] = errors / (1 - leverage)[:, None]
    return result
