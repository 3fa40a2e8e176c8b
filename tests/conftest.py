import os
import tempfile
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.sparse
import threadpoolctl

os.environ["KERAS_BACKEND"] = "jax"
os.environ["MPLBACKEND"] = "Agg"
# With a worker on each core, idle BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Compilation is most of the suite's time: optimise little, and share kernels between processes.
_COMPILER = {
    "jax_disable_most_optimizations": True,
    "jax_compilation_cache_dir": os.environ.get(
        "JAX_COMPILATION_CACHE_DIR", str(Path(tempfile.gettempdir()) / "jaxreg-tests")
    ),
    "jax_persistent_cache_min_compile_time_secs": 0.05,
}
for name, value in _COMPILER.items():
    jax.config.update(name, value)
    os.environ[name.upper()] = str(value)
if jax.__version_info__ < (0, 11):  # Its older code generator takes half as long.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

threadpoolctl.threadpool_limits(1, "blas")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets and glmnet's fits, which lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def dataset(shared):
    """Load a real data set by name, as a dict with X and y."""

    def load(name):
        data = dict(np.load(shared / "data" / f"{name}.npz"))
        if "indptr" in data:
            parts = data["data"], data["indices"], data["indptr"]
            data["X"] = scipy.sparse.csc_array(parts, shape=data["shape"])
        return data

    return load
