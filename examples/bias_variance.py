"""Ridge trades variance for bias: refit it to many noisy copies of one response."""

import matplotlib.pyplot as plt
import numpy as np

import jaxreg as jr

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 15)) + rng.normal(size=(30, 1))
beta, sigma = rng.normal(size=15) / 2, 1.5
responses = (X @ beta)[:, None] + sigma * rng.normal(size=(30, 500))

# Ridge treats several responses separately, so one path fits every copy.
alphas = np.geomspace(100, 1e-3, 60)
coef = jr.path(X, responses, alphas=alphas, l1_ratio=0, fit_intercept=False).coef
squared_bias = ((coef.mean(axis=1) - beta) ** 2).sum(axis=-1)
variance = coef.var(axis=1).sum(axis=-1)
error = ((coef - beta) ** 2).sum(axis=-1).mean(axis=1)
least_squares = sigma**2 * np.trace(np.linalg.inv(X.T @ X))
print(f"Least squares: {least_squares:.2f}")
print(f"Ridge at alpha={alphas[error.argmin()]:.2f}: {error.min():.2f}")

figure, ax = plt.subplots(layout="constrained")
for label, curve in (("bias²", squared_bias), ("variance", variance), ("error", error)):
    ax.semilogx(alphas, curve, label=label)
ax.axhline(least_squares, color="gray", linestyle="--", label="error of least squares")
ax.set(xlabel="alpha", ylabel="E‖coef − β‖²", title="Some ridge beats none")
ax.legend(loc="lower right", bbox_to_anchor=(1, 0.15))
figure.savefig("bias_variance.png")
