"""Solve a block of lanes on the few features that matter, and check the rest from the host."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxreg.arrays import Array, divide, pad
from jaxreg.problem import Dual, Lanes, Problem
from jaxreg.problem.loss import Scan
from jaxreg.schedule import kernels, plan
from jaxreg.schedule.kernels import Kernel
from jaxreg.solvers.loop import Limits, Outcome

#: Features whose forecast pull passes this share of their threshold are expected to enter.
_LIKELY = plan.E("LIKELY", 0.95)
#: After this many corrections a working set only grows, which ensures that they end.
_FREE_CORRECTIONS = 12
LOG = []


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

    def on(self, features: np.ndarray, size: int | None = None) -> np.ndarray:
        """The values at other sorted `features`, padded to `size`."""
        size = len(features) if size is None else size
        if features is self.features:
            return np.asarray(pad(self.values, size))
        moved = np.zeros((*self.values.shape[:-1], size))
        _, to, source = np.intersect1d(features, self.features, True, return_indices=True)
        moved[..., to] = self.values[..., source]
        return moved

    def rows(self, index: Any) -> Self:
        return self._replace(values=self.values[index])


@dataclasses.dataclass
class Block:
    """The state of some lanes, which each visit to a kernel improves."""

    lanes: Lanes
    coef: Points
    centre: Points
    #: Per lane and feature, the L1 strength needed to hold the feature at zero, where known.
    pull: np.ndarray | None
    gap: np.ndarray
    loss: np.ndarray
    objective: np.ndarray
    n_iter: np.ndarray
    settled: np.ndarray

    @classmethod
    def start(cls, lanes: Lanes, coef: Points, centre: Points) -> Self:
        count = len(lanes.l1)
        gap, loss, objective = np.full((3, count), np.inf)
        return cls(
            lanes,
            coef,
            centre,
            None,
            gap,
            loss,
            objective,
            np.zeros(count, int),
            np.zeros(count, bool),
        )

    def absorb(self, which: np.ndarray, features: np.ndarray, outcome: Outcome) -> None:
        """Take the first results of `outcome` as those of the lanes `which`."""

        def merge(old: Points, new: Array) -> Points:
            new = np.asarray(new)[: len(which), :, : len(features)]
            if len(which) == len(self.gap):
                return Points(features, new)
            union = np.union1d(old.features, features)
            values = old.on(union)
            values[which] = Points(features, new).on(union)
            return Points(union, values)

        self.coef = merge(self.coef, outcome.coef)
        self.centre = merge(self.centre, outcome.dual.centre)
        for name in ("gap", "loss", "objective", "settled"):
            getattr(self, name)[which] = getattr(outcome, name)[: len(which)]
        self.n_iter[which] += outcome.n_iter[: len(which)]


class WorkingSets:
    """Runs kernels on restrictions of one concrete problem, and holds them to the whole of it."""

    def __init__(self, problem: Problem, settings: plan.Settings, slots: int) -> None:
        self.problem, self.settings, self.slots = problem, settings, slots
        self.penalty = penalty = jax.device_get(problem.penalty)
        self.outputs, self.size = problem.loss.shape
        self.everything = np.arange(self.size)
        movable = True if penalty.low is None else penalty.low != penalty.high
        self.forced = ((penalty.l1 == 0) & movable) | (penalty.clip(np.zeros(self.size)) != 0)
        self.forced[problem.free] = True
        self._last_cut: tuple[np.ndarray, int, Problem] | None = None

    def run(
        self,
        block: Block,
        forecast: np.ndarray | None,
        kernel: Kernel,
        bias: float = 1.0,
    ) -> plan.Pace | None:
        """Visit `kernel` with the block's unsettled lanes until no feature left out objects.

        `forecast` is each feature's expected pull as a share of its threshold.
        Returns the last visit's pace, if there was one.
        """
        pace, kept = None, np.zeros(0, int)
        which = np.flatnonzero(~block.settled & (block.n_iter < self.settings.max_iter))
        for correction in range(self.size + _FREE_CORRECTIONS):
            if not which.size:
                break
            lanes = jax.tree.map(lambda field: field[which], block.lanes)  # noqa: B023
            if forecast is None and block.pull is not None:
                forecast = divide(block.pull[which], lanes.l1[:, None]).max(axis=0)
            support = np.union1d(block.coef.rows(which).support(), kept)
            features, size = self._choose(lanes, support, forecast, kernel, correction)
            cut = self.cut(features, size)
            slots = 1 if self.slots == 1 else max(self.slots, plan.lane_count(len(which)))
            pace = plan.pace(cut.loss, slots)
            budget, stride = plan.limits(kernel, pace, self.settings)
            budgets = np.minimum(budget, self.settings.max_iter - block.n_iter[which])
            starts = (p.rows(which).on(features, size) for p in (block.coef, block.centre))
            arguments = jax.tree.map(
                lambda a: _repeat_last(a, slots), (lanes.take(features, size), *starts)
            )
            import time

            t = time.perf_counter()
            outcome = kernels.run(
                cut,
                *arguments,
                Limits(self.settings.tol, pad(budgets, slots), stride),
                bias,
                kernel=kernel,
                width=1 if kernel == "newton" else pace.width,
            )
            outcome = jax.tree.map(np.asarray, outcome)
            LOG.append(
                (
                    kernel,
                    size,
                    len(support),
                    len(which),
                    correction,
                    stride,
                    int(outcome.n_iter.sum()),
                    int(outcome.n_iter.max()),
                    round((time.perf_counter() - t) * 1e3, 2),
                )
            )
            block.absorb(which, features, outcome)
            if len(features) == self.size or lanes.support is not None:
                break
            which = which[self._check(block, which, features, outcome.dual)]
            which = which[block.n_iter[which] < self.settings.max_iter]
            forecast = None
            if correction >= _FREE_CORRECTIONS:
                kept = features
        return pace

    def cut(self, features: np.ndarray, size: int) -> Problem:
        last = self._last_cut
        if last is None or last[1] != size or not np.array_equal(last[0], features):
            self._last_cut = last = (features, size, self.problem.take(features, size))
        return last[2]

    def pull(self, features: np.ndarray, dual: Dual) -> np.ndarray:
        """For each lane and feature, a bound on the L1 strength that holds it at zero."""
        correlation, error = jax.device_get(self._scan(features, dual))
        pull = np.asarray(self.penalty.pull(correlation))
        pull = pull[:, 0] if self.outputs == 1 else pull.max(axis=1)
        per_unit, spread = self._units
        return (pull + error.astype(pull.dtype)[:, None] * spread) * per_unit

    def whole_blocks(self, features: np.ndarray) -> np.ndarray:
        """A mask of `features`, of the forced ones, and of all that share a block with either."""
        chosen = self.forced.astype(float)
        chosen[features] = 1
        return np.asarray(self.penalty.share(chosen) > 0)

    def _choose(
        self,
        lanes: Lanes,
        support: np.ndarray,
        forecast: np.ndarray | None,
        kernel: Kernel,
        correction: int,
    ) -> tuple[np.ndarray, int]:
        """The support and its likeliest successors, with any spare places filled by the next."""
        if lanes.support is not None:
            features = np.flatnonzero(
                self.whole_blocks(np.flatnonzero(lanes.support.any(axis=(0, 1))))
            )
            return features, plan.working_size(len(features), self.size)
        whole = plan.working_size(self.size, self.size)
        if forecast is None or not lanes.l1.all():
            return self.everything, whole
        needed = self.whole_blocks(support)
        score = np.where(needed, np.inf, np.nan_to_num(forecast, posinf=1e30))
        count, likely = np.count_nonzero(needed), np.count_nonzero(score > _LIKELY)
        size = plan.working_size(
            min(likely, int(count * (2 if correction else plan.E("GROW", 1.5))) + 16), self.size
        )
        while size < self.size:
            # A block's features have one score, so a strict threshold never splits it.
            features = np.flatnonzero(score > np.partition(score, -size - 1)[-size - 1])
            if len(features) > count or likely == count:
                return features, size
            size = plan.working_size(size + 1, self.size)
        return self.everything, whole

    def _check(
        self, block: Block, which: np.ndarray, features: np.ndarray, dual: Dual
    ) -> np.ndarray:
        """Void the certificate of each lane on which a feature left out pulls too hard."""
        pull = self.pull(features, jax.tree.map(lambda field: field[: len(which)], dual))
        inside = pull[:, features]
        pull[:, features] = 0
        objects = ~(pull.max(axis=1) <= block.lanes.l1[which])
        pull[:, features] = inside
        if len(which) == len(block.gap):
            block.pull = pull
        elif block.pull is not None:
            block.pull[which] = pull
        void = which[objects]
        block.settled[void] = False
        block.gap[void] = block.objective[void] / self.problem.unit
        return objects & np.isfinite(block.objective[which])

    @functools.cached_property
    def _scan(self) -> Scan:
        return self.problem.loss.scanner()

    @functools.cached_property
    def _units(self) -> tuple[np.ndarray, np.ndarray]:
        """One over each L1 factor, and how an error in each coefficient adds up over a block."""
        spread = self.penalty.norm(np.ones((self.outputs, self.size)))[0]
        return np.asarray(divide(1, self.penalty.l1)), np.asarray(spread, np.float32)


def _repeat_last(array: np.ndarray, count: int) -> np.ndarray:
    return array[np.minimum(np.arange(count), len(array) - 1)]
