"""Parallel work whose results come in input order, in bounded memory."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker_function: list[Callable[[Any], Any]] = []


def available_cores() -> int:
    """The cores that this process may use, which a scheduler can set below the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int | None = None
) -> Iterator[Result]:
    """Like `map`, for functions that release the GIL. At most `ahead` items are in hand at once."""
    return _map_ahead(ThreadPoolExecutor(threads), function, items, ahead or 2 * threads + 1)


def map_processes(function: Callable[[Item], Result], items: Iterable[Item], processes: int) -> Iterator[Result]:
    """Like `map`, for functions that hold the GIL. Items and results must pickle; the function need not."""
    if processes == 1:
        return map(function, items)
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forked workers start at once, and share whatever the function refers to, such as an aligner's index.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _worker_function.append, (function,))
    return _map_ahead(pool, _call_worker_function, items, 2 * processes + 1)


def _call_worker_function(item: Any) -> Any:
    # Alignments come as millions of tiny lists, and collecting them at Python's usual pace costs a tenth of the time.
    gc.set_threshold(100_000)
    return _worker_function[-1](item)


def _map_ahead(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(items: Iterable[Item], limit: int, weight: Callable[[Item], int] = lambda _: 1) -> Iterator[list[Item]]:
    """Group neighbouring items, closing each group once its weight reaches `limit`."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += weight(item)
        if total >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
