"""Train a small network to choose its own inputs, with a group penalty on its first layer.

Adam with an L1 term in the loss leaves every weight hovering near zero. `proximal_adam` sets
whole rows to exactly zero. Saves network_input_selection.png.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax

from jaxreg.optim import proximal_adam

INPUTS, HIDDEN, STEPS, ALPHA = 20, 16, 2000, 0.006
Params = dict[str, jax.Array]

# Only the first three inputs matter, and none of them linearly.
random = np.random.default_rng(0)
X = random.normal(size=(5000, INPUTS))
y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * random.normal(size=len(X))
train, test = slice(4000), slice(4000, None)
start = {
    "first": jnp.asarray(random.normal(size=(INPUTS, HIDDEN)) / INPUTS**0.5),
    "bias": jnp.asarray(random.normal(size=HIDDEN)),
    "second": jnp.asarray(random.normal(size=HIDDEN) / HIDDEN**0.5),
    "level": jnp.zeros(()),
}


def mse(params: Params, rows: slice) -> jax.Array:
    hidden = jnp.tanh(X[rows] @ params["first"] + params["bias"])
    return jnp.mean((hidden @ params["second"] + params["level"] - y[rows]) ** 2)


def smooth_loss(params: Params) -> jax.Array:
    # Left free, the second layer would grow to let the first shrink and dodge its penalty.
    return mse(params, train) + 5e-3 * jnp.sum(params["second"] ** 2)


def loss_with_l1(params: Params) -> jax.Array:
    return smooth_loss(params) + ALPHA * jnp.abs(params["first"]).sum()


def fit(loss: Callable[[Params], jax.Array], optimiser: optax.GradientTransformation) -> Params:
    def step(_: int, carry: tuple[Params, optax.OptState]) -> tuple[Params, optax.OptState]:
        params, state = carry
        updates, state = optimiser.update(jax.grad(loss)(params), state, params)
        return optax.apply_updates(params, updates), state

    return jax.lax.fori_loop(0, STEPS, step, (start, optimiser.init(start)))[0]


rate = optax.cosine_decay_schedule(0.02, STEPS, alpha=0.01)
mask = {name: name == "first" for name in start}
by_input = dict.fromkeys(start) | {"first": np.arange(INPUTS)[:, None]}
networks = {
    "Adam, L1 in the loss": fit(loss_with_l1, optax.adam(rate)),
    "proximal_adam, by group": fit(
        smooth_loss, proximal_adam(rate, ALPHA, mask=mask, feature_groups=by_input)
    ),
}

figure, axes = plt.subplots(1, 2, figsize=(9, 4.5), sharey=True, layout="constrained")
for (name, params), ax in zip(networks.items(), axes, strict=True):
    size = np.abs(params["first"])
    summary = f"{size.any(axis=1).sum()} of {INPUTS} inputs, test MSE {mse(params, test):.3f}"
    print(f"{name}: {summary}")
    image = ax.imshow(np.ma.masked_equal(size, 0), norm="log", vmin=1e-7, vmax=3, aspect="auto")
    ax.set(title=f"{name}\n{summary}", xlabel="hidden unit", xticks=range(0, HIDDEN, 3))
axes[0].set(ylabel="input", yticks=range(0, INPUTS, 2))
figure.colorbar(image, ax=axes, label="|weight|; white is exactly zero")
figure.savefig("network_input_selection.png", dpi=150)
