"""Run the examples on conventions and textbook facts, and check what they compute."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_example(name):
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert plt.imread(tmp_path / f"{name}.png").std() > 0
        return SimpleNamespace(**variables)

    yield run_example
    plt.close("all")


def test_ista_and_fista_match_the_path(run):
    example = run("ista_fista_grid")
    assert example.path.n_nonzero.min() > 0
    assert len(example.errors) == 4
    assert max(example.errors.values()) < 2e-5


def test_claims_table(run):
    assert [v.holds for v in run("claims_table").verdicts] == [True] + [False] * 7 + [True] * 4


def test_naive_conversion(run):
    coefs = run("naive_conversion").coefs
    for family in ("gaussian", "binomial"):
        paper = coefs[family, "right"]["paper"]
        for library in ("scikit-learn", "Keras"):
            assert_allclose(coefs[family, "right"][library], paper, atol=1e-5)
            assert coefs[family, "naive"][library].any()
            assert abs(coefs[family, "naive"][library] - paper).max() > 0.02


def test_bias_and_variance(run):
    example = run("bias_variance")
    assert_allclose(example.squared_bias + example.variance, example.error)
    assert (np.diff(example.variance) > 0).all()
    assert_allclose(example.error[-1], example.least_squares, rtol=0.1)
    assert example.error.min() < 0.6 * min(example.error[0], example.error[-1])


def test_why_standardise(run):
    effects = run("why_standardise").effects
    assert_allclose(effects[False], [1, 0.9, 0], atol=0.05)
    assert_allclose(effects[True], 0.9, atol=0.05)


def test_diamond_and_disc(run):
    fits = run("diamond_and_disc").fits
    assert_allclose(fits["lasso"].coef, [0, 1])
    assert_allclose(np.linalg.norm(fits["ridge"].coef), 1)
    assert fits["ridge"].coef.min() > 0.3


def test_correlated_pair(run):
    fits = run("correlated_pair").fits
    assert fits["lasso"].coef[0] > 0.5
    assert fits["lasso"].coef[1] == 0
    assert 0.5 < fits["ridge"].coef[1] / fits["ridge"].coef[0] < 1


def test_separation(run):
    example = run("separation")
    assert not example.unpenalised.converged
    assert "no optimum exists" in str(example.caught[0].message)
    assert example.path.converged.all()
    assert (np.diff(example.path.coef[:, 0]) > 0).all()


def test_prostate_table(run):
    example = run("prostate")
    assert {name: round(mse, 3) for name, mse in example.test_mse.items()} == {
        "least squares": 0.586,
        "ridge": 0.566,
        "lasso": 0.499,
        "elastic net": 0.381,
    }
    assert example.selected["lasso"] == [1, 2, 4, 5, 8]
    assert example.selected["elastic net"] == [1, 2, 5, 6, 8]
