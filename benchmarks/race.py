"""Race jaxreg against scikit-learn, glmnet and adelie on 5 x 100 grids, at equal accuracy.

Each contestant is timed warm, at the loosest tolerance that puts every grid point within 1e-6
of its optimum, as a share of the null objective. Prints a table and draws race.png.
"""

import argparse
import math
import tempfile
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import peers
from judge import objectives
from threadpoolctl import threadpool_limits
from timing import two_digits
from workloads import RATIOS, SUITES, Workload

import jaxreg as jr

ACCURACY = 1e-6
COLUMNS = ("jaxreg", "default tol", "first call", "glmnet", "adelie", "scikit-learn", "vmap(FISTA)")
PEERS = COLUMNS[3:6]


class Timing(NamedTuple):
    seconds: float
    #: False if the contestant was stopped, so that it needs more than `seconds`.
    finished: bool = True

    def __str__(self) -> str:
        return ("" if self.finished else "> ") + two_digits(self.seconds)


class Race:
    def __init__(self, workload: Workload, folder: Path, limit: float) -> None:
        self.workload, self.folder, self.limit = workload, folder, limit
        self.job = "cross_validate" if workload.folds else "path"
        exact = jr.path(workload.X, workload.y, l1_ratio=RATIOS, tol=1e-9, **workload.options)
        coef = exact.coef.reshape(*exact.alphas.shape, -1, workload.X.shape[1])
        fits = np.concatenate([exact.intercept.reshape(*coef.shape[:-1], 1), coef], axis=-1)
        self.alphas, self.shape = exact.alphas, fits.shape
        self.optimum = objectives(workload, self.alphas, fits)
        peers.write_problem(workload, self.alphas, folder)

    def run(self, baseline: bool) -> dict[str, Timing]:
        with peers.started(peers.JAXREG, self.folder) as runner:
            timings = {"first call": Timing(runner.time(self.job, ACCURACY, 3600))}
            timings["default tol"] = self._best_of(runner, ACCURACY, 3600)
            timings["jaxreg"] = self._calibrated(runner, peers.JAXREG, 3600)
        for peer in peers.peers_for(self.workload):
            timing = self._enter(peer, min(self.limit, 1.2 * fastest_peer(timings).seconds + 0.1))
            timings[peer.name] = min(timing, timings.get(peer.name, timing), key=_rank)
        if baseline:
            timings["vmap(FISTA)"] = self._enter(peers.FISTA, self.limit / 2, warm_up=True)
        return timings

    def _enter(self, contestant: peers.Contestant, limit: float, warm_up: bool = False) -> Timing:
        """A peer is stopped once it is behind another, as a tighter tolerance is never faster."""
        with peers.started(contestant, self.folder) as runner:
            try:
                if warm_up:
                    runner.time("path", 1.0, 60)
                return self._calibrated(runner, contestant, limit)
            except TimeoutError:
                return Timing(limit, finished=False)

    def _calibrated(
        self, runner: peers.Runner, contestant: peers.Contestant, limit: float
    ) -> Timing:
        """Find the loosest accurate tolerance among the powers of √10, led by the error seen."""
        level, accurate, inaccurate = 2 * contestant.first_exponent, -40, 0
        while inaccurate - accurate > 1:
            runner.time("path", 10 ** (level / 2), limit)
            error = self._error()
            accurate, inaccurate = (level, inaccurate) if error <= ACCURACY else (accurate, level)
            jump = np.clip(round(2 * math.log10(ACCURACY / max(error, 1e-12))), -4, 2)
            level = int(np.clip(level + jump, accurate + 1, inaccurate - 1))
        if accurate == -40:
            raise TimeoutError
        return self._best_of(runner, 10 ** (accurate / 2), limit)

    def _best_of(self, runner: peers.Runner, tolerance: float, limit: float) -> Timing:
        times = [runner.time(self.job, tolerance, limit)]
        while len(times) < 9 and sum(times) < 1.5:
            times.append(runner.time(self.job, tolerance, limit))
        return Timing(min(times))

    def _error(self) -> float:
        """The worst grid point's distance from its optimum, as a share of the null objective."""
        fits = np.fromfile(self.folder / "fits")
        if fits.size != math.prod(self.shape):
            return 1.0
        values = objectives(self.workload, self.alphas, fits.reshape(self.shape))
        errors = (values - self.optimum) / self.optimum[0, 0]
        if errors.min() < -2e-9:
            raise AssertionError("A contestant beat a certified optimum by more than its gap.")
        return float(np.nan_to_num(errors.max(), nan=1.0, posinf=1.0))


def _rank(timing: Timing) -> tuple[bool, float]:
    return not timing.finished, timing.seconds


def fastest_peer(timings: dict[str, Timing]) -> Timing:
    return min(
        (timings[name] for name in PEERS if name in timings), key=_rank, default=Timing(math.inf)
    )


def speedup(timings: dict[str, Timing]) -> Timing:
    peer = fastest_peer(timings)
    return peer._replace(seconds=peer.seconds / timings["jaxreg"].seconds)


def draw(results: dict[str, dict[str, Timing]], file: Path) -> None:
    _, ax = plt.subplots(figsize=(8, 1.5 + 0.3 * len(results)), layout="constrained")
    for name, colour in zip(("jaxreg", *COLUMNS[3:]), ("k", "C0", "C1", "C2", "C7"), strict=True):
        entries = [
            (row, timings[name]) for row, timings in enumerate(results.values()) if name in timings
        ]
        for row, timing in entries:
            ax.plot(timing.seconds, row, "o" if timing.finished else ">", color=colour)
        if entries:
            ax.plot([], [], "o", color=colour, label=name)
    ax.set(xscale="log", xlabel="warm seconds at equal accuracy (▶ stopped unfinished)")
    ax.set_yticks(range(len(results)), list(results))
    ax.invert_yaxis()
    ax.grid(axis="y", alpha=0.3)
    ax.figure.legend(loc="outside upper center", ncols=5, frameon=False)
    ax.figure.savefig(file, dpi=110)


def main() -> None:
    # Idle BLAS threads of the judge would spin while a contestant runs.
    threadpool_limits(1, "blas")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--only", default="", help="run the workloads whose name contains this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=float, default=6, help="seconds before a peer is stopped")
    parser.add_argument("--no-install", action="store_true", help="race only the peers at hand")
    arguments = parser.parse_args()
    if not arguments.no_install:
        peers.install()
    results = {}
    for suite in arguments.suite:
        print(
            f"\n| Workload | Speed-up | {' | '.join(COLUMNS)} |\n|{' --- |' * (len(COLUMNS) + 2)}"
        )
        ratios = []
        for name, make in SUITES[suite].items():
            if arguments.only not in name:
                continue
            try:
                workload = make(arguments.seed)
            except FileNotFoundError:
                print(f"| {name} | no data file |")
                continue
            with tempfile.TemporaryDirectory() as folder:
                results[name] = timings = Race(workload, Path(folder), arguments.limit).run(
                    suite == "gaussian"
                )
            ratio = speedup(timings)
            ratios += [ratio.seconds] * math.isfinite(ratio.seconds)
            cells = [
                ratio if math.isfinite(ratio.seconds) else "no peer",
                *(timings.get(column, "") for column in COLUMNS),
            ]
            print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)
        if ratios:
            print(f"\nGeometric mean speed-up, {suite}: {np.exp(np.log(ratios).mean()):.1f}")
    draw(results, Path("race.png"))


if __name__ == "__main__":
    main()
