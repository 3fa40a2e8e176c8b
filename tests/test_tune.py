import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import jaxreg as jr

random = np.random.default_rng(2)
X = random.normal(size=(120, 8)) * np.linspace(0.5, 2, 8) + 1
SIGNAL = X[:, :3] @ [1.5, -1.0, 0.5] - 1
Y = SIGNAL + 1.5 * random.normal(size=120)
WEIGHTS, OFFSET = random.integers(0, 3, 120), 0.2 * random.normal(size=120)
TRAIN, VALIDATION = (X[:60], Y[:60]), (X[60:], Y[60:])
GROUPS = np.array([0, 0, 1, 1, 2, 2, 3, 3])
CASES = {
    "weights": (Y, {"sample_weight": WEIGHTS, "offset": OFFSET, "standardize": True}),
    "bounds": (Y, {"bounds": (-0.3, 2.0), "fit_intercept": False}),
    "responses": (np.c_[Y, SIGNAL], {"feature_groups": GROUPS, "metric": "mae"}),
    "binomial": (Y > 0, {"family": "binomial"}),
    "poisson": (random.poisson(np.exp(SIGNAL / 3)), {"family": "poisson", "offset": OFFSET}),
    "multinomial": (np.digitize(Y, [-1, 1]), {"family": "multinomial"}),
}


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("name", ["pollution", "diabetes64"])
def test_is_within_a_percent_of_a_grid(dataset, name, standardize):
    data, options = dataset(name), {"folds": 5, "standardize": standardize}
    grid = jr.cross_validate(data["X"], data["y"], l1_ratio=[0.1, 0.5, 0.7, 0.9, 1], **options)
    assert jr.tune(data["X"], data["y"], **options).loss <= 1.01 * grid.loss.min()


def test_is_within_a_percent_of_a_grid_on_wide_data(dataset):
    X, y = dataset("gasoline")["X"][:, ::4], dataset("gasoline")["y"]
    path = jr.path(X[::2], y[::2], l1_ratio=[0.1, 0.5, 0.7, 0.9, 1])
    least = np.mean((path.predict(X[1::2]) - y[1::2]) ** 2, axis=-1).min()
    assert jr.tune(X[::2], y[::2], validation=(X[1::2], y[1::2])).loss <= 1.01 * least


def test_crosses_the_plateau_between_columns_of_different_units():
    spread = X * [1, 1, 1e6, 1, 1, 1, 1, 1]
    path = jr.path(spread[:60], Y[:60], alphas=np.geomspace(1e7, 1e-3, 200))
    least = np.mean((path.predict(spread[60:]) - Y[60:]) ** 2, axis=-1).min()
    assert jr.tune(spread[:60], Y[:60], validation=(spread[60:], Y[60:])).loss <= 1.01 * least


@pytest.mark.parametrize("case", CASES)
def test_a_step_follows_the_gradient_of_the_cross_validated_loss(case):
    y, options = CASES[case]
    options, rate = {"folds": 3, "tol": 1e-13, **options}, 1e-3
    groups = options.get("feature_groups", np.arange(8))

    def loss(logs):
        l1, l2 = np.exp(logs[:2])
        penalty = {"alphas": [l1 + l2], "l1_ratio": l1 / (l1 + l2)}
        factor = np.exp(logs[2:])[groups]
        return jr.cross_validate(X, y, penalty_factor=factor, **penalty, **options).loss[0]

    over = ("alpha", "l1_ratio", "penalty_factor")
    history = jr.tune(
        X, y, over=over, alpha=0.05, l1_ratio=0.6, optimizer=optax.sgd(rate), steps=1, **options
    ).history
    strengths = history["alpha"] * np.array([history["l1_ratio"], 1 - history["l1_ratio"]])
    factors = history["penalty_factor"][:, np.unique(groups, return_index=True)[1]]
    before, after = np.log(np.c_[strengths.T, factors])
    assert_allclose(history["loss"], [loss(before), loss(after)], rtol=1e-6)
    direction = np.cos(np.arange(len(before)))
    slope = (loss(before + 1e-3 * direction) - loss(before - 1e-3 * direction)) / 2e-3
    assert_allclose((before - after) @ direction / rate, slope / loss(before), rtol=1e-2)


