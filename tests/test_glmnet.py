"""Paths fitted by R's glmnet, converged far beyond its defaults."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Objective

import jaxreg as jr

CROSS_VALIDATED = ["cv_binomial", "cv_gaussian_lasso", "cv_gaussian_enet_weights"]
PATHS = [
    *(f"binomial_{name}" for name in ("lasso", "weights_factor", "wide")),
    *(
        f"gaussian_{name}_{scale}"
        for name in ("enet", "lasso", "no_intercept", "ridge")
        for scale in ("raw", "std")
    ),
    *(f"gaussian_{name}" for name in ("combined", "correlated", "limits", "nonnegative")),
    *(f"gaussian_{name}" for name in ("penalty_factor", "relaxed", "weights", "wide")),
    *("mgaussian_enet", "mgaussian_lasso", "multinomial_grouped", "multinomial_ungrouped"),
    *("poisson_offset_enet_raw", "poisson_offset_lasso"),
    *CROSS_VALIDATED,
]


class Reference:
    def __init__(self, record, data):
        self.record, self.args = record, record["args"]
        rows = data["train"] if record["rows"] == "train" else slice(None)
        self.X, self.y, args = data["X"][rows], data["y"][rows], self.args
        factor = np.array(args.get("penalty.factor") or np.ones(self.X.shape[1]))
        self.options = {
            "family": args["family"].replace("mgaussian", "gaussian"),
            "fit_intercept": args["intercept"],
            "standardize": args["standardize"],
            "sample_weight": np.array(args.get("weights") or np.ones(len(self.y)), float),
            "penalty_factor": factor / factor.mean(),
            "grouped": args.get("type.multinomial") != "ungrouped",
        }
        if args["offset"]:
            self.options["offset"] = data["offset"][rows]
        if args.get("lower.limits"):
            self.options["bounds"] = (
                np.array(args["lower.limits"]),
                np.array(args.get("upper.limits") or np.inf),
            )

    def penalties(self, weights):
        """glmnet divides the gaussian L2 term by the spread of y."""
        spread = 1.0
        if self.args["family"] == "gaussian":
            centred = self.y - np.average(self.y, weights=weights) * self.args["intercept"]
            spread = np.sqrt(np.average(centred**2, weights=weights))
        total = self.args["alpha"] + (1 - self.args["alpha"]) / spread
        return {
            "alphas": total * np.array(self.record["lambda"]),
            "l1_ratio": self.args["alpha"] / total,
        }

    def path(self, **changes):
        options = self.options | changes
        return jr.path(self.X, self.y, **self.penalties(options["sample_weight"]), **options)

    def check(self, path, expected):
        size = abs(np.array(expected["coef"]) * self.X.std(axis=0)).max()
        assert_allclose((path.coef - expected["coef"]) * self.X.std(axis=0), 0, atol=1e-4 * size)
        assert_allclose(path.intercept, expected["intercept"], rtol=1e-4, atol=2e-4 * size)


@pytest.fixture
def reference(request, shared, dataset):
    record = json.loads((shared / "references" / "glmnet" / f"{request.param}.json").read_text())
    return Reference(record, dataset(record["data"]))


def test_every_reference_is_used(shared):
    names = {file.stem for file in (shared / "references" / "glmnet").iterdir()}
    assert {name for name in names if not name.startswith("cox")} == set(PATHS)


@pytest.mark.parametrize("reference", PATHS, indirect=True)
def test_path(reference):
    record, path = reference.record, reference.path()
    for fit, coef, intercept in zip(path, record["coef"], record["intercept"], strict=True):
        objective = Objective(
            reference.X, reference.y, fit.alpha, fit.l1_ratio, **reference.options
        )
        ours, theirs = (
            objective(fit.coef, fit.intercept),
            objective(np.clip(coef, objective.low, objective.high), intercept),
        )
        assert_allclose(fit.objective, ours, rtol=1e-9)
        assert (ours - theirs) / objective.null() <= fit.gap + 1e-13 <= 1e-6
    tight = reference.path(tol=1e-12)
    reference.check(tight, record)
    assert_array_equal(
        tight.n_nonzero,
        np.reshape(record["coef"], (len(path), -1, reference.X.shape[1])).any(axis=1).sum(axis=1),
    )


@pytest.mark.parametrize(
    "reference", [n for n in PATHS if "ridge" not in n and "nonneg" not in n], indirect=True
)
def test_automatic_grid_starts_where_glmnet_does(reference):
    penalties = reference.penalties(reference.options["sample_weight"])
    first = jr.path(
        reference.X, reference.y, l1_ratio=penalties["l1_ratio"], alphas=12, **reference.options
    )
    expected = (
        reference.record["lambda_max"] * penalties["alphas"][0] / reference.record["lambda"][0]
    )
    assert_allclose(first.alphas[0], expected, rtol=1e-5)
    assert not first.coef[0][..., reference.options["penalty_factor"] > 0].any()


@pytest.mark.parametrize("reference", ["gaussian_relaxed"], indirect=True)
def test_relaxed(reference):
    reference.check(reference.path(relax=True), reference.record["relaxed"])


@pytest.mark.parametrize("reference", CROSS_VALIDATED, indirect=True)
def test_paths_within_folds(reference):
    cv = reference.record["cv"]
    for fold, expected in enumerate(cv["folds"], start=1):
        weights = reference.options["sample_weight"] * (np.array(cv["foldid"]) != fold)
        reference.check(reference.path(sample_weight=weights, tol=1e-12), expected)


@pytest.mark.parametrize("reference", CROSS_VALIDATED[:2], indirect=True)
def test_cross_validation(reference):
    def clipped_deviance(y, mean, sample_weight):
        mean = mean.clip(1e-5, 1 - 1e-5)
        return -2 * np.average(np.log(np.where(y, mean, 1 - mean)), weights=sample_weight)

    expected, options = reference.record["cv"], reference.options
    metric = clipped_deviance if options["family"] == "binomial" else None
    penalties = reference.penalties(options["sample_weight"])
    cv = jr.cross_validate(
        reference.X,
        reference.y,
        folds=expected["foldid"],
        metric=metric,
        tol=1e-12,
        **penalties,
        **options,
    )
    assert_allclose(cv.loss, expected["cvm"], rtol=1e-5)
    assert_allclose(cv.loss_se, expected["cvsd"], rtol=1e-4)
    assert_allclose(
        [cv.best.alpha, cv.one_se.alpha], [expected["lambda.min"], expected["lambda.1se"]]
    )
