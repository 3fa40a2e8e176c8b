"""The objective of fits over a grid, computed outside every solver."""

import numpy as np
from scipy.special import logsumexp, xlogy
from workloads import RATIOS, Workload


def objectives(workload: Workload, alphas: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """`fits` has shape (ratios, alphas, outputs, 1 + features), intercept first."""
    values = []
    for ratio, strengths, row in zip(RATIOS, alphas, fits, strict=True):
        coef = row[..., 1:]
        eta = (coef.reshape(-1, coef.shape[-1]) @ workload.X.T).reshape(*coef.shape[:2], -1) + row[
            ..., :1
        ]
        squares = (coef**2).reshape(*coef.shape[:2], -1, workload.group_size).sum(axis=-1)
        squares = squares.sum(axis=1, keepdims=True) if workload.grouped else squares
        penalty = ratio * np.sqrt(workload.group_size * squares) + (1 - ratio) * squares / 2
        values.append(_loss(workload, eta) + strengths * penalty.sum(axis=(1, 2)))
    return np.array(values)


def _loss(workload: Workload, eta: np.ndarray) -> np.ndarray:
    y = np.atleast_2d(workload.y.T)
    if workload.family == "gaussian":
        rows = (y - eta) ** 2 / 2
    elif workload.family == "binomial":
        rows = np.logaddexp(0, eta) - y * eta
    elif workload.family == "poisson":
        rows = np.exp(eta) - y * eta + xlogy(y, y) - y
    else:
        rows = logsumexp(eta, axis=1, keepdims=True) - np.take_along_axis(
            eta, y[None].astype(int), 1
        )
    return rows.sum(axis=1).mean(axis=-1)
