"""The host's record of a block of lanes, kept on the features in use only."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from jaxreg.arrays import Array, pad
from jaxreg.problem import Lanes
from jaxreg.solvers.loop import Outcome


class Points(NamedTuple):
    """Coefficients of shape (lanes, outputs, len(features)); all other features are zero."""

    features: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, dense: Array) -> Self:
        values = np.asarray(dense)
        features = np.flatnonzero(values.any(axis=(0, 1)))
        return cls(features, values[..., features])

    def support(self) -> np.ndarray:
        return self.features[self.values.any(axis=(0, 1))]

    def rows(self, index: Any) -> Self:
        return self._replace(values=self.values[index])

    def on(self, features: np.ndarray, size: int | None = None) -> np.ndarray:
        """The values at other sorted `features`, padded to `size`."""
        size = len(features) if size is None else size
        if np.array_equal(features, self.features):
            return np.asarray(pad(self.values, size))
        # A feature that is not among ours reads from a column of zeros after them.
        count, wanted = len(self.features), pad(features, size, -1)
        source = np.searchsorted(self.features, wanted)
        source[np.append(self.features, -2)[source] != wanted] = count
        return np.asarray(pad(self.values, count + 1)).take(source, axis=-1)

    def replaced(self, lanes: np.ndarray, other: Self) -> Self:
        """These points with `other` in place of the given lanes."""
        if len(lanes) == len(self.values) == len(other.values):
            return other
        union = np.union1d(self.features, other.features)
        values = self.on(union).copy()
        values[lanes] = other.on(union)
        return type(self)(union, values)


@dataclasses.dataclass
class Block:
    """The state of some lanes, which each visit to a kernel improves."""

    lanes: Lanes
    coef: Points
    #: The points whose residuals are the dual points: a smoother guide than `coef`.
    centre: Points
    gap: np.ndarray
    loss: np.ndarray
    objective: np.ndarray
    n_iter: np.ndarray
    settled: np.ndarray
    #: Per lane and feature, the L1 strength that holds the feature at zero, once that is known.
    pull: np.ndarray | None = None

    @classmethod
    def start(cls, lanes: Lanes, coef: Points, centre: Points) -> Self:
        count = len(lanes.l1)
        gap, loss, objective = np.full((3, count), np.inf)
        n_iter, settled = np.zeros(count, int), np.zeros(count, bool)
        return cls(lanes, coef, centre, gap, loss, objective, n_iter, settled)

    def absorb(self, which: np.ndarray, features: np.ndarray, outcome: Outcome) -> None:
        """Take `outcome`, which is on `features` and padding, for the lanes `which`."""

        def trimmed(values: Array) -> Points:
            return Points(features, np.asarray(values[..., : len(features)]))

        self.coef = self.coef.replaced(which, trimmed(outcome.coef))
        self.centre = self.centre.replaced(which, trimmed(outcome.dual.centre))
        for name in ("gap", "loss", "objective", "settled"):
            getattr(self, name)[which] = getattr(outcome, name)
        self.n_iter[which] += outcome.n_iter
