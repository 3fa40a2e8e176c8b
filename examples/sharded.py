"""Fit an X that is split by rows over several devices, without ever gathering it.

Four CPU devices stand in for accelerators. On a cluster, call `jax.distributed.initialize()`
first, and build X from each process's rows with `jax.make_array_from_process_local_data`.
"""

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

import jaxreg as jr

jax.config.update("jax_num_cpu_devices", 4)
by_rows = NamedSharding(jax.make_mesh((4,), ("rows",)), PartitionSpec("rows"))

random = np.random.default_rng(0)
X = random.normal(size=(1000, 6)).astype(np.float32)
y = X[:, 0] - 2 * X[:, 3] + random.normal(size=1000)

path = jr.path(jax.device_put(X, by_rows), y, alphas=5)
print(path)
np.testing.assert_allclose(path.coef, jr.path(X, y, alphas=5).coef, atol=1e-6)
