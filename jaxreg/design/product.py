"""Predictions from a user's own X, neither centred nor scaled."""

from typing import Any

import numpy as np

from jaxreg.arrays import Array, matmul, namespace
from jaxreg.design.sparse import sparse_product
from jaxreg.threads import in_parallel, steps

_PIECE = 2**20


def product(X: Any, coef: Array) -> Array:
    """(X·coefᵀ)ᵀ, of shape (len(coef), rows), for dense or sparse X."""
    if hasattr(X, "tocoo"):
        return sparse_product(X, coef)
    if namespace(X, coef) is not np:
        return matmul(coef, X.T)
    eta = np.empty((len(coef), len(X)), np.result_type(coef, X))

    def fill(part: slice) -> None:
        # In pieces, since NumPy would first copy the whole of a narrower X into float64.
        for rows in steps(part, max(_PIECE // X.shape[1], 256)):
            np.matmul(coef, X[rows].T, out=eta[:, rows])

    in_parallel(fill, len(X), X.size * (len(coef) + 16))
    return eta
