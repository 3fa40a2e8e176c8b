"""Ridge in closed form: one eigendecomposition gives the whole path."""

import jax
import numpy as np

from jaxreg.arrays import Array, divide, is_traced, matmul, namespace, safe_sqrt
from jaxreg.design import DenseColumns
from jaxreg.problem import GramLoss, Problem, RowLoss

#: The largest matrix that is worth decomposing.
LARGEST = 4096


def applies(problem: Problem) -> bool:
    loss, penalty = problem.loss, problem.penalty
    if not loss.quadratic or penalty.low is not None or is_traced(penalty.l2):
        return False
    return bool(np.all(np.asarray(penalty.l2) > 0)) and is_decomposable(problem)


def is_decomposable(problem: Problem) -> bool:
    loss = problem.loss
    sparse = isinstance(loss, RowLoss) and not isinstance(loss.X.X, np.ndarray | jax.Array)
    return not sparse and min(loss.rows, loss.shape[1]) <= LARGEST


def closed_form(problem: Problem, l2: Array) -> Array:
    """Coefficients for each L2 strength. At 0 they are the least-norm least-squares ones."""
    loss = problem.loss
    gain = problem.penalty.l2**-0.5
    gram, root = smaller_gram(problem, gain)
    xp = namespace(gram, l2)
    values, vectors = xp.linalg.eigh(gram)
    noise = values[-1] * len(values) * xp.finfo(values.dtype).eps
    filters = divide(values > noise, values + l2[:, None, None])
    if isinstance(loss, GramLoss):
        target = loss.cross * gain
    else:
        assert isinstance(loss, RowLoss)
        assert root is not None
        target = loss.y * xp.sqrt(loss.weights)
        target = target if len(gram) < len(gain) else matmul(target, root)
    weights = (filters * matmul(target, vectors)).reshape(-1, len(gram))
    coef = matmul(weights, vectors.T)
    if root is not None and len(gram) < len(gain):
        coef = matmul(coef, root)
    return coef.reshape(len(l2), *loss.shape) * gain


def smaller_gram(problem: Problem, gain: Array) -> tuple[Array, Array | None]:
    """AᵀA or AAᵀ, whichever is smaller, and A where it is at hand: X·gain, with rows weighted."""
    loss, features = problem.loss, problem.loss.shape[1]
    if isinstance(loss, GramLoss):
        return loss.gram * gain * gain[:, None], None
    assert isinstance(loss, RowLoss)
    columns = loss.X.take(np.arange(features), features, loss.rows)
    assert isinstance(columns, DenseColumns)
    root = columns.values * gain
    root *= safe_sqrt(loss.weights)[:, None]
    return matmul(root, root.T) if loss.rows < features else matmul(root.T, root), root
