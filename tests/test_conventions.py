"""`convert`, against the libraries themselves."""

import itertools
import json

import jax
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge

import jaxreg as jr

rng = np.random.default_rng(0)
N, STEPS = 40, 2000
X = rng.normal(size=(N, 5))
RESPONSE = 1 + X @ [2, -1.5, 0.7, 0, 0] + rng.normal(size=N)
Y = {
    "gaussian": RESPONSE,
    "binomial": (RESPONSE > 1) * 1.0,
    "multinomial": np.digitize(RESPONSE, [0, 2]),
}
SIZES = {"n_samples": 8, "y_std": 3}


def solve(params, source, family="gaussian", **options):
    params = jr.convert(params, source, family=family, n_samples=N, y_std=RESPONSE.std())
    return jr.solve(X, Y[family], **params, tol=1e-13, **options)


def by_hand(family, a, b):
    """Each convention's parameters for mean loss + a·‖w‖₁ + b·‖w‖²/2, at `SIZES`."""
    mixed, ridge = {"alpha": a + b, "l1_ratio": a / (a + b)}, b * (3 if family == "gaussian" else 1)
    rows = {
        "zou_hastie": {"lambda1": 16 * a, "lambda2": 8 * b},
        "glmnet": {"lambda": a + ridge, "alpha": a / (a + ridge)},
    }
    if not a:
        rows["weight_decay"] = {"weight_decay": b}
    if family == "gaussian":
        rows |= {"jaxreg": mixed, "sklearn": mixed, "keras": {"l1": 2 * a, "l2": b}}
        rows["statsmodels"] = {"alpha": a + b, "L1_wt": a / (a + b)}
        return rows if a else rows | {"sklearn_ridge": {"alpha": 8 * b}}
    rows |= {"jaxreg": {**mixed, "family": family}, "keras": {"l1": a, "l2": b / 2}}
    rows["sklearn"] = {"C": 1 / (8 * (a + b)), "l1_ratio": a / (a + b)}
    return rows if b else rows | {"statsmodels": {"alpha": 8 * a}}


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(("a", "b"), [(0.3, 0.7), (0, 0.2), (0.2, 0)])
def test_every_pair(family, a, b):
    rows = by_hand(family, a, b)
    for source, target in itertools.product(rows, rows):
        converted = jr.convert(rows[source], source, target, family=family, **SIZES)
        assert converted == pytest.approx(rows[target], abs=1e-13), (source, target)


@pytest.mark.parametrize(
    ("source", "family", "model", "params"),
    [
        ("sklearn", "gaussian", ElasticNet, {"alpha": 0.4, "l1_ratio": 0.7}),
        ("sklearn_ridge", "gaussian", Ridge, {"alpha": 9.0}),
        ("sklearn", "binomial", LogisticRegression, {"C": 0.3, "l1_ratio": 0.7}),
        ("sklearn", "binomial", LogisticRegression, {"C": 0.3}),
        ("sklearn", "multinomial", LogisticRegression, {"C": 0.3, "l1_ratio": 0.7}),
    ],
)
def test_sklearn(source, family, model, params):
    solver = {} if family == "gaussian" else {"solver": "saga", "random_state": 0}
    theirs = model(**params, **solver, tol=1e-12, max_iter=100_000).fit(X, Y[family])
    ours = solve(params, source, family)
    assert ours.n_nonzero >= 2
    assert_allclose(ours.coef, theirs.coef_.squeeze(), atol=1e-6)
    assert_allclose(ours.intercept, np.squeeze(theirs.intercept_), atol=1e-6)


def test_n_samples_is_the_total_weight():
    weights = np.linspace(0.5, 4, N)
    params = jr.convert({"alpha": 9}, "sklearn_ridge", n_samples=weights.sum())
    ours = jr.solve(X, RESPONSE, **params, sample_weight=weights)
    assert_allclose(ours.coef, Ridge(alpha=9).fit(X, RESPONSE, weights).coef_, atol=1e-9)


def test_statsmodels_logit():
    theirs = sm.Logit(Y["binomial"], sm.add_constant(X)).fit_regularized(
        alpha=np.r_[0, np.full(5, 2.0)], acc=1e-13, disp=False
    )
    ours = solve({"alpha": 2}, "statsmodels", "binomial")
    assert 0 < ours.n_nonzero < 5
    assert_allclose(np.r_[ours.intercept, ours.coef], theirs.params, atol=1e-5)


