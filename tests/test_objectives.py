import jax
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet
from sklearn.metrics import log_loss

import jaxreg as jr

rng = np.random.default_rng(0)
N = 30
X = rng.normal(size=(N, 4)) * [1, 3, 0.5, 1] + 1
y = X @ [2, -0.5, 0, 0] + rng.normal(size=N)
Y = {"gaussian": y, "binomial": (y > 1) * 1.0}
W = np.array([0.5, -0.3, 0, 0.8])
ETA, L1, L2 = 0.2 + X @ W, abs(W).sum(), W @ W
RSS = ((y - ETA) ** 2).sum()
ENTROPY = log_loss(Y["binomial"], 1 / (1 + np.exp(-ETA)))

FORMS = [
    ("jaxreg", "gaussian", {"alpha": 2}, RSS / (2 * N) + 2 * L1),
    ("jaxreg", "binomial", {"alpha": 0.2, "l1_ratio": 0.25}, ENTROPY + 0.05 * L1 + 0.075 * L2),
    ("sklearn", "gaussian", {"alpha": 1, "l1_ratio": 0.2}, RSS / (2 * N) + 0.2 * L1 + 0.4 * L2),
    ("sklearn", "binomial", {"C": 2, "l1_ratio": 0.2}, ENTROPY + (0.1 * L1 + 0.2 * L2) / N),
    ("sklearn_ridge", "gaussian", {"alpha": 3}, RSS + 3 * L2),
    ("zou_hastie", "gaussian", {"lambda1": 9, "lambda2": 3}, RSS + 9 * L1 + 3 * L2),
    ("zou_hastie", "binomial", {"lambda1": 2, "lambda2": 3}, 2 * N * ENTROPY + 2 * L1 + 3 * L2),
    ("keras", "gaussian", {"l1": 0.2, "l2": 3}, RSS / N + 0.2 * L1 + 3 * L2),
    ("keras", "binomial", {"l1": 0.1, "l2": 3}, ENTROPY + 0.1 * L1 + 3 * L2),
    ("glmnet", "gaussian", {"lambda": 2, "alpha": 0.5}, RSS / (2 * N) + L1 + L2 / (2 * y.std())),
    ("glmnet", "binomial", {"lambda_": 0.2, "alpha": 0.5}, ENTROPY + 0.1 * L1 + 0.05 * L2),
    ("statsmodels", "gaussian", {"alpha": 2, "L1_wt": 0.5}, RSS / (2 * N) + L1 + L2 / 2),
    ("statsmodels", "binomial", {"alpha": 2}, N * ENTROPY + 2 * L1),
    ("weight_decay", "gaussian", {"weight_decay": 3}, RSS / (2 * N) + 1.5 * L2),
]


@pytest.mark.parametrize(("name", "family", "params", "expected"), FORMS)
def test_value_and_split(name, family, params, expected, x64):
    objective = getattr(jr.objectives, name)
    assert_allclose(objective(W, X, Y[family], **params, intercept=0.2, family=family), expected)

    # The converted fit is a fixed point of the convention's own proximal gradient step.
    converted = jr.convert(params, name, family=family, n_samples=N, y_std=y.std())
    fit = jr.solve(X, Y[family], **converted, tol=1e-14)
    smooth, prox = jr.objectives.split(
        name, X, Y[family], **params, intercept=fit.intercept, family=family
    )
    assert fit.n_nonzero
    assert_allclose(prox(fit.coef - 0.01 * jax.grad(smooth)(fit.coef), 0.01), fit.coef, atol=1e-7)


def test_jit_vmap_and_grad_in_every_argument():
    def value(coef, X, y, lambda1):
        return jr.objectives.zou_hastie(coef, X, y, lambda1, 3.0, intercept=0.2)

    batched = jax.jit(jax.vmap(jax.value_and_grad(value, (0, 3)), (None, None, None, 0)))
    values, (in_coef, in_lambda) = batched(W, X, y, np.array([0.0, 2, -1]))
    assert_allclose(values, [RSS + 3 * L2, RSS + 3 * L2 + 2 * L1, np.nan], rtol=1e-5)
    assert_allclose(in_coef[1], 2 * X.T @ (ETA - y) + 2 * np.sign(W) + 6 * W, rtol=1e-5)
    assert_allclose(in_lambda[:2], L1, rtol=1e-6)


def test_concrete_calls_are_float64_and_take_sparse_x():
    value = jr.objectives.sklearn_ridge(W, scipy.sparse.csr_array(X), y, 3, intercept=0.2)
    assert_allclose(value, RSS + 3 * L2, rtol=1e-13)


def test_multinomial():
    labels, coef, intercept = np.arange(N) % 3, np.outer([1, -1, 0.5], W), np.array([0.1, 0, 1])
    odds = np.exp(X @ coef.T + intercept)
    expected = log_loss(labels, odds / odds.sum(axis=1, keepdims=True)) + 2 * abs(coef).sum()
    value = jr.objectives.keras(coef, X, labels, 2, intercept=intercept, family="multinomial")
    assert_allclose(value, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coef": W[:3]}, "coef must have shape"),
        ({"coef": W * np.nan}, "coef contains NaN"),
        ({"X": np.where(X > 3, np.inf, X)}, "X contains NaN or infinity"),
        ({"y": y[1:]}, "y must have one value"),
        ({"y": np.c_[y, y]}, "one response"),
        ({"alpha": -1}, "alpha must not be negative"),
        ({"alpha": [1, 2]}, "use vmap"),
        ({"intercept": y}, "intercept must be one number"),
        ({"y": Y["binomial"], "family": "binomial"}, "takes C and l1_ratio"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        jr.objectives.sklearn(**{"coef": W, "X": X, "y": y, "alpha": 1, "l1_ratio": 1, **change})


@pytest.mark.parametrize("rescale", [True, False])
def test_zou_and_hastie_estimate(rescale):
    centred = X - X.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    # lambda1 = 3 and lambda2 = 2, on columns of unit norm.
    naive = ElasticNet(3.5 / N, l1_ratio=1.5 / 3.5, tol=1e-14).fit(centred / norms, y).coef_
    coef = naive / norms * (3 if rescale else 1)
    fit = jr.solve_zou_hastie(X, y, lambda1=3, lambda2=2, rescale=rescale, tol=1e-13)
    assert 0 < fit.n_nonzero < 4
    assert_allclose(fit.coef, coef, atol=1e-6)
    assert_allclose(fit.predict(X), y.mean() + centred @ coef, atol=1e-5)
    assert_allclose(fit.deviance_explained, 1 - (y - centred @ coef).var() / y.var(), atol=1e-6)


def test_zou_and_hastie_estimate_tends_to_soft_thresholding():
    centred = X - X.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    pull = y @ centred / norms

    def coef(lambda1):
        return jr.solve_zou_hastie(X, y, lambda1=lambda1, lambda2=1e6).coef * norms

    assert_allclose(coef(3.0), np.sign(pull) * np.maximum(abs(pull) - 1.5, 0), atol=1e-4)
    with pytest.raises(ValueError, match="lambda1 must not be negative"):
        coef(-1)
