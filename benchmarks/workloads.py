"""The problems that are raced: simulated ones, and real ones where their files are at hand."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit

RATIOS = (0.1, 0.5, 0.7, 0.9, 1.0)
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclasses.dataclass(frozen=True)
class Workload:
    """Dense columns are standardised, and so is a gaussian y."""

    X: Any
    y: np.ndarray
    family: str = "gaussian"
    grouped: bool = False
    #: Neighbouring features form groups of this size.
    group_size: int = 1
    #: If not 0, the job is to cross-validate.
    folds: int = 0

    @property
    def options(self) -> dict[str, Any]:
        groups = np.arange(self.X.shape[1]) // self.group_size if self.group_size > 1 else None
        return {"family": self.family, "grouped": self.grouped, "feature_groups": groups}


def columns(
    rows: int, features: int, kind: str, level: float, random: np.random.Generator
) -> np.ndarray:
    """Correlations level^|i − j| ("chain") or level ("equal"), or "spectra" with such noise."""
    X = random.normal(size=(rows, features))
    if kind == "equal":
        return np.sqrt(level) * random.normal(size=(rows, 1)) + np.sqrt(1 - level) * X
    if kind == "spectra":
        centres, widths = random.uniform(size=(40, 1)), random.uniform(0.02, 0.15, size=(40, 1))
        peaks = np.exp(-(((np.linspace(0, 1, features) - centres) / widths) ** 2) / 2)
        return random.gamma(2, size=(rows, 40)) @ peaks + level * X
    for j in range(1, features):
        X[:, j] = level * X[:, j - 1] + np.sqrt(1 - level**2) * X[:, j]
    return X


def simulated(
    rows: int,
    features: int,
    kind: str,
    level: float,
    seed: int,
    family: str = "gaussian",
    outputs: int = 1,
    **extra: Any,
) -> Workload:
    """Up to 50 features matter; a gaussian y has a signal-to-noise ratio of 3."""
    random = np.random.default_rng(seed)
    X = standardised(columns(rows, features, kind, level, random))
    chosen = random.choice(features, min(features // 5, 50), replace=False)
    signal = standardised(X[:, chosen] @ random.normal(size=(len(chosen), outputs)))
    signal = signal[:, 0] if outputs == 1 else signal
    if family == "gaussian":
        y = standardised(signal + random.normal(size=signal.shape) / np.sqrt(3))
    elif family == "binomial":
        y = random.uniform(size=rows) < expit(2 * signal)
    else:
        y = random.poisson(np.exp(0.7 * signal))
    return Workload(X, y.astype(float), family, outputs > 1, **extra)


def real(name: str, seed: int, family: str = "gaussian", **extra: Any) -> Workload:
    data = np.load(DATA / f"{name}.npz")
    if "indptr" in data:
        X = scipy.sparse.csc_array(
            (data["data"], data["indices"], data["indptr"]), data["shape"], float
        )
    else:
        X = standardised(data["X"])
    return Workload(
        X, standardised(data["y"]) if family == "gaussian" else data["y"], family, **extra
    )


def standardised(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _simulated(*shape: Any, **options: Any) -> Callable[[int], Workload]:
    return functools.partial(simulated, *shape, **options)


def _real(name: str, **options: Any) -> Callable[[int], Workload]:
    return functools.partial(real, name, **options)


#: Each entry makes a workload from a seed.
SUITES = {
    "gaussian": {
        "20000 x 500, chain 0.5": _simulated(20000, 500, "chain", 0.5),
        "5000 x 300, equal 0.9": _simulated(5000, 300, "equal", 0.9),
        "1500 x 1500, chain 0.8": _simulated(1500, 1500, "chain", 0.8),
        "500 x 20000, chain 0.5": _simulated(500, 20000, "chain", 0.5),
        "200 x 10000, equal 0.7": _simulated(200, 10000, "equal", 0.7),
        "1000 x 300, spectra 0.01": _simulated(1000, 300, "spectra", 0.01),
        "2000 x 200, spectra 0.001": _simulated(2000, 200, "spectra", 0.001),
        **{name: _real(name) for name in ("pollution", "diabetes64", "gasoline", "ames")},
    },
    "models": {
        "binomial 10000 x 200": _simulated(10000, 200, "chain", 0.5, family="binomial"),
        "binomial 300 x 8000": _simulated(300, 8000, "chain", 0.5, family="binomial"),
        "binomial spam": _real("spam", family="binomial"),
        "binomial leukemia": _real("leukemia", family="binomial"),
        "poisson 5000 x 200": _simulated(5000, 200, "chain", 0.5, family="poisson"),
        "multinomial vowel": _real("vowel", family="multinomial"),
        "5 responses, 2000 x 300": _simulated(2000, 300, "chain", 0.5, outputs=5),
        "groups of 5, 1000 x 2000": _simulated(1000, 2000, "chain", 0.5, group_size=5),
        "sparse movie_reviews": _real("movie_reviews", family="binomial"),
        "10 folds, 5000 x 300": _simulated(5000, 300, "chain", 0.8, folds=10),
    },
}
