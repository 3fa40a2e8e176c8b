"""The parts that the pictures have in common."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

#: Shows a user's text as it is: matplotlib would read what lies between two $ as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_COUNTS_SHOWN = 8


def given_or_new(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def alpha_axis(ax: Axes, alphas: np.ndarray) -> None:
    """A logarithmic axis on which the penalty weakens to the right, with room for an alpha of 0."""
    if alphas.all():
        ax.set_xscale("log")
    elif alphas.any():
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min(), linscale=0.3)
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("alpha")


def counts_on_top(ax: Axes, x: np.ndarray, counts: np.ndarray, label: str) -> None:
    """Give the count at grid points that lie about evenly across the picture."""
    scale = ax.xaxis.get_transform()
    position = scale.transform(x)
    marks, step = np.linspace(position.min(), position.max(), _COUNTS_SHOWN, retstep=True)
    nearest = abs(position - marks[:, None]).argmin(axis=1)
    shown = [nearest[0]]
    for index in nearest[1:]:
        if position[index] - position[shown[-1]] > step / 2:
            shown.append(index)
    # A strip of no height, since `secondary_xaxis` does not follow a symlog scale.
    top = ax.inset_axes((0, 1, 1, 1e-10), frame_on=False, yticks=[], navigate=False)
    top.set_xscale("function", functions=(scale.transform, scale.inverted().transform))
    top.set_xticks(x[shown], [str(count) for count in counts[shown]])
    top.xaxis.set(ticks_position="top", label_position="top", label_text=label)
    top.set_xlim(ax.get_xlim())
    ax.callbacks.connect("xlim_changed", lambda ax: top.set_xlim(ax.get_xlim()))
