"""The schedule for concrete arrays: Python walks down the path, a block of lanes at a time."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxreg.arrays import Array, divide, to_host
from jaxreg.design import Design
from jaxreg.problem import Lanes, Problem
from jaxreg.schedule import kernels, plan, ridge
from jaxreg.schedule.plan import Settings, Solution
from jaxreg.schedule.working_set import Block, Points, WorkingSets

#: The most l1_ratios in a block, and the most entries in a block's (lanes, outputs, features).
_MOST_ROWS = 8
_MOST_ENTRIES = 2**23


class _Trail(NamedTuple):
    """The last point solved in each row of the grid, and the path's slope there."""

    strength: np.ndarray
    coef: Points
    centre: Points
    centre_slope: np.ndarray
    pull: np.ndarray | None
    pull_slope: np.ndarray | float


def solve(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """Solve (rows, alphas) lanes from one `start`, or from one each."""
    problem = jax.tree.map(_in_float64, problem, is_leaf=lambda node: isinstance(node, Design))
    lanes, start, settings = jax.tree.map(_in_float64, jax.device_get((lanes, start, settings)))
    walk = _Walk(problem, lanes, settings)
    if start.ndim > 2 or settings.method is not None:
        starts = np.broadcast_to(start, walk.solution.coef.shape)
        walk.apart(np.arange(lanes.l1.size), starts.reshape(-1, *start.shape[-2:]))
        return walk.solution
    is_ridge = ~lanes.l1.any(axis=1)
    if is_ridge.any() and ridge.applies(problem):
        index = np.arange(lanes.l1.size).reshape(lanes.l1.shape)[is_ridge].ravel()
        walk.apart(index, np.asarray(ridge.closed_form(problem, lanes.l2[is_ridge].ravel())), True)
    else:
        walk.down(np.flatnonzero(is_ridge), start)
    walk.down(np.flatnonzero(~is_ridge), start)
    return walk.solution


def _in_float64(leaf: Any) -> Any:
    """Undo what a caller's `grad` may have done to a leaf. The user's X is never copied."""
    if isinstance(leaf, Design):
        small = jax.tree.map(_in_float64, dataclasses.replace(leaf, X=None))
        return dataclasses.replace(small, X=to_host(leaf.X))
    leaf = to_host(leaf) if isinstance(leaf, jax.Array) else np.asarray(leaf)
    # `view` makes a new object: JAX remembers having turned the old one into float32.
    return leaf.astype(np.float64, copy=False).view() if leaf.dtype.kind == "f" else leaf


class _Walk:
    def __init__(self, problem: Problem, lanes: Lanes, settings: Settings) -> None:
        self.problem, self.settings = problem, settings
        self.shape = shape = lanes.l1.shape
        self.lanes = jax.tree.map(lambda field: field.reshape(-1, *field.shape[2:]), lanes)
        self.strength = np.asarray(self.lanes.l1 + self.lanes.l2)
        self.sets = WorkingSets(problem, settings, slots=1)
        self.most_lanes = max(_MOST_ENTRIES // (self.sets.outputs * self.sets.size), 1)
        coef, (loss, objective, gap) = np.zeros(shape + problem.loss.shape), np.zeros((3, *shape))
        self.solution = Solution(
            coef, loss, objective, gap, np.zeros(shape, int), np.ones(shape, bool)
        )

    def apart(self, index: np.ndarray, starts: np.ndarray, exact: bool = False) -> None:
        """Solve lanes that each have their own start, which may be `exact` already."""
        most = min(self.most_lanes, 8 if self.lanes.support is not None else 128)
        self.sets.slots = plan.lane_count(min(len(index), most))
        for first in range(0, len(index), most):
            part = slice(first, first + most)
            points = Points.of(starts[part])
            block = Block.start(self._lanes(index[part]), points, points)
            if exact:
                self.sets.run(block, None, "certify")
                block.n_iter[:] = 0
            self._finish(index[part], block, None, points)

    def down(self, rows: np.ndarray, start: np.ndarray) -> None:
        """Follow the path of each row from its largest alpha, with warm starts."""
        most_rows = min(_MOST_ROWS, self.most_lanes)
        for group in np.array_split(rows, -(-len(rows) // most_rows)) if rows.size else ():
            order = np.argsort(-self.strength.reshape(self.shape)[group], axis=1, kind="stable")
            blocks = list(self._blocks(group[:, None] * self.shape[1] + order))
            self.sets.slots = plan.lane_count(max(index.size for index in blocks))
            trail = self._first_trail(blocks[0][:, 0], start)
            fallback = Points.of(start[None])
            for index in blocks:
                block, forecast = self._extrapolate(trail, index)
                self._finish(index.ravel(), block, forecast, fallback)
                trail = self._next_trail(trail, index, block)

    def _blocks(self, index: np.ndarray) -> Iterator[np.ndarray]:
        """Split columns of lanes into runs whose alphas are close enough to share a factorisation."""
        span = plan.block_span(self.sets.size, self.problem.loss.quadratic)
        most = max(min(self.most_lanes, 128) // len(index), 1)
        strength, first = self.strength[index], 0
        while first < index.shape[1]:
            close = strength[:, first : first + most] >= strength[:, first, None] * np.exp(
                -span * 0.95
            )
            count = np.count_nonzero(close.all(axis=0))
            yield index[:, first : first + count]
            first += count

    def _finish(
        self, index: np.ndarray, block: Block, forecast: np.ndarray | None, fallback: Points
    ) -> None:
        """Apply ever surer methods until the block's lanes have settled, and record them."""
        sets, method = self.sets, self.settings.method
        if method is not None:
            sets.run(block, None, method)
        else:
            rounds, most_rounds = 0, int((self.strength[index][~block.settled] > 0).any())
            while rounds < most_rounds:
                bias = plan.BIASES[rounds % len(plan.BIASES)]
                pace = sets.run(block, forecast, "splitting", bias)
                forecast, rounds, most_rounds = None, rounds + 1, pace.rounds if pace else 0
            if not block.settled.all():
                features = np.union1d(block.centre.features, fallback.features)
                centre = np.where(
                    block.settled[:, None, None], block.centre.on(features), fallback.on(features)
                )
                block.centre = Points(features, centre)
                sets.run(block, None, "newton")
        self._record(index, block)

    def _record(self, index: np.ndarray, block: Block) -> None:
        solution, (features, values) = self.solution, block.coef
        coef = np.reshape(solution.coef, (-1, *self.problem.loss.shape))
        if len(features) == self.sets.size:
            coef[index] = values
        else:
            coef[index[:, None], :, features] = values.transpose(0, 2, 1)
        for name in ("loss", "objective", "gap", "n_iter"):
            getattr(solution, name).flat[index] = getattr(block, name)
        if self._may_diverge(index):
            features = np.flatnonzero(self.sets.whole_blocks(block.coef.support()))
            size = plan.working_size(len(features), self.sets.size)
            lanes, coef = block.lanes.take(features, size), block.coef.on(features, size)
            np.asarray(solution.exists).flat[index] = kernels.optima_exist(
                self.sets.cut(features, size), lanes, coef
            )

    def _may_diverge(self, index: np.ndarray) -> bool:
        """Whether anything but an intercept is unpenalised, in a loss that can run off to infinity."""
        if self.problem.loss.quadratic:
            return False
        unpenalised = np.count_nonzero(np.asarray(self.sets.penalty.l2) == 0)
        return unpenalised > self.problem.loss.X.intercept or not self.strength[index].all()

    def _lanes(self, index: np.ndarray) -> Lanes:
        return jax.tree.map(lambda field: field[index.ravel()], self.lanes)

    def _first_trail(self, index: np.ndarray, start: np.ndarray) -> _Trail:
        points, pull = Points.of(start[None]), None
        if self.lanes.l1[index].all() and plan.working_size(1, self.sets.size) < self.sets.size:
            features = np.flatnonzero(self.sets.whole_blocks(points.features))
            loss = self.problem.loss.take(features, len(features))
            pull = self.sets.pull(features, loss.dual(points.on(features), np.zeros(0, int)))
        points = points.rows(np.zeros(len(index), int))
        return _Trail(self.strength[index], points, points, np.zeros_like(points.values), pull, 0.0)

    def _extrapolate(self, trail: _Trail, index: np.ndarray) -> tuple[Block, np.ndarray | None]:
        """Continue the path in a straight line, which for the lasso is exact between its kinks."""
        distance = self.strength[index] - trail.strength[:, None]
        centre = (
            trail.centre.values[:, None] + distance[..., None, None] * trail.centre_slope[:, None]
        )
        coef = trail.coef.rows(np.repeat(np.arange(len(index)), index.shape[1]))
        centres = Points(trail.centre.features, centre.reshape(index.size, *centre.shape[2:]))
        block = Block.start(self._lanes(index), coef, centres)
        if trail.pull is None:
            return block, None
        pull = trail.pull + distance[:, -1:].astype(trail.pull.dtype) * trail.pull_slope
        return block, (pull * divide(1, self.lanes.l1[index[:, -1:]]).astype(pull.dtype)).max(
            axis=0
        )

    def _next_trail(self, trail: _Trail, index: np.ndarray, block: Block) -> _Trail:
        rows, columns = index.shape
        last = np.arange(1, rows + 1) * columns - 1
        strength, centre = self.strength[index[:, -1]], block.centre.rows(last)
        pull = None if block.pull is None else block.pull[last]
        if columns == 1:
            slope = np.zeros_like(centre.values)
            return _Trail(strength, block.coef.rows(last), centre, slope, pull, 0.0)
        rate = -divide(1, self.strength[index[:, -2]] - strength)
        slope = (centre.values - block.centre.values[last - 1]) * rate[:, None, None]
        pull_slope = (
            0.0
            if pull is None
            else (pull - block.pull[last - 1]) * rate[:, None].astype(pull.dtype)
        )
        return _Trail(strength, block.coef.rows(last), centre, slope, pull, pull_slope)
