"""`minimize`: the elastic net on any smooth loss over a pytree."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxreg import tables
from jaxreg.arrays import (
    Array,
    deliver,
    detach,
    divide,
    is_traced,
    precision_of,
    pytree,
    select,
    static,
)
from jaxreg.errors import ConvergenceWarning, depth_of_caller
from jaxreg.fitting import as_one
from jaxreg.implicit import solve_on_face
from jaxreg.inputs import Checks, as_real
from jaxreg.inputs.options import as_tolerance
from jaxreg.inputs.values import as_count
from jaxreg.meshes import on_any_mesh
from jaxreg.penalties import Penalty
from jaxreg.penalties.tree import TreePenalty
from jaxreg.solvers.proximal_gradient import Params, ProximalState, Smooth, fista

#: FISTA steps between residuals.
_STRIDE = 10
#: The closing Newton step gets the budget of a system with at most this many unknowns.
_POLISH_UNKNOWNS = 50


@pytree
class Minimum:
    """A stationary point of loss + penalty: the minimum, if the loss is convex.

    `residual` is the largest entry of the objective's least subgradient, as a share of the
    largest entry of the loss's gradient at zero. It is no bound on objective − optimum.
    """

    params: Params
    objective: Array
    residual: Array
    converged: Array
    n_iter: Array
    tol: float = static()

    def __repr__(self) -> str:
        if not tables.holds_numbers(jax.tree.leaves(self)) or np.shape(self.residual) != ():
            return f"Minimum(params={self.params!r}, converged={self.converged!r})"
        rows = [
            [f"params{jax.tree_util.keystr(path)}", str(leaf.shape), np.count_nonzero(leaf)]
            for path, leaf in jax.tree.leaves_with_path(jax.device_get(self.params))
        ]
        status = "converged" if self.converged else "NOT converged"
        title = f"Minimum(objective={self.objective:.6g}): {status}, residual {self.residual:.1e}"
        lines = [title, *tables.table(["leaf", "shape", "n_nonzero"], rows[:10])]
        return "\n".join([*lines, f"  and {len(rows) - 10} more"] if len(rows) > 10 else lines)


@on_any_mesh
def minimize(
    loss: Callable[..., Any],
    params: Params,
    /,
    args: tuple[Any, ...] = (),
    *,
    alpha: Any,
    l1_ratio: Any = 1.0,
    mask: Any = None,
    feature_groups: Any = None,
    tol: float | None = None,
    max_iter: int = 100_000,
) -> Minimum:
    """Minimise loss(w, *args) + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2) by FISTA.

    The call works under `jit` and `vmap`, and is differentiable in alpha, l1_ratio, `args` and
    whatever `loss` closes over. As under `jit`, a `loss` is compiled once, with what it closes
    over at the time: pass what changes in `args`.

    Args:
        loss: A smooth JAX function that returns one number.
        params: The start: any pytree of arrays.
        mask: True for the parameters to penalise, by default all: a prefix of `params`, or a
            function that maps them to one.
        feature_groups: Likewise a prefix or a function, with None or an array of labels that
            broadcasts to the leaf. The L1 term becomes Σ √size·‖the leaf's entries of a label‖.
        tol: The residual to reach: 1e-6, or 1e-4 in a float32 trace.

    Example:
        >>> found = minimize(lambda w: jnp.sum((w - 1) ** 2) / 2, jnp.zeros(2), alpha=0.25)
        >>> found.params.round(6).tolist(), bool(found.converged)
        ([0.75, 0.75], True)
    """
    if not callable(loss):
        raise ValueError(f"loss must be a function of (params, *args); got {type(loss).__name__}.")
    if not isinstance(args, tuple):
        raise ValueError(f"args must be a tuple; got {type(args).__name__}. For one, write (arg,).")
    if not jax.tree.leaves(params):
        raise ValueError("params holds no arrays.")
    max_iter = min(as_count("max_iter", max_iter, 1), 2**30)
    inputs = (params, args, alpha, l1_ratio, mask, feature_groups, _closed_over(loss, params, args))
    with precision_of(inputs):
        checks, tol = Checks(), as_tolerance(tol, is_traced(inputs))
        alpha = checks.non_negative("alpha", as_one("alpha", alpha))[0, 0]
        l1_ratio = checks.share("l1_ratio", as_one("l1_ratio", l1_ratio))[0, 0]
        start = jax.tree.map(lambda leaf: checks.finite("params", as_real("params", leaf)), params)
        penalty = TreePenalty.of(start, alpha, l1_ratio, mask, feature_groups)
        found = _minimize(_Loss.of(loss, args), penalty, start, checks.valid, max_iter, tol)
        _complain_unless_converged(found, max_iter)
    return deliver(found)


@pytree
class _Loss:
    """A loss bound to its arguments, of which the numbers are traced and the rest is static."""

    numbers: list[Any]
    rest: tuple[Any, ...] = static()
    tree: Any = static()

    @classmethod
    def of(cls, loss: Callable[..., Any], args: tuple[Any, ...]) -> Self:
        def as_number(leaf: Any) -> Any:
            if not (hasattr(leaf, "__array__") or isinstance(leaf, float)):
                return None
            array = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
            is_real = jnp.issubdtype(array.dtype, jnp.floating)
            return as_real("args", array, keep_device=True) if is_real else array

        leaves, tree = jax.tree.flatten((loss, args))
        numbers = [as_number(leaf) for leaf in leaves]
        rest = (leaf if n is None else None for leaf, n in zip(leaves, numbers, strict=True))
        return cls(numbers, tuple(rest), tree)

    def __call__(self, params: Params) -> Array:
        pairs = zip(self.numbers, self.rest, strict=True)
        loss, args = self.tree.unflatten(other if n is None else n for n, other in pairs)
        value = loss(params, *args)
        if not isinstance(value, jax.Array) or value.shape:
            shapes = jax.tree.map(jnp.shape, value)
            raise ValueError(f"loss must return one number, computed from params; got {shapes}.")
        return value


def _closed_over(loss: Callable[..., Any], params: Params, args: tuple[Any, ...]) -> list[Any]:
    """The tracers that `loss` holds, which make a call traced as surely as its arguments do."""
    start = jax.tree.map(functools.partial(as_real, "params"), params)
    trace = jax.make_jaxpr(lambda loss, params: loss(params))(_Loss.of(loss, args), start)
    return [value for value in trace.consts if is_traced(value)]


@functools.partial(jax.jit, static_argnames="tol")
def _minimize(
    loss: _Loss, penalty: TreePenalty, start: Params, valid: Array, max_iter: Array, tol: float
) -> Minimum:
    def search(_: Any, start: Params) -> tuple[Params, tuple[Array, Array]]:
        params, residual, n_iter = _search(loss, penalty, start, valid * max_iter, tol)
        return params, (residual, n_iter.astype(residual.dtype))

    # Only the optimality condition is differentiated, whatever it closes over.
    condition = functools.partial(_face_gradient, loss, penalty)
    params, (residual, n_iter) = jax.lax.custom_root(
        condition, start, search, _solve_linearised, has_aux=True
    )
    objective = loss(params) + penalty.value(params)
    converged = valid & (residual <= tol) & jnp.isfinite(objective)
    return Minimum(params, objective, residual, converged, n_iter.astype(int), tol)


class _Progress(NamedTuple):
    state: ProximalState
    residual: Array
    n_iter: Array


def _search(
    loss: Smooth, penalty: TreePenalty, start: Params, max_iter: Array, tol: float
) -> tuple[Params, Array, Array]:
    solver, unit = fista(loss, penalty.prox, adaptive=True), _gradient_unit(loss, start)

    def residual_at(params: Params) -> Array:
        return _largest(penalty.map(_least_subgradient, params, jax.grad(loss)(params))) / unit

    def unfinished(now: _Progress) -> Array:
        return (now.residual > tol) & (now.n_iter < max_iter) & (now.state.step_size > 0)

    def advance(now: _Progress) -> _Progress:
        steps = jnp.minimum(_STRIDE, max_iter - now.n_iter)
        state = jax.lax.fori_loop(0, steps, lambda _, state: solver.step(state), now.state)
        return _Progress(state, residual_at(state.coef), now.n_iter + steps)

    first = _Progress(solver.init(start), residual_at(start), jnp.zeros_like(max_iter))
    state, residual, n_iter = jax.lax.while_loop(unfinished, advance, first)

    # A derivative is only as good as the point, and one Newton step doubles its digits.
    gradient, product = jax.linearize(functools.partial(_face_gradient, loss, penalty), state.coef)
    gradient = jax.tree.map(lambda leaf: jnp.where(residual <= tol, leaf, 0), gradient)
    step = _solve_linearised(product, gradient, _POLISH_UNKNOWNS)
    polished = penalty.map(lambda p, leaf, step: p.confine(leaf, leaf - step), state.coef, step)
    better = residual_at(polished)
    return *select(better < residual, (polished, better), (state.coef, residual)), n_iter


def _least_subgradient(penalty: Penalty, coef: Array, gradient: Array) -> Array:
    smooth = gradient + jax.grad(penalty.value)(coef)
    return jnp.where(penalty.face(coef), smooth, penalty.shrink(gradient, penalty.l1))


def _gradient_unit(loss: Smooth, start: Params) -> Array:
    """The size of the gradient at zero, which does not depend on the start.

    A network's vanishes there, so the start's counts too; up to 1, lest a wild one loosen `tol`.
    """
    points = jax.tree.map(lambda leaf: jnp.stack([0 * leaf, leaf]), start)
    at_zero, at_start = jax.lax.map(lambda point: _largest(jax.grad(loss)(point)), points)
    unit = jnp.maximum(jnp.where(jnp.isfinite(at_zero), at_zero, 0), jnp.minimum(at_start, 1))
    return jnp.where(unit > 0, unit, 1)


def _face_gradient(loss: Smooth, penalty: TreePenalty, params: Params) -> Params:
    """The objective's gradient with the parameters at a kink held there."""
    face = penalty.face(params)

    def objective(params: Params) -> Array:
        params = jax.tree.map(lambda free, leaf: jnp.where(free, leaf, 0), face, params)
        return loss(params) + penalty.value(params)

    return jax.grad(objective)(params)


