"""Warm starts: the path, continued in a straight line. For the lasso, exact between kinks."""

from typing import NamedTuple, Self

import numpy as np

from jaxreg.arrays import divide
from jaxreg.problem import Lanes
from jaxreg.schedule.block import Block, Points


class Trail(NamedTuple):
    """The last point solved in each row of a grid, and the path's slope in the strength there."""

    strength: np.ndarray
    coef: Points
    centre: Points
    pull: np.ndarray | None
    centre_slope: np.ndarray
    pull_slope: np.ndarray | float

    @classmethod
    def at(cls, start: Points, pull: np.ndarray | None, rows: int) -> Self:
        points = start.rows(np.zeros(rows, int))
        return cls(np.zeros(rows), points, points, pull, np.zeros_like(points.values), 0.0)

    @classmethod
    def after(cls, block: Block, rows: int) -> Self:
        """From a solved block whose lanes run along one row after another."""
        strength = np.asarray(block.lanes.l1 + block.lanes.l2)
        columns = len(strength) // rows
        last = np.arange(1, rows + 1) * columns - 1
        before = last - (columns > 1)
        # Points that all but coincide would only give the slope of their errors.
        step = strength[before] - strength[last]
        rate = -np.asarray(divide(step > 1e-3 * strength[before], step))[:, None]
        centres, pulls = block.centre.values, block.pull
        return cls(
            strength[last],
            block.coef.rows(last),
            block.centre.rows(last),
            None if pulls is None else pulls[last],
            (centres[last] - centres[before]) * rate[..., None],
            0.0 if pulls is None else (pulls[last] - pulls[before]) * rate,
        )

    def continued(self, lanes: Lanes) -> tuple[Block, np.ndarray | None]:
        """The next block, and each feature's expected pull as a share of the L1 strength."""
        rows = len(self.strength)
        distance = np.reshape(lanes.l1 + lanes.l2, (rows, -1)) - self.strength[:, None]
        centres = (
            self.centre.values[:, None] + distance[..., None, None] * self.centre_slope[:, None]
        )
        centre = Points(self.centre.features, np.concatenate(centres))
        block = Block.start(
            lanes, self.coef.rows(np.arange(rows).repeat(distance.shape[1])), centre
        )
        if self.pull is None:
            return block, None
        pull = self.pull + distance[:, -1:] * self.pull_slope
        per_strength = divide(1, lanes.l1.reshape(rows, -1)[:, -1:])
        return block, (pull * per_strength).max(axis=0)
