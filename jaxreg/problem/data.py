"""A user's data and options, checked and in one form."""

from typing import Any

import numpy as np

from jaxreg.arrays import Array, pytree, static
from jaxreg.families import Family


@pytree
class Data:
    #: A dense array, or a SciPy CSC array in canonical form.
    X: Any
    #: Shape (outputs, rows), as is `offset`.
    y: Array
    #: As given: they need not sum to 1.
    weights: Array
    offset: Array | None
    #: One per feature, as are the bounds and the group ids.
    factor: Array
    low: Array | None
    high: Array | None
    groups: np.ndarray | None
    #: False if a traced value failed a check; a concrete one raises instead.
    valid: Array | bool
    family: Family = static()
    fit_intercept: bool = static()
    standardize: bool = static()
    grouped: bool = static()
    #: Whether results drop the axis of outputs.
    single_output: bool = static()
    feature_names: tuple[str, ...] | None = static()

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.X, "indptr")
