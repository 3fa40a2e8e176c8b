"""A progress bar for work that turns out to be long."""

import time
from collections.abc import Iterator, Sequence

from jaxreg.arrays import T

_PATIENCE_SECONDS = 1.0


def progress(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield `items`. After a second, show a bar on a terminal or in a notebook, but not in logs."""
    began = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - began > _PATIENCE_SECONDS:
            from tqdm.auto import tqdm  # Importing it takes longer than a small fit.

            yield from tqdm(
                items[done:], label, len(items), initial=done, leave=False, disable=None
            )
            return
        yield item
