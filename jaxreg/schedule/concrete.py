"""The schedule for concrete arrays: Python walks down the path, a block of lanes at a time."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxreg.arrays import Array, to_host
from jaxreg.design import Design
from jaxreg.problem import Lanes, Problem, RowLoss
from jaxreg.progress import progress
from jaxreg.schedule import plan, ridge
from jaxreg.schedule.block import Block, Points
from jaxreg.schedule.plan import Settings, Solution
from jaxreg.schedule.trail import Trail
from jaxreg.schedule.working_set import WorkingSets

#: The most l1_ratios in a block, and the most entries in a block's (lanes, outputs, features).
_MOST_ROWS = 8
_MOST_ENTRIES = 2**23


def solve(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """Solve (rows, alphas) lanes from one `start`, or from one each."""
    problem = jax.tree.map(_in_float64, problem, is_leaf=lambda node: isinstance(node, Design))
    lanes, start, settings = jax.tree.map(
        lambda a: np.asarray(_in_float64(a)), (lanes, start, settings)
    )
    walk, index = _Walk(problem, lanes, settings), np.arange(lanes.l1.size).reshape(lanes.l1.shape)
    if start.ndim > 2 or settings.method is not None:
        starts = np.broadcast_to(start, index.shape + problem.loss.shape)
        walk.apart(index.ravel(), starts.reshape(-1, *problem.loss.shape))
        return walk.solution()
    is_ridge = ~lanes.l1.any(axis=1)
    if is_ridge.any() and ridge.applies(problem):
        exact = ridge.closed_form(problem, lanes.l2[is_ridge].ravel())
        walk.apart(index[is_ridge].ravel(), np.asarray(exact), exact=True)
    else:
        walk.down(index[is_ridge], np.asarray(start))
    walk.down(index[~is_ridge], np.asarray(start))
    return walk.solution()


def _in_float64(leaf: Any) -> Any:
    """Undo what a caller's `grad` may have done to a leaf. The user's X is never copied."""
    if isinstance(leaf, Design):
        small = jax.tree.map(_in_float64, dataclasses.replace(leaf, X=None))
        return dataclasses.replace(small, X=to_host(leaf.X))
    leaf = to_host(leaf) if isinstance(leaf, jax.Array) else np.asarray(leaf)
    # `view` makes a new object: JAX remembers having turned the old one into float32.
    return leaf.astype(np.float64, copy=False).view() if leaf.dtype.kind == "f" else leaf


class _Walk:
    """Collects solved blocks. Lanes are named by their flat position in the grid."""

    def __init__(self, problem: Problem, lanes: Lanes, settings: Settings) -> None:
        self.problem, self.settings, self.sets = problem, settings, WorkingSets(problem, settings)
        self.lanes = jax.tree.map(lambda field: field.reshape(-1, *field.shape[2:]), lanes)
        self.strength = np.asarray(self.lanes.l1 + self.lanes.l2)
        room = max(_MOST_ENTRIES // (self.sets.outputs * self.sets.size), 1)
        self.most_lanes = min(room, plan.block_lanes(self.sets.size))
        self._coefs: list[tuple[np.ndarray, Points]] = []
        shape = lanes.l1.shape
        self._facts = {name: np.zeros(shape) for name in ("loss", "objective", "gap")}
        self._facts["n_iter"] = np.zeros(shape, int)
        self._exists = np.ones(shape, bool)

    def solution(self) -> Solution:
        """On the features that any block used, since a wide path is mostly zeros."""
        in_use = np.zeros(self.sets.size, bool)
        for _, points in self._coefs:
            in_use[points.features] = True
        features = np.flatnonzero(in_use)
        values = np.empty((self._exists.size, self.sets.outputs, len(features)))
        while self._coefs:
            index, points = self._coefs.pop()
            values[index] = points.on(features)
        values = values.reshape(*self._exists.shape, *values.shape[1:])
        mask = None if in_use.all() else in_use
        return Solution(values, exists=self._exists, in_use=mask, **self._facts)

    def apart(self, index: np.ndarray, starts: np.ndarray, exact: bool = False) -> None:
        """Solve lanes that each have their own start, which may be `exact` already."""
        # Refits share a working set, which stays small only among close neighbours.
        most = min(self.most_lanes, len(index) if self.lanes.support is None else 8)
        self.sets.slots = plan.lane_count(min(len(index), most))
        for first in progress(range(0, len(index), most), "fits"):
            part = slice(first, first + most)
            points = Points.of(starts[part])
            block = Block.start(self.lanes.select(index[part]), points, points)
            if exact:
                self.sets.run(block, "certificate")
            self._settle(block, None, points)
            self._record(index[part], block)

    def down(self, index: np.ndarray, start: np.ndarray) -> None:
        """Follow each row of `index` from its largest alpha, with warm starts."""
        if not index.size:
            return
        index = np.take_along_axis(index, np.argsort(-self.strength[index], kind="stable"), axis=1)
        origin, pull = Points.of(start[None]), None
        if self.lanes.l1[index].any() and plan.working_size(1, self.sets.size) < self.sets.size:
            pull = self.sets.pull_at(origin)
        for rows in np.array_split(index, -(-len(index) // min(_MOST_ROWS, self.most_lanes))):
            blocks, trail = list(self._blocks(rows)), Trail.at(origin, pull, len(rows))
            self.sets.slots = plan.lane_count(max(map(len, blocks)))
            for members in progress(blocks, "path"):
                block, forecast = trail.continued(self.lanes.select(members))
                self._settle(block, forecast, origin.rows(np.zeros(len(members), int)))
                self._record(members, block)
                if members is not blocks[-1]:
                    trail = Trail.after(block, len(rows))

    def _blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Split the columns into runs whose alphas are close enough to share a factorisation."""
        least = np.exp(-plan.block_span(self.problem.loss, len(rows)))
        strength, first, most = self.strength[rows], 0, self.most_lanes // len(rows)
        while first < rows.shape[1]:
            close = strength[:, first : first + most] >= least * strength[:, first, None]
            count = int(close.all(axis=0).sum())
            yield rows[:, first : first + count].ravel()
            first += count

    def _settle(self, block: Block, forecast: np.ndarray | None, fallback: Points) -> None:
        """Apply ever surer methods until the block's lanes have settled."""
        if self.settings.method is not None:
            self.sets.run(block, self.settings.method)
            return
        # With no penalty there is nothing to split off.
        done, rounds = 0, int((block.lanes.l1 + block.lanes.l2)[~block.settled].any())
        while done < rounds:
            pace = self.sets.run(block, "splitting", forecast, plan.BIASES[done % len(plan.BIASES)])
            if pace is None or block.settled.all():
                return
            forecast, done, rounds = None, done + 1, pace.rounds
            support = block.coef.rows(~block.settled).support()
            if plan.newton_is_cheaper(self.problem.loss, len(support)):
                break
        stalled = np.flatnonzero(~block.settled)
        if stalled.size:
            block.centre = block.centre.replaced(stalled, fallback.rows(stalled))
            self.sets.run(block, "newton")

    def _record(self, index: np.ndarray, block: Block) -> None:
        self._coefs.append((index, block.coef))
        for name, field in self._facts.items():
            field.flat[index] = getattr(block, name)
        if self._may_lack_optimum(index):
            self._exists.flat[index] = self.sets.optima_exist(block)

    def _may_lack_optimum(self, index: np.ndarray) -> bool:
        """Whether more than an intercept is unpenalised, in a loss that can fall for ever."""
        loss = self.problem.loss
        if not isinstance(loss, RowLoss) or loss.quadratic:
            return False
        unpenalised = np.count_nonzero(self.sets.penalty.l2 == 0)
        return unpenalised > loss.X.intercept or not self.strength[index].all()
