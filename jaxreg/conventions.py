"""Each library's objective, stated once, and the conversions that follow from the statements.

Every convention minimises

    loss · (mean of half the unit deviance)  +  l1 · u · ‖w‖₁  +  l2 · v · ‖w‖₂²

where (u, v) come from its parameters, and `loss`, `l1` and `l2` are factors of its own.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxreg.arrays import Array, Scalar, divide, is_traced, namespace
from jaxreg.families import FAMILIES, Family, get_family
from jaxreg.inputs import Checks, as_real
from jaxreg.penalties import ElasticNet

Params: TypeAlias = Mapping[str, Any]
#: The facts about the data on which a convention may depend: `n_samples` and `y_std`.
Sizes: TypeAlias = Mapping[str, Any]


class Factor(NamedTuple):
    """constant · n_samples^n · y_std^sd. Kept as powers, so what cancels is never asked for."""

    constant: float = 1.0
    n: int = 0
    sd: int = 0

    def over(self, other: "Factor") -> "Factor":
        return Factor(self.constant / other.constant, self.n - other.n, self.sd - other.sd)

    def times(self, value: Scalar, sizes: Sizes, checks: Checks) -> Scalar:
        if not is_traced(value) and not np.any(value):
            return value
        for name, power in (("n_samples", self.n), ("y_std", self.sd)):
            if power:
                if sizes[name] is None:
                    raise ValueError(f"This conversion needs {name}: {_MEANINGS[name]}.")
                size = checks.finite(name, as_real(name, sizes[name]))
                checks.require(size > 0, f"{name} must be positive")
                value = value * size**power
        return value * self.constant


_MEANINGS = {
    "n_samples": "the number of rows fitted, or their total weight",
    "y_std": "the 1/n standard deviation of y (with no intercept, its root mean square)",
}


class Mixed(NamedTuple):
    """A strength s and an L1 share ρ: u = s·ρ and v = s·(1 − ρ)."""

    strength: str
    share: str
    #: Whether the library takes 1/s.
    inverse: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.strength, self.share

    def read(self, params: Params, checks: Checks) -> tuple[Array, Array]:
        strength, share = params[self.strength], checks.share(self.share, params[self.share])
        if self.inverse:
            checks.require(strength > 0, f"{self.strength} must be positive")
            strength = 1 / strength
        checks.non_negative(self.strength, strength)
        return strength * share, strength * (1 - share)

    def write(self, u: Scalar, v: Scalar, checks: Checks) -> dict[str, Scalar]:
        strength = divide(1.0, u + v, np.inf) if self.inverse else u + v
        return {self.strength: strength, self.share: divide(u, u + v, 1.0)}


class Separate(NamedTuple):
    """u and v are parameters themselves. None stands for a term that the library lacks."""

    l1: str | None
    l2: str | None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in self if name)

    def read(self, params: Params, checks: Checks) -> tuple[Array, Array]:
        u, v = (checks.non_negative(name, params[name]) if name else np.zeros(()) for name in self)
        return u, v

    def write(self, u: Scalar, v: Scalar, checks: Checks) -> dict[str, Scalar]:
        for term, name, value in (("L1", self.l1, u), ("L2", self.l2, v)):
            if name is None:
                complaint = f"The target has no {term} term, so it cannot express this penalty"
                checks.require(value == 0, complaint)
        return {name: value for name, value in ((self.l1, u), (self.l2, v)) if name}


@dataclasses.dataclass(frozen=True)
class Convention:
    """One library's objective for some families, in the terms of this module's formula."""

    name: str
    families: tuple[str, ...]
    parameters: Mixed | Separate
    loss: Factor
    l1: Factor
    l2: Factor
    #: The library's own defaults, where they leave no doubt about the model.
    defaults: Params = dataclasses.field(default_factory=dict)

    def read(self, params: Params, checks: Checks) -> tuple[Array, Array]:
        """Check the library's keyword arguments, and find (u, v)."""
        names = self.parameters.names
        given = {"lambda" if name == "lambda_" else name: value for name, value in params.items()}
        if len(given) < len(params):
            raise ValueError("Give lambda or lambda_, not both.")
        takes = f"For {', '.join(self.families)}, {self.name!r} takes {' and '.join(names)}"
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{takes}; got {unknown[0]!r}. Are the convention and family right?")
        given = {**self.defaults, **given}
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"{takes}; {missing[0]} is missing.")
        values = {name: as_real(name, given[name]) for name in names}
        shapes = [value.shape for value in values.values()]
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"{takes}, whose shapes must broadcast; got {shapes}.") from None
        return self.parameters.read(values, checks)

    def terms(self, params: Params, sizes: Sizes, checks: Checks) -> tuple[Scalar, ElasticNet]:
        """The multiple of the mean loss, and the penalty, that add up to the objective."""
        u, v = self.read(params, checks)
        penalty = ElasticNet(self.l1.times(u, sizes, checks), 2 * self.l2.times(v, sizes, checks))
        return self.loss.times(1.0, sizes, checks), penalty


_ANY, _GAUSSIAN, _BINOMIAL = tuple(FAMILIES), ("gaussian",), ("binomial",)
_CLASSES = ("binomial", "multinomial")
_OTHERS = tuple(name for name in FAMILIES if name != "gaussian")

