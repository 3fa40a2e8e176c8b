"""The cost of a validation loss's gradient in alpha, beside JAXopt's, and of a vmap over data sets.

Times are warm milliseconds, in float64. JAXopt runs at the loosest tolerance that brings its
gradient within 1e-4 of the closed form; jaxreg runs at its default, and is held to the same.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import jaxopt
import numpy as np
from sklearn.linear_model import Lasso
from timing import first_and_warm, header, row
from workloads import simulated

import jaxreg as jr

ACCURACY = 1e-4


def compare_gradients(rows: int, features: int, alpha: float) -> None:
    data = simulated(2 * rows, features, "chain", 0.5, seed=0)
    X, y, held_X, held_y = map(
        jnp.asarray, (data.X[:rows], data.y[:rows], data.X[rows:], data.y[rows:])
    )

    def ours(alpha: jax.Array, X: jax.Array, held_X: jax.Array) -> jax.Array:
        return jnp.mean(
            (held_y - held_X @ jr.solve(X, y, alpha=alpha, fit_intercept=False).coef) ** 2
        )

    def theirs(
        solver: jaxopt.ProximalGradient, alpha: jax.Array, X: jax.Array, held_X: jax.Array
    ) -> jax.Array:
        return jnp.mean((held_y - held_X @ solver.run(jnp.zeros(features), alpha, X).params) ** 2)

    coef = Lasso(alpha, fit_intercept=False, tol=1e-13, max_iter=10**5).fit(X, y).coef_
    active = np.asarray(X)[:, coef != 0]
    slope = -np.linalg.solve(active.T @ active / rows, np.sign(coef[coef != 0]))
    exact = 2 * np.mean((held_X @ coef - held_y) * (held_X[:, coef != 0] @ slope))

    def is_accurate(loss: Callable[..., jax.Array]) -> bool:
        return bool(abs(jax.grad(loss)(alpha, X, held_X) / exact - 1) <= ACCURACY)

    def smooth(coef: jax.Array, X: jax.Array) -> jax.Array:
        return jnp.mean((y - X @ coef) ** 2) / 2

    def rival_at(tol: float) -> Callable[..., jax.Array]:
        linear = functools.partial(jaxopt.linear_solve.solve_normal_cg, tol=tol, maxiter=2000)
        solver = jaxopt.ProximalGradient(
            smooth, jaxopt.prox.prox_lasso, maxiter=10**4, tol=tol, implicit_diff_solve=linear
        )
        return functools.partial(theirs, solver)

    rival = next(filter(is_accurate, map(rival_at, 10.0 ** -np.arange(3, 11))))
    assert is_accurate(ours)
    for name, wrap in (("no", lambda function: function), ("yes", jax.jit)):
        fit, both, other = (
            1e3 * first_and_warm(functools.partial(wrap(function), alpha, X, held_X))[1]
            for function in (ours, jax.value_and_grad(ours), jax.value_and_grad(rival))
        )
        row(f"{rows} x {features}", name, fit, both, both / fit, other, other / both)


def compare_batches(count: int, rows: int, features: int) -> None:
    sets = [simulated(rows, features, "chain", 0.5, seed) for seed in range(count)]
    Xs, ys = jnp.asarray([data.X for data in sets]), jnp.asarray([data.y for data in sets])
    batch = jax.jit(jax.vmap(lambda X, y: jr.solve(X, y, alpha=0.05)))
    first, warm = first_and_warm(lambda: batch(Xs, ys))
    assert batch(Xs, ys).converged.all()
    _, loop = first_and_warm(lambda: [Lasso(0.05).fit(data.X, data.y) for data in sets])
    row(f"{count} of {rows} x {features}", 1e3 * first, 1e3 * warm, 1e3 * loop, loop / warm)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    header("Data", "jit", "Fit", "Value and gradient", "Ratio to fit", "JAXopt", "Speed-up")
    compare_gradients(10000, 300, 0.01)
    compare_gradients(40000, 600, 0.01)
    compare_gradients(300, 5000, 0.05)
    compare_gradients(600, 20000, 0.05)
    header("Data sets", "First call", "vmap", "scikit-learn loop", "Speed-up")
    compare_batches(1000, 50, 10)
    compare_batches(1000, 100, 30)
