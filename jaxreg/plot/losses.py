"""Held-out loss over a grid."""

import numpy as np
from matplotlib.axes import Axes

from jaxreg.cross_validation import CrossValidation
from jaxreg.plot.axes import LITERAL, alpha_axis, counts_on_top, given_or_new

_METRICS = {"mse": "mean squared error", "mae": "mean absolute error", "auc": "1 − AUC"}
_MOST_BARS = 35


def cross_validation(result: CrossValidation, /, *, ax: Axes | None = None) -> Axes:
    """Draw the loss at every l1_ratio, with bars of one standard error and both chosen alphas.

    The best ratio is drawn boldest, and the counts on top are those of its path.
    """
    if not isinstance(result, CrossValidation):
        raise ValueError(
            f"plot.cross_validation needs a CrossValidation; got {type(result).__name__}."
        )
    path = result.path
    alphas, ratios, counts, loss, error = np.atleast_2d(
        path.alphas, path.l1_ratio, path.n_nonzero, result.loss, result.loss_se
    )
    best_row = result.best_index[0] if result.loss.ndim == 2 else 0

    ax = given_or_new(ax)
    alpha_axis(ax, alphas)
    for row, order in enumerate(np.argsort(-alphas, axis=1)):
        is_best = row == best_row
        bars = ax.errorbar(
            alphas[row, order],
            loss[row, order],
            error[row, order],
            errorevery=-(-len(order) // _MOST_BARS),
            marker="o" if len(order) <= _MOST_BARS else "",
            markersize=3,
            linewidth=2 if is_best else 1,
            elinewidth=0.8,
            zorder=3 if is_best else 2,
            label=f"l1_ratio = {ratios[row, 0]:g}",
        )
        bars.lines[2][0].set_alpha(0.7 if is_best else 0.25)
    for name, fit, style in ("best", result.best, "--"), ("one_se", result.one_se, ":"):
        alpha = float(fit.alpha)
        ax.axvline(alpha, color="0.2", ls=style, lw=1, label=f"{name}: alpha = {alpha:.3g}")
    ax.set_ylabel(f"held-out {_METRICS.get(result.metric, result.metric)}", **LITERAL)
    ax.legend(fontsize="small", framealpha=1)
    which = f" at l1_ratio = {ratios[best_row, 0]:g}" if len(ratios) > 1 else ""
    counts_on_top(ax, alphas[best_row], counts[best_row], f"non-zero coefficients{which}")
    return ax