@pytest.mark.parametrize(
    ("over", "start"),
    [
        ("alpha", {"alpha": 1e4}),
        ("alpha", {"alpha": 30.0, "l1_ratio": 0}),
        ("l1_ratio", {"alpha": 3.0, "l1_ratio": 1}),
        (("alpha", "l1_ratio"), {"alpha": 1e4, "l1_ratio": 0.5}),
        ("penalty_factor", {"alpha": 1e4}),
    ],
)
def test_descends_from_the_null_model_and_moves_only_what_it_may(over, start):
    tuned = jr.tune(*TRAIN, validation=VALIDATION, over=over, **start)
    assert tuned.history["loss"][0] == pytest.approx(
        np.mean((Y[60:] - Y[:60].mean()) ** 2), rel=0.05
    )
    alphas = [start["alpha"]] if over == "l1_ratio" else 100
    ratios = [0.1, 0.5, 1] if "l1_ratio" in over else start.get("l1_ratio", 1)
    path = jr.path(*TRAIN, alphas=alphas, l1_ratio=ratios)
    assert tuned.loss <= 1.01 * np.mean((path.predict(X[60:]) - Y[60:]) ** 2, axis=-1).min()
    for name, value in {"l1_ratio": 1, **start}.items():
        assert (tuned.history[name] == value).all() == (name not in over)


def test_the_result_describes_one_fit():
    tuned = jr.tune(*TRAIN, validation=VALIDATION, steps=40, tol=1e-13)
    expected = ElasticNet(**jax.tree.map(float, tuned.params), tol=1e-13).fit(*TRAIN)
    assert_allclose(tuned.fit.coef, expected.coef_, atol=1e-6)
    assert_allclose(tuned.loss, np.mean((expected.predict(X[60:]) - Y[60:]) ** 2), rtol=1e-6)
    assert tuned.loss == tuned.history["loss"].min() < tuned.history["loss"][0]
    assert pd.DataFrame(tuned.history).shape == (41, 3)
    assert tuned.converged
    assert repr(pickle.loads(pickle.dumps(tuned))) == repr(tuned)
    assert f"{tuned.loss:.4g}" in repr(tuned)


def test_factors_are_per_group_and_a_zero_stays():
    options = {"feature_groups": GROUPS, "tol": 1e-12}
    factor = np.array([0.0, 0, 2, 2, 1, 1, 1, 1])
    tuned = jr.tune(*TRAIN, folds=3, over="penalty_factor", penalty_factor=factor, **options)
    assert_allclose(tuned.history["penalty_factor"][0], factor)
    assert not tuned.params["penalty_factor"][:2].any()
    assert tuned.loss < tuned.history["loss"][0]
    assert_allclose(tuned.fit.coef, jr.solve(*TRAIN, **tuned.params, **options).coef, atol=1e-5)


def test_frames_and_sparse_matrices_give_the_dense_result():
    def history(X, X_new):
        return jr.tune(X, Y[:60], validation=(X_new, Y[60:]), steps=5, tol=1e-13).history["loss"]

    frame, sparse = pd.DataFrame(X, columns=list("abcdefgh")), scipy.sparse.csr_array(X)
    expected = history(X[:60], X[60:])
    assert_allclose(history(frame[:60], frame.iloc[60:, ::-1]), expected, rtol=1e-6)
    assert_allclose(history(sparse[:60], sparse[60:]), expected, rtol=1e-6)


