"""Claims about how the paper's, scikit-learn's and Keras's parameters correspond."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxreg import objectives
from jaxreg.arrays import Array
from jaxreg.claims.trial import Minimum, Trial, same_model
from jaxreg.claims.verdicts import Finding, all_of, claim

#: A claimed conversion: from the L1 and L2 strengths, the row count and the family to keywords.
Recipe: TypeAlias = Callable[[float, float, int, str], dict[str, Any]]


def sum_and_share(l1: float, l2: float, n: int, family: str) -> dict[str, Any]:
    return {"alpha": l1 + l2, "l1_ratio": l1 / (l1 + l2)}


def unchanged(l1: float, l2: float, n: int, family: str) -> dict[str, Any]:
    return {"l1": l1, "l2": l2}


@claim(
    "In the paper's form, lambda2 = 0 is ridge and lambda1 = 0 is the lasso.",
    "lambda2 = 0 is the lasso, and lambda1 = 0 is ridge.",
)
def paper_special_cases(trial: Trial, ridge: str = "lambda2", lasso: str = "lambda1") -> Finding:
    strength = trial.n * trial.pull()

    def without(name: str, l1_ratio: float) -> Finding:
        params = {"lambda1": strength, "lambda2": strength / 3, name: 0.0}
        actual = _minimise(trial, objectives.zou_hastie, params)
        params = {"alpha": actual.alpha, "l1_ratio": l1_ratio}
        return same_model(actual, _minimise(trial, objectives.sklearn, params))

    return all_of((f"{name} = 0", without(name, ratio)) for name, ratio in ((ridge, 0), (lasso, 1)))


@claim(
    "alpha = lambda1 + lambda2 and l1_ratio = lambda1 / (lambda1 + lambda2) give the paper's model"
    " in scikit-learn.",
    "alpha = (lambda1 + 2·lambda2) / 2n and l1_ratio = lambda1 / (lambda1 + 2·lambda2).",
)
def paper_to_sklearn(trial: Trial, recipe: Recipe = sum_and_share) -> Finding:
    return _from_paper(trial, objectives.sklearn, recipe)


@claim("Keras's l1 and l2 equal lambda1 and lambda2.", "l1 = lambda1 / n and l2 = lambda2 / n.")
def paper_to_keras(trial: Trial, recipe: Recipe = unchanged) -> Finding:
    return _from_paper(trial, objectives.keras, recipe)


@claim(
    "ElasticNet(alpha=l1+l2, l1_ratio=l1/(l1+l2)) is Keras's L1L2(l1, l2).",
    "With MSE, put l1/2 for l1. With cross-entropy, put 2·l2 for l2, and as ElasticNet is not"
    " logistic, use LogisticRegression with C = 1 / (n·alpha).",
)
def keras_to_sklearn(
    trial: Trial, recipe: Recipe = sum_and_share, classifier: str = "gaussian"
) -> Finding:
    """`classifier` is the family of the model that is claimed to stand in for Keras's logistic."""
    labels = (trial.y > 0).astype(float)

    def compare(y: np.ndarray, family: str, stand_in: str) -> Finding:
        loss = objectives.split("jaxreg", trial.X, y, alpha=0.0, family=family).smooth
        l1, l2 = float(abs(jax.grad(loss)(0 * trial.point)).max()) / 3, 0.2
        actual = _minimise(trial, objectives.keras, {"l1": l1, "l2": l2}, y, family)
        params = recipe(l1, l2, trial.n, family)
        return same_model(actual, _minimise(trial, objectives.jaxreg, params, y, stand_in))

    def cases() -> Iterator[tuple[str, Finding]]:
        yield "MSE", compare(trial.y, "gaussian", "gaussian")
        for family in dict.fromkeys(("binomial", classifier)):
            yield f"cross-entropy against {family}", compare(labels, "binomial", family)

    trial.require_signal()
    return all_of(cases())


def _from_paper(trial: Trial, objective: Callable[..., Array], recipe: Recipe) -> Finding:
    # Small enough that the fit is not zero even if the factor n is forgotten.
    lambda1, lambda2 = trial.pull() / 2, 1.0
    actual = _minimise(trial, objectives.zou_hastie, {"lambda1": lambda1, "lambda2": lambda2})
    params = recipe(lambda1, lambda2, trial.n, "gaussian")
    return same_model(actual, _minimise(trial, objective, params))


def _minimise(
    trial: Trial,
    objective: Callable[..., Array],
    params: dict[str, Any],
    y: np.ndarray | None = None,
    family: str = "gaussian",
) -> Minimum:
    y, params = trial.y if y is None else y, {**params, "family": family}
    return trial.minimise(lambda w: objective(w, trial.X, y, **params), y, family)
