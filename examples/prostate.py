"""Table 1 of Zou and Hastie (2005), on the prostate data of Stamey et al. (1989)."""

import matplotlib.pyplot as plt
import numpy as np
from faraway.datasets import prostate

import jaxreg as jr

# Counted from 1. `faraway` keeps the typing error in row 32's lweight that the paper's data had.
TEST_ROWS = [7, 9, 10, 15, 22, 25, 26, 28, 32, 34, 36, 42, 44, 48, 49]
TEST_ROWS += [50, 53, 54, 55, 57, 62, 64, 65, 66, 73, 74, 80, 84, 95, 97]
data = prostate.load()
held_out = np.isin(np.arange(1, len(data) + 1), TEST_ROWS)
X, y = data.drop(columns="lpsa"), data["lpsa"].to_numpy()

methods = {
    "least squares": (0, 0, False),
    "ridge": (0, 1, False),
    "lasso": (3.219669, 0, False),
    "elastic net": (7.029774, 1000, True),
}
test_mse, selected = {}, {}
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for name, (lambda1, lambda2, rescale) in methods.items():
    fit = jr.solve_zou_hastie(
        X[~held_out], y[~held_out], lambda1=lambda1, lambda2=lambda2, rescale=rescale
    )
    test_mse[name] = float(np.mean((y[held_out] - fit.predict(X[held_out])) ** 2))
    selected[name] = (np.flatnonzero(fit.coef) + 1).tolist()
    print(f"{name:14} test MSE {test_mse[name]:.3f}   variables {selected[name]}")
    left.bar_label(left.bar(name, test_mse[name]), fmt="%.3f")
    right.plot(X.columns, fit.coef * X[~held_out].std(ddof=0).to_numpy(), "o-", label=name)
left.set(ylabel="test MSE")
right.axhline(0, color="gray", linewidth=0.5)
right.set(ylabel="effect of one standard deviation")
right.legend()
figure.savefig("prostate.png")
