import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import jaxreg as jr

rng = np.random.default_rng(0)
N = 30
X = rng.normal(size=(N, 4))
y = X @ [2, -1, 0, 0] + rng.normal(size=N)
labels, counts = (y > 0) * 1.0, rng.poisson(2, N)


def rss(w):
    return jnp.sum((y - X @ w) ** 2)


def entropy(w):
    p = jax.nn.sigmoid(X @ w)
    return -jnp.mean(labels * jnp.log(p) + (1 - labels) * jnp.log(1 - p))


def softmax_entropy(w):
    return -jax.nn.log_softmax(X @ w.T)[np.arange(N), counts % 3].sum()


@pytest.mark.parametrize(
    ("objective", "response", "family", "expected"),
    [
        (lambda w: rss(w) + 6 * abs(w).sum() + 9 * w @ w + 5, y, "gaussian", (0.4, 0.25, 2 * N)),
        (lambda w: rss(w) / N + 0.3 * abs(w).sum(), y, "gaussian", (0.15, 1, 2)),
        (lambda w: rss(w) / N + 1e-7 * jnp.linalg.norm(w) ** 2, y, "gaussian", (1e-7, 0, 2)),
        (lambda w: 1e-9 * rss(w), y, "gaussian", (0, 1, 2e-9 * N)),
        (
            lambda w: entropy(w) + 0.1 * abs(w).sum() + 0.2 * w @ w,
            labels,
            "binomial",
            (0.5, 0.2, 1),
        ),
        (
            lambda w: jnp.sum(jnp.exp(X @ w) - counts * (X @ w)) + 3 * w @ w,
            counts,
            "poisson",
            (0.2, 0, N),
        ),
        (lambda w: softmax_entropy(w) + 3 * abs(w).sum(), counts % 3, "multinomial", (0.1, 1, N)),
    ],
)
def test_finds_the_penalty(objective, response, family, expected):
    assert_allclose(jr.identify(objective, X, response, family=family), expected, rtol=1e-6)
    assert not jax.enable_x64.value


def test_float32_data():
    X32, y32 = jnp.array(X.copy()), jnp.array(y.copy())
    for data in ((X32, y32), (X, y)):
        found = jr.identify(lambda w: jnp.mean((y32 - X32 @ w) ** 2) + 0.3 * abs(w).sum(), *data)
        assert_allclose(found, (0.15, 1, 2), rtol=1e-5)


def test_badly_scaled_and_sparse_data():
    Z, z = X * [1e4, 1, 1e-3, 0], 1000 + y
    for matrix in (Z, scipy.sparse.csr_array(Z)):
        found = jr.identify(lambda w: jr.objectives.keras(w, Z, z, 0.2, 0.3), matrix, z)
        assert_allclose(found, (0.4, 0.25, 2), rtol=1e-6)


@pytest.mark.parametrize(
    "objective",
    [
        lambda w: rss(w) + jnp.linalg.norm(w),
        lambda w: rss(w) + abs(w[1:]).sum(),
        lambda w: rss(w) + jnp.sqrt(w**2 + 1e-10).sum(),
        lambda w: rss(w) + jnp.minimum(abs(w), 50).sum(),
        lambda w: rss(w) + 0.1 * (w != 0).sum(),
        lambda w: rss(w) + jnp.log(w).sum(),
        lambda w: rss(w) - w @ w,
        lambda w: rss(w) - abs(w).sum(),
        lambda w: -rss(w),
        lambda w: w @ w,
        lambda w: jnp.sqrt(rss(w)),
        lambda w: jnp.sum((y - 0.01 - X @ w) ** 2),
        entropy,
    ],
)
def test_says_when_it_is_not_an_elastic_net(objective):
    with pytest.raises(ValueError, match="not an elastic net"):
        jr.identify(objective, X, y)


@pytest.mark.parametrize(
    ("objective", "data", "message"),
    [
        (3.0, (X, y), "must be a function"),
        (lambda w: w, (X, y), "one real number"),
        (lambda w: np.linalg.norm(w), (X, y), "JAX can trace"),
        (rss, (X[:, :3], y), r"shape \(3,\)"),
        (rss, (X, y * np.nan), "y contains NaN"),
        (lambda w: w @ w, (np.eye(4), np.zeros(4)), "cannot be told from a penalty"),
    ],
)
def test_bad_input(objective, data, message):
    with pytest.raises(ValueError, match=message):
        jr.identify(objective, *data)
