"""Sizes and budgets, chosen from what a step and a certificate cost on the problem at hand.

Costs are counted in multiplications, with elementwise work at its measured equivalent.
"""

import math
from typing import NamedTuple, Self

import jax
import numpy as np

from jaxreg.arrays import Array, is_traced, namespace, padded_size, pytree, scatter, static
from jaxreg.design import DenseColumns
from jaxreg.problem import GramLoss, Loss, RowLoss
from jaxreg.schedule.kernels import Kernel
from jaxreg.solvers.loop import Limits
from jaxreg.solvers.newton import is_direct

#: Each further round of splitting is tuned for this multiple of the penalty's strength.
BIASES = (1.0, 1 / 16, 1.0, 4.0)
#: Smaller working sets would save less than their compilation costs.
SMALLEST_SET = 128
SMALLEST_NEWTON_SET = 64
_LARGEST_TRACED_SET = 1024
_NEWTON_STEPS = 500
#: Work that takes about as long as calling a kernel, some 50 microseconds.
_CALL = 2**21


@pytree
class Settings:
    tol: float = static()
    max_iter: Array | int
    #: A method to run alone, or None for the tuned schedule.
    method: Kernel | None = static()


class Solution(NamedTuple):
    """Fits at unit scale, over the leading axes of their lanes."""

    #: The coefficients of the features `in_use`.
    values: Array
    loss: Array
    objective: Array
    gap: Array
    n_iter: Array
    #: False where the problem was found to have no optimum.
    exists: Array
    #: A mask outside which all coefficients are zero, or None for every feature.
    in_use: np.ndarray | None = None

    @property
    def coef(self) -> Array:
        return scatter(self.values, self.in_use)

    def widened(self) -> Self:
        return self._replace(values=self.coef, in_use=None)


class Pace(NamedTuple):
    """How to run the splitting on a restricted loss."""

    #: Lanes stepped at a time.
    width: int
    #: Steps between certificates.
    stride: int
    #: Steps that cost less than the call.
    spare: int
    #: Steps in a round, which is the life of one factorisation.
    round_steps: int
    #: Rounds before Newton's method takes over.
    rounds: int

    def width_of(self, kernel: Kernel) -> int:
        # Newton's lanes share no product, so side by side they would only wait for each other.
        return 1 if kernel == "newton" else self.width


def pace(loss: Loss, lanes: int) -> Pace:
    outputs, features = loss.shape
    step = outputs * (min(features**2, 2 * loss.rows * features + loss.rows**2) + 64 * features)
    is_gram = isinstance(loss, GramLoss)
    certificate = outputs * (4 * features**2 if is_gram else loss.rows * (6 * features + 400))
    # An exact model is worth many steps on a tiny problem; any other needs re-centring.
    overhead = _CALL // (2 * lanes) if loss.quadratic else 0
    # A trace makes no call, and may be one of thousands under `vmap`.
    traced = is_traced(loss)
    overhead = min(overhead, 36 * step) if traced else overhead
    stride = min(max((certificate + overhead) // (2 * step), 10), 40 if loss.quadratic else 24)
    cycle = stride * step + certificate
    # A CPU is at full speed on 8 vectors, and beyond that only waits for the slowest lane.
    width = max(8 if outputs <= 8 else 4, _CALL // cycle // 8 * 8)
    width = min(width, lanes) if jax.default_backend() == "cpu" else lanes
    # A single concrete fit also pays for all the checks and the scaling.
    call = _CALL * (8 if lanes == 1 and not traced else 1)
    spare = min(call // (lanes * cycle) * stride, 800)
    # A round should outlast its factorisation, which costs about `features` steps of one lane.
    cycles = math.ceil(max(80, features / 3, spare) / stride)
    cycles = cycles if loss.quadratic else max(cycles, 10)
    rounds = (2 if loss.quadratic else 4) * (1 if is_direct(loss.rows, outputs, features) else 8)
    return Pace(width, stride, spare, stride * cycles, rounds)


def limits(kernel: Kernel, pace: Pace, settings: Settings, n_iter: Array) -> Limits:
    """The limits of one visit to a kernel, for lanes that have taken `n_iter` steps already."""
    steps, stride, spare = {
        "splitting": (pace.round_steps, pace.stride, pace.spare),
        "newton": (_NEWTON_STEPS, 1, 0),
        "certificate": (1, 1, 0),
    }.get(kernel, (settings.max_iter, 10, 0))
    budget = namespace(n_iter, settings).minimum(steps, settings.max_iter - n_iter)
    return Limits(settings.tol, budget, stride, spare)


def newton_is_cheaper(loss: Loss, support: int) -> bool:
    """Whether lanes that stall on `support` features should skip the splitting's later rounds."""
    outputs, features = loss.shape
    return (
        loss.quadratic
        and features > SMALLEST_SET
        and outputs * (support + 16) <= SMALLEST_NEWTON_SET
    )


def block_span(loss: Loss, ratios: int) -> float:
    """The range of log(alpha) in one block. A model that is exact can be shared further."""
    features = loss.shape[1]
    span = 0.4 if not loss.quadratic else 3.5 if features <= 64 else 0.8
    # Few ratios leave a block too small to repay its visit, unless a longer one swells its set.
    return span * (2.2 if ratios <= 2 and features <= loss.rows else 1)


def block_lanes(features: int) -> int:
    return 256 if features <= 64 else 64


def lane_count(lanes: int) -> int:
    return 1 if lanes == 1 else padded_size(lanes, smallest=8)


def traced_working_size(loss: Loss) -> int | None:
    """The one size that a trace's working sets have, if they would save more than they cost."""
    if not isinstance(loss, RowLoss) or not isinstance(loss.X, DenseColumns):
        return None
    # A lasso keeps at most one feature for each row.
    size = min(padded_size(3 * loss.rows // 2, smallest=SMALLEST_SET), _LARGEST_TRACED_SET)
    return size if 3 * size <= loss.shape[1] else None


def working_size(wanted: int, features: int, smallest: int | None = None) -> int:
    """The padded size for `wanted` features; one that can hold them all, if that is not far off.

    Each size costs a compilation, so they lie twice apart while they are cheap to run.
    """
    smallest = smallest or SMALLEST_SET * (2 if features > 2048 else 1)
    size = padded_size(wanted, per_octave=1 if wanted <= 512 else 2, smallest=smallest)
    reach = 1.7 if size <= 512 else 1.25
    return padded_size(features, per_octave=8) if reach * size >= features else size