_ONE, _HALF = Factor(), Factor(0.5)
# A row's loss is half its squared error or deviance, hence the twos.
_MEAN, _SUM, _MSE, _RSS = Factor(), Factor(n=1), Factor(2), Factor(2, n=1)

_ALPHA, _LAMBDA = Mixed("alpha", "l1_ratio"), Mixed("lambda", "alpha")
_C, _L1L2 = Mixed("C", "l1_ratio", inverse=True), Separate("l1", "l2")

CONVENTIONS = (
    Convention("jaxreg", _ANY, _ALPHA, _MEAN, _ONE, _HALF, {"l1_ratio": 1}),
    Convention("sklearn", _GAUSSIAN, _ALPHA, _MEAN, _ONE, _HALF),
    Convention("sklearn", _CLASSES, _C, _MEAN, Factor(n=-1), Factor(0.5, n=-1), {"l1_ratio": 0}),
    Convention("sklearn_ridge", _GAUSSIAN, Separate(None, "alpha"), _RSS, _ONE, _ONE),
    Convention("zou_hastie", _ANY, Separate("lambda1", "lambda2"), _RSS, _ONE, _ONE),
    Convention("keras", _GAUSSIAN, _L1L2, _MSE, _ONE, _ONE, {"l1": 0, "l2": 0}),
    Convention("keras", _CLASSES, _L1L2, _MEAN, _ONE, _ONE, {"l1": 0, "l2": 0}),
    Convention("glmnet", _GAUSSIAN, _LAMBDA, _MEAN, _ONE, Factor(0.5, sd=-1), {"alpha": 1}),
    Convention("glmnet", _OTHERS, _LAMBDA, _MEAN, _ONE, _HALF, {"alpha": 1}),
    Convention("statsmodels", _GAUSSIAN, Mixed("alpha", "L1_wt"), _MEAN, _ONE, _HALF, {"L1_wt": 1}),
    Convention("statsmodels", _BINOMIAL, Separate("alpha", None), _SUM, _ONE, _ONE),
    Convention("weight_decay", _ANY, Separate(None, "weight_decay"), _MEAN, _ONE, _HALF),
)


def get_convention(name: str, family: str | Family) -> Convention:
    rows, family = [row for row in CONVENTIONS if row.name == name], get_family(family).name
    if not rows:
        names = ", ".join(dict.fromkeys(row.name for row in CONVENTIONS))
        raise ValueError(f"Unknown convention {name!r}. The conventions are {names}.")
    for row in rows:
        if family in row.families or row.families is _ANY:
            return row
    known = ", ".join(known for row in rows for known in row.families)
    raise ValueError(f"The {name!r} convention cannot express the {family} family, only {known}.")


def convert(
    params: Params,
    source: str,
    target: str = "jaxreg",
    *,
    family: str | Family | None = None,
    n_samples: Any = None,
    y_std: Any = None,
) -> dict[str, Any]:
    """The keyword arguments with which `target` fits the model that `source` fits at `params`.

    Two objectives have one minimiser when each penalty term stands in the same ratio to the loss.
    This assumes one output, an unpenalised intercept, and the same standardisation on both sides.

    Args:
        params: The source's own keyword arguments: numbers, or arrays that broadcast.
        source, target: "jaxreg", "sklearn", "sklearn_ridge", "zou_hastie", "keras", "glmnet",
            "statsmodels" or "weight_decay".
        family: "gaussian" by default. Any other is among the keywords returned for "jaxreg", so
            that `solve(X, y, **convert(...))` always fits the source's model.
        n_samples: The number of rows, or their total weight, where a side sums its loss.
        y_std: The 1/n standard deviation of y, for the L2 term of gaussian glmnet.

    Raises:
        ValueError: If a size is needed and missing, or the target cannot express the model.
            Traced values that would raise give NaN.

    Example:
        >>> convert({"alpha": 0.5, "l1_ratio": 0.5}, "sklearn", "keras")
        {'l1': 0.5, 'l2': 0.25}
    """
    if not isinstance(params, Mapping):
        raise ValueError(f"params must be a dict of the source's keywords; got {params!r}.")
    params = dict(params)
    stated = params.pop("family", None) if source == "jaxreg" else None
    family = family or stated or "gaussian"
    if stated and get_family(stated) != get_family(family):
        raise ValueError(f"family is {family!r}, but params has the family {stated!r}.")
    old, new = get_convention(source, family), get_convention(target, family)

    checks, sizes = Checks(), {"n_samples": n_samples, "y_std": y_std}
    u, v = old.read(params, checks)
    converted = new.parameters.write(
        old.l1.over(old.loss).over(new.l1.over(new.loss)).times(u, sizes, checks),
        old.l2.over(old.loss).over(new.l2.over(new.loss)).times(v, sizes, checks),
        checks,
    )
    result = {name: _plain(value, checks.valid) for name, value in converted.items()}
    if target == "jaxreg" and get_family(family).name != "gaussian":
        result["family"] = family
    return result


def _plain(value: Scalar, valid: Array | bool) -> Any:
    """One concrete number as a Python float, which every library accepts."""
    array = namespace(value, valid).where(valid, value, np.nan)
    return array if is_traced(array) or array.ndim else float(array)
