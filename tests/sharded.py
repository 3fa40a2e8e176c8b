"""Fit an X that is sharded by rows. With a port and a rank, as one of two local processes."""

import functools
import re
import sys

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose
from oracle import FAMILIES, simulate

import jaxreg as jr

distributed = len(sys.argv) > 1
if distributed:
    address, rank = f"127.0.0.1:{sys.argv[1]}", int(sys.argv[2])
    jax.distributed.initialize(
        address, 2, rank, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
jax.config.update("jax_enable_x64", True)
# JAX has two kinds of mesh, and the two kinds of run try one each.
mesh = Mesh(np.array(jax.devices()), "rows") if distributed else jax.make_mesh((4,), ("rows",))
by_rows = NamedSharding(mesh, PartitionSpec("rows"))
assert by_rows.num_devices == (2 if distributed else 4)


def shard(array):
    return jax.make_array_from_callback(array.shape, by_rows, array.__getitem__)


for family in FAMILIES[:2] if distributed else FAMILIES:
    X, y = simulate(1000, 6, family)
    options = {"alphas": 5, "family": family, "standardize": True}
    expected = jr.path(X, y, **options)
    path = jr.path(shard(X), shard(y), **options)
    assert_allclose(path.coef, expected.coef, atol=1e-5)
    if family == "binomial" and not distributed:
        assert_allclose(path.predict(shard(X)), expected.predict(X), atol=1e-5)
    if family == "binomial":
        fit = jax.jit(functools.partial(jr.path, **options)).lower(shard(X), shard(y)).compile()
        assert_allclose(fit(shard(X), shard(y)).coef, expected.coef, atol=1e-5)
        gathered = re.findall(r"\[([\d,]+)\]\S* all-gather", fit.as_text())
        assert all(np.prod(np.array(shape.split(","), int)) <= len(y) for shape in gathered)

if not distributed:
    X, y = simulate(1000, 6)
    tuned, expected = (jr.tune(put(X), put(y), folds=2, steps=1) for put in (shard, np.asarray))
    assert_allclose(tuned.loss, expected.loss)
    found = jr.minimize(
        lambda w, X, y: ((X @ w - y) ** 2).mean() / 2, np.zeros(6), (shard(X), shard(y)), alpha=0.1
    )
    assert_allclose(found.params, jr.solve(X, y, alpha=0.1, fit_intercept=False).coef, atol=1e-5)

    X, y = simulate(40, 700)  # Wide enough for working sets.
    fit = jr.solve(shard(X), shard(y), alpha=0.2, tol=1e-12)
    assert_allclose(fit.coef, jr.solve(X, y, alpha=0.2, tol=1e-12).coef, atol=1e-6)