def test_statsmodels_least_squares():
    params = {"alpha": 0.2, "L1_wt": 0.6}
    theirs = sm.OLS(RESPONSE, X).fit_regularized(**params, cnvrg_tol=1e-12)
    ours = solve(params, "statsmodels", fit_intercept=False)
    assert_allclose(ours.coef, theirs.params, atol=1e-6)


def train_keras(family, penalty, weight_decay=None):
    import keras

    loss, units = {
        "gaussian": ("mse", 1),
        "binomial": (keras.losses.BinaryCrossentropy(from_logits=True), 1),
        "multinomial": (keras.losses.SparseCategoricalCrossentropy(from_logits=True), 3),
    }[family]
    layer = keras.layers.Dense(
        units,
        use_bias=weight_decay is None,  # Keras would decay it too.
        kernel_initializer="zeros",
        kernel_regularizer=keras.regularizers.L1L2(**penalty),
    )
    model = keras.Sequential([keras.Input((5,)), layer])
    # Subgradient steps hover about a zero at the scale of the learning rate, so it must die away.
    rate = keras.optimizers.schedules.CosineDecay(0.3, STEPS)
    model.compile(keras.optimizers.SGD(rate, weight_decay=weight_decay), loss)
    model.fit(np.tile(X, (STEPS, 1)), np.tile(Y[family], STEPS), N, shuffle=False, verbose=0)
    kernel, *bias = layer.get_weights()
    return kernel.T.squeeze(), np.squeeze(bias), model.evaluate(X, Y[family], N, verbose=0)


@pytest.mark.parametrize("family", Y)
def test_keras_sklearn_and_jaxreg_are_one_model(family):
    penalty = {"l1": 0.06, "l2": 0.05}
    coef, bias, loss = train_keras(family, penalty)
    objective = jr.objectives.keras(coef, X, Y[family], **penalty, intercept=bias, family=family)
    assert_allclose(objective, loss, rtol=1e-6)

    # The objectives agree to rounding; the fits, only as far as subgradient descent gets.
    ours = solve(penalty, "keras", family)
    assert ours.n_nonzero >= 2
    assert_allclose(coef, ours.coef, atol=1e-3)
    assert_allclose(bias, ours.intercept, atol=1e-3)

    params = jr.convert(penalty, "keras", "sklearn", family=family, n_samples=N)
    model = ElasticNet() if family == "gaussian" else LogisticRegression(solver="saga")
    model.set_params(**params, tol=1e-10, max_iter=100_000).fit(X, Y[family])
    assert_allclose(ours.coef, model.coef_.squeeze(), atol=1e-6)


def test_weight_decay_is_what_sgd_does():
    coef, *_ = train_keras("binomial", {}, weight_decay=0.2)
    ours = solve({"weight_decay": 0.2}, "weight_decay", "binomial", fit_intercept=False)
    assert_allclose(coef, ours.coef, atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "gaussian_enet_raw",
        "gaussian_enet_std",
        "gaussian_ridge_std",
        "gaussian_no_intercept_raw",
        "binomial_wide",
        "poisson_offset_enet_raw",
    ],
)
def test_glmnet(name, shared, dataset):
    reference = json.loads((shared / "references" / "glmnet" / f"{name}.json").read_text())
    args, data = reference["args"], dataset(reference["data"])
    rows = data["train"] if reference["rows"] == "train" else slice(None)
    X, y, point = data["X"][rows], data["y"][rows], len(reference["lambda"]) // 2
    params = jr.convert(
        {"lambda": reference["lambda"][point], "alpha": args["alpha"]},
        "glmnet",
        family=args["family"],
        y_std=y.std() if args["intercept"] else np.sqrt(np.mean(y**2)),
    )
    fit = jr.solve(
        X,
        y,
        **params,
        standardize=args["standardize"],
        fit_intercept=args["intercept"],
        offset=data["offset"][rows] if args["offset"] else None,
        tol=1e-13,
    )
    expected = np.array(reference["coef"][point])
    assert expected.any()
    assert_allclose(fit.coef, expected, atol=1e-5 * abs(expected).max())


