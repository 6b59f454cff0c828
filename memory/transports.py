"""Chooses how an agent's requests are sent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..tools.errors import InputError
from ..tools.llm.endpoint import Endpoint
from ..tools.llm.live import LiveTransport
from ..tools.llm.messages import Reply, Request, Transport
from ..tools.settings import Settings
from .ledger import Ledger
from .queued import QueuedTransport


def open_transport(endpoint: Endpoint, ledger: Ledger, settings: Settings, folder: Path | None) -> Transport:
    """The transport that the settings name for the endpoint's role. It holds nothing that needs closing."""
    way = settings.architect_transport if endpoint.role == "architect" else settings.transport
    if folder is None:
        if way != "live":
            raise InputError(f"The {way} transport keeps its requests in a run folder. Give the run one.")
        return LiveTransport(endpoint, ledger, settings)
    queued = QueuedTransport(endpoint, ledger, folder, way, settings.batch_wait)
    if way == "live":
        return _LiveAfterQueue(LiveTransport(endpoint, ledger, settings), queued)
    # A model that cannot be queued is refused now, before the run does any work.
    endpoint.openai_client()
    return queued


@dataclass(frozen=True)
class _LiveAfterQueue:
    """A run that was switched to live requests still collects the batches that it has paid for."""

    live: LiveTransport
    queued: QueuedTransport

    def collect(self) -> Iterator[Reply]:
        yield from self.live.collect()
        yield from self.queued.collect()

    def send(self, requests: Iterable[Request]) -> Iterator[Reply]:
        return self.live.send(requests)
