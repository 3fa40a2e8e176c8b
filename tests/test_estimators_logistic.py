"""The classifiers against scikit-learn's own."""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, ShuffleSplit

from jaxreg import estimators

random = np.random.default_rng(1)
X = random.normal(size=(60, 5))
SCORES = X[:, :3] * 1.5 + random.gumbel(size=(60, 3))
LABELS = {
    "binary": np.array(["no", "yes"])[SCORES[:, :2].argmax(axis=1)],
    "multinomial": np.array(["no", "yes", "maybe"])[SCORES.argmax(axis=1)],
}
WEIGHTS = random.uniform(0.2, 3, 60)
EXACT = {"tol": 1e-11, "max_iter": 100_000}
SEARCH = {
    "Cs": [0.03, 3, 0.3],
    "l1_ratios": (0.0,),
    "solver": "newton-cg",
    "scoring": "neg_log_loss",
    "use_legacy_attributes": False,
}
# scikit-learn's line search complains once rounding is all that is left.
pytestmark = pytest.mark.filterwarnings("ignore:.*[Ll]ine [Ss]earch")


def fit_both(name, *data, **parameters):
    return [
        getattr(home, name)(**EXACT | parameters, random_state=0).fit(*data)
        for home in (estimators, linear_model)
    ]


def assert_same(ours, theirs, *attributes):
    for name in ("coef_", "intercept_", *attributes):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert np.any(ours.coef_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": np.inf},
        {"C": 0.1, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {"yes": 4}},
        {"C": 0.2, "l1_ratio": 0.5, "solver": "saga"},
        {"C": 0.2, "l1_ratio": 1, "solver": "saga"},
    ],
    ids=str,
)
def test_same_model(options, labels):
    options = {"solver": "newton-cg"} | options
    assert_same(*fit_both("LogisticRegression", X, LABELS[labels], WEIGHTS, **options))


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_penalises_the_intercept(l1_ratio, container):
    options = {"solver": "liblinear", "l1_ratio": l1_ratio, "intercept_scaling": 2, "tol": 1e-8}
    assert_same(*fit_both("LogisticRegression", container(X + 1), LABELS["binary"], **options))


@pytest.mark.parametrize("labels", LABELS)
def test_defaults_are_nearer_the_optimum_than_their_tolerance(labels):
    exact = linear_model.LogisticRegression(solver="newton-cg", **EXACT).fit(X, LABELS[labels])
    model = estimators.LogisticRegression(warm_start=True).fit(X, LABELS[labels])
    assert_allclose(model.coef_, exact.coef_, atol=1e-4)
    assert_allclose(model.sparsify().fit(X, LABELS[labels]).coef_, exact.coef_, atol=1e-4)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "balanced"},
        {"scoring": "accuracy", "fit_intercept": False},
        {"refit": False, "cv": ShuffleSplit(3, test_size=0.4, random_state=0)},
    ],
    ids=["balanced", "accuracy", "no refit"],
)
def test_same_search(options, labels):
    ours, theirs = fit_both("LogisticRegressionCV", X, LABELS[labels], WEIGHTS, **SEARCH | options)
    assert_same(ours, theirs, "C_", "Cs_", "l1_ratio_", "l1_ratios_", "scores_", "coefs_paths_")
    assert ours.score(X, LABELS[labels]) == pytest.approx(theirs.score(X, LABELS[labels]))


@pytest.mark.parametrize("labels", LABELS)
def test_same_search_over_l1_ratios(labels):
    # saga is a reference only without weights, and where some coefficient is not zero.
    search = SEARCH | {"Cs": [0.3, 3, 1], "l1_ratios": [0.2, 0.8], "solver": "saga", "cv": 3}
    both = fit_both("LogisticRegressionCV", X, LABELS[labels], **search)
    assert_same(*both, "C_", "l1_ratio_", "scores_", "coefs_paths_")


def test_groups_and_the_one_standard_error_rule():
    y, groups, search = LABELS["binary"], np.arange(60) % 7, SEARCH | {"Cs": 20}
    splits = list(GroupKFold(4).split(X, y, groups))
    theirs = linear_model.LogisticRegressionCV(cv=splits, **search, **EXACT).fit(X, y)
    mean, error = theirs.scores_[:, 0].mean(axis=0), scipy.stats.sem(theirs.scores_[:, 0])
    expected = theirs.Cs_[mean >= (mean - error)[mean.argmax()]].min()
    ours = estimators.LogisticRegressionCV(cv=GroupKFold(4), rule="one_se", **search)
    assert ours.fit(X, y, groups=groups).C_ == expected < theirs.C_


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_string_labels_and_one_class(name):
    x, make = np.arange(1.0, 21)[:, None], getattr(estimators, name)
    words, digits = make().fit(x, ["no", "yes"] * 10), make().fit(x, [0, 1] * 10)
    assert_array_equal(words.coef_, digits.coef_)
    assert words.classes_.tolist() == ["no", "yes"]
    assert_array_equal(words.predict(x), words.classes_[digits.predict(x)])
    with pytest.raises(ValueError, match=r"one class: \['no'\]"):
        make().fit(x, ["no"] * 20)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_missing_from_a_training_fold():
    x, y = np.arange(1.0, 10)[:, None], list("aaaabbbbc")
    model = estimators.LogisticRegressionCV(cv=3, **SEARCH).fit(x, y)
    assert np.isfinite(model.scores_).all()
    assert model.coef_.shape == (3, 1)
    with pytest.raises(ValueError, match="class 'c' has none"):
        model.set_params(fit_intercept=False).fit(x, y)


def test_a_class_of_no_weight_is_never_predicted():
    y = LABELS["multinomial"]
    model = estimators.LogisticRegression(class_weight={"maybe": 0}, **EXACT).fit(X, y)
    # Two classes' opposite coefficients cost half as much as their difference would.
    pair = linear_model.LogisticRegression(C=2, solver="newton-cg", **EXACT)
    pair.fit(X[y != "maybe"], y[y != "maybe"])
    assert_allclose(model.predict_proba(X), np.c_[np.zeros(60), pair.predict_proba(X)], atol=1e-6)


def test_separation_without_a_penalty_warns():
    with pytest.warns(ConvergenceWarning, match="no optimum exists"):
        model = estimators.LogisticRegression(C=np.inf).fit([[-1], [-1], [1], [1]], [0, 0, 1, 1])
    assert np.isfinite(model.coef_).all()
