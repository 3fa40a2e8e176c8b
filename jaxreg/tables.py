"""Results as short plain-text tables."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

_MOST_ROWS = 10


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    """Text to the left and numbers to the right, in columns."""
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    align = ["<" if isinstance(value, str) else ">" for value in rows[0]]
    return [
        "  "
        + "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def holds_numbers(result: Any) -> bool:
    """False for a pytree of tracers, shapes or axes, as JAX's own tools build and print."""
    return all(
        isinstance(leaf, np.ndarray | np.generic | jax.Array)
        and not isinstance(leaf, jax.core.Tracer)
        for leaf in jax.tree.leaves(result, is_leaf=lambda leaf: leaf is None)
    )


def describe_fit(fit: Any) -> str:
    if not holds_numbers(fit):
        return f"Fit({fit.family.name}, coef={fit.coef!r})"
    fit = jax.device_get(fit)
    if np.ndim(fit.alpha):
        return f"Fit({fit.family.name}): a batch of shape {fit.alpha.shape}, {_status(fit)}"
    coef, intercept = np.atleast_2d(fit.coef), np.atleast_1d(fit.intercept)
    size = abs(coef).max(axis=0)
    shown = np.argsort(-size, kind="stable")[: min(fit.n_nonzero, _MOST_ROWS)]
    names = [f"x{j}" if fit.feature_names is None else fit.feature_names[j] for j in shown]
    columns = ["coef"] if len(coef) == 1 else [f"coef[{k}]" for k in range(min(len(coef), 6))]
    rows = [
        ["(intercept)", *intercept[:6]],
        *([name, *coef[:6, j]] for name, j in zip(names, shown, strict=True)),
    ]
    title = f"Fit({fit.family.name}, alpha={fit.alpha:.4g}, l1_ratio={fit.l1_ratio:.4g})"
    explained = f"{fit.deviance_explained:.1%} of deviance explained"
    lines = [
        f"{title}: {_status(fit)}",
        f"{fit.n_nonzero} of {len(size)} features, {explained}",
        *table(["feature", *columns], rows),
    ]
    hidden = fit.n_nonzero - len(shown)
    return "\n".join([*lines, f"  and {hidden} smaller"] if hidden else lines)


def describe_path(path: Any) -> str:
    if not holds_numbers(path) or not path.alpha.size:
        return f"Path({path.family.name}, coef={path.coef!r})"
    path = jax.device_get(path)
    grid = path.alpha.reshape(-1, path.alpha.shape[-1]).shape
    rows = _spread(grid[0], 5)
    shown = (rows[:, None] * grid[1] + _spread(grid[1], max(_MOST_ROWS // len(rows), 3))).ravel()
    columns = (path.l1_ratio, path.alpha, path.n_nonzero, path.deviance_explained, path.gap)
    body = list(zip(*(column.ravel()[shown] for column in columns), strict=True))
    shape = " x ".join(map(str, path.alpha.shape))
    title = (
        f"Path({path.family.name}, {shape} fits of {path.coef.shape[-1]} features): {_status(path)}"
    )
    return "\n".join(
        [title, *table(["l1_ratio", "alpha", "n_nonzero", "deviance_explained", "gap"], body)]
    )


def describe_cross_validation(cv: Any) -> str:
    if not holds_numbers(cv) or cv.fold_ids.ndim > 1:
        return f"CrossValidation({cv.metric}, loss={cv.loss!r})"
    cv, rows = jax.device_get(cv), []
    for name, index in (("best", cv.best_index), ("one_se", cv.one_se_index)):
        fit = cv.path[index]
        rows.append(
            [name, fit.l1_ratio, fit.alpha, cv.loss[index], cv.loss_se[index], fit.n_nonzero]
        )
    failed, metric = np.count_nonzero(~cv.converged), "1 - auc" if cv.metric == "auc" else cv.metric
    status = f"{failed} NOT converged" if failed else "converged"
    shape = " x ".join(map(str, cv.loss.shape))
    title = (
        f"CrossValidation({cv.path.family.name}, {len(cv.fold_loss)} folds, {shape} fits): {status}"
    )
    lines = [title, *table(["", "l1_ratio", "alpha", metric, "se", "n_nonzero"], rows)]
    alphas = cv.path.alphas[cv.best_index[0]] if cv.loss.ndim == 2 else cv.path.alphas
    if 0 < cv.best.alpha == alphas.min() < alphas.max():
        lines.append("The best alpha is the smallest tried: a smaller one may do better.")
    return "\n".join(lines)


def _status(result: Any) -> str:
    failed = np.count_nonzero(~result.converged)
    verdict = (
        "converged"
        if not failed
        else f"{failed} NOT converged"
        if np.ndim(result.gap)
        else "NOT converged"
    )
    return f"{verdict}, {'largest ' if np.ndim(result.gap) else ''}gap {np.max(result.gap):.1e}"


def _spread(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isprintable() else repr(value)
    return str(value) if isinstance(value, int | np.integer) else f"{value:.4g}"
