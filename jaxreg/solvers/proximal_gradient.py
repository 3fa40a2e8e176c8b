"""ISTA and FISTA with backtracking, after Beck and Teboulle (2009), over any pytree."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, divide, select

Params: TypeAlias = Any
Smooth: TypeAlias = Callable[[Params], Array]
Prox: TypeAlias = Callable[[Params, Array], Params]

_POWER_STEPS = 12
_MOST_HALVINGS = 200


class ProximalState(NamedTuple):
    coef: Params
    #: Where the next gradient is taken: `coef`, carried further by the momentum.
    lookahead: Params
    momentum: Array
    step_size: Array


class Solver(NamedTuple):
    """`state = init(coef)`, then `state = step(state)`; the iterate is `state.coef`."""

    init: Callable[[Params], ProximalState]
    step: Callable[[ProximalState], ProximalState]


def ista(smooth: Smooth, prox: Prox) -> Solver:
    """Minimise smooth(coef) + penalty(coef) by proximal gradient steps, at the rate 1/k.

    `prox(values, step_size)` is the penalty's proximal operator. The step size starts at the
    inverse of the estimated curvature, and halves whenever it proves too long.
    """

    def step(state: ProximalState) -> ProximalState:
        coef, step_size, _ = _descend(smooth, prox, state.coef, state.step_size)
        return ProximalState(coef, coef, state.momentum, step_size)

    return Solver(jax.jit(functools.partial(_init, smooth)), jax.jit(step))


def fista(smooth: Smooth, prox: Prox, *, adaptive: bool = False) -> Solver:
    """`ista` with Nesterov's momentum, which converges at the rate 1/k².

    With `adaptive`, the momentum restarts whenever it points uphill (O'Donoghue and Candès,
    2015) and the step size may grow again: usually much faster, but without that guarantee.
    """

    def step(state: ProximalState) -> ProximalState:
        coef, step_size, _ = _descend(smooth, prox, state.lookahead, state.step_size)
        return _accelerate(state, coef, step_size)

    def adaptive_step(state: ProximalState) -> ProximalState:
        coef, step_size, found = _descend(smooth, prox, state.lookahead, 1.05 * state.step_size)
        correction = _add(coef, -1, state.lookahead)
        uphill = _dot(correction, _add(coef, -1, state.coef)) < 0
        # At a fixed point every size passes, and would grow until it overflowed.
        step_size = jnp.where(_dot(correction, correction) > 0, step_size, state.step_size)
        momentum = jnp.where(uphill, 1, state.momentum)
        moved = _accelerate(state._replace(momentum=momentum), coef, step_size)
        # With no step to be found, momentum may have left the domain of `smooth`: go back.
        back = ProximalState(state.coef, state.coef, jnp.ones_like(momentum), step_size / 2)
        return select(found, moved, back)

    return Solver(
        jax.jit(functools.partial(_init, smooth)), jax.jit(adaptive_step if adaptive else step)
    )


def _accelerate(state: ProximalState, coef: Params, step_size: Array) -> ProximalState:
    momentum = (1 + jnp.sqrt(1 + 4 * state.momentum**2)) / 2
    lookahead = _add(coef, (state.momentum - 1) / momentum, _add(coef, -1, state.coef))
    return ProximalState(coef, lookahead, momentum, step_size)


def _init(smooth: Smooth, coef: Params) -> ProximalState:
    coef = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf, 1.0)), coef)
    _, hessian_product = jax.linearize(jax.grad(smooth), coef)

    def power_step(_: int, vector: Params) -> Params:
        length = jnp.sqrt(_dot(vector, vector))
        return hessian_product(jax.tree.map(lambda v: divide(v, length).astype(v.dtype), vector))

    # Any fixed vector without structure will do, and a sine compiles faster than a random one.
    probe = jax.tree.map(
        lambda leaf: jnp.sin(jnp.arange(1, leaf.size + 1, dtype=leaf.dtype)).reshape(leaf.shape),
        coef,
    )
    image = jax.lax.fori_loop(0, _POWER_STEPS, power_step, probe)
    curvature = jax.lax.stop_gradient(jnp.sqrt(_dot(image, image)))
    step_size = divide(1.0, jnp.where(jnp.isfinite(curvature), curvature, 0), 1.0)
    return ProximalState(coef, coef, jnp.ones_like(step_size), step_size)


def _descend(
    smooth: Smooth, prox: Prox, point: Params, step_size: Array
) -> tuple[Params, Array, Array]:
    """One proximal gradient step, halved until the quadratic model lies above `smooth`."""
    value, gradient = jax.value_and_grad(smooth)(point)

    def attempt(size: Array) -> tuple[Params, Params, Array]:
        trial = prox(_add(point, -size, gradient), size)
        move = _add(trial, -1, point)
        return trial, move, _dot(move, move) / (2 * size)

    def too_long(search: tuple[Array, Array, Array]) -> Array:
        _, accepted, halvings = search
        return ~accepted & (halvings < _MOST_HALVINGS)

    def reconsider(search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # Near the optimum, rounding swamps a difference of values, but not one of gradients,
        # which for a convex function is the stricter test.
        size, _, halvings = search
        trial, move, allowance = attempt(size)
        trial_value, trial_gradient = jax.value_and_grad(smooth)(trial)
        bend = _dot(_add(trial_gradient, -1, gradient), move)
        rise = trial_value - value - _dot(gradient, move)
        noise = jnp.sqrt(jnp.finfo(size.dtype).eps) * abs(value)
        accepted = (rise <= allowance) | ((bend <= allowance) & (rise <= allowance + noise))
        return jnp.where(accepted, size, size / 2), accepted, halvings + 1

    trial, move, allowance = attempt(step_size)
    accepted = smooth(trial) - value - _dot(gradient, move) <= allowance
    search: tuple[Array, Array, Array] = (step_size, accepted, jnp.zeros((), int))
    step_size, found, _ = jax.lax.while_loop(too_long, reconsider, search)
    step_size = jax.lax.stop_gradient(step_size)
    return select(found, attempt(step_size)[0], point), step_size, found


def _add(a: Params, factor: Array | float, b: Params) -> Params:
    return jax.tree.map(lambda x, y: (x + factor * y).astype(x.dtype), a, b)


def _dot(a: Params, b: Params) -> Array:
    return jax.tree.reduce(operator.add, jax.tree.map(lambda x, y: jnp.sum(x * y), a, b))
