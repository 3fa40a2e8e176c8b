"""Sizes and budgets, chosen from what a step and a certificate cost on the problem at hand."""

import math
from typing import NamedTuple

import jax

from jaxreg.arrays import Array, padded_size, pytree, static
from jaxreg.problem import GramLoss, Loss
from jaxreg.schedule.kernels import Kernel
from jaxreg.solvers.newton import is_direct
import os

E = lambda k, d: float(os.environ.get(k, d))

#: Each further round of splitting is tuned for this multiple of the penalty's strength.
BIASES = (1.0, 1 / 16, 1.0, 4.0)
NEWTON_STEPS = 500


@pytree
class Settings:
    tol: float = static()
    max_iter: Array | int
    #: A method to run alone, or None for the tuned schedule.
    method: Kernel | None = static()


class Solution(NamedTuple):
    """Fits at unit scale, over the leading axes of their lanes."""

    coef: Array
    loss: Array
    objective: Array
    gap: Array
    n_iter: Array
    #: False where the problem was found to have no optimum.
    exists: Array


class Pace(NamedTuple):
    """How to run the splitting on a restricted loss."""

    #: Lanes stepped at a time.
    width: int
    #: Steps between certificates.
    stride: int
    #: Steps in a round, which is the life of one factorisation.
    round_steps: int
    #: Rounds before Newton's method takes over.
    rounds: int


def pace(loss: Loss, lanes: int) -> Pace:
    outputs, features = loss.shape
    step = min(features**2, 2 * loss.rows * features + loss.rows**2) + 64 * features
    certificate = (
        4 * features**2 if isinstance(loss, GramLoss) else loss.rows * (6 * features + 400)
    )
    width = min(lanes, max(int(E("W", 8)) // outputs, 2048 // (outputs * features), 1))
    if jax.default_backend() != "cpu":
        width = lanes
    # On a tiny problem the call costs more than the steps, so accuracy comes free.
    overhead = 2**20 // (lanes * outputs)
    stride = min(
        max((certificate + overhead) // int(E("SD", 2) * step), int(E("STRIDE", 10))),
        int(E("SMAX", 40)),
    )
    rounds = 2 if loss.quadratic else 4
    if not is_direct(loss.rows, outputs, features):
        rounds *= 8
    return Pace(
        width,
        stride,
        stride * math.ceil(E("ROUND", 80) / stride)
        if loss.quadratic
        else stride * int(E("CYC", 8)),
        rounds,
    )


def limits(kernel: Kernel, pace: Pace, settings: Settings) -> tuple[Array | int, int]:
    """The budget of one visit to a kernel, and its stride."""
    special = {
        "certify": (1, 1),
        "splitting": (pace.round_steps, pace.stride),
        "newton": (NEWTON_STEPS, 1),
    }
    return special.get(kernel, (settings.max_iter, 10))


def block_span(features: int, quadratic: bool) -> float:
    """The range of log(alpha) that one block covers: cheap steps favour fewer, longer blocks."""
    return E("SPAN", 0.42) * (4 if features <= 32 else 2 if features <= 128 and quadratic else 1)


def lane_count(lanes: int) -> int:
    return 1 if lanes == 1 else padded_size(lanes, smallest=8)


def working_size(wanted: int, features: int, smallest: int = int(E("SMALL", 64))) -> int:
    """The padded size for `wanted` features; one that can hold them all, if that is not far off."""
    size = padded_size(wanted, smallest=smallest)
    return (
        padded_size(features, per_octave=8) if 1.4 * size >= features or features <= 128 else size
    )
