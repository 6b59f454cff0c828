"""Wires a Labeller or an Architect to a loopback server, through the real client."""

from contextlib import ExitStack, closing, contextmanager

import numpy as np

from featloom.agents.architect import LLMArchitect
from featloom.memory.labeller import Labeller
from featloom.memory.labels import LabelCache
from featloom.memory.ledger import Ledger
from featloom.memory.replies import ReplyStore
from featloom.memory.transports import open_transport
from featloom.tools.definitions import FeatureDefinition
from featloom.tools.extraction.llm import LLMExtractor
from featloom.tools.llm.endpoint import connect
from featloom.tools.masking import TextView
from featloom.tools.settings import Settings
from support.model import by_hash


def make_definitions(count, prefix="sem"):
    return [
        FeatureDefinition(
            name=f"{prefix}_aspect_{number}",
            values=[f"level_{value}" for value in range(3 + number % 8)],
            description=f"How much the text shows of aspect {number}.",
        )
        for number in range(count)
    ]


def make_texts(count):
    return [f"A review of item {number}" for number in range(count)]


def truth(texts, definitions):
    """The labels that `FakeModel` gives by default."""
    rows = [[each.values.index(by_hash(text, each.name, each.values)) for each in definitions] for text in texts]
    return np.array(rows, dtype=np.int8)


@contextmanager
def labelling(server, folder=None, *, model="gpt-6-luna", run="", masker=None, **settings):
    """A Labeller as a new process would make it. With a folder its cache and queue outlive it."""
    settings = Settings(extractor_url=server.url, **settings)
    with ExitStack() as stack:
        cache = stack.enter_context(closing(LabelCache(folder and folder / "labels.sqlite")))
        ledger = stack.enter_context(closing(Ledger(folder and folder / "ledger.sqlite", settings)))
        endpoint = connect(model, "extractor", settings)
        transport = open_transport(endpoint, ledger, settings, folder)
        yield Labeller(cache, LLMExtractor(endpoint, transport, settings, TextView(settings, masker)), run)


@contextmanager
def proposing(server, folder=None, *, model="gpt-5.4", masker=None, **settings):
    settings = Settings(architect_url=server.url, **settings)
    with ExitStack() as stack:
        replies = stack.enter_context(closing(ReplyStore(folder and folder / "replies.sqlite")))
        ledger = stack.enter_context(closing(Ledger(folder and folder / "ledger.sqlite", settings)))
        transport = open_transport(connect(model, "architect", settings), ledger, settings, folder)
        yield LLMArchitect(transport, settings, TextView(settings, masker), replies, model)
