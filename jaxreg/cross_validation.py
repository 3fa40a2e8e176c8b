"""`cross_validate` and its result."""

from typing import Any, NamedTuple, Unpack

import jax
import numpy as np

from jaxreg import tables
from jaxreg.arrays import (
    Array,
    deliver,
    detach,
    divide,
    is_traced,
    namespace,
    precision_of,
    pytree,
    safe_sqrt,
    segment_sum,
    static,
)
from jaxreg.diagnosis import warn_unless_converged
from jaxreg.folds import assign_folds, model_without
from jaxreg.grids import Grid, read_grid
from jaxreg.inputs import Options, read
from jaxreg.inputs.matrix import check_size
from jaxreg.inputs.options import Request
from jaxreg.meshes import on_any_mesh
from jaxreg.metrics import Metric, get_metric
from jaxreg.model import Model
from jaxreg.problem import scaling
from jaxreg.problem.data import Data
from jaxreg.progress import progress
from jaxreg.results import Fit, Path

#: An automatic grid grows by a third of its length at a time, at most this often.
_MOST_EXTENSIONS = 3


@pytree
class CrossValidation:
    """Held-out losses over a grid, and the fits on all rows that they choose."""

    #: The mean over folds, weighted by their weight, and its standard error.
    loss: Array
    loss_se: Array
    #: Shape (folds, *grid), in the order of the sorted fold ids.
    fold_loss: Array
    fold_ids: Array
    #: Over the grid: whether the fit on all rows converged, and that of every fold.
    converged: Array
    path: Path
    metric: str = static()

    @property
    def best_index(self) -> Any:
        """Where `loss` is least: an index into `loss` and `path`."""
        return self._index(self._least())

    @property
    def one_se_index(self) -> Any:
        """The largest alpha, at the best ratio, within one standard error of the least loss."""
        loss, error, alphas = (
            field.ravel() for field in detach((self.loss, self.loss_se, self.path.alphas))
        )
        best, xp = self._least(), namespace(loss, alphas)
        row = xp.arange(loss.size) // self.loss.shape[-1]
        close = (row == best // self.loss.shape[-1]) & (loss <= (loss + error)[best])
        return self._index(xp.where(close, alphas, -1).argmax())

    @property
    def best(self) -> Fit:
        return self.path[self.best_index]

    @property
    def one_se(self) -> Fit:
        return self.path[self.one_se_index]

    def __repr__(self) -> str:
        return tables.describe_cross_validation(self)

    def _least(self) -> Array:
        """The flat position of the least loss; among equals, that of the largest alpha."""
        loss, alphas = detach((self.loss, self.path.alphas))
        xp = namespace(loss, alphas)
        return xp.where(loss == xp.nanmin(loss), alphas, -1).argmax()

    def _index(self, position: Array) -> Any:
        place = position if is_traced(position) else int(position)
        return place if self.loss.ndim == 1 else divmod(place, self.loss.shape[-1])


@on_any_mesh
def cross_validate(
    X: Any,
    y: Any,
    /,
    *,
    l1_ratio: Any = 1.0,
    alphas: Any = 100,
    alpha_min_ratio: float | None = None,
    folds: Any = 10,
    metric: Any = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> CrossValidation:
    """Score `path`'s grid on held-out folds. The grid is `path`'s, and the options `solve`'s.

    Each fold is centred and scaled by its own training rows. While the least loss lies at the
    small end of an automatic grid, the grid is extended, to at most twice its length.

    Args:
        folds: A count, for a shuffle that is stratified for classes, or one fold id per row.
        metric: "mse" (the gaussian default), "deviance" (the default otherwise), "mae",
            "misclassification", "auc" (as 1 − AUC), or a function of (y, prediction) for which
            lower is better. It also gets `sample_weight=` if there are weights.
        seed: Seeds the shuffle.
    """
    inputs = (X, y, l1_ratio, alphas, alpha_min_ratio, options)
    with precision_of(inputs):
        request = read(X, y, options, is_traced(inputs))
        grid = read_grid(l1_ratio, alphas, alpha_min_ratio)
        name, score = get_metric(metric, request.data, options.get("sample_weight") is not None)
        fold_ids = assign_folds(folds, request.data, seed)
        result = _search(request, grid, fold_ids, name, score)
    warn_unless_converged(result.path, request.settings.max_iter)
    return deliver(result)


def held_out_loss(fits: Fit, data: Data, rows: np.ndarray, metric: Metric) -> Array:
    """Score fits on some rows of the data."""
    eta = fits.predictor(data.X[rows]) + (0 if data.offset is None else data.offset[:, rows])
    weights = data.weights[rows]
    eta = data.family.tamed(eta, weights)
    return metric(data.family, data.y[:, rows], eta, weights)


class _Scored(NamedTuple):
    """The fits on all rows, and the folds' results, all over (ratios, alphas) first."""

    path: Path
    fold_loss: Array
    fold_converged: Array


def _search(
    request: Request, grid: Grid, fold_ids: np.ndarray, name: str, metric: Metric
) -> CrossValidation:
    data, (folds, fold_index) = request.data, np.unique(fold_ids, return_inverse=True)
    check_size(grid.size, data)
    summary = scaling.summarise(data, scaling.wants_gram(data, grid.size * len(folds)))
    model, alphas = grid.on(Model.of(request, grid.size, summary))
    shares = segment_sum(data.weights, fold_index, len(folds)) / data.weights.sum()

    def score(alphas: Array) -> _Scored:
        losses, converged, warned = [], [], False
        for fold in progress(folds.tolist(), "folds"):
            held_out = fold_ids == fold
            training = model_without(held_out, fold, request, summary, grid.size)
            fits = training.fit(alphas, grid.l1_ratio, grid.valid)
            losses.append(held_out_loss(fits, data, np.flatnonzero(held_out), metric))
            converged.append(fits.converged)
            prefix = f"In fold {fold}: "
            warned = warned or warn_unless_converged(fits, request.settings.max_iter, prefix)
        path, xp = model.fit(alphas, grid.l1_ratio, grid.valid), namespace(losses, converged)
        return _Scored(path, xp.stack(losses, axis=-1), xp.stack(converged, axis=-1))

    def result_of(scored: _Scored) -> CrossValidation:
        path, fold_loss, converged = grid.shaped(scored)
        by_fold = namespace(fold_loss).moveaxis(fold_loss, -1, 0)
        converged = converged.all(axis=-1) & path.converged
        loss, error = _mean_and_error(fold_loss, shares)
        return CrossValidation(loss, error, by_fold, fold_ids, converged, path, name)

    scored = score(alphas)
    for _ in range(_MOST_EXTENSIONS if grid.is_extensible else 0):
        least = result_of(scored)._least()
        if is_traced(least) or (least + 1) % scored.path.alphas.shape[1]:
            break
        more = score(grid.beyond(scored.path.alphas))
        scored = jax.tree.map(lambda *parts: namespace(parts).concatenate(parts, 1), scored, more)
    return result_of(scored)


def _mean_and_error(fold_loss: Array, shares: Array) -> tuple[Array, Array]:
    """Over the last axis, with each fold counting for its share of the weight."""
    counted = namespace(fold_loss, shares).where(shares > 0, fold_loss, 0)
    mean = (counted * shares).sum(axis=-1)
    variance = ((counted - mean[..., None]) ** 2 * shares).sum(axis=-1)
    return mean, safe_sqrt(divide(variance, (shares > 0).sum() - 1))
