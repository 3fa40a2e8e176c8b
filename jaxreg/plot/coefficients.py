"""Coefficients along a path."""

import numbers
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.optimize import isotonic_regression

from jaxreg.inputs.values import as_count
from jaxreg.plot.axes import LITERAL, alpha_axis, counts_on_top, given_or_new
from jaxreg.results import Fit, Path

#: The least distance between two labels, as a share of the axes' height.
_LABEL_SPACING = 0.05


def path(
    result: Path | Fit,
    /,
    *,
    against: Literal["alpha", "l1_norm", "deviance"] = "alpha",
    labels: int = 8,
    output: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each feature's coefficient, from the strongest penalty on the left to the weakest.

    Args:
        result: The path of one l1_ratio: index a path of several.
        against: The horizontal axis: alpha, the coefficients' L1 norm, or the deviance explained.
        labels: How many features to colour and name: those whose coefficients get largest.
        output: The class or response to show. By default, each feature's norm over all of them.
    """
    if not isinstance(result, Path):
        raise ValueError(f"plot.path needs a Path; got {type(result).__name__}.")
    if result.alphas.size != result.alphas.shape[-1]:
        raise ValueError("The path has several l1_ratios: draw one at a time, as in result[0].")
    order = np.argsort(-np.ravel(result.alphas), kind="stable")
    coef = np.reshape(result.coef, (len(order), -1, result.coef.shape[-1]))[order]
    choices = {
        "alpha": ("alpha", np.ravel(result.alphas)[order]),
        "l1_norm": ("L1 norm of the coefficients", abs(coef).sum(axis=(1, 2))),
        "deviance": ("deviance explained", np.ravel(result.deviance_explained)[order]),
    }
    if against not in choices:
        raise ValueError(f"against must be one of {', '.join(choices)}; got {against!r}.")
    (x_label, x), (y_label, curves) = choices[against], _curves(coef, output)
    reach = abs(curves).max(axis=1)
    used = np.argsort(-reach, kind="stable")[: np.count_nonzero(reach)]
    leading, others = np.split(used, [as_count("labels", labels, 0)])

    ax = given_or_new(ax)
    if against == "alpha":
        alpha_axis(ax, x)
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.update_datalim(np.column_stack([x, np.zeros(len(x))]))
    grey = [np.column_stack([x, curve]) for curve in curves[others]]
    ax.add_collection(LineCollection(grey, colors="0.75", linewidths=0.8))
    names = [f"x{j}" if result.feature_names is None else result.feature_names[j] for j in leading]
    colours = [
        ax.plot(x, curve, marker="o" if len(x) == 1 else "", label=name)[0].get_color()
        for curve, name in zip(curves[leading], names, strict=True)
    ]
    ax.margins(x=0.01)
    ends = curves[leading, -1]
    for name, colour, end, height in zip(names, colours, ends, _heights(ax, ends), strict=True):
        ax.annotate(
            name,
            (x[-1], end),
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            color=colour,
            arrowprops={"arrowstyle": "-", "color": colour, "lw": 0.5, "relpos": (0, 0.5)},
            **LITERAL,
        )
    counts_on_top(ax, x, np.count_nonzero(curves, axis=0), "non-zero coefficients")
    return ax


def _curves(coef: np.ndarray, output: int | None) -> tuple[str, np.ndarray]:
    """What is drawn, and its values over (features, alphas)."""
    outputs = coef.shape[1]
    if output is None:
        if outputs == 1:
            return "coefficient", coef[:, 0].T
        return f"norm of the coefficients over {outputs} outputs", np.linalg.norm(coef, axis=1).T
    if not isinstance(output, numbers.Integral) or not 0 <= output < outputs:
        raise ValueError(f"output must be a whole number from 0 to {outputs - 1}; got {output!r}.")
    return f"coefficient for output {output}", coef[:, output].T


def _heights(ax: Axes, values: np.ndarray) -> np.ndarray:
    """Heights on the axes, from 0 to 1, near `values` but far enough apart to be read."""
    low, high = ax.get_ylim()
    order = np.argsort(values)
    room = np.arange(len(values)) * min(_LABEL_SPACING, 1 / max(len(values), 1))
    # With the room that each needs taken out, the heights only have to be in order.
    packed = isotonic_regression((values[order] - low) / (high - low) - room).x
    return (packed.clip(0, 1 - room.max(initial=0)) + room)[np.argsort(order)]
