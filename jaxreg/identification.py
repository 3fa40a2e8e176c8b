"""`identify`: which elastic net a function is, read off its gradients."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg import objectives
from jaxreg.arrays import Array, concrete_float64, is_traced
from jaxreg.families import Family
from jaxreg.inputs import read
from jaxreg.problem.data import Data

_PROBES = 24
#: The misfit that rounding can explain, as a share of the terms that were summed.
_FLOAT64_MISFIT, _FLOAT32_MISFIT = 1e-10, 3e-6


class Identity(NamedTuple):
    """The function is `scale` times `solve`'s objective at these values, plus a constant."""

    alpha: float
    l1_ratio: float
    scale: float


def identify(
    objective: Callable[[jax.Array], Any], X: Any, y: Any, /, *, family: str | Family = "gaussian"
) -> Identity:
    """Find the (alpha, l1_ratio) at which `solve`, with no intercept, minimises `objective(coef)`.

    Away from zero, the gradient of an elastic net is k·∇(mean loss) + u·sign(w) + v·w. That is
    linear in (k, u, v), so least squares finds them from the gradients at a few points, of sizes
    many decades apart. The gradients and the values there must then agree to rounding error.

    Args:
        objective: A function of the coefficients alone, which JAX can trace.
        X, y: The data that it closes over.

    Raises:
        ValueError: If it is no elastic net of this family on these data, or they cannot tell.

    Example:
        >>> X, y = np.array([[1.0], [2], [3], [4]]), np.array([1.0, 3, 2, 5])
        >>> found = identify(lambda w: jnp.sum((y - X @ w) ** 2) + jnp.sum(w**2), X, y)
        >>> [round(value, 6) for value in found]
        [0.25, 0.0, 8.0]
    """
    if not callable(objective):
        raise ValueError(f"objective must be a function of the coefficients; got {objective!r}.")
    if is_traced(X, y):
        raise ValueError("identify needs concrete X and y: call it outside jit, vmap and grad.")
    with concrete_float64():
        loss = objectives.split("jaxreg", X, y, alpha=0.0, family=family).smooth
        data = read(X, y, {"family": family}, traced=False).data
        probes, loss_size = _probes(data)
        tolerance = _tolerance(objective, probes[0])
        values, gradients = _sample(objective, probes)
        loss_values, loss_gradients = _sample(loss, probes)

    refusal = f"objective is not an elastic net for the {data.family.name} family on these data"
    if not (np.isfinite(values).all() and np.isfinite(gradients).all()):
        raise ValueError(f"{refusal}: it, or its gradient, is not finite everywhere.")
    w = probes.reshape(_PROBES, -1)
    basis = np.stack([loss_gradients, np.sign(w), w], axis=-1)
    sizes = np.stack([loss_size.reshape(w.shape), np.ones_like(w), abs(w)], axis=-1)
    weights, size = _regress(basis, gradients, sizes)
    misfit = np.max(abs(basis @ weights - gradients) / size)
    if misfit > tolerance:
        raise ValueError(
            f"{refusal}: its gradient is off the nearest one's by up to {misfit:.1e} of its size."
            " Check the family, and look for an intercept, weights or unequal penalties."
        )
    # Gradients are blind to jumps, such as a count of the non-zero coefficients.
    expected = np.stack(
        [loss_values[1:] - loss_values[0], abs(w).sum(1), (w**2).sum(1) / 2], axis=-1
    )
    value_size = (
        abs(values[1:]) + abs(expected) @ abs(weights) + abs(weights[0]) * (1 + loss_values[0])
    )
    if (abs(expected @ weights - (values[1:] - values[0])) > 10 * tolerance * value_size).any():
        raise ValueError(f"{refusal}: its values do not follow from its gradients.")

    # A term that never stands out from the rounding error is absent.
    visible = (abs(weights) * sizes / size[..., None]).max(axis=(0, 1)) > tolerance
    scale, l1, l2 = map(float, np.where(visible, weights, 0))
    for term, weight, allowed in (
        ("loss", scale, scale > 0),
        ("L1", l1, l1 >= 0),
        ("L2", l2, l2 >= 0),
    ):
        if not allowed:
            raise ValueError(f"{refusal}: its {term} term has the weight {weight:.4g}.")
    return Identity((l1 + l2) / scale, l1 / (l1 + l2) if l1 + l2 else 1.0, scale)


