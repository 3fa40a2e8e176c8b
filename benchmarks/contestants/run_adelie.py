"""adelie. Variants: "covariance", and "naive" with a thread count, as in "naive2"."""

import logging
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import adelie
import numpy as np
from serve import serve, with_intercept


def fit(problem: SimpleNamespace, tol: float, X: Any, y: np.ndarray) -> list[Any]:
    groups = np.arange(0, problem.features, problem.group_size)
    shared = {
        "groups": groups,
        "penalty": np.ones(len(groups)),
        "tol": tol,
        "early_exit": False,
        "progress_bar": False,
        "max_iters": 10**8,
    }
    if problem.variant == "covariance":
        solver, shared = (
            adelie.gaussian_cov,
            shared | {"A": (X.T @ X).T / len(y), "v": X.T @ y / len(y)},
        )
    else:
        glm = adelie.glm.multigaussian if y.ndim == 2 else getattr(adelie.glm, problem.family)
        threads = int(problem.variant.removeprefix("naive"))
        matrix = (adelie.matrix.sparse if problem.sparse else adelie.matrix.dense)(
            X, n_threads=threads
        )
        solver = adelie.grpnet
        shared |= {"X": matrix, "glm": glm(y), "n_threads": threads, "irls_tol": tol}
    # adelie averages its loss over the responses.
    l1 = problem.ratios * np.sqrt(problem.group_size)
    total, outputs = l1 + 1 - problem.ratios, y.size // len(y)
    return [
        solver(alpha=share, lmda_path=alphas, **shared)
        for share, alphas in zip(l1 / total, problem.alphas * total[:, None] / outputs, strict=True)
    ]


def path(problem: SimpleNamespace, tol: float) -> Callable[[], np.ndarray]:
    states = fit(problem, tol, problem.X, problem.y)

    def collect() -> np.ndarray:
        coef = np.array([state.betas.toarray() for state in states])
        coef = coef.reshape(*problem.alphas.shape, problem.features, -1).swapaxes(-1, -2)
        return with_intercept(coef, np.array([state.intercepts for state in states]), problem)

    return collect


def cross_validate(problem: SimpleNamespace, tol: float) -> object:
    # `cv_grpnet` draws its own folds and grid, and has no covariance mode.
    losses = [fit(problem, tol, problem.X, problem.y)]
    for fold in np.unique(problem.fold_ids):
        out = problem.fold_ids == fold
        X, y = np.asfortranarray(problem.X[~out]), problem.y[~out]
        centre, level = X.mean(axis=0), y.mean()
        states, held_out = fit(problem, tol, X - centre, y - level), (problem.X[out] - centre).T
        losses.append(
            [
                ((s.betas.toarray() @ held_out + level - problem.y[out]) ** 2).mean(axis=1)
                for s in states
            ]
        )
    return losses


logging.disable()
serve(path, cross_validate, order="F")
