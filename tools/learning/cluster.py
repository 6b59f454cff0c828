"""A Dask cluster as a joblib back end."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from distributed import Client, KilledWorker
from distributed.comm import CommClosedError
from joblib import Parallel, ParallelBackendBase, delayed

from ..errors import FeatloomError, InputError

Result = TypeVar("Result")

CONNECT_SECONDS = 15.0
_ATTEMPTS = 3
_REMEMBERED = 4


class Cluster:
    """A connection to a scheduler, and the objects that its workers were last sent."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._sent: deque[tuple[object, Any]] = deque(maxlen=_REMEMBERED)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from error

    def close(self) -> None:
        self._sent.clear()
        self._client.close()

    @property
    def threads(self) -> int:
        return max(1, int(sum(self._client.nthreads().values())))

    def map(self, function: Callable[..., Result], items: Sequence[Any], shared: Sequence[object]) -> list[Result]:
        for _ in range(_ATTEMPTS):
            try:
                self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
                backend = _Backend(self._client, [self._send(each) for each in shared])
                return list(Parallel(-1, backend, batch_size=1)(delayed(function)(item) for item in items))
            except (CancelledError, KilledWorker, CommClosedError, TimeoutError) as error:
                # Dask repeats a lost task by itself, but cannot bring back data that died with a worker.
                self._sent.clear()
                failure = error
        raise FeatloomError(
            f"The Dask cluster at {self._address} has no workers, or keeps losing them. Mend it, or run without dask."
        ) from failure

    def _send(self, shared: object) -> Any:
        for place, (sent, handle) in enumerate(self._sent):
            if sent is shared and handle.status == "finished":
                del self._sent[place]
                break
        else:
            [handle] = self._client.scatter([shared], broadcast=True, hash=False)
        self._sent.append((shared, handle))
        return handle


class _Backend(ParallelBackendBase):  # type: ignore[misc]
    """Puts the shared objects, which the workers hold already, before each call's own argument.

    joblib's own Dask back end runs the calls in this process when one worker thread is left, and never returns from
    a call that Dask has given up on.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any, handles: list[Any]) -> None:
        super().__init__(nesting_level=0)
        self._client, self._handles = client, handles

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, int(sum(self._client.nthreads().values())))

    def submit(self, batch: Any, callback: Callable[[Any], None]) -> Any:
        [(function, (item,), _)] = batch.items
        future = self._client.submit(partial(_call, function, item), *self._handles, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> list[Any]:
        return [future.result()]


def _call(function: Callable[..., Result], item: object, *shared: object) -> Result:
    return function(*shared, item)
