"""Why the lasso gives zeros: the constraint regions in two dimensions, and the loss on them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxreg.constrained import solve_constrained
from jaxreg.fitting import solve
from jaxreg.inputs.values import Checks, as_matrix, as_real
from jaxreg.plot.axes import LITERAL, given_or_new

#: Unit vectors all the way round. The four on the axes are among them, so corners are sharp.
_ANGLES = np.linspace(0, 2 * np.pi, 721)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def geometry(
    X: Any = None,
    y: Any = None,
    /,
    *,
    l1_ratio: Any = (1.0, 0.5, 0.0),
    budget: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the region l1_ratio·‖coef‖₁ + (1 − l1_ratio)·‖coef‖² / 2 ≤ budget for each ratio.

    Given data, also draw the least-squares fit, each region's `solve_constrained` fit, and the
    contour of the squared error that touches the region there.

    Args:
        X: Two features, or None for the regions alone.
        y: One response.
        l1_ratio: A number or a list.
        budget: One number, or one for each ratio. By default the regions meet on the axes: at 1,
            or with data at half the larger least-squares coefficient.
    """
    ratios = np.ravel(Checks().share("l1_ratio", as_real("l1_ratio", l1_ratio)))
    if (X is None) != (y is None):
        raise ValueError("geometry needs both X and y, or neither.")
    names, reach = None, 1.0
    if X is not None:
        X, names = as_matrix(X)
        centre, root = _least_squares(X, y)
        reach = abs(centre).max() / 2 or 1.0
    budgets = _budgets(budget, ratios, reach)

    ax = given_or_new(ax)
    for ratio, spend in zip(ratios, budgets, strict=True):
        edge = _boundary(ratio, spend)
        colour = ax.plot(*edge, label=f"l1_ratio = {ratio:g}")[0].get_color()
        ax.fill(*edge, color=colour, alpha=0.08)
        if X is not None:
            coef = np.asarray(solve_constrained(X, y, budget=spend, l1_ratio=ratio).coef)
            radius = np.linalg.norm(root @ (coef - centre))
            contour = centre[:, None] + radius * np.linalg.solve(root, _CIRCLE)
            ax.plot(*contour, color=colour, ls="--", lw=0.8)
            ax.plot(*coef, "o", color=colour, zorder=3)
    if X is not None:
        ax.plot(*centre, "k+", markersize=9, label="least squares")
    ax.axhline(0, color="0.8", lw=0.8, zorder=0)
    ax.axvline(0, color="0.8", lw=0.8, zorder=0)
    first, second = names or ("x0", "x1")
    ax.set_xlabel(f"coefficient of {first}", **LITERAL)
    ax.set_ylabel(f"coefficient of {second}", **LITERAL)
    ax.set_aspect("equal", adjustable="datalim")
    ax.legend(fontsize="small")
    return ax


def _least_squares(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The fit, and R such that the squared error exceeds its least by ‖R·(coef − fit)‖²."""
    if X.shape[1] != 2 or np.ndim(y) != 1:
        raise ValueError(
            f"geometry needs two features and one response; got shapes {X.shape} and {np.shape(y)}."
        )
    centre = np.asarray(solve(X, y, alpha=0).coef)
    columns = np.asarray(X.toarray() if hasattr(X, "toarray") else X, float)
    root = np.linalg.qr(columns - columns.mean(axis=0)).R
    if np.linalg.matrix_rank(root, rtol=1e-12) < 2:
        raise ValueError("The two features are collinear, or one is constant: no contour closes.")
    return centre, root


def _budgets(budget: Any, ratios: np.ndarray, reach: float) -> np.ndarray:
    if budget is None:
        return ratios * reach + (1 - ratios) * reach**2 / 2
    budgets = Checks().finite("budget", as_real("budget", budget))
    if budgets.shape not in ((), ratios.shape) or np.any(budgets <= 0):
        raise ValueError("budget must be one positive number, or one for each l1_ratio.")
    return np.broadcast_to(budgets, ratios.shape)


def _boundary(ratio: float, budget: float) -> np.ndarray:
    """Along each direction the penalty is a quadratic in the radius: take its positive root."""
    slope = ratio * abs(_CIRCLE).sum(axis=0)
    return _CIRCLE * 2 * budget / (slope + np.sqrt(slope**2 + 2 * (1 - ratio) * budget))
