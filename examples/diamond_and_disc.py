"""The loss's contours meet the L1 diamond at a corner, and the L2 disc anywhere."""

import jax
import matplotlib.pyplot as plt
import numpy as np

import jaxreg as jr

rng = np.random.default_rng(0)
X = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], size=200)
y = X @ [0.5, 2] + rng.normal(size=200) / 2
least_squares = jr.solve(X, y, alpha=0, fit_intercept=False).coef

w1, w2 = np.meshgrid(np.linspace(-1.8, 2.6, 221), np.linspace(-1.2, 3.6, 221))
loss = jr.objectives.split("jaxreg", X, y, alpha=0).smooth
surface = jax.vmap(jax.vmap(loss))(np.stack([w1, w2], axis=-1))

fits = {}
figure, axes = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
# Both regions have radius 1: ridge's budget is on half the squared norm.
regions = (("lasso", 1, 1.0, abs(w1) + abs(w2)), ("ridge", 0, 0.5, np.hypot(w1, w2)))
for ax, (name, l1_ratio, budget, norm) in zip(axes, regions, strict=True):
    fit = fits[name] = jr.solve_constrained(
        X, y, budget=budget, l1_ratio=l1_ratio, fit_intercept=False
    )
    print(f"{name}: coef {fit.coef.round(3)}, the penalised fit at alpha={fit.alpha:.3f}")
    levels = loss(least_squares) + (loss(fit.coef) - loss(least_squares)) * np.array([0.1, 0.4, 1])
    ax.contourf(w1, w2, norm, [0, 1], colors="C0", alpha=0.3)
    ax.contour(w1, w2, surface, levels, colors="C3")
    ax.plot(*least_squares, "k+", label="least squares")
    ax.plot(*fit.coef, "ko", label="constrained fit")
    ax.axhline(0, color="gray", linewidth=0.5)
    ax.axvline(0, color="gray", linewidth=0.5)
    ax.set(title=name, xlabel="w₁", ylabel="w₂", aspect="equal")
axes[0].legend(loc="lower right")
figure.savefig("diamond_and_disc.png")