def _probes(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """Points with no zero entry, and the size of the terms summed in the loss's gradient there."""
    X, y = data.X.astype(float), np.asarray(data.y)
    (outputs, rows), features = y.shape, X.shape[1]
    magnitude = abs(X)
    column_size = np.asarray(magnitude.sum(axis=0)) / rows
    rng, shape = np.random.default_rng(0), (_PROBES, outputs, features)
    probes = rng.choice([-1, 1], shape) * rng.uniform(0.1, 1, shape)
    probes /= np.where(column_size > 0, column_size, 1)

    def predict(matrix: Any, coef: np.ndarray) -> np.ndarray:
        return np.asarray(matrix @ coef.reshape(-1, features).T).T.reshape(_PROBES, outputs, rows)

    # Small probes expose a smoothed L1 term, and large ones a robust loss or a capped penalty.
    # Other families stop at |η| = 5, short of where a hand-written log(sigmoid) loses its digits.
    largest = 1e4 * (abs(y).max() or 1) if data.family.quadratic else 5
    reach = abs(predict(X, probes)).max(axis=(1, 2))
    length = largest * np.geomspace(1e-9, 1, _PROBES) / np.where(reach > 0, reach, 1)
    probes *= length[:, None, None]

    mean = np.asarray(data.family.mean(predict(X, probes)))
    terms = abs(y) + abs(mean) + data.family.variance(mean) * predict(magnitude, abs(probes))
    size = np.asarray(magnitude.T @ terms.reshape(-1, rows).T).T / rows
    return probes[:, 0] if outputs == 1 else probes, size


def _tolerance(objective: Callable[[jax.Array], Any], probe: np.ndarray) -> float:
    try:
        program = jax.make_jaxpr(objective)(probe)
    except TypeError as error:
        raise ValueError(
            f"objective must be a function that JAX can trace, of one array of shape {probe.shape}:"
            f" {error}"
        ) from error
    if [(out.shape, out.dtype.kind) for out in program.out_avals] != [((), "f")]:
        raise ValueError(f"objective must return one real number; got {program.out_avals}.")
    # Data that went through jnp.asarray with x64 off are float32, whatever the probe is.
    return _FLOAT32_MISFIT if "f32[" in str(program) else _FLOAT64_MISFIT


def _sample(function: Callable[[Any], Array], probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values at zero and at the probes, and the gradients at the probes."""
    points = jnp.asarray(np.concatenate([0 * probes[:1], probes]))
    values, gradients = jax.vmap(jax.value_and_grad(function))(points)
    return np.asarray(values, float), np.asarray(gradients)[1:].reshape(_PROBES, -1)


def _regress(
    basis: np.ndarray, gradients: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The basis's weights, with each equation divided by the size of its terms, and those sizes."""
    size = abs(gradients) + sizes[..., 0]
    for _ in range(2):  # The sizes depend on the weights.
        size = np.where(size > 0, size, 1)
        design = (basis / size[..., None]).reshape(-1, 3)
        norms = np.linalg.norm(design, axis=0)
        norms = np.where(norms > 0, norms, 1)
        weights, _, rank, _ = np.linalg.lstsq(design / norms, (gradients / size).ravel(), 1e-11)
        if rank < 3:
            raise ValueError(
                "On these data the loss cannot be told from a penalty, as when X is zero, or has"
                " orthogonal columns that are unrelated to y."
            )
        weights = weights / norms
        size = sizes @ abs(weights) + abs(gradients)
    return weights, np.where(size > 0, size, 1)
