import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet

import jaxreg as jr

random = np.random.default_rng(1)
X = random.normal(size=(50, 6)) + 0.5 * random.normal(size=(50, 1))
Y = X[:, :2] @ [2.0, -1.0] + 1 + 0.3 * random.normal(size=50)
START = {"coef": np.zeros(6), "intercept": 0.0}
MASK = {"coef": True, "intercept": False}


def squares(params, X, y, scale=1.0):
    return scale * jnp.mean((y - X @ params["coef"] - params["intercept"]) ** 2) / 2


def test_matches_sklearn_in_float64_with_x64_off():
    found = jr.minimize(squares, START, (X, Y), alpha=0.3, l1_ratio=0.8, mask=MASK)
    expected = ElasticNet(alpha=0.3, l1_ratio=0.8, tol=1e-14).fit(X, Y)
    assert found.converged
    assert isinstance(found.params["coef"], np.ndarray)
    assert not jax.config.jax_enable_x64
    assert 0 < np.count_nonzero(expected.coef_) < 6
    assert_array_equal(found.params["coef"] == 0, expected.coef_ == 0)
    assert_allclose(found.params["coef"], expected.coef_, atol=1e-10)
    assert_allclose(found.params["intercept"], expected.intercept_, atol=1e-10)
    assert_allclose(found.objective, jr.solve(X, Y, alpha=0.3, l1_ratio=0.8, tol=1e-12).objective)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    assert "params['coef']" in repr(found)


def test_closed_over_data_keep_their_digits():
    target = np.array([1 + 1e-10, 0.1])
    found = jr.minimize(lambda w: jnp.sum((w - target) ** 2) / 2, np.zeros(2, int), alpha=0.5)
    assert_allclose(found.params, [0.5 + 1e-10, 0], rtol=1e-13)


def test_new_penalties_and_data_compile_nothing(caplog):
    jr.minimize(squares, START, (X, Y), alpha=0.3, mask=MASK)
    with jax.log_compiles():
        jr.minimize(squares, START, (2 * X, -Y), alpha=0.1, l1_ratio=0.2, mask=MASK)
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_units_of_the_loss_do_not_matter(scale):
    found = jr.minimize(squares, START, (X, Y, scale), alpha=0.3 * scale, mask=MASK)
    assert_allclose(found.params["coef"], jr.solve(X, Y, alpha=0.3, tol=1e-14).coef, atol=1e-7)


def test_a_start_at_the_minimum_takes_no_step():
    found = jr.minimize(squares, START, (X, Y), alpha=0.3, mask=MASK)
    again = jr.minimize(squares, found.params, (X, Y), alpha=0.3, mask=MASK)
    assert found.n_iter > again.n_iter == 0
    assert again.converged


def test_groups_on_a_logistic_loss():
    labels, y = ["b", "b", "a", "a", "a", "c"], 1.0 * (Y > 1)

    def loss(w):
        return jnp.mean(jax.nn.softplus(X @ w) - y * (X @ w))

    found = jr.minimize(loss, np.ones(6), alpha=0.1, feature_groups=labels)
    options = {"family": "binomial", "fit_intercept": False, "feature_groups": labels}
    fit = jr.solve(X, y, alpha=0.1, tol=1e-14, **options)
    assert 0 < fit.n_nonzero < 6
    assert_array_equal(found.params == 0, fit.coef == 0)
    assert_allclose(found.params, fit.coef, atol=1e-6)


def test_a_loss_with_a_domain_that_momentum_overshoots():
    rates = np.array([1.0, 1000.0])
    found = jr.minimize(lambda w: jnp.sum(rates * w - jnp.log(w)), np.full(2, 50.0), alpha=1.0)
    assert_allclose(found.params, 1 / (rates + 1), rtol=1e-8)


def test_arguments_that_are_not_arrays_are_static():
    def loss(w, power, name):
        return jnp.sum(jax.lax.integer_pow(w - {"one": 1.0}[name], power))

    assert_allclose(jr.minimize(loss, np.zeros(1), (2, "one"), alpha=1.0).params, [0.5])


