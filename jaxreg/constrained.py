"""`solve_constrained`: the alpha at which the penalised fit spends exactly a given budget."""

import dataclasses
from typing import Any, NamedTuple, Unpack

import jax
import numpy as np

from jaxreg.arrays import Array, deliver, detach, divide, is_traced, namespace, precision_of
from jaxreg.diagnosis import warn_unless_converged
from jaxreg.fitting import as_one
from jaxreg.grids import largest_alpha
from jaxreg.inputs import Checks, Options, read
from jaxreg.meshes import on_any_mesh
from jaxreg.model import Model, lanes_of
from jaxreg.results import Fit
from jaxreg.rules import Differentiate, with_rule
from jaxreg.schedule import Solution

_MOST_FITS = 100
#: Alpha falls by this factor until the budget is overspent, and after `_MOST_DESCENTS` to zero.
_DESCENT = 8
_MOST_DESCENTS = 7


class _Question(NamedTuple):
    model: Model
    l1_ratio: Array
    budget: Array
    #: An alpha that keeps within the budget.
    ceiling: Array


class _Bracket(NamedTuple):
    """An alpha that overspends (−1 while none is known) and one that does not."""

    low: Array
    low_excess: Array
    high: Array
    high_excess: Array
    #: The excess at `high` before any fading, and the fit there.
    spent: Array
    coef: Array
    was_over: Array
    fits: Array


@on_any_mesh
def solve_constrained(
    X: Any, y: Any, /, *, budget: Any, l1_ratio: Any = 1.0, **options: Unpack[Options]
) -> Fit:
    """The fit with least loss whose penalty sum is at most `budget`. The options are `solve`'s.

    The sum is Σ f·(l1_ratio·|coef| + (1 − l1_ratio)·coef² / 2): the L1 norm for the lasso, and
    half the squared L2 norm for ridge. `solve` at the result's `alpha` gives the same fit; that
    alpha is 0 if the constraint is slack.
    """
    inputs = (X, y, budget, l1_ratio, options)
    with precision_of(inputs):
        request, checks = read(X, y, options, is_traced(inputs)), Checks()
        budget = checks.non_negative("budget", as_one("budget", budget))
        l1_ratio = checks.share("l1_ratio", as_one("l1_ratio", l1_ratio))
        if request.relax:
            raise ValueError("relax=True would overspend the budget: refit the result with solve.")
        model = Model.of(request, lanes=1)
        ceiling = _ceiling(*detach((model, l1_ratio, budget)), checks)
        # The gap bounds the objective; the penalty sum needs every digit of the coefficients.
        settings = dataclasses.replace(
            model.settings, tol=0.0, max_iter=model.settings.max_iter * checks.valid
        )
        question = _Question(
            dataclasses.replace(model, settings=settings), l1_ratio, budget, ceiling
        )
        alpha, coef = _multiplier(question)
        model = dataclasses.replace(model, start=detach(coef))
        fit = model.fit(alpha, l1_ratio, checks.valid, exact=True)[0, 0]
    warn_unless_converged(fit, request.settings.max_iter)
    return deliver(fit)


def _ceiling(model: Model, l1_ratio: Array, budget: Array, checks: Checks) -> Array:
    coef, dual, loss = model.baseline()
    spare = budget - _spending(model, l1_ratio, coef)
    checks.require(
        spare >= -1e-12 * budget, "budget is less than the bounds force the fit to spend"
    )
    checks.require(
        (spare > 0) | (l1_ratio > 0),
        "budget leaves nothing to spend, which ridge meets at no finite alpha",
    )
    # The fit's objective is at most the baseline's, so alpha·spending ≤ the baseline's loss.
    loss = loss * model.scaled.units.response_scale**2
    bound, xp = divide(loss, spare, np.inf), namespace(loss, spare, l1_ratio)
    return xp.where(
        l1_ratio > 0, xp.minimum(bound, largest_alpha(model, l1_ratio, coef, dual)), bound
    )


def _spending(model: Model, l1_ratio: Array, coef: Array) -> Array:
    penalty = model.scaled.problem.penalty.scaled(l1_ratio, 1 - l1_ratio)
    return penalty.value(coef) * model.scaled.units.response_scale**2


def _excess(question: _Question, alpha: Array, start: Array) -> tuple[Array, Solution]:
    model, l1_ratio, budget, _ = question
    lanes = lanes_of(alpha, l1_ratio)
    solution = model.solve(lanes, start, model.settings)
    return _spending(model, l1_ratio, solution.coef[0, 0]) - budget, solution


def _multiplier(question: _Question) -> tuple[Array, Array]:
    """The constraint's Lagrange multiplier, and the unit-scale fit there, as a warm start."""

    def rule(question: _Question, differentiate: Differentiate[_Question]) -> tuple[Any, Any]:
        alpha, coef = _multiplier(question)
        drift, _ = differentiate(lambda question: (_excess(question, alpha, coef)[0], None))
        _, slope = jax.jvp(
            lambda alpha: _excess(question, alpha, coef)[0], (alpha,), (1 + 0 * alpha,)
        )
        return (alpha, coef), (divide(drift * (alpha > 0), -slope), 0 * coef)

    return with_rule(_search, rule, question)


def _search(question: _Question) -> tuple[Array, Array]:
    """Descend until the budget is overspent, then close in by false position (Illinois)."""
    xp, budget = namespace(question) if is_traced(question) else np, question.budget
    precision = xp.finfo(xp.result_type(float)).eps ** 0.7

    def unfinished(state: _Bracket) -> Array:
        # Below this alpha, the loss is within rounding of its infimum.
        slack = state.high <= precision * question.ceiling
        pinched = state.high - state.low <= precision * state.high
        found = pinched | (state.spent >= -precision * budget)
        return ((state.fits == 0) | (~slack & ~found & (state.fits < _MOST_FITS))).all()

    def narrow(state: _Bracket) -> _Bracket:
        descent = xp.where(state.fits <= _MOST_DESCENTS, state.high / _DESCENT, 0)
        share = divide(state.low_excess, state.low_excess - state.high_excess)
        alpha = xp.where(state.low < 0, descent, state.low + share * (state.high - state.low))
        alpha = xp.where(state.fits == 0, question.ceiling, alpha)
        excess, solution = _excess(question, alpha, state.coef)
        # With no optimum at alpha = 0, the spending is infinite: go on descending.
        excess = xp.where(solution.exists, excess, -state.high_excess / (_DESCENT - 1))
        over = ((excess > precision * budget) | ~solution.exists) & (state.fits > 0)
        # An end that stays put twice counts for half, or it would hold the other back.
        fade = xp.where(over == state.was_over, 0.5, 1)
        return _Bracket(
            low=xp.where(over, alpha, state.low),
            low_excess=xp.where(over, excess, fade * state.low_excess),
            high=xp.where(over, state.high, alpha),
            high_excess=xp.where(over, fade * state.high_excess, excess),
            spent=xp.where(over, state.spent, excess),
            coef=xp.where(over, state.coef, solution.coef[0, 0]),
            was_over=over,
            fits=state.fits + 1,
        )

    zero, start = xp.zeros((1, 1)), xp.asarray(question.model.start)
    state = _Bracket(zero - 1, zero, zero, zero, zero, start, zero > 0, xp.zeros((), int))
    if is_traced(question):
        state = jax.lax.while_loop(unfinished, narrow, state)
    else:
        while unfinished(state):
            state = narrow(state)
    return state.high, state.coef
