"""Bring a user's data to unit scale as a `Problem`, and coefficients back to the user's units."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from jaxreg.arrays import (
    Array,
    detach,
    divide,
    is_traced,
    matmul,
    namespace,
    padded_size,
    pytree,
    safe_sqrt,
    static,
)
from jaxreg.compiling import fused
from jaxreg.design import DenseDesign, Design, Moments, SparseDesign
from jaxreg.penalties import ElasticNet, GroupElasticNet, Penalty
from jaxreg.problem.data import Data
from jaxreg.problem.gram_loss import GramLoss
from jaxreg.problem.loss import Loss
from jaxreg.problem.problem import Problem
from jaxreg.problem.row_loss import RowLoss

#: The most features for which a Gram matrix is formed (288 MiB).
LARGEST_GRAM = 6144


class Summary(NamedTuple):
    """One pass over X: its moments, taken with the response less `response_origin`."""

    design: Design
    moments: Moments
    response_origin: Array


@pytree
class Units:
    """A user's coefficient is a unit-scale one times `response_scale` / `scale`."""

    scale: Array
    #: What was taken off the columns and the response; zero where there is no intercept.
    centre: Array
    response_centre: Array
    response_scale: Array
    #: Whether feature 0 of the unit-scale problem is the intercept.
    leading_intercept: bool = static()

    @fused
    def to_user(self, coef: Array) -> tuple[Array, Array]:
        """Coefficients and intercepts in the user's units."""
        slopes = coef[..., int(self.leading_intercept) :] * (self.response_scale / self.scale)
        level = coef[..., 0] if self.leading_intercept else self.response_centre
        return slopes, level - matmul(slopes, self.centre)

    def take(self, in_use: np.ndarray) -> Self:
        """The units of the user's features `in_use`."""
        return dataclasses.replace(self, scale=self.scale[in_use], centre=self.centre[in_use])

    def from_user(self, slopes: Array, intercept: Array) -> Array:
        coef = slopes * (self.scale / self.response_scale)
        if not self.leading_intercept:
            return coef
        level = intercept + matmul(slopes, self.centre)
        return namespace(coef, level).concatenate([level[:, None], coef], axis=-1)


@pytree
class Scaled:
    """A problem at unit scale, with what the pass over X already tells of it."""

    problem: Problem
    units: Units
    #: The loss over the rows, which a problem in Gram form no longer has.
    rows: RowLoss
    #: The null model: no feature, and an intercept that with an offset is yet to be fitted.
    start: Array
    #: The loss at `start`.
    start_loss: Array
    #: Σ weight·y·x for each column, which is minus the gradient at `start` in the plain cases.
    cross: Array


def wants_gram(data: Data, lanes: int) -> bool:
    """Whether the Gram matrix costs less than the passes over X that it saves."""
    rows, features = data.X.shape
    if not data.family.quadratic or features > LARGEST_GRAM:
        return False
    if data.is_sparse:
        return features <= min(rows, 1024) and not is_traced(data.weights)
    small = features <= (128 if lanes < 16 else 512)
    return small or features <= min(1.5 * rows, 300 + 25 * lanes + rows / 200)


def response_of(data: Data) -> Array:
    """What the columns are fitted to: least squares can take its offset off y."""
    return data.y - data.offset if data.family.quadratic and data.offset is not None else data.y


def summarise(data: Data, gram: bool) -> Summary:
    weights, response = data.weights / data.weights.sum(), response_of(data)
    design = (SparseDesign if data.is_sparse else DenseDesign).of(data.X, detach(weights))
    origin = detach(_mean(response, weights))
    with np.errstate(invalid="ignore", over="ignore"):  # Callers check the moments for NaN.
        return Summary(design, design.moments(weights, response - origin[:, None], gram), origin)


def variance_of(moments: Moments) -> Array:
    xp = namespace(moments)
    square = xp.diagonal(moments.square) if moments.square.ndim == 2 else moments.square
    variance = square - moments.mean**2
    return xp.where(variance > 16 * xp.finfo(variance.dtype).eps * square, variance, 0)


