"""Try to catch a false certificate, or a fit that fails at the defaults, on random problems.

python benchmarks/trust.py --count 10000
"""

import argparse
import collections
import sys
import warnings
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.optimize

import jaxreg as jr

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from oracle import FAMILIES, Objective, random_problem


def is_separable(objective: Objective) -> bool:
    """By linear programming: can unpenalised features improve some row and worsen none?"""
    (outputs, _), counted = objective.shape, objective.weights > 0
    X, y = objective.X[counted], objective.y[counted]
    X = X - objective.mean * objective.fit_intercept
    size = np.sqrt((X**2).mean(axis=0))
    X = np.c_[X / np.where(size > 0, size, 1), np.full(len(X), float(objective.fit_intercept))]
    free = (objective.l2 == 0) & (objective.members @ objective.l1 == 0)
    low = np.c_[np.where(free & np.isinf(objective.low), -1, 0), -np.ones(outputs)]
    high = np.c_[np.where(free & np.isinf(objective.high), 1, 0), np.ones(outputs)]
    if np.all(high - low == 2):
        # The program's own tolerance would pass for separation along nearly collinear columns.
        basis = scipy.linalg.orth(X, 1e-13) * np.sqrt(len(X))
        X = np.c_[basis, np.zeros((len(X), X.shape[1] - basis.shape[1]))]
    level = np.zeros((0, low.size))
    if objective.family == "multinomial":
        gains = ((y[:, None, :] - np.eye(outputs))[..., None] * X[:, None, None, :]).reshape(
            -1, low.size
        )
    elif objective.family == "binomial":
        gains = (2 * y - 1) * X
    else:
        gains, level = -X[y[:, 0] == 0], X[y[:, 0] > 0]
    best = scipy.optimize.linprog(
        -gains.sum(axis=0),
        -gains,
        np.zeros(len(gains)),
        level,
        np.zeros(len(level)),
        np.c_[low.ravel(), high.ravel()],
    )
    return bool(best.fun < -1e-6)


def verdict(seed: int, families: tuple[str, ...]) -> str:
    X, y, options = random_problem(seed, families)
    objective = Objective(X, y, **options)
    with warnings.catch_warnings(action="ignore", category=jr.ConvergenceWarning):
        fit, early = jr.solve(X, y, **options), jr.solve(X, y, **options, max_iter=1 + seed % 12)
    if not np.isfinite(np.r_[fit.coef.ravel(), early.coef.ravel()]).all():
        return "FAULT: not finite"
    best, null = min(objective.minimum(100), objective(fit.coef, fit.intercept)), objective.null()
    if any(
        (objective(f.coef, f.intercept) - best) / null > f.gap * (1 + 1e-6) + 1e-11
        for f in (fit, early)
    ):
        return "FAULT: gap below the true error"
    unpenalised = options["alpha"] == 0 or not np.all(options.get("penalty_factor", 1))
    if options["family"] != "gaussian" and unpenalised and is_separable(objective):
        return "FAULT: converged with no optimum" if fit.converged else "no optimum, and says so"
    return "converged" if fit.converged else "FAULT: not converged"


def kind(seed: int, families: tuple[str, ...]) -> str:
    """What the problem's kernels depend on. Problems of a kind run together, to compile once."""
    X, y, options = random_problem(seed, families)
    given = sorted(options.keys() & {"bounds", "feature_groups", "offset"})
    return str((options["family"], X.shape[0], y.ndim, options.get("grouped"), given))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--families", nargs="+", default=FAMILIES)
    arguments, tally = parser.parse_args(), collections.Counter[str]()
    families, seeds = (
        tuple(arguments.families),
        range(arguments.first, arguments.first + arguments.count),
    )
    for seed in sorted(seeds, key=lambda seed: kind(seed, families)):
        outcome = verdict(seed, families)
        tally[outcome] += 1
        if outcome.startswith("FAULT"):
            print(f"seed {seed}: {outcome}", flush=True)
    for outcome, count in tally.most_common():
        print(f"{count:6} {outcome}")
    sys.exit(any(outcome.startswith("FAULT") for outcome in tally))


if __name__ == "__main__":
    main()
