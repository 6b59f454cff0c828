"""Running independent pieces of work through joblib: here, in local processes, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from time import perf_counter
from typing import Any, Self, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from ..errors import FeatloomError, InputError

Result = TypeVar("Result")

START_UP_SECONDS = 2.0
"""About what it costs to start local processes. Work stays in this one until it has taken as long."""
CONNECT_SECONDS = 15
_ATTEMPTS = 3
_REMEMBERED = 4


class Workers:
    """`n_jobs` is as in joblib. `dask` is a scheduler's address, and replaces the local processes."""

    def __init__(self, n_jobs: int = -1, dask: str | None = None) -> None:
        if n_jobs == 0:
            raise InputError("n_jobs cannot be 0. Use 1 for one process, or -1 for one on each core.")
        self.n_jobs, self.dask = n_jobs, dask
        self._seconds = 0.0
        self._client: Any = None
        self._sent: deque[tuple[object, Any]] = deque(maxlen=_REMEMBERED)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Leave the cluster, if one was joined. A later `map` joins it again."""
        self._sent.clear()
        if self._client is not None:
            self._client.close()
            self._client = None

    def map(self, function: Callable[..., Result], items: Iterable[Any], *shared: object) -> list[Result]:
        """`function(*shared, item)` for each item, in order.

        A cluster gets each shared object once, also over several calls, so it must not be changed in between.
        """
        waiting = deque(items)
        if self.dask is not None and waiting:
            return self._on_cluster(function, list(waiting), shared)
        results = []
        alone = effective_n_jobs(self.n_jobs) == 1
        while waiting and (alone or len(waiting) == 1 or self._seconds < START_UP_SECONDS):
            started = perf_counter()
            results.append(function(*shared, waiting.popleft()))
            self._seconds += perf_counter() - started
        if waiting:
            with parallel_config(backend="loky", inner_max_num_threads=1):
                results += Parallel(self.n_jobs)(delayed(function)(*shared, item) for item in waiting)
        return results

    def _on_cluster(
        self, function: Callable[..., Result], items: list[Any], shared: tuple[object, ...]
    ) -> list[Result]:
        client = self._connect()
        from distributed import KilledWorker

        for _ in range(_ATTEMPTS):
            try:
                client.wait_for_workers(1, timeout=CONNECT_SECONDS)
                handles = [self._send(each) for each in shared]
                with client.as_current(), parallel_config(backend="dask", client=client):
                    return list(Parallel(-1, batch_size=1)(delayed(function)(*handles, item) for item in items))
            except (CancelledError, KilledWorker, ConnectionError, TimeoutError) as error:
                # Dask repeats a lost task by itself, but cannot bring back data that died with a worker.
                self._sent.clear()
                failure = error
        raise FeatloomError(
            f"The Dask cluster at {self.dask} has no workers, or keeps losing them. Mend it, or run without dask."
        ) from failure

    def _connect(self) -> Any:
        if self._client is None:
            try:
                from distributed import Client
            except ImportError as error:
                raise InputError("Running on Dask needs the extra: pip install 'featloom[dask]'.") from error
            try:
                self._client = Client(self.dask, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {self.dask}. Check the address.") from error
        return self._client

    def _send(self, shared: object) -> Any:
        for place, (sent, handle) in enumerate(self._sent):
            if sent is shared and handle.status == "finished":
                del self._sent[place]
                break
        else:
            [handle] = self._client.scatter([shared], broadcast=True, hash=False)
        self._sent.append((shared, handle))
        return handle
