from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from featloom.memory.ledger import Ledger
from featloom.memory.transports import open_transport
from featloom.tools.llm import pace
from featloom.tools.llm.endpoint import connect
from featloom.tools.settings import Settings
from support.sending import echo
from support.server import LoopbackServer


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(pace, "_jitter", SimpleNamespace(uniform=lambda low, high: 0.002))


@pytest.fixture
def server(monkeypatch):
    with LoopbackServer(echo) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture
def start(tmp_path):
    """Open a transport and its ledger as a new process would: from nothing but the folder."""
    with ExitStack() as stack:

        def start(model="gpt-6-luna", role="extractor", folder=tmp_path, **changes):
            settings = Settings(**changes)
            ledger = stack.enter_context(closing(Ledger(folder / "ledger.db", settings)))
            return open_transport(connect(model, role, settings), ledger, settings, folder), ledger

        yield start
