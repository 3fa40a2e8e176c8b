"""scikit-learn: `enet_path` with one shared Gram matrix when tall, or warm-started SAGA."""

import warnings
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
from serve import serve, with_intercept
from sklearn.linear_model import ElasticNetCV, LogisticRegression, enet_path
from sklearn.model_selection import PredefinedSplit


def least_squares(problem: SimpleNamespace, tol: float) -> Callable[[], np.ndarray]:
    X, y, shared = problem.X, problem.y, {"precompute": False}
    if problem.rows >= problem.features and y.ndim == 1:
        shared = {"precompute": X.T @ X, "Xy": X.T @ y}
    paths = [
        enet_path(
            X,
            y,
            l1_ratio=ratio,
            alphas=alphas,
            tol=tol,
            max_iter=10**6,
            check_input=False,
            **shared,
        )[1]
        for ratio, alphas in zip(problem.ratios, problem.alphas, strict=True)
    ]
    return lambda: with_intercept(np.moveaxis(paths, -1, 1), 0.0, problem)


def logistic(problem: SimpleNamespace, tol: float) -> Callable[[], np.ndarray]:
    X = problem.X.tocsr() if problem.sparse else np.ascontiguousarray(problem.X)
    coefs, intercepts = [], []
    for ratio, alphas in zip(problem.ratios, problem.alphas, strict=True):
        model = LogisticRegression(
            l1_ratio=ratio, solver="saga", warm_start=True, tol=tol, max_iter=10**5
        )
        for alpha in alphas:
            model.set_params(C=1 / (alpha * problem.rows)).fit(X, problem.y)
            coefs.append(model.coef_.copy())
            intercepts.append(model.intercept_.copy())
    return lambda: with_intercept(np.array(coefs), np.array(intercepts), problem)


def path(problem: SimpleNamespace, tol: float) -> Callable[[], np.ndarray]:
    return (least_squares if problem.family == "gaussian" else logistic)(problem, tol)


def cross_validate(problem: SimpleNamespace, tol: float) -> object:
    # Its automatic grid is the same one: 100 alphas, down to a thousandth of the largest.
    folds = PredefinedSplit(problem.fold_ids)
    model = ElasticNetCV(
        l1_ratio=list(problem.ratios), cv=folds, tol=tol, max_iter=10**6, n_jobs=-1
    )
    return model.fit(problem.X, problem.y)


warnings.simplefilter("ignore")
serve(path, cross_validate, order="F")
