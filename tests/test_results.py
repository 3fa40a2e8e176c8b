import dataclasses
import pickle

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import simulate

import jaxreg as jr

X, y = simulate(48, 8)


def test_shapes_and_indexing():
    path = jr.path(X, y, l1_ratio=[0.5, 1], alphas=7)
    assert (path.coef.shape, path.predict(X).shape) == ((2, 7, 8), (2, 7, 48))
    assert path.gap.shape == path.n_nonzero.shape == path.l1_ratio.shape == (2, 7)
    assert [type(path[index]) for index in [0, (0, -1), (..., 3)]] == [jr.Path, jr.Fit, jr.Path]
    assert_array_equal(path[1][3].coef, path.coef[1, 3])
    assert_array_equal(path[..., 3].coef, path.coef[:, 3])
    assert_array_equal(path.n_nonzero, np.count_nonzero(path.coef, axis=-1))
    with pytest.raises(dataclasses.FrozenInstanceError):
        path.coef = 0


@pytest.mark.parametrize("x64_mode", [False, True])
@pytest.mark.parametrize("index", [2, (0, 7), (..., -8), [0, 2]])
def test_an_index_out_of_range_raises(index, x64_mode):
    with jax.enable_x64(x64_mode), pytest.raises(IndexError):
        jr.path(X, y, l1_ratio=[0.5, 1], alphas=7)[index]


def test_outputs_and_offsets():
    X, y = simulate(48, 8, "multinomial")
    path, offset = (
        jr.path(X, y, family="multinomial", alphas=[0.1, 0.05]),
        np.eye(3)[np.arange(48) % 3],
    )
    assert (path.coef.shape, path.intercept.shape) == ((2, 3, 8), (2, 3))
    eta = X @ path.coef[1].T + path.intercept[1] + offset
    assert_allclose(path.predict(X, offset, linear=True)[1], eta)
    assert_allclose(
        path[1].predict(X, offset), np.exp(eta) / np.exp(eta).sum(axis=1, keepdims=True)
    )


def test_results_print_pickle_and_do_not_hold_x():
    X, y = simulate(500, 8)
    cv = jr.cross_validate(X, y, l1_ratio=[0.5, 1], alphas=20, folds=3)
    for result, heading in [
        (cv, "one_se"),
        (cv.path, "deviance_explained"),
        (cv.best, "(intercept)"),
    ]:
        assert heading in repr(result)
        assert len(repr(result).splitlines()) <= 16
        copy = pickle.loads(pickle.dumps(result))
        assert repr(copy) == repr(result)
        jax.tree.map(assert_array_equal, copy, result)
        assert max(leaf.size for leaf in jax.tree.leaves(result)) < X.size
        assert type(result).__name__ in repr(jax.tree.map(np.shape, result))
