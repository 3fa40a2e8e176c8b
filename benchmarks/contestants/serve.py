"""The loop of a Python contestant: read a tolerance, fit the grid, save it, print the seconds."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy.sparse

#: Maps (problem, tolerance) to a function that lays the fits out as (ratios, alphas, outputs,
#: 1 + features), intercept first. That conversion is not timed.
Fitter = Callable[[SimpleNamespace, float], Callable[[], np.ndarray]]


def serve(
    path: Fitter, cross_validate: Callable[[SimpleNamespace, float], object], order: str
) -> None:
    """`order` is the memory layout that the contestant prefers, which it gets for free."""
    folder = Path(sys.argv[1])
    problem = SimpleNamespace(
        **json.loads((folder / "problem.json").read_text()), variant=sys.argv[2]
    )

    def load(name: str, *shape: int) -> np.ndarray:
        return np.fromfile(folder / name).reshape(*shape)

    if problem.sparse:
        parts = (
            load("data", -1),
            load("indices", -1).astype(np.int32),
            load("indptr", -1).astype(np.int32),
        )
        problem.X = scipy.sparse.csc_matrix(parts, (problem.rows, problem.features))
    else:
        problem.X = np.asarray(load("X", -1, problem.rows).T, order=order)
    problem.y = np.asarray(load("y", -1, problem.rows).T.squeeze(), order=order)
    problem.ratios, problem.fold_ids = load("ratios", -1), load("fold_ids", -1).astype(int)
    problem.alphas = load("alphas", len(problem.ratios), -1)
    print("ready", flush=True)
    for line in sys.stdin:
        job, tolerance = line.split()
        began = time.perf_counter()
        result = (path if job == "path" else cross_validate)(problem, float(tolerance))
        seconds = time.perf_counter() - began
        if job == "path":
            result().astype(float).tofile(folder / "fits")
        print(seconds, flush=True)


def with_intercept(
    coef: np.ndarray, intercept: np.ndarray | float, problem: SimpleNamespace
) -> np.ndarray:
    coef = np.reshape(coef, (*problem.alphas.shape, -1, problem.features))
    level = (
        np.reshape(intercept, (*coef.shape[:-1], 1)) if np.ndim(intercept) else 0 * coef[..., :1]
    )
    return np.concatenate([level, coef], axis=-1)
