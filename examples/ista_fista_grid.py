"""Minimise the paper's and scikit-learn's objectives over a grid, by ISTA and FISTA under vmap."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

import jaxreg as jr
from jaxreg.solvers import Solver, fista, ista

X, y = load_diabetes(return_X_y=True)
X, y = X / X.std(axis=0), (y - y.mean()) / y.std()
alphas, l1_ratios = np.geomspace(0.5, 0.02, 8), np.array([0.1, 0.5, 1.0])
path = jr.path(X, y, alphas=alphas, l1_ratio=l1_ratios, fit_intercept=False, tol=1e-12)


def iterates(method: Callable[..., Solver], convention: str) -> jax.Array:
    """Every iterate at every grid point, with shape (l1_ratios, alphas, steps, features)."""

    def run(alpha: jax.Array, l1_ratio: jax.Array) -> jax.Array:
        params = {"alpha": alpha, "l1_ratio": l1_ratio}
        params = jr.convert(params, "jaxreg", convention, n_samples=len(y))
        init, step = method(*jr.objectives.split(convention, X, y, **params))
        start = init(jnp.zeros(X.shape[1]))
        return jax.lax.scan(lambda state, _: (step(state), state.coef), start, length=900)[1]

    return jax.jit(jax.vmap(jax.vmap(run, (0, None)), (None, 0)))(alphas, l1_ratios)


errors = {}
figure, ax = plt.subplots(layout="constrained")
for method, colour in ((ista, "C0"), (fista, "C1")):
    for convention, style in (("zou_hastie", "-"), ("sklearn", ":")):
        name = f"{method.__name__.upper()} on {convention}"
        error = abs(iterates(method, convention) - path.coef[:, :, None]).max(axis=(0, 1, 3))
        errors[name] = float(error[-1])
        print(f"{name}: within {errors[name]:.1e} of jr.path")
        ax.semilogy(error, style, color=colour, linewidth=1 if style == "-" else 3, label=name)
ax.set(xlabel="step", ylabel="largest distance from jr.path", title="24 fits at once, in float32")
ax.legend()
figure.savefig("ista_fista_grid.png")
