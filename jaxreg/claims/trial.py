"""The data on which claims are tried, and the experiments that the checks share."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import jax
import numpy as np

from jaxreg import objectives
from jaxreg.arrays import Array, concrete_float64, divide, is_traced
from jaxreg.claims.verdicts import Finding, UndecidedError
from jaxreg.errors import ConvergenceWarning
from jaxreg.fitting import solve
from jaxreg.identification import identify
from jaxreg.inputs import Checks, read
from jaxreg.inputs.values import as_count
from jaxreg.results import Fit

Objective: TypeAlias = Callable[[Any], Array]

#: Fits are solved to a gap of `_GAP`, so that two which are closer than `SAME` are one.
_GAP, SAME = 1e-12, 1e-4
#: A correlation, or a singular value as a share of the largest, that counts as zero.
_NEGLIGIBLE = 1e-6


class Minimum(NamedTuple):
    """The elastic net that an objective turns out to be, and its minimiser."""

    alpha: float
    l1_ratio: float
    coef: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """Centred data of unit variance, so that no objective needs an intercept."""

    X: np.ndarray
    y: np.ndarray
    #: Random coefficients: a point, or a direction, with nothing special about it.
    point: np.ndarray

    @classmethod
    def of(cls, X: Any = None, y: Any = None, seed: int = 0) -> Self:
        rng = np.random.default_rng(as_count("seed", seed, 0))
        if (X is None) != (y is None):
            raise ValueError("Give both X and y, or neither.")
        if is_traced(X, y):
            raise ValueError("Claims need concrete X and y: check them outside jit, vmap and grad.")
        if X is None:
            X = rng.normal(size=(60, 6)) + rng.normal(size=(60, 1))
            y = X @ [1.5, -1, 0.5, 0, 0, 0] + rng.normal(size=60)
        with concrete_float64():
            data = read(X, y, {}, traced=False).data
        if len(data.y) > 1:
            raise ValueError(f"y must be one response; got {len(data.y)}.")
        X = np.asarray(data.X.toarray() if hasattr(data.X, "toarray") else data.X, float)
        Checks().finite("X", X)
        y = np.asarray(data.y[0])
        return cls(_standardised(X), _standardised(y), rng.normal(size=X.shape[1]))

    @property
    def n(self) -> int:
        return len(self.y)

    def rss(self, coef: Any) -> Array:
        return objectives.zou_hastie(coef, self.X, self.y, 0.0, 0.0)

    @functools.cached_property
    def svd(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.linalg.svd(self.X, full_matrices=False)

    @property
    def rank(self) -> int:
        singular = self.svd[1]
        return int((singular > _NEGLIGIBLE * singular[0]).sum())

    def least_squares(self) -> np.ndarray:
        if self.rank < self.X.shape[1]:
            raise UndecidedError(
                "X lacks full column rank, so least squares has no one solution.",
                rank=self.rank,
                features=self.X.shape[1],
            )
        left, singular, right = self.svd
        return self.y @ left / singular @ right

    def require_signal(self) -> None:
        """With X'y = 0 every fit is zero, and false claims would look true."""
        if (correlation := abs(self.y @ self.X).max() / self.n) < _NEGLIGIBLE:
            raise UndecidedError("X'y is zero, so every fit is zero.", correlation=correlation)

    def pull(self) -> float:
        """‖∇(RSS / 2n)‖∞ at zero: the L1 strength that zeroes the fit. Checks stay below it."""
        self.require_signal()
        return float(abs(jax.grad(self.rss)(0 * self.point)).max()) / (2 * self.n)

    def fit(self, solver: Callable[..., Fit] = solve, y: Any = None, **params: Any) -> Fit:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = solver(
                self.X, self.y if y is None else y, **params, fit_intercept=False, tol=_GAP
            )
        if not fit.converged:
            raise UndecidedError("A fit did not converge on these data.", gap=float(fit.gap))
        return jax.device_get(fit)

    def minimise(self, objective: Objective, y: Any = None, family: str = "gaussian") -> Minimum:
        """Let `jax.grad`, and not `convert`, say which model an objective is, and fit that."""
        self.require_signal()
        alpha, l1_ratio, _ = identify(objective, self.X, self.y if y is None else y, family=family)
        fit = self.fit(y=y, alpha=alpha, l1_ratio=l1_ratio, family=family)
        return Minimum(alpha, l1_ratio, np.asarray(fit.coef))


def distance(a: Array, b: Array) -> float:
    """‖a − b‖ as a share of the larger norm."""
    apart, *norms = np.linalg.norm([a - b, a, b], axis=1)
    return float(divide(apart, max(norms)))


def same_model(actual: Minimum, claimed: Minimum) -> Finding:
    evidence = {
        "alpha": actual.alpha,
        "claimed alpha": claimed.alpha,
        "l1_ratio": actual.l1_ratio,
        "claimed l1_ratio": claimed.l1_ratio,
        "distance between fits": distance(actual.coef, claimed.coef),
    }
    same_fit = evidence["distance between fits"] <= SAME
    if same_fit and not np.allclose(actual[:2], claimed[:2], rtol=10 * SAME, atol=1e-9):
        raise UndecidedError("Two different models happen to fit these data alike.", **evidence)
    return Finding(same_fit, evidence)


def _standardised(values: np.ndarray) -> np.ndarray:
    # Subtracting a row first makes a constant column exactly zero.
    shifted = values - values[0]
    centred = shifted - shifted.mean(axis=0)
    return np.asarray(divide(centred, centred.std(axis=0)))
