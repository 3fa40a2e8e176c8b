import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_linnerud
from sklearn.linear_model import LinearRegression

import jaxreg as jr
from jaxreg import plot

X, y = load_diabetes(return_X_y=True, as_frame=True)
#: Read as mathematics, this name would make drawing raise.
AWKWARD = r"$\cost_$ < 5"
X = X.rename(columns={"bmi": AWKWARD})


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def cv():
    return jr.cross_validate(X, y, l1_ratio=[0.5, 1.0], folds=3)


def drawn(ax):
    ax.figure.canvas.draw()
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.mark.parametrize("against", ["alpha", "l1_norm", "deviance"])
def test_path_draws_every_feature_and_names_the_largest(cv, against):
    path = cv.path[1]
    x = {
        "alpha": path.alphas,
        "l1_norm": abs(path.coef).sum(1),
        "deviance": path.deviance_explained,
    }
    ax = plot.path(path, against=against, labels=4)
    lines, largest = drawn(ax), np.argsort(-abs(path.coef).max(axis=0))[:4]
    assert [text.get_text() for text in ax.texts] == list(X.columns[largest])
    assert AWKWARD in lines
    for feature in largest:
        assert_allclose(lines[X.columns[feature]], np.c_[x[against], path.coef[:, feature]])
    assert len(ax.collections[0].get_segments()) == 6


def test_labels_do_not_overlap(cv):
    ax = plot.path(cv.path[1], labels=10)
    heights = np.sort([ax.transAxes.transform(text.xyann)[1] for text in ax.texts])
    assert np.diff(heights).min() > ax.texts[0].get_size() * ax.figure.dpi / 72


@pytest.mark.parametrize("alphas", [100, [0.1, 0, 1, 0.01], [0.1], [100, 50]], ids=str)
def test_counts_stand_above_their_alphas(alphas):
    path = jr.path(X, y, alphas=alphas)
    ax = plot.path(path)
    ax.set_xlim(200, None)
    drawn(ax)
    (top,) = ax.child_axes
    counts = dict(zip(path.alphas, path.n_nonzero, strict=True))
    for alpha, label in zip(top.get_xticks(), top.get_xticklabels(), strict=True):
        assert int(label.get_text()) == counts[alpha]
        above, below = (axes.transData.transform((alpha, 0))[0] for axes in (top, ax))
        assert above == pytest.approx(below)


def test_path_of_several_outputs():
    path = jr.path(*load_linnerud(return_X_y=True), alphas=8)
    assert_allclose(drawn(plot.path(path, output=1))["x2"][:, 1], path.coef[:, 1, 2])
    assert_allclose(drawn(plot.path(path))["x2"][:, 1], np.linalg.norm(path.coef[..., 2], axis=1))


def test_cross_validation_shows_every_ratio_and_both_choices(cv):
    ax = plot.cross_validation(cv)
    assert [bars.get_label() for bars in ax.containers] == ["l1_ratio = 0.5", "l1_ratio = 1"]
    for bars, alphas, loss, error in zip(
        ax.containers, cv.path.alphas, cv.loss, cv.loss_se, strict=True
    ):
        assert_allclose(bars.lines[0].get_xydata(), np.c_[alphas, loss])
        assert_allclose(bars.lines[2][0].get_segments()[0][:, 1], loss[0] + error[0] * np.r_[-1, 1])
    marks = {name.split(":")[0]: points[0, 0] for name, points in drawn(ax).items()}
    assert (marks["best"], marks["one_se"]) == (cv.best.alpha, cv.one_se.alpha)


def test_regions_have_the_budget_on_their_edge():
    lines = drawn(plot.geometry(l1_ratio=[0, 0.3, 1], budget=2))
    for ratio in (0, 0.3, 1):
        edge = lines[f"l1_ratio = {ratio}"]
        assert_allclose((ratio * abs(edge) + (1 - ratio) * edge**2 / 2).sum(axis=1), 2)


def test_the_contour_touches_the_region_at_the_fit():
    pair = X[[AWKWARD, "s4"]]
    ax = plot.geometry(pair, y, l1_ratio=1)
    assert_allclose(drawn(ax)["least squares"][0], LinearRegression().fit(pair, y).coef_)
    edge, contour, fit = (line.get_xydata() for line in ax.lines[:3])

    def loss(points):
        return np.var(y.to_numpy() - points @ pair.to_numpy().T, axis=1)

    assert_allclose(loss(contour), loss(fit)[0])
    assert loss(edge).min() == pytest.approx(loss(fit)[0])
    assert fit[0, 1] == 0
    assert AWKWARD in ax.get_xlabel()


def test_a_given_ax_is_used_and_nothing_else_changes(cv):
    settings = dict(pyplot.rcParams)
    _, axes = pyplot.subplots(1, 3)
    assert plot.path(cv.path[0], ax=axes[0]) is axes[0]
    assert plot.cross_validation(cv, ax=axes[1]) is axes[1]
    assert plot.geometry(ax=axes[2]) is axes[2]
    assert len(pyplot.get_fignums()) == 1
    assert dict(pyplot.rcParams) == settings


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda cv: plot.path(cv.path), "several l1_ratios"),
        (lambda cv: plot.path(cv.best), "needs a Path; got Fit"),
        (lambda cv: plot.path(cv.path[0], against="lambda"), "against must be one of"),
        (lambda cv: plot.path(cv.path[0], output=1), "output must be"),
        (lambda cv: plot.path(cv.path[0], labels=-1), "labels must be"),
        (lambda cv: plot.cross_validation(cv.path), "needs a CrossValidation"),
        (lambda cv: plot.geometry(X, y), "two features"),
        (lambda cv: plot.geometry(X), "both X and y"),
        (lambda cv: plot.geometry(np.c_[X.age, 2 * X.age], y), "collinear"),
        (lambda cv: plot.geometry(budget=0), "budget must be"),
    ],
)
def test_bad_input_is_named_before_a_figure_opens(cv, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(cv)
    assert not pyplot.get_fignums()
