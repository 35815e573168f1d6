"""Answering a batch's rows on a Dask cluster, which the caller chooses through joblib."""

import sys
from collections import deque
from collections.abc import Callable, Generator
from importlib import import_module
from typing import Any, TypeVar

Item = TypeVar("Item")


def active_client() -> Any:
    """Return the Dask client of an enclosing `joblib.parallel_config(backend="dask")`, if any."""
    if "joblib" not in sys.modules or "distributed" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def on_cluster(
    client: Any, function: Callable[[bytes, Item], Any], shared: bytes, waiting: deque[Item]
) -> Generator[tuple[Item, Any], None, None]:
    """Call `function(shared, item)` on the cluster for each waiting item.

    Yield each item with its result as soon as that is known, or with `None` if it kills its worker.
    """
    # The shared bytes are a task's result, which Dask makes again if its worker dies. Scattered
    # data would be lost.
    common = client.submit(bytes, shared)

    def submit(item: Item) -> Any:
        return client.submit(function, common, item, pure=False)

    suspects = yield from _results(client, submit, waiting)
    # Dask blames every task of a worker that dies, so each runs again alone.
    for item in suspects:
        died_again = yield from _results(client, submit, deque([item]))
        if died_again:
            yield item, None


def _results(
    client: Any, submit: Callable[[Item], Any], waiting: deque[Item]
) -> Generator[tuple[Item, Any], None, list[Item]]:
    """Yield items with their results, keeping the cluster busy. Return those whose workers died."""
    dask = import_module("distributed")
    most_running = 4 * max(2, sum(client.nthreads().values()))
    running: dict[Any, Item] = {}
    finished, suspects = dask.as_completed(loop=client.loop), []
    try:
        while waiting or running:
            while waiting and len(running) < most_running:
                item = waiting.popleft()
                future = submit(item)
                running[future] = item
                finished.add(future)
            future = next(finished)
            item = running.pop(future)
            try:
                yield item, future.result()
            except dask.KilledWorker:
                suspects.append(item)
    finally:
        client.cancel(list(running))
    return suspects
