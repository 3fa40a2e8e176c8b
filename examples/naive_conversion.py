"""One model in the paper's, scikit-learn's and Keras's terms, converted naively and rightly.

scikit-learn fits its own models. The other two objectives go through `identify` to `solve`.
"""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import ElasticNet, LogisticRegression

import jaxreg as jr

rng = np.random.default_rng(0)
n, lambda1, lambda2 = 20, 0.1, 0.5
X = rng.normal(size=(n, 5))
response = X @ [2, -1.5, 1, 0, 0] + rng.normal(size=n)


def minimise(objective: Callable[..., Any], y: np.ndarray, family: str, **params: Any) -> Any:
    alpha, l1_ratio, _ = jr.identify(
        lambda w: objective(w, X, y, family=family, **params), X, y, family=family
    )
    return jr.solve(
        X, y, alpha=alpha, l1_ratio=l1_ratio, family=family, fit_intercept=False, tol=1e-12
    ).coef


def fit_sklearn(y: np.ndarray, **params: Any) -> np.ndarray:
    options = {"fit_intercept": False, "tol": 1e-10, "max_iter": 100_000, **params}
    model = LogisticRegression(solver="saga", **options) if "C" in params else ElasticNet(**options)
    return model.fit(X, y).coef_.ravel()


paper, total = {"lambda1": lambda1, "lambda2": lambda2}, lambda1 + lambda2
coefs = {}
figure, axes = plt.subplots(2, 2, figsize=(10, 6), sharey="row", layout="constrained")
for row, (family, y) in zip(
    axes, (("gaussian", response), ("binomial", response > 0)), strict=True
):
    strength = {"alpha": total} if family == "gaussian" else {"C": 1 / total}
    conversions = {
        "naive": ({**strength, "l1_ratio": lambda1 / total}, {"l1": lambda1, "l2": lambda2}),
        "right": tuple(
            jr.convert(paper, "zou_hastie", target, family=family, n_samples=n)
            for target in ("sklearn", "keras")
        ),
    }
    for ax, (kind, (for_sklearn, for_keras)) in zip(row, conversions.items(), strict=True):
        coefs[family, kind] = {
            "paper": minimise(jr.objectives.zou_hastie, y, family, **paper),
            "scikit-learn": fit_sklearn(y, **for_sklearn),
            "Keras": minimise(jr.objectives.keras, y, family, **for_keras),
        }
        for shift, (name, coef) in enumerate(coefs[family, kind].items(), -1):
            print(f"{family:9}{kind:6}{name:13}", coef.round(3))
            ax.bar(np.arange(1, 6) + shift / 4, coef, 1 / 4, label=name)
        ax.set(title=f"{family}, {kind} conversion", xlabel="feature", ylabel="coefficient")
axes[0, 0].legend()
figure.savefig("naive_conversion.png")
