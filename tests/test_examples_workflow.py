"""The examples that go from data to a picture, run as a user runs them."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["é", "b", "y"]).round(
    3
)
TEXT = TABLE.to_csv(index=False)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / script), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    yield run
    pyplot.close("all")


def test_quickstart(run, capsys):
    made = run("quickstart.py")
    path, cv = made["path"], made["cv"]
    assert path.coef.shape == (5, 100, 10)
    assert path.converged.all()
    for fit in (path[1, 50], cv.one_se):
        reference = ElasticNet(float(fit.alpha), l1_ratio=float(fit.l1_ratio), tol=1e-12)
        assert_allclose(fit.coef, reference.fit(made["X"], made["y"]).coef_, atol=0.01)
    assert 0 < cv.one_se.n_nonzero < cv.best.n_nonzero
    assert "5 x 100" in capsys.readouterr().out
    assert pyplot.imread("quickstart.png").std() > 0


def test_lasso_or_ridge_on_pollution(run, shared, capsys):
    least = run("lasso_or_ridge.py", shared / "data" / "pollution.csv")["least_errors"]
    assert len(least) == least.lasso.nunique() == 30
    # Another 30 shuffles gave these medians. Each has a standard error of about 25.
    assert_allclose(least.median(), [1614, 1672], atol=50)
    wins = (least.lasso < least.ridge).sum()
    assert wins > 20
    assert f"lower in {wins} of 30" in capsys.readouterr().out
    assert pyplot.imread("lasso_or_ridge.png").std() > 0


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TEXT.replace("\n", "\r\n").encode("utf-8-sig"), []),
        ((TEXT.replace("\n", ",\n") + ",,,\n").encode(), []),
        (TEXT.replace(",", "\t").encode("utf-16"), ["--sep", r"\t", "--encoding", "utf-16"]),
        (
            TABLE.to_csv(sep=";", decimal=",", index=False).encode(),
            ["--decimal", ","],
        ),
        (f"Survey\n{TEXT}".encode(), ["--skip", 1]),
        (TABLE.assign(city="Rome").to_csv(index=False).encode(), ["--drop", "city"]),
        (TABLE[["y", "é", "b"]].to_csv(index=False).encode(), ["--target", "y"]),
    ],
    ids=["windows", "empty margins", "unicode text", "european", "title", "drop", "target"],
)
def test_a_table_reads_the_same_however_it_was_saved(run, content, options):
    Path("plain.csv").write_bytes(TEXT.encode())
    Path("saved.csv").write_bytes(content)
    expected = run("lasso_or_ridge.py", "plain.csv", "--seeds", 1)["least_errors"]
    found = run("lasso_or_ridge.py", "saved.csv", "--seeds", 1, *options)["least_errors"]
    assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "Could not determine delimiter"),
        (TEXT.encode("cp1252"), "--encoding"),
        (TABLE.to_csv(sep=";", decimal=",", index=False).encode(), "--decimal"),
        (TABLE[:0].to_csv(index=False).encode(), "no rows"),
        (TABLE.assign(y=None).to_csv(index=False).encode(), "'y' has no value"),
        (f"Survey\n{TEXT}".encode(), "--skip"),
        (TABLE.to_csv(index=False, header=False).encode(), "header row"),
        (TABLE.to_csv().encode(), "a column has no name"),
        (f"{TEXT}1,,3\n".encode(), "'b' has no value in data row 61"),
        (f"{TEXT}1,$2,3\n".encode(), r"'b' has '\$2' in data row 61"),
        (TABLE[:5].to_csv(index=False).encode(), "only 5 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_explained(run, content, message):
    if content is not None:
        Path("data.csv").write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        run("lasso_or_ridge.py", "data.csv")
