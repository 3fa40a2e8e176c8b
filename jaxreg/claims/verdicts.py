"""What a check finds, and how that is printed."""

import dataclasses
import functools
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, ParamSpec

from jaxreg.arrays import concrete_float64
from jaxreg.tables import table

P = ParamSpec("P")


class UndecidedError(Exception):
    """The data cannot decide a claim. The message says why."""

    def __init__(self, reason: str, **evidence: float) -> None:
        super().__init__(reason)
        self.evidence = evidence


class Finding(NamedTuple):
    holds: bool
    evidence: Mapping[str, float]


def all_of(findings: Iterable[tuple[str, Finding]]) -> Finding:
    """The finding for a claim with several named cases, which one counterexample refutes."""
    holds = True
    evidence: dict[str, float] = {}
    try:
        for case, finding in findings:
            holds = holds and finding.holds
            evidence |= {f"{case}: {name}": value for name, value in finding.evidence.items()}
    except UndecidedError:
        if holds:
            raise
    return Finding(holds, evidence)


@dataclasses.dataclass(frozen=True, repr=False)
class Verdict:
    claim: str
    #: None if the data cannot decide, for the `reason` given.
    holds: bool | None
    evidence: Mapping[str, float]
    #: The statement that is true in general.
    correction: str
    reason: str | None = None

    @property
    def label(self) -> str:
        return {True: "true", False: "false", None: "undecided"}[self.holds]

    def __repr__(self) -> str:
        lines = [f"Claim: {self.claim}", f"Verdict: {self.label}. {self.reason or ''}".rstrip()]
        lines.append(f"In general: {self.correction}")
        return "\n".join(lines + table(["evidence", "value"], list(self.evidence.items())))


class Verdicts(list[Verdict]):
    """A list that prints as a table."""

    def __repr__(self) -> str:
        rows = []
        for number, verdict in enumerate(self, 1):
            text = textwrap.wrap(verdict.claim, 80)
            text += textwrap.wrap(f"-> {verdict.reason or verdict.correction}", 80)
            rows += [[str(number), verdict.label, text[0]], *(["", "", line] for line in text[1:])]
        return "\n".join(table(["", "verdict", "claim"], rows)) if rows else "[]"


def claim(text: str, correction: str) -> Callable[[Callable[P, Finding]], Callable[P, Verdict]]:
    """Make a check of a function that finds evidence, and run it in float64."""

    def decorate(find: Callable[P, Finding]) -> Callable[P, Verdict]:
        @functools.wraps(find)
        def judge(*args: P.args, **kwargs: P.kwargs) -> Verdict:
            try:
                with concrete_float64():
                    holds, evidence = find(*args, **kwargs)
            except UndecidedError as error:
                return Verdict(text, None, _floats(error.evidence), correction, str(error))
            return Verdict(text, bool(holds), _floats(evidence), correction)

        return judge

    return decorate


def _floats(evidence: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in evidence.items()}