def _solve_linearised(
    product: Callable[[Params], Params], right: Params, unknowns: int | None = None
) -> Params:
    """Solve with the face's Hessian, brought to unit scale whatever the units of the loss."""
    flat, unravel = ravel_pytree(right)
    probe = unravel(jnp.sin(jnp.arange(1, flat.size + 1, dtype=flat.dtype)))
    gain = jax.lax.stop_gradient(divide(1, _largest(product(probe))))

    def scaled(tree: Params) -> Params:
        return jax.tree.map(lambda leaf: gain * leaf, tree)

    return solve_on_face(lambda v: scaled(product(v)), scaled(right), unknowns or flat.size)


def _largest(tree: Params) -> Array:
    flat = abs(ravel_pytree(tree)[0])
    return jnp.where(jnp.isnan(flat).any(), jnp.nan, flat.max(initial=0))


def _complain_unless_converged(found: Minimum, max_iter: int) -> None:
    converged, objective, residual, n_iter = known = detach(
        (found.converged, found.objective, found.residual, found.n_iter)
    )
    if is_traced(known) or converged:
        return
    if not n_iter and not (np.isfinite(objective) and np.isfinite(residual)):
        raise ValueError("The loss or its gradient is NaN or infinite at the starting params.")
    cause = (
        f"it reached max_iter={max_iter}; raise max_iter or tol, or rescale the parameters"
        if n_iter >= max_iter
        else "no step lowers the loss, which may be unbounded below or not smooth"
    )
    warnings.warn(
        f"minimize did not converge: {cause}."
        f" The residual is {residual:.2e}, against tol={found.tol:g}.",
        ConvergenceWarning,
        stacklevel=depth_of_caller(),
    )
