"""Chooses how an agent's requests are sent."""

from pathlib import Path

from ..tools.llm.endpoint import Endpoint
from ..tools.llm.live import LiveTransport
from ..tools.llm.messages import Transport
from ..tools.settings import Settings
from .ledger import Ledger


def open_transport(endpoint: Endpoint, ledger: Ledger, settings: Settings, folder: Path | None) -> Transport:
    return LiveTransport(endpoint, ledger, settings)
