"""What a new process pays before its first fit is done, in seconds. Each row starts its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import header, row

IMPORT = """
import time, jax
began = time.perf_counter()
import jaxreg
print(time.perf_counter() - began)
"""
PATHS = """
import time, jaxreg
from workloads import RATIOS, simulated
sets = [simulated({rows} + k, {features} + k // 4, "chain", 0.5, k, {family!r}) for k in range(20)]
def seconds(sets):
    began = time.perf_counter()
    for data in sets[:{count}]:
        jaxreg.path(data.X, data.y, l1_ratio=RATIOS, family=data.family)
    return time.perf_counter() - began
print(seconds(sets) - seconds(sets))
"""
SHAPES = [(100, 10, "gaussian"), (2000, 100, "binomial"), (5000, 300, "gaussian")]
SHAPES += [(100, 3000, "gaussian"), (260, 8000, "binomial")]


def in_new_process(script: str, cache: str = "") -> float:
    settings = {
        "JAX_COMPILATION_CACHE_DIR": cache,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    environment = os.environ | settings | {"JAX_ENABLE_COMPILATION_CACHE": str(bool(cache))}
    command = [sys.executable, "-c", script]
    return float(subprocess.check_output(command, env=environment, cwd=Path(__file__).parent))


if __name__ == "__main__":
    print(f"import jaxreg, after jax: {min(in_new_process(IMPORT) for _ in range(5)):.3f}")
    header("5 x 100 grid", "One data set", "Twenty similar shapes", "One, from JAX's cache")
    for rows, features, family in SHAPES:
        one, twenty = (
            PATHS.format(rows=rows, features=features, family=family, count=n) for n in (1, 20)
        )
        with tempfile.TemporaryDirectory() as cache:
            cold, cached = (in_new_process(one, cache) for _ in range(2))
        row(f"{family} {rows} x {features}", cold, in_new_process(twenty), cached)
