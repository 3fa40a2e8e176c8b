"""How time grows with the rows, and the time and peak memory of a large sparse path."""

import functools
import resource
import time

import numpy as np
import scipy.sparse
from timing import first_and_warm, header, row
from workloads import simulated

import jaxreg as jr

ROWS = (10_000, 100_000, 1_000_000)


def large_sparse_path() -> None:
    """100 alphas of the lasso on 100,000 x 1,000,000 with 1e7 non-zeros."""
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((100_000, 1_000_000), density=1e-4, rng=random, format="csr")
    signal = X[:, :1000] @ random.normal(size=1000)
    y = signal + random.normal(size=len(signal)) * signal.std() / np.sqrt(3)
    began = time.perf_counter()
    path = jr.path(X, y)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kB.
    header("Sparse path: seconds, compilation included", "Peak GB", "Most non-zeros", "Converged")
    row(seconds, peak, path.n_nonzero.max(), path.converged.all())


def warm_seconds(rows: int, family: str) -> float:
    data = simulated(rows, 50, "chain", 0.5, seed=0, family=family)
    return first_and_warm(functools.partial(jr.path, data.X, data.y, family=family))[1]


if __name__ == "__main__":
    large_sparse_path()
    header("Lasso path, 50 features: seconds", *(f"{rows:,} rows" for rows in ROWS))
    for family in "gaussian", "binomial":
        row(family, *(warm_seconds(rows, family) for rows in ROWS))
