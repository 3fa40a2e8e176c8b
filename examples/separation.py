"""When a feature separates the classes, logistic regression has no optimum without a penalty."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

import jaxreg as jr

X = np.array([-3, -2.2, -1.5, -1, -0.5, 0.5, 0.8, 1.6, 2.1, 3])[:, None]
y = X[:, 0] > 0

with warnings.catch_warnings(record=True, action="always") as caught:
    unpenalised = jr.solve(X, y, alpha=0, family="binomial")
print(*(warning.message for warning in caught))
path = jr.path(X, y, alphas=np.geomspace(1, 1e-6, 25), l1_ratio=0, family="binomial", tol=1e-10)
print(path[4])

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
grid = np.linspace(-3, 3, 300)[:, None]
for fit in (path[0], path[4], path[8], unpenalised):
    label = f"alpha={fit.alpha:.2g}" + ("" if fit.converged else ", not converged")
    left.plot(grid, fit.predict(grid), label=label)
left.plot(X, y, "ko")
left.set(xlabel="x", ylabel="P(y = 1)", title="Any penalty gives a finite fit")
left.legend(loc="lower right", fontsize="small")
right.semilogx(path.alphas, path.coef)
right.set(xlabel="alpha", ylabel="slope", title="The slope has no limit as alpha falls to 0")
figure.savefig("separation.png")
