"""Predictions from a user's own X, neither centred nor scaled."""

from typing import Any

import numpy as np

from jaxreg.arrays import Array, matmul, namespace
from jaxreg.design.sparse import SparseColumns

_PIECE = 2**20


def product(X: Any, coef: Array) -> Array:
    """(X·coefᵀ)ᵀ, of shape (len(coef), rows), for dense or sparse X."""
    if hasattr(X, "tocoo"):
        if namespace(coef) is np:
            return coef @ X.T
        entries = X.tocoo()
        return SparseColumns(entries.data, *entries.coords, np.zeros(X.shape[1]), X.shape[0]).dot(
            coef
        )
    if namespace(X, coef) is not np or X.dtype == coef.dtype or X.size <= _PIECE:
        return matmul(coef, X.T)
    # NumPy would first copy the whole of X into the wider type.
    pieces = np.array_split(X, -(-X.size // _PIECE))
    return np.concatenate([coef @ piece.T for piece in pieces], axis=-1)
