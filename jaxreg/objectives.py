"""Each convention's objective as a pure function, for `jit`, `vmap` and `grad`.

In the formulas, w is `coef`, n the number of rows, and loss is half the unit deviance of a row at
η = intercept + X·w: (y − η)² / 2 for the gaussian family, and the cross-entropy for classes.
`split` gives any of them as the smooth part and the prox that a proximal solver takes.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxreg.arrays import Array, Scalar, deliver, is_traced, namespace, precision_of, pytree, static
from jaxreg.conventions import Params, get_convention
from jaxreg.design import product
from jaxreg.families import Family
from jaxreg.inputs import Checks, as_real, read
from jaxreg.penalties import ElasticNet
from jaxreg.solvers.proximal_gradient import Prox, Smooth

__all__ = [
    "Split",
    "glmnet",
    "jaxreg",
    "keras",
    "sklearn",
    "sklearn_ridge",
    "split",
    "statsmodels",
    "weight_decay",
    "zou_hastie",
]


def jaxreg(
    coef: Any, X: Any, y: Any, alpha: Any, l1_ratio: Any = 1.0,
    *, intercept: Any = 0.0, family: str | Family = "gaussian",
) -> Array:  # fmt: skip
    """Σ loss / n + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖² / 2), as `solve` minimises it."""
    return _value("jaxreg", coef, X, y, intercept, family, alpha=alpha, l1_ratio=l1_ratio)


def sklearn(
    coef: Any, X: Any, y: Any, alpha: Any = None, l1_ratio: Any = None,
    *, C: Any = None, intercept: Any = 0.0, family: str | Family = "gaussian",
) -> Array:  # fmt: skip
    """`ElasticNet`: ‖y − η‖² / 2n + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖² / 2).

    For classes it is `LogisticRegression`, which takes `C`: Σ loss / n, and 1 / (C·n) for alpha.
    """
    return _value("sklearn", coef, X, y, intercept, family, alpha=alpha, l1_ratio=l1_ratio, C=C)


def sklearn_ridge(
    coef: Any, X: Any, y: Any, alpha: Any,
    *, intercept: Any = 0.0, family: str | Family = "gaussian",
) -> Array:  # fmt: skip
    """`Ridge`: ‖y − η‖² + alpha·‖w‖²."""
    return _value("sklearn_ridge", coef, X, y, intercept, family, alpha=alpha)


def zou_hastie(
    coef: Any, X: Any, y: Any, lambda1: Any, lambda2: Any,
    *, intercept: Any = 0.0, family: str | Family = "gaussian",
) -> Array:  # fmt: skip
    """Zou and Hastie's (2005) naive elastic net: ‖y − η‖² + lambda2·‖w‖² + lambda1·‖w‖₁.

    The paper is about least squares. Other families put their deviance, 2·Σ loss, for ‖y − η‖².
    """
    return _value("zou_hastie", coef, X, y, intercept, family, lambda1=lambda1, lambda2=lambda2)


def keras(
    coef: Any, X: Any, y: Any, l1: Any = 0.0, l2: Any = 0.0,
    *, intercept: Any = 0.0, family: str | Family = "gaussian",
) -> Array:  # fmt: skip
    """`L1L2`: ‖y − η‖² / n + l1·‖w‖₁ + l2·‖w‖², or for classes Σ loss / n and the same penalty."""
    return _value("keras", coef, X, y, intercept, family, l1=l1, l2=l2)


def glmnet(
    coef: Any, X: Any, y: Any, lambda_: Any = None, alpha: Any = 1.0,
    *, intercept: Any = 0.0, family: str | Family = "gaussian", y_std: Any = None, **keywords: Any,
) -> Array:  # fmt: skip
    """Σ loss / n + lambda·(alpha·‖w‖₁ + (1 − alpha)·‖w‖² / 2c), with `standardize=FALSE`.

    c is `y_std` for the gaussian family, and otherwise 1. It defaults to the standard deviation of
    y; glmnet with no intercept uses the root mean square. `keywords` admits the spelling "lambda".
    """
    return _value(
        "glmnet", coef, X, y, intercept, family, y_std, lambda_=lambda_, alpha=alpha, **keywords
    )


def statsmodels(
    coef: Any, X: Any, y: Any, alpha: Any, L1_wt: Any = None,
    *, intercept: Any = 0.0, family: str | Family = "gaussian",
) -> Array:  # fmt: skip
    """`Logit.fit_regularized`: Σ loss + alpha·‖w‖₁.

    For the gaussian family it is `OLS.fit_regularized`: `sklearn`, with `L1_wt` for `l1_ratio`.
    """
    return _value("statsmodels", coef, X, y, intercept, family, alpha=alpha, L1_wt=L1_wt)


def weight_decay(
    coef: Any, X: Any, y: Any, weight_decay: Any,
    *, intercept: Any = 0.0, family: str | Family = "gaussian",
) -> Array:  # fmt: skip
    """Σ loss / n + weight_decay·‖w‖² / 2: what SGD minimises when it adds weight_decay·w."""
    return _value("weight_decay", coef, X, y, intercept, family, weight_decay=weight_decay)


class Split(NamedTuple):
    """`smooth(coef)` is the loss, and `prox(values, step_size)` that of both penalty terms."""

    smooth: Smooth
    prox: Prox


def split(
    convention: str, X: Any, y: Any, /,
    *, intercept: Any = 0.0, family: str | Family = "gaussian", y_std: Any = None, **params: Any,
) -> Split:  # fmt: skip
    """An objective of this module, by name, in the two parts that `ista` and `fista` take.

    Example:
        >>> smooth, prox = split("zou_hastie", [[1], [2]], [1, 3], lambda1=1.0, lambda2=0.5)
        >>> float(smooth([1.0])), prox([5.0], 1.0).tolist()
        (1.0, [2.0])
    """
    terms = _terms(convention, X, y, intercept, family, y_std, params)

    def smooth(coef: Any) -> Array:
        with precision_of(terms, coef):
            value = terms.loss(as_real("coef", coef))
        return deliver(value)

    def prox(values: Any, step_size: Scalar) -> Array:
        with precision_of(terms.penalty, values, step_size):
            coef = terms.penalty.prox(as_real("values", values), as_real("step_size", step_size))
        return deliver(coef)

    return Split(smooth, prox)


@pytree
class _Terms:
    X: Any
    #: In the families' layout, (outputs, rows).
    y: Array
    intercept: Array
    #: The convention's multiple of the mean loss; NaN if a traced parameter is invalid.
    scale: Scalar
    penalty: ElasticNet
    family: Family = static()
    shape: tuple[int, ...] = static()

    def loss(self, coef: Array) -> Array:
        if coef.shape != self.shape:
            raise ValueError(
                f"coef must have shape {self.shape}; got {coef.shape}. For several, use vmap."
            )
        eta = product(self.X, coef.reshape(len(self.y), -1)) + self.intercept.reshape(-1, 1)
        return self.scale * self.family.loss(self.y, eta).mean()


def _terms(
    name: str, X: Any, y: Any, intercept: Any, family: str | Family, y_std: Any, params: Params
) -> _Terms:
    convention, inputs, checks = get_convention(name, family), (X, y, intercept, params), Checks()
    with precision_of(inputs, y_std):
        data = read(X, y, {"family": family}, is_traced(inputs)).data
        (outputs, rows), features = data.y.shape, data.X.shape[1]
        if outputs > 1 and not data.family.classifies:
            raise ValueError(f"y must be one response, as the conventions assume; got {outputs}.")
        if not is_traced(data.X):
            checks.finite("X", data.X.sum(axis=0, dtype=float))
        intercept = checks.finite("intercept", as_real("intercept", intercept))
        if intercept.shape not in ((), (outputs,)):
            raise ValueError(f"intercept must be one number per output; got {intercept.shape}.")
        given = {name: value for name, value in params.items() if value is not None}
        sizes = {"n_samples": rows, "y_std": data.y.std() if y_std is None else y_std}
        scale, penalty = convention.terms(given, sizes, checks)
        if np.ndim(penalty.l1) or np.ndim(penalty.l2):
            raise ValueError(f"{' and '.join(given)} must be single numbers. For a grid, use vmap.")
        scale = namespace(scale, checks.valid).where(checks.valid, scale, np.nan)
    shape = (features,) if outputs == 1 else (outputs, features)
    return _Terms(data.X, data.y, intercept, scale, penalty, data.family, shape)


def _value(
    name: str, coef: Any, X: Any, y: Any, intercept: Any, family: str | Family, y_std: Any = None,
    /, **params: Any,
) -> Array:  # fmt: skip
    terms = _terms(name, X, y, intercept, family, y_std, params)
    with precision_of(terms, coef):
        coef = Checks().finite("coef", as_real("coef", coef))
        value = terms.loss(coef) + terms.penalty.value(coef)
    return deliver(value)
