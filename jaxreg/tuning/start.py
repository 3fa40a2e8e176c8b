"""Where the descent starts: held-out loss has local minima, so a coarse scan picks the basin."""

from collections.abc import Iterable, Iterator

import numpy as np

from jaxreg.grids import read_grid
from jaxreg.model import Model
from jaxreg.progress import progress
from jaxreg.tuning.held_out import HeldOutLoss, Score
from jaxreg.tuning.space import Point, Space

#: L2 strengths per unit of L1 strength, at unit scale: from nearly ridge to nearly the lasso.
_ODDS = np.array([300, 10, 0.3, 0.003])
#: Each alpha of a scan is this share of the one before.
_SHRINK = 0.5
#: Shares of the loss: a rise that ends a scan, and the gain that keeps one going at its end.
_OVERFIT = 0.05
_LEAST_GAIN = 1e-3
_MOST_POINTS = 60
#: The L1 strengths to try, as shares of that at which the first coefficient enters.
_OFF_PLATEAU = 0.9 * _SHRINK ** np.arange(8)


def find_start(
    model: Model, loss: HeldOutLoss, alpha: float | None, l1_ratio: float | None
) -> tuple[Point, Score]:
    """Choose whichever of `alpha` and `l1_ratio` is None."""
    ratios = _ratios(model) if l1_ratio is None else [l1_ratio]
    if alpha is None:
        return _best(_best(_scan(model, loss, ratio)) for ratio in progress(ratios, "start"))
    points = (Point(alpha, ratio, np.ones(model.data.X.shape[1])) for ratio in ratios)
    return _best((point, loss(point, None, with_slopes=False)) for point in points)


def leave_plateau(loss: HeldOutLoss, space: Space, point: Point, score: Score) -> Point:
    """The best of a few weaker penalties, from a `point` at which every coefficient is zero."""
    edge, scanned = min(loss.largest_alpha(point) / point.alpha, 1), []
    for share in edge * _OFF_PLATEAU:
        weaker = space.weakened(point, share)
        score = loss(weaker, score, with_slopes=False)
        scanned.append((weaker, score))
    return _best(scanned)[0]


def _scan(model: Model, loss: HeldOutLoss, ratio: float) -> Iterator[tuple[Point, Score]]:
    """Walk down the range of `path`'s grid, and on while there may be more to gain."""
    top, bottom = read_grid(ratio, 2, None).on(model)[1][0]
    # Columns in small units enter long after those in large ones, with the loss level in between.
    l1, _ = _factors(model)
    deepest, multiple = bottom * l1.min() / l1.max(), np.ones(model.data.X.shape[1])
    score, least = None, np.inf
    for alpha in top * _SHRINK ** np.arange(_MOST_POINTS):
        point = Point(float(alpha), ratio, multiple)
        score = loss(point, score, with_slopes=False)
        yield point, score
        margin = np.inf if alpha > bottom else _OVERFIT if alpha > deepest else -_LEAST_GAIN
        if not score.loss - least < margin * (abs(score.loss) or 1):
            return
        least = min(least, score.loss)


def _best(scanned: Iterable[tuple[Point, Score]]) -> tuple[Point, Score]:
    return min(scanned, key=lambda pair: np.nan_to_num(pair[1].loss, nan=np.inf))


def _ratios(model: Model) -> list[float]:
    """What an l1_ratio does depends on the units of X and y, so these are spread at unit scale."""
    l1, l2 = _factors(model)
    return (1 / (1 + np.median(l1 / l2) * _ODDS)).tolist()


def _factors(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The L1 and L2 factors of the penalised features, at unit scale."""
    penalty = model.scaled.problem.penalty
    l1, l2 = np.asarray(penalty.l1), np.asarray(penalty.l2)
    return (l1[l2 > 0], l2[l2 > 0]) if l2.any() else (np.ones(1), np.ones(1))
