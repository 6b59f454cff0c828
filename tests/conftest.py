import os
import socket
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def no_real_endpoint(monkeypatch, closed_port):
    """No test inherits a key, and a client that a test forgets to point somewhere meets a closed loopback port."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_OPENAI_", "LANGSMITH_", "LANGCHAIN_", "FEATLOOM_ARCH", "FEATLOOM_EXTR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", closed_port)


@pytest.fixture(scope="session")
def data_dir():
    if "FEATLOOM_DATA" not in os.environ:
        pytest.skip("FEATLOOM_DATA does not name the folder of public tables")
    return Path(os.environ["FEATLOOM_DATA"])


@pytest.fixture(scope="session")
def closed_port():
    """The URL of a loopback port that the tests hold, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"
