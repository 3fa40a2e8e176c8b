"""Grids of (l1_ratio, alpha): reading the user's, and choosing the automatic one."""

import dataclasses
import numbers
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxreg.arrays import Array, T, detach, divide, is_traced, namespace, safe_sqrt
from jaxreg.inputs.values import Checks, as_count, as_real
from jaxreg.model import Model
from jaxreg.schedule import ridge

#: The ridge grid reaches this factor beyond each end of X's spectrum.
_RIDGE_MARGIN = 100


class Grid(NamedTuple):
    #: Shape (rows, 1).
    l1_ratio: Array
    #: Shape (rows, alphas), or None for an automatic grid.
    given: Array | None
    length: int
    alpha_min_ratio: Array | None
    #: Whether results keep the axis of ratios.
    has_rows: bool
    valid: Array | bool

    @property
    def size(self) -> int:
        return len(self.l1_ratio) * self.length

    @property
    def is_extensible(self) -> bool:
        return self.given is None and self.alpha_min_ratio is None and self.length >= 3

    def on(self, model: Model) -> tuple[Model, Array]:
        """The alphas, and the model made to start from the fit at the first of them."""
        if self.given is not None:
            return model, self.given
        coef, dual, _ = model.baseline()
        top, depth = _ends(model, self.l1_ratio, largest_alpha(model, self.l1_ratio, coef, dual))
        depth = depth if self.alpha_min_ratio is None else self.alpha_min_ratio
        started = model if model.warm else dataclasses.replace(model, start=detach(coef))
        return started, top * depth ** np.linspace(0, 1, self.length)

    def beyond(self, alphas: Array) -> Array:
        """Continue an automatic grid by a third of its first length."""
        rate = alphas[:, 1:2] / alphas[:, :1]
        return alphas[:, -1:] * rate ** np.arange(1, self.length // 3 + 1)

    def shaped(self, result: T) -> T:
        """Drop the axis of ratios from a result, if the user gave a single number."""
        return result if self.has_rows else jax.tree.map(lambda field: field[0], result)


def read_grid(l1_ratio: Any, alphas: Any, alpha_min_ratio: Any) -> Grid:
    checks = Checks()
    ratios = checks.share("l1_ratio", as_real("l1_ratio", l1_ratio))
    if ratios.ndim > 1 or not ratios.size:
        raise ValueError(f"l1_ratio must be a number or a list of them; got shape {ratios.shape}.")
    column = ratios.reshape(-1, 1)
    if alpha_min_ratio is not None:
        alpha_min_ratio = as_real("alpha_min_ratio", alpha_min_ratio)
        checks.require(
            (alpha_min_ratio > 0) & (alpha_min_ratio < 1) & (alpha_min_ratio.ndim == 0),
            "alpha_min_ratio must be one number between 0 and 1",
        )
    if isinstance(alphas, numbers.Integral):
        return Grid(
            column,
            None,
            as_count("alphas", alphas, 1),
            alpha_min_ratio,
            ratios.ndim == 1,
            checks.valid,
        )
    given = checks.non_negative("alphas", as_real("alphas", alphas))
    if not given.size or not (given.ndim == 1 or given.shape[:-1] == ratios.shape != ()):
        raise ValueError(
            "alphas must be a whole number, a list, or an array with one row for each l1_ratio;"
            f" got shape {given.shape} for l1_ratio of shape {ratios.shape}."
        )
    given = given * np.ones(column.shape)
    return Grid(column, given, given.shape[1], None, ratios.ndim == 1, checks.valid)


def _ends(model: Model, l1_ratio: Array, top: Array) -> tuple[Array, Array]:
    """For each ratio, the first alpha of the automatic grid, and the last as a share of it."""
    weights, known = detach((model.data.weights, l1_ratio))
    xp = namespace(weights)
    # Integer weights stand for repeated rows.
    rows = xp.maximum(weights.sum(), (weights > 0).sum())
    depth = xp.where(model.data.X.shape[1] >= rows, 1e-2, 1e-3)
    if not is_traced(known) and known.all():
        return top, depth
    ridge_top, ridge_bottom = _ridge_ends(model)
    xp, is_ridge = namespace(known, top, ridge_top, depth), known == 0
    return xp.where(is_ridge, ridge_top, top), xp.where(is_ridge, ridge_bottom / ridge_top, depth)


def largest_alpha(model: Model, l1_ratio: Array, coef: Array, dual: Array) -> Array:
    """The smallest alpha from which on the fit is the baseline; 1 if it always is."""
    penalty, ratio = model.scaled.problem.penalty, l1_ratio[..., None]
    resistance = ratio * penalty.l1 + (1 - ratio) * penalty.l2 * namespace(coef).abs(coef)
    top = divide(penalty.pull(dual), resistance).max(axis=(-2, -1))[:, None]
    xp = namespace(top)
    # The margin is for rounding, which would otherwise let a coefficient in at the first point.
    return xp.where(top > 0, top * (1 + xp.finfo(top.dtype).eps ** 0.8), 1)


def _ridge_ends(model: Model) -> tuple[Array, Array]:
    """Alphas beyond the largest and the smallest eigenvalue of the null model's Hessian."""
    problem, data = model.scaled.problem, model.data
    gain = divide(1, safe_sqrt(problem.penalty.l2))
    if ridge.is_decomposable(problem):
        gram, _ = ridge.smaller_gram(problem, gain)
        xp = namespace(gram)
        values = xp.linalg.eigvalsh(gram)
        largest = values[-1]
        noise = largest * xp.finfo(values.dtype).eps ** 0.75
        smallest = xp.where(values > noise, values, largest).min()
    else:
        # The trace bounds the largest eigenvalue, and a share of their mean stands for the least.
        largest = (gain**2).sum()
        smallest = largest / min(data.X.shape) / 100
    if data.is_sparse or data.X.shape[0] > data.X.shape[1]:
        # The least diagonal entry still tells of eigenvalues lost in rounding, or not computed.
        xp = namespace(gain, smallest)
        smallest = xp.minimum(smallest, xp.where(gain > 0, gain**2, np.inf).min())
    mean = (data.y * data.weights).sum(axis=-1) / data.weights.sum()
    curvature = data.family.variance(mean).mean()
    xp = namespace(largest, curvature)
    top = xp.where(largest > 0, largest * curvature * _RIDGE_MARGIN, 1)
    return top, xp.where(largest > 0, smallest * curvature / _RIDGE_MARGIN, 1e-3)
