"""Three features matter equally. Unless standardised, the lasso ranks them by their units."""

import matplotlib.pyplot as plt
import numpy as np

import jaxreg as jr

rng = np.random.default_rng(0)
metres = rng.normal(size=(500, 3))
y = metres.sum(axis=1) + rng.normal(size=500) / 2
units = {"centimetres": 100, "metres": 1, "kilometres": 1e-3}
per_metre = np.array(list(units.values()))
X = metres * per_metre

effects = {}
figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, standardize in zip(axes, (False, True), strict=True):
    path = jr.path(X, y, alphas=np.geomspace(300, 1e-5, 100), standardize=standardize, tol=1e-10)
    ax.semilogx(path.alphas, path.coef * per_metre, label=[f"in {unit}" for unit in units])
    ax.set(xlabel="alpha", title=f"standardize={standardize}")
    effects[standardize] = jr.solve(X, y, alpha=0.1, standardize=standardize).coef * per_metre
    print(f"standardize={standardize}: effects at alpha=0.1", effects[standardize].round(2))
axes[0].set(ylabel="effect of one metre (truly 1)")
axes[1].legend()
figure.savefig("why_standardise.png")
