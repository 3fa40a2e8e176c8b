"""Fits and paths: immutable pytrees that never hold X."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg import tables
from jaxreg.arrays import (
    Array,
    deliver,
    is_traced,
    namespace,
    precision_of,
    pytree,
    static,
    to_host,
)
from jaxreg.design import product
from jaxreg.families import Family
from jaxreg.inputs.options import as_offset
from jaxreg.inputs.values import Checks, as_matrix, by_name, describe_non_finite
from jaxreg.meshes import on_any_mesh


@pytree
class Fit:
    """A fitted model and its certificate.

    `gap` bounds `objective` − optimum, as a share of the null model's objective. `converged`
    means that it is at most `tol`, that the input was valid and that an optimum exists.
    """

    #: Shape (features,), or (outputs, features) with several classes or responses.
    coef: Array
    intercept: Array
    alpha: Array
    l1_ratio: Array
    objective: Array
    gap: Array
    converged: Array
    n_iter: Array
    #: 1 − deviance / null deviance, on the rows fitted.
    deviance_explained: Array
    tol: float = static()
    family: Family = static()
    feature_names: tuple[str, ...] | None = static()

    @property
    def n_nonzero(self) -> Array:
        """The number of features with a non-zero coefficient."""
        used = self.coef != 0
        return (used.any(axis=-2) if self._has_outputs else used).sum(axis=-1)

    @on_any_mesh
    def predict(self, X: Any, offset: Any = None, linear: bool = False) -> Array:
        """The mean response for each row of X, or with `linear` the linear predictor.

        The shape is (rows,) or (rows, outputs), after a path's leading axes. A data frame's
        columns are matched by name.
        """
        with precision_of(self, X, offset):
            eta = self.predictor(by_name(X, self.feature_names))
            if offset is not None:
                eta = eta + Checks().finite("offset", as_offset(offset, *eta.shape[-2:]))
            values = eta if linear else self.family.mean(eta)
            values = values.swapaxes(-1, -2) if self._has_outputs else values[..., 0, :]
        return deliver(values)

    def __repr__(self) -> str:
        return tables.describe_fit(self)

    @property
    def _has_outputs(self) -> bool:
        return np.ndim(self.intercept) > np.ndim(self.alpha)

    def predictor(self, X: Any) -> Array:
        """X·coef + intercept in the layout that families use, (..., outputs, rows)."""
        X, names = as_matrix(X)
        coef, intercept = to_host(self.coef), to_host(self.intercept)
        if X.shape[1] != coef.shape[-1]:
            raise ValueError(
                f"X has {X.shape[1]} columns, but the fit has {coef.shape[-1]} features."
            )
        if not self._has_outputs:
            coef, intercept = coef[..., None, :], intercept[..., None]
        flat = coef.reshape(-1, coef.shape[-1])
        with np.errstate(invalid="ignore"):
            eta = product(X, flat)
        if not is_traced(eta) and not namespace(eta).isfinite(eta).all():
            suspects = ~np.isfinite(X.sum(axis=0))
            if suspects.any():
                raise ValueError(describe_non_finite(X, names, suspects) + ".")
        return eta.reshape(*coef.shape[:-1], X.shape[0]) + intercept[..., None]


@pytree
class Path(Fit):
    """Fits over a grid. Every array has the leading axes (alphas,) or (l1_ratios, alphas).

    Indexing one point gives its `Fit`, and any other index a smaller `Path`.
    """

    @property
    def alphas(self) -> Array:
        return self.alpha

    def __len__(self) -> int:
        return len(self.alpha)

    def __iter__(self) -> Iterator[Fit]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Fit:
        # Whole slices for the other axes keep an ellipsis to the grid's own.
        index = index if isinstance(index, tuple) else (index,)
        if not is_traced(index):
            np.empty(self.alpha.shape, bool)[index]  # JAX would clamp an index out of range.

        def pick(field: Array) -> Array:
            field = jnp.asarray(field) if is_traced(index) else field
            return field[*index, *[slice(None)] * (field.ndim - self.alpha.ndim)]

        picked = jax.tree.map(pick, Fit(**vars(self)))
        return Path(**vars(picked)) if picked.alpha.ndim else picked

    def __repr__(self) -> str:
        return tables.describe_path(self)
