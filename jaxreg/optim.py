"""Optax optimisers whose fixed point is the penalised optimum, with zeros that are exact.

A step of size t along the loss's gradient must be followed by the penalty's prox at that same t.
Momentum and Adam change t, so the prox is part of the optimiser, which comes last in a chain.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

from jaxreg.arrays import Array, Scalar, divide
from jaxreg.errors import needs_extra
from jaxreg.fitting import as_one
from jaxreg.inputs import Checks
from jaxreg.penalties import Penalty
from jaxreg.penalties.tree import TreePenalty
from jaxreg.solvers.proximal_gradient import Params

with needs_extra("optax"):
    import optax

__all__ = ["ProximalOptState", "proximal_adam", "proximal_sgd"]

ScalarOrSchedule: TypeAlias = Scalar | Callable[[Array], Scalar]
#: Maps (gradients, moments, penalty) to an average of gradients, the step to take along it per
#: unit of learning rate, and the new moments.
_Estimate: TypeAlias = Callable[[Params, Any, TreePenalty], tuple[Params, Params, Any]]


class ProximalOptState(NamedTuple):
    #: The number of updates so far, which is what schedules are called with.
    step: Array
    moments: optax.OptState


def proximal_sgd(
    learning_rate: ScalarOrSchedule,
    alpha: ScalarOrSchedule,
    l1_ratio: Scalar = 1.0,
    *,
    momentum: Scalar | None = None,
    nesterov: bool = False,
    mask: Any = None,
    feature_groups: Any = None,
) -> optax.GradientTransformation:
    """`optax.sgd` on a smooth loss, plus alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2).

    With g the gradient of the loss alone, and β the momentum,

        m ← g + β·m,    c ← 1 + β·c,    w ← prox(w − learning_rate·m, learning_rate·c)

    c tends to 1 / (1 − β): it is the factor by which momentum has lengthened the step.

    Args:
        learning_rate: A number or a schedule, as is `alpha`.
        mask: True for the parameters to penalise, by default all: a prefix of the parameters'
            pytree, or a function that maps them to one. The others are trained unpenalised.
        feature_groups: Likewise a prefix or a function, with None or an array of labels that
            broadcasts to the leaf. The L1 term becomes Σ √size·‖the leaf's entries of a label‖.
    """
    decay = 0.0 if momentum is None else momentum
    _check_decay("momentum", decay)
    trace = optax.identity() if momentum is None else optax.trace(decay, nesterov)

    def estimate(gradients: Params, moments: Any, _: TreePenalty) -> tuple[Params, Params, Any]:
        (total, gain), moments = trace.update((gradients, jnp.ones((), jnp.float32)), moments)
        mean = jax.tree.map(lambda leaf: leaf / gain, total)
        return mean, jax.tree.map(lambda leaf: jnp.full(leaf.shape, gain), mean), moments

    def init(params: Params) -> Any:
        return trace.init((params, jnp.ones((), jnp.float32)))

    return _proximal(init, estimate, learning_rate, alpha, l1_ratio, mask, feature_groups)


def proximal_adam(
    learning_rate: ScalarOrSchedule,
    alpha: ScalarOrSchedule,
    l1_ratio: Scalar = 1.0,
    *,
    b1: Scalar = 0.9,
    b2: Scalar = 0.999,
    eps: Scalar = 1e-8,
    amsgrad: bool = False,
    mask: Any = None,
    feature_groups: Any = None,
) -> optax.GradientTransformation:
    """`optax.adam` on a smooth loss, plus alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2).

    With m and v Adam's unbiased moments of the gradient of the loss alone,

        t = learning_rate / (√v + eps),    w ← prox(w − t·m, t)

    A group shares the mean of its v, since its prox needs one step size. Like Adam, this hovers
    about the optimum unless the learning rate decays, or `amsgrad` keeps v from falling.
    The other arguments are those of `proximal_sgd`.
    """
    _check_decay("b1", b1)
    _check_decay("b2", b2)
    Checks().non_negative("eps", as_one("eps", eps))
    adam = (optax.scale_by_amsgrad if amsgrad else optax.scale_by_adam)(b1, b2, eps)

    def gain(penalty: Penalty, square: Array) -> Array:
        return divide(1, jnp.sqrt(penalty.share(square)) + eps)

    def estimate(
        gradients: Params, moments: Any, penalty: TreePenalty
    ) -> tuple[Params, Params, Any]:
        _, moments = adam.update(gradients, moments)
        mean, square = (
            optax.tree.bias_correction(moment, decay, moments.count)
            for moment, decay in ((moments.mu, b1), (moments.nu, b2))
        )
        return mean, penalty.map(gain, moments.nu_max if amsgrad else square), moments

    return _proximal(adam.init, estimate, learning_rate, alpha, l1_ratio, mask, feature_groups)


def _proximal(
    init_moments: Callable[[Params], Any],
    estimate: _Estimate,
    learning_rate: ScalarOrSchedule,
    alpha: ScalarOrSchedule,
    l1_ratio: Scalar,
    mask: Any,
    feature_groups: Any,
) -> optax.GradientTransformation:
    for name, value in (("learning_rate", learning_rate), ("alpha", alpha)):
        if not callable(value):
            Checks().non_negative(name, as_one(name, value))
    Checks().share("l1_ratio", as_one("l1_ratio", l1_ratio))

    def init(params: Params) -> ProximalOptState:
        TreePenalty.of(params, 1.0, 1.0, mask, feature_groups)  # A mismatch should fail now.
        return ProximalOptState(jnp.zeros((), jnp.int32), init_moments(params))

    def update(
        gradients: Params, state: ProximalOptState, params: Params = None
    ) -> tuple[Params, ProximalOptState]:
        if params is None:
            raise ValueError("A proximal step needs the params: call update(grads, state, params).")
        rate, strength = (v(state.step) if callable(v) else v for v in (learning_rate, alpha))
        penalty = TreePenalty.of(params, strength, l1_ratio, mask, feature_groups)
        mean, gains, moments = estimate(gradients, state.moments, penalty)

        def move(penalty: Penalty, leaf: Array, gradient: Array, gain: Array) -> Array:
            # w + (0 − w) is exactly 0 in any precision, so zeros survive `apply_updates`.
            step_size = rate * gain
            return (penalty.prox(leaf - step_size * gradient, step_size) - leaf).astype(leaf.dtype)

        updates = penalty.map(move, params, mean, gains)
        return updates, ProximalOptState(optax.safe_increment(state.step), moments)

    return optax.GradientTransformation(init, update)


def _check_decay(name: str, value: Scalar) -> None:
    decay = as_one(name, value)
    Checks().require((decay >= 0) & (decay < 1), f"{name} must lie in [0, 1)")
