"""Timing and printing for the benchmarks that run in one process."""

import math
import time
from collections.abc import Callable

import jax


def first_and_warm(call: Callable[[], object]) -> tuple[float, float]:
    """Seconds for the first call, and the least of up to 30 more."""
    times: list[float] = []
    while len(times) < 3 or (len(times) <= 30 and sum(times[1:]) < 0.5):
        began = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - began)
    return times[0], min(times[1:])


def two_digits(value: float) -> str:
    return f"{value:.{max(1 - math.floor(math.log10(value)), 0)}f}"


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    texts = (two_digits(cell) if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
