import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxreg as jr
from jaxreg.optim import proximal_adam, proximal_sgd

STEPS = 2000
DECAY = optax.cosine_decay_schedule(0.05, STEPS)
MASK = {"coef": True, "intercept": False}
OPTIMISERS = {
    "sgd": (proximal_sgd, {"learning_rate": 0.1}),
    "momentum": (proximal_sgd, {"learning_rate": 0.05, "momentum": 0.9}),
    "nesterov": (proximal_sgd, {"learning_rate": DECAY, "momentum": 0.9, "nesterov": True}),
    "adam": (proximal_adam, {"learning_rate": DECAY}),
    "amsgrad": (proximal_adam, {"learning_rate": 0.05, "amsgrad": True}),
}
GROUPS = np.array([7, 7, 7, 2, 2, 5, 5, 9])

random = np.random.default_rng(0)
X = random.normal(size=(80, 8)) * np.linspace(0.5, 1.5, 8)
Y = X[:, :3] @ [2.0, -1.0, 0.5] + 0.6 * X[:, 7] + 3 + 0.3 * random.normal(size=80)


@pytest.fixture(params=OPTIMISERS)
def make(request):
    factory, settings = OPTIMISERS[request.param]
    return lambda **options: factory(**settings, **options)


def train(optimiser, X=X, y=Y, steps=STEPS):
    X, y = jnp.array(X.tolist(), float), jnp.array(y.tolist(), float)

    def loss(params):
        return jnp.mean((y - X @ params["coef"] - params["intercept"]) ** 2) / 2

    def step(_, carry):
        params, state = carry
        updates, state = optimiser.update(jax.grad(loss)(params), state, params)
        return optax.apply_updates(params, updates), state

    params = {"coef": jnp.full(X.shape[1], 0.5, float), "intercept": jnp.zeros(())}
    return jax.lax.fori_loop(0, steps, step, (params, optimiser.init(params)))[0]


def assert_is_fit(params, fit):
    assert 0 < fit.n_nonzero < len(fit.coef)
    assert_array_equal(params["coef"] == 0, fit.coef == 0)
    assert_allclose(params["coef"], fit.coef, atol=1e-5)
    assert_allclose(params["intercept"], fit.intercept, atol=1e-5)


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["plain", "groups"])
def test_reaches_the_penalised_optimum(make, groups, x64):
    penalty = {"alpha": 0.2, "l1_ratio": 0.7}
    labels = {"coef": groups, "intercept": None}
    params = train(make(mask=MASK, feature_groups=labels, **penalty))
    assert_is_fit(params, jr.solve(X, Y, feature_groups=groups, tol=1e-13, **penalty))


def test_zeros_are_exact_in_float32(make):
    X = np.array([[1, 2, 3, 4], [1, -1, -1, 1]]).T
    coef = train(make(alpha=0.3, mask=MASK), X, np.array([1, 3, 2, 5]))["coef"]
    assert coef.dtype == jnp.float32
    assert coef[0] == pytest.approx(0.86, abs=1e-4)
    assert coef[1] == 0.0


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (proximal_sgd(0.01, 0.0, momentum=0.8, nesterov=True), optax.sgd(0.01, 0.8, True)),
        (proximal_adam(DECAY, 1.0, b1=0.8, mask=False), optax.adam(DECAY, b1=0.8)),
        (proximal_adam(0.05, 0.0, amsgrad=True), optax.amsgrad(0.05)),
    ],
)
def test_with_no_penalty_it_is_optax(ours, theirs, x64):
    assert_allclose(train(ours, steps=20)["coef"], train(theirs, steps=20)["coef"], rtol=1e-6)


@pytest.mark.parametrize("factory", [proximal_sgd, proximal_adam])
def test_in_a_chain_with_injected_hyperparameters(factory, x64):
    injected = optax.inject_hyperparams(factory, static_args="mask")(
        DECAY,
        alpha=optax.linear_schedule(0.0, 0.2, 100),
        mask=lambda params: jax.tree.map(lambda leaf: leaf.ndim > 0, params),
        feature_groups={"coef": GROUPS, "intercept": None},
    )
    params = train(optax.chain(optax.clip_by_global_norm(2.0), injected))
    assert_is_fit(params, jr.solve(X, Y, alpha=0.2, feature_groups=GROUPS, tol=1e-13))


def test_injected_labels_may_be_traced():
    optimiser = optax.inject_hyperparams(proximal_sgd)(
        1.0, 1.0, feature_groups=np.array([[9], [4]])
    )
    params = jnp.array([[3.0, 4.0], [0.6, 0.8]])
    updates, _ = jax.jit(optimiser.update)(0 * params, optimiser.init(params), params)
    assert_allclose(params + updates, [np.array([3, 4]) * (1 - 2**0.5 / 5), [0, 0]], rtol=1e-6)


def test_a_schedule_of_alpha_is_followed():
    optimiser = proximal_sgd(1.0, lambda step: 1.0 + step)
    params = jnp.array([10.0])
    state = optimiser.init(params)
    for expected in (9, 7, 4, 0):
        updates, state = optimiser.update(0 * params, state, params)
        params = optax.apply_updates(params, updates)
        assert params[0] == expected


def test_narrow_parameters_keep_their_dtype(make):
    params = {"layer": {"w": jnp.full(3, 1e-3, jnp.bfloat16)}, "rest": [jnp.ones(2, jnp.bfloat16)]}
    optimiser = make(alpha=5.0, mask={"layer": True, "rest": False})
    state = optimiser.init(params)
    updates, after = jax.jit(optimiser.update)(jax.tree.map(jnp.zeros_like, params), state, params)
    assert jax.tree.map(jnp.result_type, after) == jax.tree.map(jnp.result_type, state)
    assert updates["layer"]["w"].dtype == jnp.bfloat16
    params = optax.apply_updates(params, updates)
    assert not params["layer"]["w"].any()
    assert (params["rest"][0] == 1).all()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"alpha": -1}, "alpha must not be negative"),
        ({"learning_rate": np.nan}, "learning_rate contains NaN"),
        ({"l1_ratio": 2}, "l1_ratio must lie in"),
        ({"momentum": 1}, "momentum must lie in"),
        ({"mask": {"other": True}}, "mask must have the structure of params"),
        ({"mask": 0.5}, "mask must hold True or False"),
        ({"feature_groups": {"w": [0, 1]}}, "does not broadcast"),
        ({"feature_groups": {"w": [0, 0, 1]}, "mask": {"w": [True, False, True]}}, "equal within"),
    ],
)
def test_bad_input(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        proximal_sgd(**{"learning_rate": 0.1, "alpha": 0.1, **options}).init({"w": jnp.ones(3)})


def test_update_needs_params():
    optimiser, params = proximal_adam(0.1, 0.1), jnp.ones(3)
    with pytest.raises(ValueError, match="needs the params"):
        optimiser.update(params, optimiser.init(params))
