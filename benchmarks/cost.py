"""The bill for a search of 80,000 short texts with 15 iterations of 90 definitions, beside the paper's protocol.

Simulated: the targets and labels come from a planted world, and the texts are made-up headlines. Our search runs whole,
with default settings and the default cap, through the real client against a loopback server, which counts the tokens.
The paper's protocol would send 108 million requests, so it is priced from a sample of them, and its gain is that of
the same selection with every label at hand.

    PYTHONPATH=tests python benchmarks/cost.py [--rows 80000] [--weak] [--seed 0]
"""

import argparse
import tempfile
from collections import Counter

import numpy as np
from tabulate import tabulate

import featloom
from featloom import Settings
from featloom.tools.learning.learner import Learner
from featloom.tools.selection.greedy import select_features
from support.paying import ARCHITECT, EXTRACTOR, Servers, bill, planted
from support.planted import STRONG, WEAK, World
from support.reviews import PEOPLE, ROOMS, THINGS
from support.search import held_out_gain

ITERATIONS, PROPOSALS = 15, 90
SAMPLED_ROWS, SAMPLED_DEFINITIONS = 200, 5


def headlines(world):
    """The world's table, with about ten words in each text."""
    table, draws = world.table(), np.random.default_rng(0)
    words = zip(*(draws.choice(kind, len(table)) for kind in (THINGS, ROOMS, PEOPLE)), world.text, strict=True)
    return table.assign(text=["A handmade {} for the {} of my {}, part {}".format(*each) for each in words])


def arguments(servers, table, folder, settings):
    return servers.problem(folder, table, text="text", target="y") | {"settings": settings}


def ours(world, table):
    with Servers(planted(world, PROPOSALS), record=False) as servers, tempfile.TemporaryDirectory() as folder:
        # The scripted Architect's finds come at random, so a lull says nothing, and all the iterations run.
        settings = Settings(patience=ITERATIONS, n_jobs=1, report=False, **servers.urls)
        problem = arguments(servers, table, folder, settings)
        estimate = featloom.estimate(**problem)
        result = featloom.discover(**problem | {"progress": True})
        return result, result.run.rows, estimate, servers


def paper_usage(world, table, labels):
    """What so many labels take, from a small search under `Settings.paper()`."""
    model = planted(world, SAMPLED_DEFINITIONS)
    with Servers(model, record=False) as servers, tempfile.TemporaryDirectory() as folder:
        settings = Settings.paper(iterations=1, proposals=SAMPLED_DEFINITIONS, n_jobs=1, report=False, **servers.urls)
        featloom.discover(**arguments(servers, table[:SAMPLED_ROWS], folder, settings))
    sample = servers.extractor.totals
    return Counter({name: count * labels / sample["requests"] for name, count in sample.items()})


def paper_gain(world, rows):
    search, held_out = np.flatnonzero(~rows.held_out), np.flatnonzero(rows.held_out)
    labels = world.labels(search)
    with Learner(n_jobs=1) as learner:
        chosen = select_features(rows.search, labels, learner, max_features=10, tried=labels.shape[1], seed=42).chosen
        return held_out_gain(
            learner, rows.search, rows.data.take(held_out), labels[:, chosen], world.labels(held_out, chosen)
        )


def line(name, labels, usage, usd, gain):
    counts = (labels, usage["requests"], usage["input_tokens"], usage["output_tokens"])
    return [name, *(f"{count:,.0f}" for count in counts), f"${usd:,.2f}", "" if gain is None else f"{gain:+.4f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=80_000)
    parser.add_argument("--weak", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    world = World(options.rows, ITERATIONS * PROPOSALS, strength=WEAK if options.weak else STRONG, seed=options.seed)
    table = headlines(world)

    result, rows, estimate, servers = ours(world, table)
    bought, all_labels = result.findings.labelling.bought, options.rows * ITERATIONS * PROPOSALS
    usage, gain = paper_usage(world, table, all_labels), paper_gain(world, rows)
    proposing, labelling = bill(servers.architect.totals, ARCHITECT), bill(usage, EXTRACTOR)
    lines = [
        line("featloom", bought, servers.totals, servers.usd, result.holdout.gain),
        line("  its estimate", estimate.labels, estimate.model_dump(), estimate.usd, None),
        line("the paper's protocol", all_labels, usage + servers.architect.totals, proposing + labelling, gain),
    ]
    print(tabulate(lines, ["", "Labels", "Requests", "Tokens in", "Tokens out", "Live price", "AUC gain"]))

    def tokens(counts):
        return counts["input_tokens"] + counts["output_tokens"]

    print(
        f"\n{(proposing + labelling) / servers.usd:,.0f} times cheaper "
        f"({(proposing + labelling) / 2 / servers.usd:,.0f} times if only the paper's protocol used the Batch API), "
        f"with {all_labels / bought:.1f} times fewer labels and "
        f"{tokens(usage) / all_labels / (tokens(servers.extractor.totals) / bought):.0f} times fewer tokens a label. "
        f"It keeps {result.holdout.gain / gain:.0%} of the gain.\n"
        f"The Architect ({ARCHITECT}) takes ${proposing:.2f} of each bill, and {EXTRACTOR} the rest. "
        f"The search ran {len(result.history)} iterations and stopped on {result.stop_reason}.\n"
        "Simulated labels at list prices. The paper's protocol is priced from a sample of its requests."
    )


if __name__ == "__main__":
    main()
