"""Time and peak memory of a 100-alpha lasso path on 100,000 x 1,000,000 with 1e7 non-zeros."""

import resource
import time

import numpy as np
import scipy.sparse

import jaxreg as jr

random = np.random.default_rng(0)
X = scipy.sparse.random_array((100_000, 1_000_000), density=1e-4, rng=random, format="csr")
signal = X[:, :1000] @ random.normal(size=1000)
y = signal + random.normal(size=len(signal)) * signal.std() / np.sqrt(3)

began = time.perf_counter()
path = jr.path(X, y)
print(path)
print(f"{time.perf_counter() - began:.0f} s, compilation included")
print(
    f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at the peak"
)  # Linux counts kB.
