import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import simulate
from sklearn import metrics
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import PredefinedSplit

import jaxreg as jr

X, y = simulate(48, 8)
FOLDS, ALPHAS = np.arange(48) % 3, [1.0, 0.1, 0.01]
WEIGHTS = 1.0 + np.arange(48) % 5


def by_hand(X, y, score, **options):
    """Each fold's losses, from a fit that never sees the held-out rows."""
    losses = []
    for out in np.arange(3)[:, None] == FOLDS:
        rows = {
            name: options[name][~out] for name in ("sample_weight", "offset") if name in options
        }
        path = jr.path(X[~out], y[~out], alphas=ALPHAS, **options | rows)
        predictions = path.predict(X[out], options["offset"][out] if "offset" in options else None)
        losses.append(
            [
                score(y[out], guess, sample_weight=options["sample_weight"][out])
                for guess in predictions
            ]
        )
    return np.array(losses)


def test_matches_scikit_learn():
    ratios = [0.2, 1.0]
    other = ElasticNetCV(l1_ratio=ratios, cv=PredefinedSplit(FOLDS), tol=1e-13, max_iter=10**5).fit(
        X, y
    )
    cv = jr.cross_validate(X, y, l1_ratio=ratios, folds=FOLDS, tol=1e-12)
    assert_allclose(cv.fold_loss, np.moveaxis(other.mse_path_, -1, 0), rtol=1e-5)
    assert_allclose(cv.loss_se, other.mse_path_.std(axis=-1, ddof=1) / np.sqrt(3), atol=1e-5)
    assert_allclose([cv.best.alpha, cv.best.l1_ratio], [other.alpha_, other.l1_ratio_])
    assert_allclose(cv.best.coef, other.coef_, atol=1e-5)
    row, limit = cv.best_index[0], cv.loss[cv.best_index] + cv.loss_se[cv.best_index]
    assert cv.one_se.alpha == cv.path.alphas[row][cv.loss[row] <= limit].max() > cv.best.alpha


@pytest.mark.parametrize(
    ("family", "metric", "score"),
    [
        ("gaussian", None, metrics.mean_squared_error),
        ("gaussian", "mae", metrics.mean_absolute_error),
        ("gaussian", metrics.median_absolute_error, metrics.median_absolute_error),
        ("poisson", None, metrics.mean_poisson_deviance),
        ("binomial", None, lambda *a, **k: 2 * metrics.log_loss(*a, **k)),
        ("binomial", "auc", lambda *a, **k: 1 - metrics.roc_auc_score(*a, **k)),
        ("binomial", "misclassification", lambda y, p, **k: metrics.zero_one_loss(y, p > 0.5, **k)),
        ("multinomial", None, lambda *a, **k: 2 * metrics.log_loss(*a, **k)),
        (
            "multinomial",
            "misclassification",
            lambda y, p, **k: metrics.zero_one_loss(y, p.argmax(1), **k),
        ),
    ],
)
def test_metrics(family, metric, score):
    X, y = simulate(48, 8, family)
    options = {
        "family": family,
        "standardize": True,
        "sample_weight": WEIGHTS,
        "offset": np.arange(48) % 2 / 3,
    }
    cv = jr.cross_validate(X, y, alphas=ALPHAS, folds=FOLDS, metric=metric, **options)
    expected = by_hand(X, y, score, **options)
    assert_allclose(cv.fold_loss, expected, rtol=1e-4)
    assert_allclose(
        cv.loss, np.average(expected, axis=0, weights=np.bincount(FOLDS, WEIGHTS)), rtol=1e-4
    )


@pytest.mark.parametrize("holder", [np.asarray, scipy.sparse.csr_array])
def test_a_held_out_outlier_does_not_spoil_the_shared_gram_matrix(holder):
    spiked = np.c_[X, np.arange(48) == 0]
    spiked[1, 0] = 1e9
    options = {"standardize": True, "sample_weight": WEIGHTS}
    cv = jr.cross_validate(holder(spiked), y, alphas=ALPHAS, folds=FOLDS, **options)
    assert_allclose(
        cv.fold_loss, by_hand(spiked, y, metrics.mean_squared_error, **options), rtol=1e-5
    )


def test_folds_are_seeded_shuffled_and_stratified():
    labels = np.arange(48) < 12

    def ids(seed):
        return jr.cross_validate(
            X, labels, family="binomial", alphas=ALPHAS, folds=4, seed=seed
        ).fold_ids

    assert_array_equal(ids(0), ids(0))
    assert (ids(0) != ids(1)).any()
    assert np.bincount(ids(0)[labels]).tolist() == [3] * 4
    assert np.bincount(ids(0)).tolist() == [12] * 4


def test_rows_of_no_weight_change_nothing():
    kept = np.arange(48) % 6 > 0
    weighted, dropped = (
        jr.cross_validate(X, y, sample_weight=kept),
        jr.cross_validate(X[kept], y[kept]),
    )
    assert_allclose(weighted.loss, dropped.loss, rtol=1e-6)


def test_the_grid_extends_while_its_last_point_is_best():
    exact = X @ np.arange(8.0)
    quiet = jr.cross_validate(X, exact + 0.01 * np.sin(np.arange(48)), folds=FOLDS)
    assert 99 < quiet.best_index < len(quiet.path) - 1
    assert_allclose(np.diff(np.log(quiet.path.alphas)), np.log(1e-3) / 99)
    assert len(jr.cross_validate(X, exact, folds=FOLDS).path) == 199
    assert len(jr.cross_validate(X, exact, folds=FOLDS, alpha_min_ratio=0.1).path) == 100


def test_a_fold_that_fails_is_reported():
    labels = (X[:, 0] > 0) ^ np.isin(np.arange(48), [0, 3, 6, 9, 12, 15])
    with pytest.warns(jr.ConvergenceWarning, match="In fold 0.*no optimum"):
        cv = jr.cross_validate(X[:, :2], labels, family="binomial", alphas=[0.1, 0], folds=FOLDS)
    assert cv.converged.tolist() == [True, False]
    assert cv.path.converged.all()
