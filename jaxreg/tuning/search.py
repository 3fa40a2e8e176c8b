"""`tune`: its input checks, and the descent."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Unpack

import jax
import numpy as np

from jaxreg.arrays import Array, concrete_float64, deliver, is_traced
from jaxreg.diagnosis import warn_unless_converged
from jaxreg.errors import ConvergenceWarning, depth_of_caller, needs_extra
from jaxreg.fitting import as_one
from jaxreg.inputs import Checks, Options, read
from jaxreg.inputs.values import as_count
from jaxreg.meshes import on_any_mesh
from jaxreg.metrics import get_metric
from jaxreg.model import Model
from jaxreg.problem import scaling
from jaxreg.progress import progress
from jaxreg.tuning.held_out import HeldOutLoss, Score, reweighted
from jaxreg.tuning.result import Tuning
from jaxreg.tuning.space import Point, Position, Space, read_over
from jaxreg.tuning.splits import FITS, fold_splits, validation_split
from jaxreg.tuning.start import find_start, leave_plateau

_LEARNING_RATE = 0.3
#: By default there are this many steps, unless `_PATIENCE` in a row move the loss by less than
#: the share `_SETTLED`.
_STEPS = 40
_PATIENCE = 6
_SETTLED = 2e-4
#: No coordinate strays further from its start, which keeps every strength finite and positive.
_REACH = 30.0


@on_any_mesh
def tune(
    X: Any,
    y: Any,
    /,
    *,
    validation: tuple[Any, ...] | None = None,
    folds: Any = None,
    over: Any = ("alpha", "l1_ratio"),
    alpha: Any = None,
    l1_ratio: Any = None,
    optimizer: Any = None,
    steps: int | None = None,
    metric: Any = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> Tuning:
    """Choose `solve`'s penalties by gradient descent on held-out loss. The options are `solve`'s.

    With coef(θ) the fit at penalties θ, and H the Hessian of its objective F on the support,

        d loss / dθ = −(∂ loss / ∂coef) · H⁻¹ · ∂²F / ∂coef ∂θ

    The optimiser sees the logarithms of the strengths, and the loss as a share of its start.

    Args:
        validation: Held-out (X, y), or (X, y, {"sample_weight": ..., "offset": ...}).
        folds: Instead of `validation`, as in `cross_validate`. With neither, 10 folds.
        over: What to tune, among "alpha", "l1_ratio" and "penalty_factor". There is a factor for
            each feature, or each of `feature_groups`; one given as 0 stays 0.
        alpha: Its start if it is tuned, and otherwise its value. By default a scan chooses it.
        l1_ratio: Likewise, but 1 by default if it is not tuned.
        optimizer: An optax optimiser. By default Adam, with a rate that decays from 0.3 to 0.
        steps: How many updates to make. By default 40, or fewer once the loss has settled.
        metric: "mse", "deviance", "mae" or a JAX function, as in `cross_validate`.
        seed: Seeds the shuffle into folds.
    """
    if is_traced(X, y, validation, alpha, l1_ratio, options):
        raise ValueError("tune needs concrete input. In a trace, differentiate solve yourself.")
    if validation is not None and folds is not None:
        raise ValueError("Give validation or folds, not both.")
    over, may_settle = read_over(over), steps is None
    steps = _STEPS if steps is None else as_count("steps", steps, 0)
    optimizer = _read_optimizer(optimizer, steps)
    with concrete_float64():
        request = read(X, y, options, traced=False)
        data, settings = request.data, request.settings
        alpha, l1_ratio = _read_start(alpha, l1_ratio, over)
        if request.relax:
            raise ValueError("A relaxed fit has no gradient in the penalty: use cross_validate.")
        name, score = get_metric(metric, data, _is_weighted(options, validation))
        if isinstance(metric, str) and metric in ("misclassification", "auc"):
            raise ValueError(f"metric={name!r} has no gradient: use cross_validate.")

        summary = scaling.summarise(data, scaling.wants_gram(data, FITS))
        model = Model.of(request, FITS, summary)
        if validation is None:
            splits = fold_splits(request, summary, 10 if folds is None else folds, seed)
        else:
            splits = [validation_split(model, y, validation)]
        loss = HeldOutLoss(splits, score)
        start, scored = find_start(model, loss, alpha, l1_ratio)
        if not np.isfinite(scored.loss):
            raise ValueError(f"The held-out {name} is {scored.loss} at the start.")

        groups = np.arange(data.X.shape[1]) if data.groups is None else data.groups
        visits = _descend(loss, Space(over, start, groups), scored, optimizer, steps)
        points, losses, gaps = zip(*(_until_settled(visits) if may_settle else visits), strict=True)
        best = int(np.nanargmin(losses))
        alpha, l1_ratio = (np.full((1, 1), value) for value in points[best][:2])
        fit = reweighted(model, points[best]).fit(alpha, l1_ratio)[0, 0]

    history: dict[str, Array] = {
        "alpha": np.array([p.alpha for p in points]),
        "l1_ratio": np.array([p.l1_ratio for p in points]),
    }
    if "penalty_factor" in over:
        history["penalty_factor"] = data.factor * np.array([p.multiple for p in points])
    params = {key: values[best] for key, values in history.items()}
    history["loss"] = np.array(losses)
    if not warn_unless_converged(fit, settings.max_iter):
        _warn_of_steps(np.array(gaps), losses[-1], settings.tol)
    converged = fit.converged & (max(gaps) <= settings.tol)
    return deliver(Tuning(fit, params, history["loss"][best], history, converged, name))


class _Visit(NamedTuple):
    point: Point
    loss: float
    #: The largest among the fits behind `loss`.
    gap: float


def _descend(
    loss: HeldOutLoss, space: Space, score: Score, optimizer: Any, steps: int
) -> Iterator[_Visit]:
    origin = position = space.position(space.start)
    state, unit = optimizer.init(position), abs(score.loss) or 1.0
    for _ in progress(range(steps + 1), "tuning"):
        point = space.point(position)
        score = loss(point, score, with_slopes=True)
        yield _Visit(point, score.loss, score.gap)
        if not np.isfinite(score.loss):
            return
        if not score.slopes.any() and point.l1_ratio > 0:
            # With every coefficient zero the loss is flat, and no optimiser would ever leave.
            origin = position = space.position(leave_plateau(loss, space, point, score))
            continue
        gradient = space.gradient(point, score.slopes / unit)
        moves, state = _update(optimizer, gradient, state, position, score.loss / unit)
        position = {
            name: np.clip(
                position[name] + np.asarray(move), origin[name] - _REACH, origin[name] + _REACH
            )
            for name, move in moves.items()
        }


def _until_settled(visits: Iterator[_Visit]) -> Iterator[_Visit]:
    losses = []
    for visit in visits:
        yield visit
        losses.append(visit.loss)
        recent = losses[-_PATIENCE - 1 :]
        if len(recent) > _PATIENCE and np.ptp(recent) <= _SETTLED * abs(min(recent)):
            return


@functools.partial(jax.jit, static_argnames="optimizer")
def _update(
    optimizer: Any, gradient: Position, state: Any, position: Position, value: float
) -> tuple[Position, Any]:
    import optax

    def no_line_search(*args: Any, **kwargs: Any) -> None:
        raise ValueError("optimizer cannot use a line search: try optax.lbfgs(linesearch=None).")

    update = optax.with_extra_args_support(optimizer).update
    return update(gradient, state, position, value=value, grad=gradient, value_fn=no_line_search)


def _read_optimizer(optimizer: Any, steps: int) -> Any:
    if optimizer is None:
        return _default_optimizer(steps)
    if not all(callable(getattr(optimizer, name, None)) for name in ("init", "update")):
        raise ValueError(f"optimizer must be one such as optax.adam(0.1); got {optimizer!r}.")
    return optimizer


@functools.cache  # The same object each time, so that its update is compiled once.
def _default_optimizer(steps: int) -> Any:
    with needs_extra("optax"):
        import optax

    # Little momentum and a short memory: the loss has kinks, and flattens by orders of magnitude.
    return optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, max(steps, 1)), b1=0.5, b2=0.9)


def _read_start(
    alpha: Any, l1_ratio: Any, over: frozenset[str]
) -> tuple[float | None, float | None]:
    checks = Checks()
    if alpha is not None:
        alpha = checks.finite("alpha", as_one("alpha", alpha)).item()
        checks.require(alpha > 0, "alpha must be positive: at 0 there is no penalty to tune")
    if l1_ratio is None:
        return alpha, None if "l1_ratio" in over else 1.0
    l1_ratio = checks.share("l1_ratio", as_one("l1_ratio", l1_ratio)).item()
    # At either end one strength is 0, whose logarithm could never move.
    return alpha, {0: 0.01, 1: 0.99}.get(l1_ratio, l1_ratio) if "l1_ratio" in over else l1_ratio


def _is_weighted(options: Options, validation: Any) -> bool:
    """Whether the held-out rows have weights, for a metric of the user's to be given."""
    if validation is None:
        return options.get("sample_weight") is not None
    extras = validation[-1] if isinstance(validation, tuple | list) and validation else None
    return isinstance(extras, dict) and extras.get("sample_weight") is not None


def _warn_of_steps(gaps: np.ndarray, last_loss: float, tol: float) -> None:
    if failed := np.count_nonzero(gaps > tol):
        message = (
            f"At {failed} of {len(gaps)} steps, a fit did not converge: raise max_iter or tol."
            f" The largest gap is {gaps.max():.2e}, against tol={tol:g}."
        )
    elif not np.isfinite(last_loss):
        message = (
            f"tune stopped at step {len(gaps) - 1}, where the held-out loss is {last_loss}:"
            " lower the learning rate."
        )
    else:
        return
    warnings.warn(message, ConvergenceWarning, stacklevel=depth_of_caller())
