import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name):
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert plt.imread(tmp_path / f"{name}.png").std() > 0
        return names

    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


def test_a_factor_per_feature_predicts_unseen_rows_better(run):
    error = run("tune_penalty_factors")["test_mse"]
    assert error["one per feature"] < 0.85 * error["one penalty"]


def test_only_the_proximal_network_drops_inputs(run):
    names = run("network_input_selection")
    plain, proximal = names["networks"].values()
    assert np.all(plain["first"] != 0)
    assert np.flatnonzero(proximal["first"].any(axis=1)).tolist() == [0, 1, 2]
    assert names["mse"](proximal, names["test"]) < 0.05 * names["y"].var()
