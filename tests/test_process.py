"""What jaxreg does to the process around it: settings, threads, memory, devices, terminal."""

import gc
import io
import os
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.extend
import numpy as np
import pytest
import scipy.sparse
import threadpoolctl
from conftest import ROOT
from numpy.testing import assert_allclose
from oracle import simulate

import jaxreg as jr
from jaxreg import compiling, progress


def python(*arguments, devices=1):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=environment, cwd=ROOT / "tests"
    )


def test_importing_changes_no_setting_and_loads_no_extra():
    script = """
import sys, jax
before = dict(jax.config.values)
import jaxreg
assert before.items() <= jax.config.values.items()
assert not {"sklearn", "matplotlib", "optax", "scipy.sparse", "tqdm"} & sys.modules.keys()
"""
    assert python("-c", script).wait(120) == 0


def test_threads_give_the_serial_answers_and_restore_settings():
    def fit(seed):
        return jr.path(*simulate(48, 8, seed=seed)).coef, jax.enable_x64.value

    serial = [fit(seed) for seed in range(12)]
    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        pools = threadpoolctl.threadpool_info()
        np.testing.assert_equal(list(pool.map(fit, range(12))), serial)
        assert threadpoolctl.threadpool_info() == pools
    assert not any(x64 for _, x64 in serial)


def traced_memory(function):
    """The bytes that a warm call leaves allocated, and its peak."""
    function()
    tracemalloc.start()
    function()
    gc.collect()
    usage = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return usage


def test_many_fits_do_not_grow_memory():
    X, y = simulate(48, 8)
    arrays = len(jax.live_arrays())
    left, _ = traced_memory(
        lambda: all(jr.solve(X, y, alpha=a).converged for a in np.linspace(0.01, 1, 500))
    )
    assert left < 100_000
    assert len(jax.live_arrays()) <= arrays


def test_only_the_latest_kernels_are_kept():
    backend, add_one = jax.extend.backend.get_backend(), compiling.kernel(lambda a: a + 1)

    def executables_after(sizes):
        assert all(add_one(np.zeros(size, np.float32)).shape == (size,) for size in sizes)
        gc.collect()
        return len(backend.live_executables())

    full = executables_after(range(compiling.MOST_KERNELS))
    assert executables_after(range(1000, 1020)) <= full


def test_a_memmap_is_read_in_pieces(tmp_path):
    X, y = simulate(200_000, 60)
    np.save(tmp_path / "X.npy", X)
    _, peak = traced_memory(lambda: jr.path(np.load(tmp_path / "X.npy", "r"), y))
    assert peak < X.nbytes / 3


def test_a_tall_fit_on_working_sets_makes_no_copy_of_x():
    X, y = simulate(9000, 1500, "binomial")
    options = {"alpha": 0.01, "family": "binomial"}
    _, peak = traced_memory(lambda: jr.solve(X, y, **options))
    assert peak < X.nbytes / 3
    fit = jr.solve(X, y, **options)
    pull = (y - fit.predict(X)) @ X / len(y)
    assert_allclose(pull[fit.coef != 0], 0.01 * np.sign(fit.coef[fit.coef != 0]), rtol=1e-2)
    assert abs(pull[fit.coef == 0]).max() <= 0.01


def test_a_wide_path_holds_its_result_once():
    X, y = simulate(20, 20_000)
    _, peak = traced_memory(lambda: jr.path(X, y, alphas=400))
    assert peak < 1.5 * 400 * 20_000 * 8


def test_sparse_x_is_never_made_dense():
    X = scipy.sparse.random_array((5000, 100_000), density=4e-4, rng=0, format="csr")
    y = X[:, :2000].sum(axis=1)
    _, peak = traced_memory(lambda: jr.path(X, y, alphas=4, alpha_min_ratio=0.5, standardize=True))
    assert peak < 8 * 5000 * 100_000 / 30


def test_rows_sharded_over_four_devices():
    assert python("sharded.py", devices=4).wait(400) == 0


def test_the_sharded_example():
    assert python(ROOT / "examples/sharded.py").wait(400) == 0


def test_rows_sharded_over_two_processes():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    processes = [python("sharded.py", port, rank) for rank in range(2)]
    try:
        assert [process.wait(400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_bar_only_on_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    X, y = simulate(48, 8)
    quiet = jr.cross_validate(X, y, folds=3)
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", -1)
    assert_allclose(jr.cross_validate(X, y, folds=3).loss, quiet.loss)
    assert ("folds" in stream.getvalue()) == terminal
