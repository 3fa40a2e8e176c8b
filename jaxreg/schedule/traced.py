"""The schedule under `jit` and `vmap`: shapes are fixed, so the kernels run on every feature."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Array, is_traced, select
from jaxreg.problem import Dual, Lanes, Problem
from jaxreg.schedule import kernels, plan, ridge
from jaxreg.schedule.kernels import Kernel
from jaxreg.schedule.plan import Settings, Solution
from jaxreg.solvers.loop import Outcome

_LANES = 32


def solve(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """Solve (rows, alphas) lanes from one `start`, or from one each."""
    dtype, size = jnp.result_type(float), problem.loss.shape[1]
    known_ridge = not is_traced(lanes.l1) and not np.any(lanes.l1) and lanes.support is None
    if known_ridge and settings.method is None and ridge.applies(problem):
        start = ridge.closed_form(problem, lanes.l2.ravel()).reshape(*lanes.l2.shape, -1, size)
    lanes = lanes._replace(l1=jnp.asarray(lanes.l1, dtype), l2=jnp.asarray(lanes.l2, dtype))
    whole = problem.take(np.arange(size), size).astype(dtype)
    start = jnp.asarray(start, dtype)
    return _walk(whole, lanes, start, settings)


@jax.jit
def _walk(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """Scan over blocks of neighbouring alphas, each starting from the end of the one before."""
    rows, alphas = lanes.l1.shape
    blocks = math.ceil(alphas / max(min(_LANES // rows, alphas // 12), 1))
    columns = math.ceil(alphas / blocks)
    order = jnp.argsort(-(lanes.l1 + lanes.l2), axis=1)
    index = order[:, np.minimum(np.arange(blocks * columns), alphas - 1)]
    index = index.reshape(rows, blocks, columns).swapaxes(0, 1)
    row = jnp.arange(rows)[:, None]

    def solve_block(previous: Array, index: Array) -> tuple[Array, Solution]:
        def gather(field: Array) -> Array:
            return field[row, index].reshape(index.size, *field.shape[2:])

        begin = gather(start) if start.ndim > 2 else jnp.repeat(previous, columns, axis=0)
        solved = _settle(problem, jax.tree.map(gather, lanes), begin, settings)
        # A textbook method takes no warm start.
        return previous if settings.method else solved.coef[columns - 1 :: columns], solved

    def restore(field: Array) -> Array:
        field = field.reshape(blocks, rows, columns, *field.shape[2:]).swapaxes(0, 1)
        return field.reshape(rows, -1, *field.shape[3:])[row, jnp.argsort(order, axis=1)]

    first = start[:, 0] if start.ndim > 2 else jnp.broadcast_to(start, (rows, *start.shape))
    return jax.tree.map(restore, jax.lax.scan(solve_block, first, index)[1])


def _settle(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """Apply ever surer methods until the lanes have settled."""
    pace = plan.pace(problem.loss, len(start))
    # With no working sets to thin the features out, the splitting needs longer.
    rounds = 2 * pace.rounds

    def visit(state: Outcome, centre: Array, kernel: Kernel, bias: Array | float = 1.0) -> Outcome:
        limits = plan.limits(kernel, pace, settings, state.n_iter)
        # With no penalty there is nothing to split off.
        idle = state.settled | ((lanes.l1 + lanes.l2 == 0) & (kernel == "splitting"))
        limits = limits._replace(budget=jnp.where(idle, 0, limits.budget))
        width = pace.width_of(kernel)
        new = kernels.run(
            problem, lanes, state.coef, centre, limits, bias, kernel=kernel, width=width
        )
        return select(limits.budget > 0, new._replace(n_iter=new.n_iter + state.n_iter), state)

    def unfinished(state: Outcome) -> Array:
        return jnp.any(~state.settled & (state.n_iter < settings.max_iter))

    def splitting_round(carry: tuple[Outcome, Array]) -> tuple[Outcome, Array]:
        state, count = carry
        bias = jnp.asarray(plan.BIASES, start.dtype)[count % len(plan.BIASES)]
        return visit(state, state.dual.centre, "splitting", bias), count + 1

    def newton_round(carry: tuple[Outcome, Array]) -> tuple[Outcome, Array]:
        return visit(carry[0], start, "newton"), carry[1] + 1

    def repeat(round_: Callable, state: Outcome, most: int) -> Outcome:
        carry = (state, jnp.zeros((), int))
        return jax.lax.while_loop(lambda c: unfinished(c[0]) & (c[1] < most), round_, carry)[0]

    count = len(start)
    dual = Dual(start, jnp.zeros_like(start), None)
    unknown = jnp.full(count, jnp.inf, start.dtype)
    state = Outcome(
        start, dual, unknown, unknown, unknown, jnp.zeros(count, int), jnp.zeros(count, bool)
    )
    if settings.method is not None:
        state = visit(state, start, settings.method)
    else:
        # A loop of at most one round, unlike `cond`, is still skipped under `vmap`.
        state = repeat(newton_round, repeat(splitting_round, state, rounds), 1)
    exists = jnp.ones(count, bool)
    if not problem.loss.quadratic:
        exists = kernels.optima_exist(problem, lanes, state.coef)
    return Solution(state.coef, state.loss, state.objective, state.gap, state.n_iter, exists)
