"""The coordinates that the optimiser moves in: logarithms, so that any step is a valid penalty."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

TUNABLE = ("alpha", "l1_ratio", "penalty_factor")
#: A tuned l1_ratio starts at least this far inside (0, 1).
_EDGE = 1e-12

Position: TypeAlias = dict[str, np.ndarray]


class Point(NamedTuple):
    alpha: float
    l1_ratio: float
    #: Per feature, the multiple of the penalty factor that the user gave.
    multiple: np.ndarray


class Space(NamedTuple):
    """Maps positions to points. What is not tuned keeps its value at `start`.

    Tuned together, alpha and l1_ratio become the logarithms of the L1 and L2 strengths, which act
    on the fit far more independently. Alone, they are a logarithm and a logit.
    """

    over: frozenset[str]
    start: Point
    #: Per feature, which of the tuned factors it has.
    groups: np.ndarray

    def position(self, point: Point) -> Position:
        ratio = np.clip(point.l1_ratio, _EDGE, 1 - _EDGE)
        shares, position = np.log([ratio, 1 - ratio]), {}
        if self.over >= {"alpha", "l1_ratio"}:
            position["strengths"] = np.log(point.alpha) + shares
        elif "alpha" in self.over:
            position["alpha"] = np.log(point.alpha)
        elif "l1_ratio" in self.over:
            position["l1_ratio"] = shares[0] - shares[1]
        if "penalty_factor" in self.over:
            position["factors"] = np.log(
                point.multiple[np.unique(self.groups, return_index=True)[1]]
            )
        return position

    def point(self, position: Position) -> Point:
        alpha, l1_ratio, multiple = self.start
        values = {name: np.exp(value) for name, value in position.items()}
        if "strengths" in values:
            alpha = values["strengths"].sum()
            l1_ratio = values["strengths"][0] / alpha
        if "l1_ratio" in values:
            l1_ratio = float(values["l1_ratio"] / (1 + values["l1_ratio"]))
        if "factors" in values:
            multiple = values["factors"][self.groups]
        return Point(float(values.get("alpha", alpha)), l1_ratio, multiple)

    def gradient(self, point: Point, slopes: np.ndarray) -> Position:
        """Chain `slopes`, in the logarithms of each feature's L1 and L2 strength, to a position."""
        l1, l2 = slopes.sum(axis=1)
        gradient = {
            "strengths": np.array([l1, l2]),
            "alpha": l1 + l2,
            "l1_ratio": (1 - point.l1_ratio) * l1 - point.l1_ratio * l2,
            "factors": np.bincount(self.groups, slopes.sum(axis=0)),
        }
        return {name: gradient[name] for name in self.position(point)}

    def weakened(self, point: Point, share: float) -> Point:
        """Cut the L1 strength to a `share` of itself, by whichever parameter is free to."""
        if "alpha" in self.over:
            return point._replace(alpha=share * point.alpha)
        if "penalty_factor" in self.over:
            return point._replace(multiple=share * point.multiple)
        return point._replace(l1_ratio=share * point.l1_ratio)


def read_over(over: Any) -> frozenset[str]:
    names = list(over) if isinstance(over, list | tuple | set | frozenset) else [over]
    if not names or not all(isinstance(name, str) and name in TUNABLE for name in names):
        raise ValueError(f"over must name one or more of {', '.join(TUNABLE)}; got {over!r}.")
    return frozenset(names)
