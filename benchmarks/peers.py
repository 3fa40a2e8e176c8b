"""Set the peers up, and run each contestant in a process of its own."""

import json
import os
import select
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse
from workloads import RATIOS, Workload

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = HERE / ".peers"
RSCRIPT, ADELIE_PYTHON = ENVIRONMENTS / "r/bin/Rscript", ENVIRONMENTS / "adelie/bin/python"
# These can pin NumPy to a slow kernel, or hide the cost of compiling.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR")


class Contestant(NamedTuple):
    name: str
    program: Path | str
    script: str
    variant: str
    #: The first tolerance to try, as a power of ten.
    first_exponent: int


JAXREG = Contestant("jaxreg", sys.executable, "run_jaxreg.py", "auto", -6)
FISTA = Contestant("vmap(FISTA)", sys.executable, "run_jaxreg.py", "fista", -5)


def install() -> None:
    """glmnet comes from conda-forge, and adelie needs NumPy 1. Either may fail, and sit out."""
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda and not RSCRIPT.exists():
        subprocess.run(
            [conda, "create", "-qyp", RSCRIPT.parents[1], "-c", "conda-forge", "r-base", "r-glmnet"]
        )
    if not ADELIE_PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", ADELIE_PYTHON.parents[1]], check=True)
        if subprocess.run(
            [ADELIE_PYTHON, "-m", "pip", "install", "-q", "adelie", "numpy<2"]
        ).returncode:
            shutil.rmtree(ADELIE_PYTHON.parents[1])


def peers_for(workload: Workload) -> Iterator[Contestant]:
    """Every installed peer that can fit the workload, in each mode that might be its best."""
    rows, features = workload.X.shape
    tall = workload.family == "gaussian" and workload.y.ndim == 1 and 2 * rows >= features
    plain = workload.group_size == 1
    sklearn = Contestant("scikit-learn", sys.executable, "run_sklearn.py", "default", -3)
    # The likeliest winners go first, so that the others can be stopped early.
    if plain and tall:
        yield sklearn
    for mode in ("covariance", "naive")[not tall :]:
        if plain and RSCRIPT.exists():
            yield Contestant("glmnet", RSCRIPT, "run_glmnet.R", mode, -7)
        if ADELIE_PYTHON.exists() and workload.family != "multinomial":  # It has no ungrouped one.
            for variant in [mode] if mode == "covariance" else ["naive1", f"naive{os.cpu_count()}"]:
                yield Contestant("adelie", ADELIE_PYTHON, "run_adelie.py", variant, -7)
    if plain and not tall and workload.family != "poisson":
        yield sklearn


def write_problem(workload: Workload, alphas: np.ndarray, folder: Path) -> None:
    """As raw float64 files, which R and both NumPys can read."""
    X, sparse = workload.X, scipy.sparse.issparse(workload.X)
    arrays = {"data": X.data, "indices": X.indices, "indptr": X.indptr} if sparse else {"X": X.T}
    fold_ids = np.arange(X.shape[0]) % max(workload.folds, 1)
    arrays |= {"y": workload.y.T, "ratios": RATIOS, "alphas": alphas, "fold_ids": fold_ids}
    for name, values in arrays.items():
        np.ascontiguousarray(values, float).tofile(folder / name)
    facts = {"rows": X.shape[0], "features": X.shape[1], "sparse": sparse}
    facts |= {name: getattr(workload, name) for name in ("family", "grouped", "group_size")}
    (folder / "problem.json").write_text(json.dumps(facts))
    (folder / "problem.dcf").write_text("".join(f"{k}: {v}\n" for k, v in facts.items()))


class Runner(NamedTuple):
    process: subprocess.Popen[str]

    def time(self, job: str, tolerance: float, limit: float) -> float:
        """Seconds by the contestant's own clock. Raises `TimeoutError` past `limit`."""
        print(job, tolerance, file=self.process.stdin, flush=True)
        # The extra time is for writing the fits.
        if not select.select([self.process.stdout], [], [], 1.2 * limit + 0.7)[0]:
            raise TimeoutError
        if not (answer := self.process.stdout.readline()):
            raise ChildProcessError
        return float(answer)


@contextmanager
def started(contestant: Contestant, folder: Path) -> Iterator[Runner]:
    command = [
        contestant.program,
        HERE / "contestants" / contestant.script,
        folder,
        contestant.variant,
    ]
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            process.stdout.readline()
            yield Runner(process)
        finally:
            process.kill()
