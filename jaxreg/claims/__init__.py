"""Twelve things that are commonly said about penalties, each checked by autodiff and real fits.

A check is a function of a `Trial`, whose keywords hold the claim as it is commonly made. Give it
another form of the claim, and it judges that.
"""

from typing import Any

from jaxreg.claims import factors, libraries, shrinkage
from jaxreg.claims.trial import Trial
from jaxreg.claims.verdicts import Verdict, Verdicts

_CHECKS = (
    factors.half_cancels_two,
    factors.one_term_may_be_scaled,
    factors.any_multiple_has_the_same_argmin,
    libraries.paper_special_cases,
    libraries.paper_to_sklearn,
    libraries.paper_to_keras,
    libraries.keras_to_sklearn,
    factors.ridge_closed_form,
    factors.penalty_factor_rescales_alpha,
    shrinkage.limits_of_alpha,
    shrinkage.penalty_is_a_constraint,
    shrinkage.ridge_beats_least_squares,
)


def check(X: Any = None, y: Any = None, seed: int = 0) -> Verdicts:
    """Judge every claim on the standardised X and y, or on data simulated from `seed`.

    Returns:
        A list that prints as a table. Each `Verdict` has `claim`, `holds` (None if these data
        cannot decide), `evidence` and `correction`.
    """
    trial = Trial.of(X, y, seed)
    return Verdicts(judge(trial) for judge in _CHECKS)


__all__ = ["Trial", "Verdict", "Verdicts", "check", "factors", "libraries", "shrinkage"]
