"""y = 1.5·x1 − 0.75·x2 + noise, at correlation 0.95: the lasso picks one, and ridge shares."""

import matplotlib.pyplot as plt
import numpy as np

import jaxreg as jr

rng = np.random.default_rng(0)
X = rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], size=500)
y = X @ [1.5, -0.75] + rng.normal(size=500) / 2

fits = {}
figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, (name, l1_ratio, alpha) in zip(axes, (("lasso", 1, 0.2), ("ridge", 0, 1.0)), strict=True):
    path = jr.path(X, y, l1_ratio=l1_ratio, alphas=np.geomspace(30, 1e-3, 100))
    fits[name] = jr.solve(X, y, l1_ratio=l1_ratio, alpha=alpha)
    print(f"{name} at alpha={alpha}:", fits[name].coef.round(3))
    ax.axhline(0, color="gray", linewidth=0.5)
    ax.semilogx(path.alphas, path.coef, label=["x1 (truly 1.5)", "x2 (truly −0.75)"])
    ax.plot([alpha, alpha], fits[name].coef, "ko")
    ax.set(title=name, xlabel="alpha")
axes[0].set(ylabel="coefficient")
axes[0].legend()
figure.savefig("correlated_pair.png")
