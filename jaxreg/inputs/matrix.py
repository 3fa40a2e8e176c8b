"""The checks that concern X as a whole: the size of the job, and its values."""

import numpy as np

from jaxreg.arrays import Array, detach, is_traced, namespace
from jaxreg.inputs.values import Checks, describe_non_finite
from jaxreg.problem.data import Data
from jaxreg.problem.scaling import Summary

_MOST_FITS = 10**6
_MOST_GIB = 16


def check_size(fits: int, data: Data) -> None:
    per_fit = len(data.y) * data.X.shape[1]
    gib = fits * per_fit * np.dtype(float).itemsize / 2**30
    if fits > _MOST_FITS or gib > _MOST_GIB:
        raise ValueError(
            f"The result would have {fits:,} fits of {per_fit:,} coefficients ({gib:,.1f} GiB)."
            f" The limits are {_MOST_FITS:,} fits and {_MOST_GIB} GiB: ask for fewer alphas."
        )


def check_moments(data: Data, summary: Summary) -> Array | bool:
    """Check X's values by their moments, which any NaN or infinity spoils."""
    moments, checks = detach(summary.moments), Checks(data.valid)
    xp = namespace(moments, summary.design.origin)
    square = moments.square.diagonal() if moments.square.ndim == 2 else moments.square
    finite = xp.isfinite(square)
    if not is_traced(finite) and not finite.all():
        raise ValueError(describe_non_finite(data.X, data.feature_names, ~finite) + ".")
    checks.require(finite, "X contains NaN or infinity")
    # A column whose squares underflow would otherwise pass for a constant one.
    level = xp.minimum(xp.abs(moments.mean) + xp.abs(summary.design.origin), 1)
    checks.squarable("X", xp.where(square > 0, 1, level)[None])
    return checks.valid
