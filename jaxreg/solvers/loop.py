"""The one loop: it steps grid points side by side, certifies them, and decides when they stop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, Scalar, select
from jaxreg.problem import Dual, Lanes, Problem

#: A gap within this multiple of the problem's resolution will not improve.
_ATTAINABLE = 4
#: Unless it is this large: then the coefficients have blown up, and the next method must take over.
_RUIN = 0.1


class Iterate(NamedTuple):
    """A primal point, a dual point near it, and whatever else a method carries."""

    coef: Array
    dual: Dual
    carry: Any


class Method(NamedTuple):
    """A solver for one grid point.

    `init(problem, coef, centre)` starts from `coef`, with `centre` the best guess of the optimum.
    `advance(problem, iterate, steps)` takes that many steps.
    """

    init: Callable[[Problem, Array, Array], Iterate]
    advance: Callable[[Problem, Iterate, Array], Iterate]


class Limits(NamedTuple):
    tol: Scalar
    #: The most steps that each lane may take. A lane with none is padding, or done already.
    budget: Array
    #: Steps between certificates.
    stride: Array | int
    #: Steps so cheap that a lane may take them even once it has settled, to get more digits.
    spare: Array | int


class Outcome(NamedTuple):
    coef: Array
    dual: Dual
    gap: Array
    loss: Array
    objective: Array
    n_iter: Array
    #: Whether the gap is within `tol`, or else as small as rounding allows.
    settled: Array


class _Progress(NamedTuple):
    iterate: Iterate
    gap: Array
    n_iter: Array
    settled: Array
    spare: Array


def run(
    method: Method,
    problem: Problem,
    lanes: Lanes,
    coef: Array,
    centre: Array,
    limits: Limits,
    width: int,
    residuals: bool,
) -> Outcome:
    """Step each lane until its gap closes or its budget is spent, `width` lanes at a time.

    A residual is as long as the data, so it is dropped after use unless `residuals` are wanted.
    """

    def stored(iterate: Iterate) -> Iterate:
        return iterate if residuals else iterate._replace(dual=iterate.dual._replace(residual=None))

    def begin(lane: Lanes, coef: Array, centre: Array) -> _Progress:
        iterate, zero = method.init(problem.at(lane), coef, centre), jnp.zeros((), int)
        return _Progress(
            stored(iterate), jnp.full((), jnp.inf, coef.dtype), zero, zero > 0, zero + limits.spare
        )

    def pending(progress: _Progress) -> Array:
        wanted = ~progress.settled | (progress.n_iter < progress.spare)
        return wanted & (progress.n_iter < limits.budget)

    def advance(lane: Lanes, old: _Progress, steps: Array) -> _Progress:
        at_lane, n_iter = problem.at(lane), old.n_iter + steps
        iterate = method.advance(at_lane, old.iterate, steps)
        gap = at_lane.gap(iterate.coef, iterate.dual)
        closed = gap <= jnp.minimum(_ATTAINABLE * at_lane.resolution(iterate.coef), _RUIN)
        # A gap may be the square of the coefficients' error, which takes longer to end.
        enough = jnp.minimum(old.spare, 3 * n_iter // 2)
        spare = jnp.where(closed | (gap <= limits.tol**2), enough, old.spare)
        return _Progress(stored(iterate), gap, n_iter, closed | (gap <= limits.tol), spare)

    def cycle(progress: _Progress) -> _Progress:
        waiting = pending(progress)
        # One step count for all lanes keeps the loop inside `advance` unbatched.
        left = jnp.where(waiting, limits.budget - progress.n_iter, limits.stride)
        steps = jnp.minimum(left.min(), limits.stride)
        advance_all = jax.vmap(advance, in_axes=(0, 0, None))
        if width >= len(waiting):
            return select(waiting, advance_all(lanes, progress, steps), progress)
        # Places that no lane waits for get an index out of range, and their results are dropped.
        wanted, chosen = jax.lax.top_k(waiting.astype(jnp.float32), width)
        chosen = jnp.where(wanted > 0, chosen, len(waiting))
        part = jax.tree.map(lambda a: jnp.take(a, chosen, 0, mode="clip"), (lanes, progress))
        new = advance_all(part[0], part[1], steps)
        return jax.tree.map(lambda a, b: a.at[chosen].set(b, mode="drop"), progress, new)

    progress = jax.vmap(begin)(lanes, coef, centre)
    progress = jax.lax.while_loop(lambda progress: pending(progress).any(), cycle, progress)
    iterate, gap, n_iter, settled, _ = progress
    loss = jax.vmap(problem.loss.value)(iterate.coef)
    penalty = jax.vmap(lambda lane, coef: problem.at(lane).penalty.value(coef))
    objective = loss + penalty(lanes, iterate.coef)
    # The objective is never negative, so it bounds its own error; and it has only so many digits.
    share = jnp.abs(objective) / problem.unit
    gap = jnp.fmin(gap, share + jax.vmap(problem.resolution)(iterate.coef))
    settled |= gap <= limits.tol
    gap = jnp.maximum(gap, 4 * jnp.finfo(gap.dtype).eps * share)
    return Outcome(iterate.coef, iterate.dual, gap, loss, objective, n_iter, settled)