def test_validation_weights_offset_and_metric():
    def quartic(y, prediction, sample_weight):
        return jnp.sum(sample_weight * (y - prediction) ** 4)

    extras = {"sample_weight": WEIGHTS[60:], "offset": OFFSET[60:]}
    tuned = jr.tune(
        *TRAIN, validation=(*VALIDATION, extras), offset=OFFSET[:60], metric=quartic, tol=1e-13
    )
    errors = Y[60:] - tuned.fit.predict(X[60:], offset=OFFSET[60:])
    assert_allclose(tuned.loss, np.average(errors**4, weights=WEIGHTS[60:]), rtol=1e-5)


def test_validation_need_not_show_every_class():
    y, options = CASES["multinomial"]
    validation = (X[y < 2], y[y < 2])
    tuned = jr.tune(X, y, validation=validation, alpha=0.05, l1_ratio=0.6, steps=0, **options)
    chances = tuned.fit.predict(validation[0])[np.arange(len(validation[1])), validation[1]]
    assert_allclose(tuned.loss, -2 * np.log(chances).mean(), rtol=1e-3)


def test_by_default_it_stops_once_the_loss_has_settled():
    early, full = (jr.tune(*TRAIN, validation=VALIDATION, steps=steps) for steps in (None, 40))
    assert len(early.history["loss"]) < len(full.history["loss"])
    assert early.loss == pytest.approx(full.loss, rel=1e-3)


def test_a_constant_response():
    tuned = jr.tune(X[:60], np.full(60, 3.0), folds=3, steps=3)
    assert tuned.loss == 0
    assert tuned.fit.intercept == 3


def test_a_wild_optimiser_cannot_spoil_the_result():
    tuned = jr.tune(*TRAIN, validation=VALIDATION, optimizer=optax.sgd(1e9), steps=5)
    assert np.isfinite(tuned.history["loss"]).all()
    assert tuned.loss <= tuned.history["loss"][0]


def test_fits_that_stop_short_warn():
    with pytest.warns(jr.ConvergenceWarning, match="max_iter"):
        assert not jr.tune(*TRAIN, folds=3, alpha=0.01, steps=1, max_iter=1).converged


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"validation": VALIDATION, "folds": 3}, "not both"),
        ({"validation": X}, r"validation must be \(X, y\)"),
        ({"validation": (X[:, :3], Y)}, "validation X has 3 columns"),
        ({"validation": (X, Y[:5])}, "validation y must have shape"),
        ({"validation": (X * np.nan, Y)}, "In validation, X contains NaN"),
        ({"validation": (X, Y * np.nan)}, "validation y contains NaN"),
        ({"validation": (X, Y, {"weights": 1})}, "dict of sample_weight and offset"),
        ({"validation": (X, Y, {"sample_weight": 0 * Y})}, "no row of positive weight"),
        ({"validation": VALIDATION, "offset": OFFSET[:60]}, "validation needs one"),
        ({"over": ("alpha", "lambda")}, "over must name"),
        ({"over": ()}, "over must name"),
        ({"steps": -1}, "steps must be"),
        ({"alpha": 0}, "alpha must be positive"),
        ({"relax": True}, "no gradient"),
        ({"optimizer": optax.adam}, "optimizer must be"),
        ({"optimizer": optax.lbfgs(), "validation": VALIDATION}, "line search"),
        ({"metric": lambda y, mean: np.abs(y - mean).mean()}, "metric must be written in JAX"),
        ({"standardise": True}, "Did you mean 'standardize'"),
    ],
)
def test_bad_input(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        jr.tune(*TRAIN, **options)


def test_a_metric_without_a_gradient_is_refused():
    with pytest.raises(ValueError, match="no gradient"):
        jr.tune(X, Y > 0, family="binomial", metric="auc")


def test_traced_input_is_refused():
    with pytest.raises(ValueError, match="concrete"):
        jax.jit(lambda y: jr.tune(X, y).loss)(Y)


def test_optax_is_not_imported_with_the_package():
    code = "import sys, jaxreg; sys.exit('optax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
