"""Each way into jaxreg beside scikit-learn's, on raw columns, both at their default tolerance.

Times are milliseconds. A first call includes compiling whatever earlier rows have not.
"""

import argparse
import warnings

import jax
import numpy as np
from sklearn import linear_model
from timing import first_and_warm, header, row
from workloads import simulated

import jaxreg as jr
from jaxreg import estimators

LIBRARIES = estimators, linear_model


def compare(rows: int, features: int, seed: int) -> None:
    data, random = simulated(rows, features, "chain", 0.7, seed), np.random.default_rng(seed)
    X, y = (data.X + random.normal(size=features)) * random.lognormal(0, 1, features), data.y
    centred, alpha = X - X.mean(axis=0), 0.02 * abs(y @ X).max() / rows
    fit, model = (
        jr.solve(X[:50], y[:50], alpha=alpha),
        linear_model.Lasso(alpha).fit(X[:50], y[:50]),
    )
    compiled, on_device = jax.jit(lambda X, y: jr.solve(X, y, alpha=alpha)), jax.device_put((X, y))

    def lasso() -> object:
        return linear_model.Lasso(alpha).fit(X, y)

    def search() -> object:
        return linear_model.LassoCV(eps=1e-2).fit(X, y)

    labels, strength = y > 0, 0.01 * rows
    jobs = {
        "solve": (lambda: jr.solve(X, y, alpha=alpha), lasso),
        "jit(solve), float32": (lambda: compiled(*on_device), lasso),
        "Lasso.fit": (lambda: estimators.Lasso(alpha).fit(X, y), lasso),
        "Ridge.fit": tuple(
            lambda library=library: library.Ridge(strength).fit(X, y) for library in LIBRARIES
        ),
        "LogisticRegression.fit": tuple(
            lambda library=library: library.LogisticRegression(C=1 / strength, max_iter=10**4).fit(
                X, labels
            )
            for library in LIBRARIES
        ),
        "path": (
            lambda: jr.path(X, y),
            lambda: linear_model.lasso_path(centred, y, eps=1e-3 if rows > features else 1e-2),
        ),
        "cross_validate": (lambda: jr.cross_validate(X, y, folds=5, alpha_min_ratio=1e-2), search),
        "tune": (lambda: jr.tune(X, y, folds=5, over=("alpha",)), search),
        "predict": (lambda: fit.predict(X), lambda: model.predict(X)),
    }
    for name, (ours, theirs) in jobs.items():
        (first, warm), (_, other) = first_and_warm(ours), first_and_warm(theirs)
        row(f"{rows} x {features}", name, 1e3 * first, 1e3 * warm, 1e3 * other, other / warm)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    warnings.filterwarnings("ignore", module="sklearn")
    header("Data", "Call", "First", "Warm", "scikit-learn", "Speed-up")
    for shape in (100, 10), (3000, 150), (30000, 400), (250, 4000):
        compare(*shape, parser.parse_args().seed)
