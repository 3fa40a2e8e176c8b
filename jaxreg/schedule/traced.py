"""The schedule under `jit` and `vmap`: shapes are fixed, so working sets have one size."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg import compiling
from jaxreg.arrays import Array, divide, is_traced, largest, select
from jaxreg.problem import Dual, Lanes, Problem
from jaxreg.schedule import kernels, plan, ridge
from jaxreg.schedule.kernels import Kernel
from jaxreg.schedule.plan import Settings, Solution
from jaxreg.solvers.loop import Outcome

_LANES = 32
#: A working set is chosen this many times before the splitting is tuned anew.
_CORRECTIONS = 4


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


@compiling.kernel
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
    count = len(start)
    unknown = jnp.full(count, jnp.inf, start.dtype)
    dual, n_iter = Dual(start, jnp.zeros_like(start), None), jnp.zeros(count, int)
    state = Outcome(start, dual, unknown, unknown, unknown, n_iter, jnp.zeros(count, bool))
    if settings.method is not None:
        state = _visit(problem, lanes, settings, state, settings.method)
    else:
        if size := plan.traced_working_size(problem.loss):
            state = _on_working_sets(problem, lanes, settings, state, size)

        def splitting(state: Outcome, round_: Array) -> Outcome:
            return _visit(problem, lanes, settings, state, "splitting", _bias(round_))

        def newton(state: Outcome, _: Array) -> Outcome:
            fallback = state._replace(dual=state.dual._replace(centre=start))
            return _visit(problem, lanes, settings, fallback, "newton")

        # With no working sets to thin the features out, the splitting needs longer.
        rounds = 2 * plan.pace(problem.loss, count).rounds
        state = _repeat(splitting, state, settings, lambda _, done: done < rounds)
        # A loop of at most one round, unlike `cond`, is still skipped under `vmap`.
        state = _repeat(newton, state, settings, lambda _, done: done < 1)
    exists: Array = jnp.ones(count, bool)
    if not problem.loss.quadratic:
        exists = kernels.optima_exist(problem, lanes, state.coef)
    return Solution(state.coef, state.loss, state.objective, state.gap, state.n_iter, exists)


def _on_working_sets(
    problem: Problem, lanes: Lanes, settings: Settings, state: Outcome, size: int
) -> Outcome:
    """Run the splitting on the `size` likeliest features, for as long as they leave room."""

    def narrow_round(state: Outcome, round_: Array) -> Outcome:
        pull = problem.penalty.pull(-state.dual.gradient)
        urge = divide(pull, lanes.l1[:, None, None] * problem.penalty.l1).max(axis=(0, 1))
        features = largest(jnp.where(problem.penalty.in_use(state.coef), jnp.inf, urge), size)

        def cut(values: Array) -> Array:
            return values[..., features]

        def widen(values: Array) -> Array:
            return jnp.zeros_like(state.coef).at[..., features].set(values)

        inner = state._replace(coef=cut(state.coef), dual=jax.tree.map(cut, state.dual))
        bias = _bias(round_ // _CORRECTIONS)
        inner = _visit(problem.take(features, size), lanes, settings, inner, "splitting", bias)
        coef, dual = widen(inner.coef), jax.vmap(problem.dual)(widen(inner.dual.centre))
        # The gap is the whole problem's, so that a poor choice of features costs only time.
        gap = jax.vmap(lambda lane, *point: problem.at(lane).gap(*point))(lanes, coef, dual)
        gap, dual = jnp.maximum(gap, inner.gap), dual._replace(residual=None)
        settled = inner.settled & (gap <= jnp.maximum(settings.tol, 2 * inner.gap))
        new = inner._replace(coef=coef, dual=dual, gap=gap, settled=settled)
        return select(state.settled, state, new)

    def has_room(state: Outcome, done: Array) -> Array:
        fits = jnp.all(lanes.l1 > 0) & (problem.penalty.in_use(state.coef).sum() <= 0.9 * size)
        return fits & (done < _CORRECTIONS * len(plan.BIASES))

    dual = state.dual._replace(gradient=jax.vmap(problem.loss.gradient)(state.coef))
    return _repeat(narrow_round, state._replace(dual=dual), settings, has_room)


def _visit(
    problem: Problem,
    lanes: Lanes,
    settings: Settings,
    state: Outcome,
    kernel: Kernel,
    bias: Array | float = 1.0,
) -> Outcome:
    pace = plan.pace(problem.loss, len(state.coef))
    limits = plan.limits(kernel, pace, settings, state.n_iter)
    # With no penalty there is nothing to split off.
    idle = state.settled | ((lanes.l1 + lanes.l2 == 0) & (kernel == "splitting"))
    limits = limits._replace(budget=jnp.where(idle, 0, limits.budget))
    arguments = problem, lanes, state.coef, state.dual.centre, limits, bias
    new = kernels.run(*arguments, kernel=kernel, width=pace.width_of(kernel))
    return select(limits.budget > 0, new._replace(n_iter=new.n_iter + state.n_iter), state)


def _repeat(
    round_: Callable[[Outcome, Array], Outcome],
    state: Outcome,
    settings: Settings,
    allowed: Callable[[Outcome, Array], Array],
) -> Outcome:
    """Run rounds while a lane is unfinished. Both functions are told how many have been run."""

    def go_on(carry: tuple[Outcome, Array]) -> Array:
        state, _ = carry
        return jnp.any(~state.settled & (state.n_iter < settings.max_iter)) & allowed(*carry)

    first = state, jnp.zeros((), int)
    return jax.lax.while_loop(go_on, lambda carry: (round_(*carry), carry[1] + 1), first)[0]


def _bias(round_: Array) -> Array:
    return jnp.asarray(plan.BIASES)[round_ % len(plan.BIASES)]