def test_the_same_numbers_mean_different_models():
    x, y = [[1], [2], [3], [4]], [1, 3, 2, 5]
    sizes, sklearn = {"n_samples": 4, "y_std": np.std(y)}, {"alpha": 0.5, "l1_ratio": 0.5}
    for target, params in {
        "keras": {"l1": 0.5, "l2": 0.25},
        "glmnet": {"lambda": 0.619755, "alpha": 0.403385},
        "zou_hastie": {"lambda1": 2, "lambda2": 1},
    }.items():
        assert jr.convert(sklearn, "sklearn", target, **sizes) == pytest.approx(params, abs=1e-6)
        fit = jr.solve(x, y, **jr.convert(params, target, **sizes))
        assert_allclose(fit.coef, 0.75, atol=1e-6)
    fit = jr.solve(x, y, **jr.convert({"lambda_": 0.5, "alpha": 0.5}, "glmnet", **sizes))
    assert_allclose(fit.coef, 0.792795, atol=1e-6)


def test_summed_and_mean_losses():
    x = [[1], [2], [3], [4]]
    ridge = jr.convert({"alpha": 1}, "sklearn_ridge", n_samples=4)
    assert ridge == {"alpha": 0.25, "l1_ratio": 0}
    assert_allclose(jr.solve(x, [1, 3, 2, 5], **ridge).coef, 0.916667, atol=1e-6)

    def logistic(target):
        return jr.convert({"C": 1}, "sklearn", target, family="binomial", n_samples=4)

    fit = jr.solve(x, [0, 1, 0, 1], **logistic("jaxreg"), tol=1e-13)
    assert_allclose([*fit.coef, fit.intercept], [0.452875, -1.132188], atol=1e-6)
    assert logistic("keras") == {"l1": 0, "l2": 0.125}
    assert logistic("glmnet") == {"lambda": 0.25, "alpha": 0}


def test_sizes_that_cancel_are_not_asked_for():
    assert jr.convert({"alpha": 2}, "sklearn_ridge", "zou_hastie") == {"lambda1": 0, "lambda2": 2}
    assert jr.convert({"lambda": 2}, "glmnet") == {"alpha": 2, "l1_ratio": 1}


def test_no_penalty_is_an_infinite_c():
    params = jr.convert({"alpha": 0}, "jaxreg", "sklearn", family="binomial")
    assert params["C"] == np.inf
    assert jr.convert(params, "sklearn", family="binomial")["alpha"] == 0


def test_arrays_and_tracers():
    def alpha(lambda1):
        return jr.convert({"lambda1": lambda1, "lambda2": 1}, "zou_hastie", n_samples=4)["alpha"]

    assert_allclose(alpha([2, 6]), [0.5, 1])
    assert_allclose(jax.jit(jax.vmap(alpha))(np.array([2.0, 6, -1])), [0.5, 1, np.nan])
    assert jax.grad(alpha)(2.0) == 1 / 8


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (({"alpha": 1}, "sklearn_ridge"), {}, "needs n_samples"),
        (({"alpha": 1, "l1_ratio": 0.5}, "jaxreg", "glmnet"), {}, "needs y_std"),
        (({"alpha": 1}, "sklearn_ridge"), {"n_samples": 0}, "n_samples must be positive"),
        (({"lambda": 1, "alpha": 0}, "glmnet"), {"y_std": np.nan}, "y_std contains NaN"),
        (({"l1": 1}, "keras", "sklearn_ridge"), SIZES, "no L1 term"),
        (({"l1": 1}, "keras", "weight_decay"), {}, "no L1 term"),
        (({"l2": 1}, "keras", "statsmodels"), {"family": "binomial", **SIZES}, "no L2 term"),
        (({"l2": 1}, "keras", "sklearn_ridge"), {"family": "binomial"}, "cannot express"),
        (({"C": 1}, "sklearn"), {}, "takes alpha and l1_ratio; got 'C'"),
        (({"C": 0}, "sklearn"), {"family": "binomial"}, "C must be positive"),
        (({"alpha": 1}, "sklearn"), {}, "l1_ratio is missing"),
        (({"lambda": 1, "lambda_": 1}, "glmnet"), {}, "not both"),
        (({"lambda": 1, "alpha": 2}, "glmnet"), {}, r"alpha must lie in \[0, 1\]"),
        (({"l1": -1}, "keras"), {}, "l1 must not be negative"),
        (({"l1": "1"}, "keras"), {}, "l1 must hold real numbers"),
        (({"l1": [1, 2], "l2": [1, 2, 3]}, "keras"), {}, "must broadcast"),
        (({"l1": 1}, "torch"), {}, "Unknown convention 'torch'"),
        ((0.1, "keras"), {}, "params must be a dict"),
        (({"alpha": 1, "family": "poisson"}, "jaxreg"), {"family": "binomial"}, "params has"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        jr.convert(*arguments, **options)
