"""Solve a block of lanes on the few features that matter, and check the rest from the host.

A feature left out adds nothing to the duality gap if its pull is within the L1 strength. So the
gap of a restricted problem is that of the whole, provided that no such feature objects.
"""

import functools
import itertools

import jax
import numpy as np

from jaxreg.arrays import Array, T, divide, pad
from jaxreg.problem import Dual, Lanes, Problem
from jaxreg.problem.loss import Scan
from jaxreg.schedule import kernels, plan
from jaxreg.schedule.block import Block, Points
from jaxreg.schedule.kernels import Kernel
from jaxreg.solvers.loop import Outcome

#: After this many corrections a working set only grows, which ensures that they end.
_FREE_CORRECTIONS = 12


class WorkingSets:
    """Runs kernels on restrictions of one concrete problem, and holds them to the whole of it."""

    def __init__(self, problem: Problem, settings: plan.Settings) -> None:
        self.problem, self.settings = problem, settings
        self.penalty = penalty = jax.device_get(problem.penalty)
        self.outputs, self.size = problem.loss.shape
        #: The number of lanes that kernels are compiled for.
        self.slots = 1
        movable = True if penalty.low is None else penalty.low != penalty.high
        self._forced = ((penalty.l1 == 0) & movable) | (penalty.clip(np.zeros(self.size)) != 0)
        self._everything = np.arange(self.size)
        self._last_cut: tuple[np.ndarray, int, Problem] | None = None

    def run(
        self, block: Block, kernel: Kernel, forecast: np.ndarray | None = None, bias: float = 1.0
    ) -> plan.Pace | None:
        """Visit `kernel` with the block's unsettled lanes until no feature left out objects.

        `forecast` is each feature's expected pull as a share of the L1 strength.
        Returns the pace of the last visit, if there was one.
        """
        pace: plan.Pace | None = None
        kept, which = self._everything[:0], np.flatnonzero(~block.settled)
        for correction in itertools.count():
            which = which[block.n_iter[which] < self.settings.max_iter]
            if not which.size:
                break
            lanes = block.lanes.select(which)
            if (correction or forecast is None) and block.pull is not None:
                forecast = np.max(divide(block.pull[which], lanes.l1[:, None]), axis=0)
            needed = self._whole_blocks(np.append(block.coef.rows(which).support(), kept))
            features, size = self._choose(lanes, needed, forecast, kernel, correction > 0)
            pace, outcome = self._visit(block, which, features, size, kernel, bias)
            block.absorb(which, features, outcome)
            if lanes.support is not None or self.size <= plan.SMALLEST_NEWTON_SET:
                break
            which = which[self._objections(block, which, features, outcome.dual)]
            if correction >= _FREE_CORRECTIONS:
                kept = features
        return pace

    def pull_at(self, points: Points) -> np.ndarray:
        """Each feature's pull at one point that no kernel has seen."""
        features = np.flatnonzero(self._whole_blocks(points.features))
        size = len(features) + 1
        dual = self.problem.loss.take(features, size).dual(points.on(features, size), features[:0])
        return self._pull(features, dual)

    def optima_exist(self, block: Block) -> np.ndarray:
        features = np.flatnonzero(self._whole_blocks(block.coef.support()))
        if not (block.lanes.l1 + block.lanes.l2).all() and block.lanes.support is None:
            features = self._everything
        size = plan.working_size(len(features), self.size)
        lanes, coef = self._fill((block.lanes.take(features, size), block.coef.on(features, size)))
        exists = kernels.optima_exist(self._cut(features, size), lanes, coef)
        return np.asarray(exists)[: len(block.gap)]

    def _choose(
        self,
        lanes: Lanes,
        needed: np.ndarray,
        forecast: np.ndarray | None,
        kernel: Kernel,
        retry: bool,
    ) -> tuple[np.ndarray, int]:
        """The `needed` features and their likeliest successors, and the padded size."""
        smallest = plan.SMALLEST_NEWTON_SET if kernel == "newton" else None
        size_for = functools.partial(plan.working_size, features=self.size, smallest=smallest)
        if lanes.support is not None:
            features = np.flatnonzero(
                self._whole_blocks(np.flatnonzero(lanes.support.any(axis=(0, 1))))
            )
            return features, size_for(len(features))
        if forecast is None or not lanes.l1.all():
            return self._everything, size_for(self.size)
        score = np.where(needed, np.inf, np.nan_to_num(forecast, posinf=1e30))
        count, likely = int(needed.sum()), int(np.count_nonzero(score > 1))
        # Uncapped, a set swells with features that the first few entrants would have calmed.
        growth = 2 if retry else 1 if kernel == "newton" else 1.5
        size = size_for(min(likely, int(growth * count) + 16))
        while size < self.size:
            # Spare places go to the next best. A block has one score, so this never splits it.
            features = np.flatnonzero(score > np.partition(score, -size - 1)[-size - 1])
            if len(features) > count or len(features) == likely:
                return features, size
            size = size_for(size + 1)
        return self._everything, size

    def _visit(
        self,
        block: Block,
        which: np.ndarray,
        features: np.ndarray,
        size: int,
        kernel: Kernel,
        bias: float,
    ) -> tuple[plan.Pace, Outcome]:
        cut = self._cut(features, size)
        pace = plan.pace(cut.loss, self.slots)
        limits = plan.limits(kernel, pace, self.settings, block.n_iter[which])
        limits = limits._replace(budget=pad(limits.budget, self.slots))
        starts = (points.rows(which).on(features, size) for points in (block.coef, block.centre))
        arguments = self._fill((block.lanes.select(which).take(features, size), *starts))
        # Only a padded size below the feature count can leave features out, which need a check.
        static = {"kernel": kernel, "width": pace.width_of(kernel), "residuals": size < self.size}
        outcome = kernels.run(cut, *arguments, limits, bias, **static)
        jax.block_until_ready(outcome.gap)  # This wait heeds Ctrl-C, and NumPy's would not.
        return pace, jax.tree.map(lambda field: _fetch(field)[: len(which)], outcome)

    def _objections(
        self, block: Block, which: np.ndarray, features: np.ndarray, dual: Dual
    ) -> np.ndarray:
        """Void the certificate of each lane on which a feature left out pulls too hard."""
        pull = self._pull(features, dual)
        if len(which) == len(block.gap):
            block.pull = pull
        elif block.pull is not None:
            block.pull[which] = pull
        if len(features) == self.size:
            return np.zeros(len(which), bool)
        inside = pull[:, features]
        pull[:, features] = 0
        objects = ~(pull.max(axis=1) <= block.lanes.l1[which])
        pull[:, features] = inside
        void = which[objects]
        block.settled[void], block.gap[void] = False, block.objective[void] / self.problem.unit
        # A lane in ruins is for the next method to rescue; more features would not help.
        return objects & np.isfinite(block.objective[which]) & np.isfinite(inside).all(axis=1)

    def _pull(self, features: np.ndarray, dual: Dual) -> np.ndarray:
        """For each lane and feature, a bound on the L1 strength that holds it at zero."""
        if len(features) == self.size:
            correlation = np.asarray(dual.gradient)[..., : self.size] / -self._magnitude
            error = np.zeros(1)
        else:
            correlation, error = jax.device_get(self._scan(features, dual))
        pull = np.asarray(self.penalty.pull(correlation))
        pull = pull[:, 0] if self.outputs == 1 else pull.max(axis=1)
        pull = pull + error.astype(pull.dtype)[:, None] * self._spread
        # The factors carry the user's units, for which float32 may lack the range.
        return pull * self._per_factor

    def _whole_blocks(self, features: np.ndarray) -> np.ndarray:
        """A mask of `features`, of the forced ones, and of all that share a block with either."""
        chosen = self._forced.astype(float)
        chosen[features] = 1
        return np.asarray(self.penalty.share(chosen) > 0)

    def _cut(self, features: np.ndarray, size: int) -> Problem:
        last = self._last_cut
        if last is None or last[1] != size or not np.array_equal(last[0], features):
            self._last_cut = last = (features, size, self.problem.take(features, size))
        return last[2]

    def _fill(self, fields: T) -> T:
        """Repeat the last lane until the slots are full."""
        return jax.tree.map(
            lambda field: field.take(np.arange(self.slots), axis=0, mode="clip"), fields
        )

    @functools.cached_property
    def _scan(self) -> Scan:
        return self.problem.loss.scanner()

    @functools.cached_property
    def _spread(self) -> np.ndarray:
        """How an error in each coefficient's gradient adds up over its block."""
        return np.asarray(self.penalty.norm(np.ones((self.outputs, self.size)))[0], np.float32)

    @functools.cached_property
    def _per_factor(self) -> np.ndarray:
        return np.asarray(divide(self._magnitude, self.penalty.l1))

    @functools.cached_property
    def _magnitude(self) -> float:
        return float(self.problem.loss.magnitude)


def _fetch(field: jax.Array) -> Array:
    """Bring a kernel's result to the host, unless it is sharded like the rows."""
    return np.asarray(field) if field.is_fully_replicated else field
