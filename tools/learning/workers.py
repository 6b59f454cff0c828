"""Running independent pieces of work through joblib: here, in local processes, or on a Dask cluster."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from ..errors import InputError

if TYPE_CHECKING:
    from .cluster import Cluster

Result = TypeVar("Result")

START_UP_SECONDS = 2.0
"""About what it costs to start local processes. Work stays in this one until it has taken as long."""


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes started in the block ignore Ctrl-C, so they print no tracebacks. joblib ends them when we get it."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


class Workers:
    """`n_jobs` is as in joblib. `dask` is a scheduler's address, and replaces the local processes."""

    def __init__(self, n_jobs: int = -1, dask: str | None = None) -> None:
        if n_jobs == 0:
            raise InputError("n_jobs cannot be 0. Use 1 for one process, or -1 for one on each core.")
        self.n_jobs, self.dask = n_jobs, dask
        self._seconds = 0.0
        self._cluster: Cluster | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Leave the cluster, if one was joined. A later `map` joins it again."""
        if self._cluster is not None:
            self._cluster.close()
            self._cluster = None

    @property
    def size(self) -> int:
        """How many items can be worked on at once."""
        return effective_n_jobs(self.n_jobs) if self.dask is None else self._joined(self.dask).threads

    def map(self, function: Callable[..., Result], items: Iterable[Any], *shared: object) -> list[Result]:
        """`function(*shared, item)` for each item, in order.

        A cluster gets each shared object once, also over several calls, so it must not be changed in between.
        """
        waiting = deque(items)
        if self.dask is not None and waiting:
            return self._joined(self.dask).map(function, list(waiting), shared)
        results = []
        alone = effective_n_jobs(self.n_jobs) == 1
        while waiting and (alone or len(waiting) == 1 or self._seconds < START_UP_SECONDS):
            started = perf_counter()
            results.append(function(*shared, waiting.popleft()))
            self._seconds += perf_counter() - started
        if waiting:
            with parallel_config(backend="loky", inner_max_num_threads=1):
                with _deaf_to_ctrl_c():
                    calls = (delayed(function)(*shared, item) for item in waiting)
                    coming = Parallel(self.n_jobs, return_as="generator")(calls)
                results += coming
        return results

    def _joined(self, address: str) -> "Cluster":
        if self._cluster is None:
            try:
                from .cluster import Cluster
            except ImportError as error:
                raise InputError("Dask comes with the `dask` extra. In the checkout: pip install '.[dask]'") from error
            self._cluster = Cluster(address)
        return self._cluster
