"""Whole searches against the loopback server, with a fake model that proposes and labels."""

import json
from dataclasses import dataclass

import numpy as np

import featloom
from featloom.interface.cli.main import main
from support.model import FakeModel, count_of, iteration_of
from support.planted import candidate_number
from support.reviews import DELIVERY, DETAIL, TONE, dud, label_of, quick, reviews
from support.server import LoopbackServer

ARCHITECT, EXTRACTOR = "gpt-5.4", "gpt-6-luna"
LIST_PRICES = {ARCHITECT: (2.5, 0.25, 2.5, 15), EXTRACTOR: (0.1, 0.01, 0.125, 0.5)}
"""Dollars for a million tokens: input, cached input, input written to the cache, and output."""

# It gives a made-up definition the length of one that a real Architect writes.
EXPLANATION = (
    " Judge what the writer rests the main claim on. The first value = something that happened to the writer; the "
    "second = figures or tests; the third = what other people said or wrote; any other = a verdict with no reason, "
    "or several of these alike, or no claim is made."
)


def wordy(definition):
    return definition.to_json() | {"type": "single", "description": definition.description + EXPLANATION}


def reviewer():
    """For `reviews()`: each of three iterations brings one true feature first, and then duds."""

    def propose(prompt):
        iteration = iteration_of(prompt)
        duds = [dud(100 * iteration + number) for number in range(count_of(prompt))]
        return [wordy(each) for each in [*[TONE, DETAIL, DELIVERY][iteration - 1 : iteration], *duds]][: len(duds)]

    return FakeModel(propose, label_of)


def planted(world, proposals):
    """For a planted world, whose texts end in their number: proposes its candidates in order."""
    definitions = [wordy(each) for each in world.definitions()]
    columns = {}

    def label(text, name, values):
        if name not in columns:
            number = candidate_number(featloom.FeatureDefinition(name=name, values=values, description="-"))
            columns[name] = world.labels(candidates=[number])[:, 0].tobytes()
        return values[columns[name][int(text.rpartition(" ")[2])]]

    return FakeModel(lambda prompt: definitions[(iteration_of(prompt) - 1) * proposals :][: count_of(prompt)], label)


@dataclass
class Servers:
    """One server for each role, so that each model's bill is counted apart."""

    model: FakeModel
    record: bool = True

    def __enter__(self):
        self.architect = LoopbackServer(self.model, record=self.record).__enter__()
        self.extractor = LoopbackServer(self.model, record=self.record).__enter__()
        self.urls = {"architect_url": self.architect.url, "extractor_url": self.extractor.url}
        return self

    def __exit__(self, *exception):
        self.architect.__exit__(*exception)
        self.extractor.__exit__(*exception)

    @property
    def totals(self):
        return self.architect.totals + self.extractor.totals

    @property
    def usd(self):
        """At list prices, by the servers' own count."""
        return bill(self.architect.totals, ARCHITECT) + bill(self.extractor.totals, EXTRACTOR)

    @property
    def sent(self):
        """All the bytes that the servers got."""
        return b"".join(self.architect.raw + self.extractor.raw)

    def problem(self, run_dir, table=None, settings=(), **arguments):
        """Arguments for `discover`: a short search of `reviews()`, unless others are given."""
        return {
            "table": reviews() if table is None else table,
            "text": "review",
            "target": "helpful",
            "architect": ARCHITECT,
            "extractor": EXTRACTOR,
            "settings": quick(
                **{"proposals": 4, "max_features": 3, "check_packing": False} | self.urls | dict(settings)
            ),
            "run_dir": run_dir,
            "progress": False,
        } | arguments

    def search(self, *args, **kwargs):
        return featloom.discover(**self.problem(*args, **kwargs))

    def settings(self, **changes):
        """For `resume` and `load`."""
        return featloom.Settings(**self.urls | changes)


def bill(totals, model):
    cached, written = totals["cached_tokens"], totals["written_tokens"]
    tokens = [totals["input_tokens"] - cached - written, cached, written, totals["output_tokens"]]
    return float(np.dot(tokens, LIST_PRICES[model])) / 1e6


def found(result):
    """What a search found, whatever it cost."""
    return [each.name for each in result.features], result.holdout, result.gains


def answer_files(run_dir, server):
    """Play the offline engine for every request file that waits."""
    for requests in (run_dir / "requests").glob("*[0-9].jsonl"):
        server.answer_file(requests, requests.with_suffix(".answers.jsonl"))


def command(capsys, *words):
    """Run the command line. Gives its status, and what it printed to standard output and error."""
    try:
        main([str(word) for word in words])
    except SystemExit as stop:
        status = stop.code
    return status, *capsys.readouterr()


def repeats(bodies):
    """How many of the requests had been sent before."""
    return len(bodies) - len({json.dumps(body["messages"]) for body in bodies})
