"""Which lanes and which features run next. Both schedules run the same kernels."""

from jaxreg.arrays import Array, concrete_float64, is_traced
from jaxreg.problem import Lanes, Problem
from jaxreg.schedule import concrete, traced
from jaxreg.schedule.plan import Settings, Solution


def solve(problem: Problem, lanes: Lanes, start: Array, settings: Settings) -> Solution:
    """Solve lanes of shape (rows, alphas), from one `start` or from one each."""
    if is_traced(problem, lanes, start, settings):
        return traced.solve(problem, lanes, start, settings)
    with concrete_float64():
        return concrete.solve(problem, lanes, start, settings)


__all__ = ["Settings", "Solution", "solve"]
