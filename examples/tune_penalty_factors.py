"""Tune one penalty per feature, and score the result on rows that tuning never saw.

A grid cannot search 40 dimensions; a gradient can. Saves tune_penalty_factors.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import jaxreg as jr

# Six of 40 correlated features matter. One alpha must both keep out the rest and spare those six.
random = np.random.default_rng(0)
X = random.normal(size=(5400, 40)) + 0.5 * random.normal(size=(5400, 1))
truth = np.append([3, -3, 2, -2, 1.5, -1.5], np.zeros(34))
y = X @ truth + 2 * random.normal(size=len(X))
train, validation, test = slice(60), slice(60, 400), slice(400, None)

held_out = (X[validation], y[validation])
shared = jr.tune(X[train], y[train], validation=held_out)
separate = jr.tune(X[train], y[train], validation=held_out, over="penalty_factor", **shared.params)
tunings = {"one penalty": shared, "one per feature": separate}
test_mse = {
    name: np.mean((tuning.fit.predict(X[test]) - y[test]) ** 2) for name, tuning in tunings.items()
}

figure, (descent, coefs) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
coefs.bar(range(40), truth, color="0.85", label="truth")
for (name, tuning), colour in zip(tunings.items(), ("C0", "C1"), strict=True):
    print(f"{name}: validation MSE {tuning.loss:.2f}, test MSE {test_mse[name]:.2f}")
    descent.plot(tuning.history["loss"], colour, label=f"{name}: validation")
    descent.axhline(test_mse[name], color=colour, linestyle=":", label=f"{name}: test, at the end")
    coefs.plot(tuning.fit.coef, ".", color=colour, label=name)
descent.set(
    xlabel="step", ylabel="mean squared error", title="Held-out loss (the noise alone is 4)"
)
coefs.set(xlabel="feature", ylabel="coefficient", title="Fits")
descent.legend()
coefs.legend()
figure.savefig("tune_penalty_factors.png", dpi=150)
