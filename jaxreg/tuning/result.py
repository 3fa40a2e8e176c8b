"""What `tune` returns."""

import jax
import numpy as np

from jaxreg import tables
from jaxreg.arrays import Array, pytree, static
from jaxreg.results import Fit


@pytree
class Tuning:
    """The penalties with the least held-out loss that a descent visited, and their fit."""

    #: The fit on all of X and y.
    fit: Fit
    #: Keywords for `solve`: alpha, l1_ratio and, if it was tuned, penalty_factor.
    params: dict[str, Array]
    #: The held-out loss at `params`.
    loss: Array
    #: "loss" and each of `params`, over a leading axis: the start, and then every step.
    history: dict[str, Array]
    #: Whether `fit` converged, and the fits behind every loss in `history`.
    converged: Array
    metric: str = static()

    def __repr__(self) -> str:
        if not tables.holds_numbers(self) or self.loss.ndim:
            return f"Tuning({self.metric}, params={self.params!r})"
        history = jax.device_get(self.history)
        last, best = len(history["loss"]) - 1, np.nanargmin(history["loss"])
        rows = [
            [name, step, *(history[key][step] for key in ("l1_ratio", "alpha", "loss"))]
            for name, step in (("start", 0), ("best", best), ("last", last))
        ]
        status = "fits converged" if self.converged else "fits NOT converged"
        used = f"{self.fit.n_nonzero} of {self.fit.coef.shape[-1]} features"
        if "penalty_factor" in history:
            factor = history["penalty_factor"][best]
            used += f", penalty_factor from {factor.min():.3g} to {factor.max():.3g}"
        table = tables.table(["", "step", "l1_ratio", "alpha", self.metric], rows)
        return "\n".join([f"Tuning({self.fit.family.name}, {last} steps): {status}", used, *table])
