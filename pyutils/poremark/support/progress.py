"""Progress of long work: a live bar on a terminal, occasional plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 30


def track(
    items: Iterable[Item], task: str, unit: str, total: int | None = None, weight: Callable[[Item], int] = lambda _: 1
) -> Iterator[Item]:
    """Yield `items` unchanged, showing how many `unit`s are done."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = (task, BarColumn(), "{task.completed:,.0f} " + unit, TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task(task, total=total)
            for item in items:
                yield item
                progress.advance(bar, weight(item))
        return
    done, last_line = 0, time.monotonic()
    for item in items:
        yield item
        done += weight(item)
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            log.info("%s: %s%s %s", task, f"{done:,}", f" of {total:,}" if total else "", unit)
            last_line = time.monotonic()
