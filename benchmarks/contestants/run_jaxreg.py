"""jaxreg through its public calls, with its input checks. Variants: "auto" and "fista"."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from serve import serve, with_intercept

import jaxreg as jr


def arguments(problem: SimpleNamespace, tol: float) -> dict[str, Any]:
    size = problem.group_size
    return {
        "l1_ratio": problem.ratios,
        "alphas": problem.alphas,
        "family": problem.family,
        "grouped": problem.grouped,
        "feature_groups": np.arange(problem.features) // size if size > 1 else None,
        "method": problem.variant,
        "tol": tol,
    }


def path(problem: SimpleNamespace, tol: float) -> Callable[[], np.ndarray]:
    fits = jr.path(problem.X, problem.y, **arguments(problem, tol))
    return lambda: with_intercept(fits.coef, fits.intercept, problem)


def cross_validate(problem: SimpleNamespace, tol: float) -> object:
    return jr.cross_validate(
        problem.X, problem.y, folds=problem.fold_ids, **arguments(problem, tol)
    )


serve(path, cross_validate, order="C")