def scale(data: Data, summary: Summary) -> Scaled:
    design, moments, response_origin = summary
    family, weights, response = data.family, data.weights / data.weights.sum(), response_of(data)
    mean, response_mean = design.origin + moments.mean, _mean(response, weights)
    centre, response_centre = (
        (mean, response_mean) if data.fit_intercept else (0 * mean, 0 * response_mean)
    )
    # What centring leaves of the means: all of them, or nothing.
    kept, response_kept = mean - centre, response_mean - response_centre

    variance = variance_of(moments)
    deviation = safe_sqrt(variance) + (variance == 0) if data.standardize else np.ones(len(mean))
    penalty = _penalty(data)
    mean_square = detach((variance + kept**2) / deviation**2)
    gain = divide(1, safe_sqrt(penalty.share(mean_square)), 1.0)
    spread = safe_sqrt(mean_square) * gain + (mean_square == 0)
    column_scale = deviation / gain

    residual = response - response_centre[:, None]
    size = safe_sqrt(detach((weights * residual**2).sum())) if family.quadratic else np.ones(())
    response_scale = size + (size == 0)
    cross = moments.cross - (response_mean - response_origin)[:, None] * moments.mean
    cross = cross * (variance > 0) + response_kept[:, None] * kept
    cross = cross / (column_scale * response_scale)

    leading = data.fit_intercept and not family.quadratic
    units = Units(column_scale, centre, response_centre, response_scale, leading)
    design = design.standardised(
        moments.mean if data.fit_intercept else -design.origin, column_scale, leading
    )
    start: Array = np.zeros(cross.shape)
    loss: Loss
    if family.quadratic:
        y = residual / response_scale
        start_loss = (weights * y**2).sum() / 2
        loss = rows = RowLoss(design, y, weights, None, family)
        if moments.square.ndim == 2:
            loss = GramLoss(_gram(moments, variance > 0, kept, column_scale), cross, start_loss)
    else:
        loss = rows = RowLoss(design, data.y, weights, data.offset, family)
        level = family.link(response_mean) if leading else 0 * response_mean
        if leading and data.offset is not None:
            level = level - _mean(data.offset, weights)
        eta = level[:, None] + (0 * data.y if data.offset is None else data.offset)
        start_loss = (weights * family.loss(data.y, family.tamed(eta, weights))).sum()
        if leading:
            start, cross = _lead(start, level[:, None]), _lead(cross, np.zeros((len(cross), 1)))

    penalty = penalty.scaled(gain / response_scale, gain**2)
    penalty = penalty.stretched(column_scale / response_scale)
    penalty = penalty.after_intercept() if leading else penalty
    unit = detach(start_loss + (start_loss == 0))
    problem = Problem(
        loss, penalty, _free(data, leading), unit, _lead(spread, np.ones(int(leading)))
    )
    return Scaled(problem, units, rows, start, start_loss, cross)


def _mean(rows: Array, weights: Array) -> Array:
    """A weighted mean that is exact for a constant."""
    anchor = detach(namespace(rows, weights).asarray(rows)[:, detach(weights).argmax()])
    return anchor + matmul(rows - anchor[:, None], weights)


def _gram(moments: Moments, varies: Array, kept: Array, scale: Array) -> Array:
    gain, mean, kept = varies / scale, moments.mean * varies / scale, kept / scale
    xp = namespace(gain, mean, kept)
    recentring = matmul(xp.stack([kept, -mean]).T, xp.stack([kept, mean]))
    return moments.square * gain * gain[:, None] + recentring


def _penalty(data: Data) -> Penalty:
    """The penalty on the user's own coefficients, at strengths of 1."""
    if data.groups is None and not data.grouped:
        return ElasticNet(data.factor, data.factor, data.low, data.high)
    size = 1 if data.groups is None else np.bincount(data.groups)[data.groups]
    l1 = data.factor * np.sqrt(size)
    return GroupElasticNet(l1, data.factor, data.low, data.high, data.groups, data.grouped)


def _lead(array: Array, first: Array) -> Array:
    return namespace(array, first).concatenate([first, array], axis=-1)


def _free(data: Data, leading: bool) -> np.ndarray:
    """The features that are known to have neither penalty nor bounds."""
    factor, low, high = detach((data.factor, data.low, data.high))
    if is_traced(factor, low, high):
        return np.arange(int(leading))
    free = factor == 0
    if low is not None and high is not None:
        free = free & np.isinf(low) & np.isinf(high)
    features = np.append(np.arange(int(leading)), np.flatnonzero(free) + leading)
    count = len(features)
    # Repeats do no harm, and each count would cost a compilation.
    return np.resize(features, count if count < 2 else padded_size(count, smallest=4))
