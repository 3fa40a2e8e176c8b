"""How jaxreg reports what it cannot do."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its tolerance, or has no optimum to reach."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, to name the extra that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This part of jaxreg needs {error.name}: install the extra jaxreg[{extra}].",
            name=error.name,
        ) from error


def depth_of_caller() -> int:
    """The `stacklevel` that points a warning at the user's line, however deep the call."""
    stack = traceback.walk_stack(inspect.currentframe())
    ours = [frame.f_globals.get("__name__", "").startswith("jaxreg.") for frame, _ in stack]
    return [*ours, False].index(False)