def slopes(alpha, l1_ratio, y):
    """On [x, z], the first is max(cov(x, y) − l1, 0) / (1.25 + l2), and the second here is 0."""
    X = jnp.array([[1.0, 2, 3, 4], [1, -1, -1, 1]]).T
    start = {"coef": jnp.zeros(2), "intercept": 0.0}
    found = jr.minimize(
        lambda w: squares(w, X, y), start, alpha=alpha, l1_ratio=l1_ratio, mask=MASK
    )
    return found.params["coef"]


def closed_form(alpha, l1_ratio, y):
    covariance = jnp.mean((jnp.arange(4) - 1.5) * y)
    slope = jnp.maximum(covariance - alpha * l1_ratio, 0) / (1.25 + alpha * (1 - l1_ratio))
    return jnp.array([slope, 0])


def test_first_and_second_derivatives(x64):
    def derivatives(function):
        def of_vector(v):
            return function(v[0], v[1], v[2:])

        def both(v):
            return (jax.jacrev(of_vector)(v),) * 2

        points = jnp.array([[0.6, 0.5, 1, 3, 2, 5], [4, 0.5, 1, 3, 2, 5]])
        return jax.jit(jax.vmap(jax.jacfwd(both, has_aux=True)))(points)

    for ours, expected in zip(derivatives(slopes), derivatives(closed_form), strict=True):
        assert expected[0].any()
        assert_allclose(ours, expected, atol=1e-8)


def test_a_tracer_in_the_closure_alone_in_float32():
    gradient = jax.grad(lambda y: slopes(0.3, 1.0, y)[0])(jnp.array([1.0, 3, 2, 5]))
    assert_allclose(gradient, [-0.3, -0.1, 0.1, 0.3], atol=1e-5)


def test_derivative_with_groups_against_differences(x64):
    def size(alpha):
        groups = {"coef": [0, 0, 1, 1, 2, 2], "intercept": None}
        found = jr.minimize(squares, START, (X, Y), alpha=alpha, mask=MASK, feature_groups=groups)
        return found.params["coef"][1] + found.objective

    assert_allclose(jax.grad(size)(0.3), (size(0.3 + 1e-5) - size(0.3 - 1e-5)) / 2e-5, rtol=1e-6)


def test_traced_bad_input_is_not_converged():
    def converged(alpha):
        return jr.minimize(lambda w: jnp.sum((w - 1) ** 2), jnp.zeros(2), alpha=alpha).converged

    assert jax.vmap(converged)(jnp.array([0.1, -0.1, jnp.nan])).tolist() == [True, False, False]


def test_stopping_short_warns():
    with pytest.warns(jr.ConvergenceWarning, match="max_iter=3") as caught:
        found = jr.minimize(squares, START, (X, Y), alpha=0.01, mask=MASK, max_iter=3)
    assert caught[0].filename == __file__
    assert not found.converged
    assert found.n_iter == 3


def test_a_loss_with_no_minimum_warns():
    with pytest.warns(jr.ConvergenceWarning):
        assert not jr.minimize(jnp.sum, np.ones(2), alpha=0.5).converged


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"alpha": -1}, "alpha must not be negative"),
        ({"l1_ratio": 1.5}, "l1_ratio must lie in"),
        ({"args": X}, "args must be a tuple"),
        ({"args": (X, np.nan * Y)}, "NaN or infinite at the starting params"),
        ({"params": {**START, "intercept": np.inf}}, "params contains NaN or infinity"),
        ({"params": {}}, "no arrays"),
        ({"mask": [True]}, "mask must have the structure"),
        ({"loss": lambda w, X, y: X @ w["coef"]}, "loss must return one number"),
        ({"loss": 3}, "loss must be a function"),
        ({"max_iter": 0}, "max_iter"),
    ],
)
def test_bad_input(change, complaint):
    call = {"loss": squares, "params": START, "args": (X, Y), "alpha": 0.1, "mask": MASK, **change}
    with pytest.raises(ValueError, match=complaint):
        jr.minimize(call.pop("loss"), call.pop("params"), **call)
