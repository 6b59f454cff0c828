"""Runs a search in a process of its own, which a test can kill, interrupt or starve of disk.

Each process is forked from one that has done the imports and nothing else, so it starts at once and shares no threads.
"""

import gc
import itertools
import multiprocessing
import os
import resource
import signal
import sqlite3
import sys
import time
from contextlib import contextmanager, suppress

import featloom
from featloom.interface.cli.main import main
from support.reviews import CountingExtractor

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "featloom.agents.miner.miner",
        "featloom.interface.api",
        "featloom.memory.transports",
        "featloom.tools.learning.boosting",
        "featloom.tools.llm.endpoint",
        "featloom.tools.llm.live",
        "langchain_openai",
        "openai.resources.chat",
        "pyarrow.dataset",
        "pyarrow.parquet",
        "pytest",
        "scipy.stats",
        "sklearn.ensemble",
    ]
)
PATIENCE = 120


@contextmanager
def started(function, *arguments):
    process = _FORKS.Process(target=_enter, args=(dict(os.environ), function, arguments))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()
        process.close()


def exit_code(function, *arguments):
    with started(function, *arguments) as process:
        process.join(PATIENCE)
        return process.exitcode


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "The other process never got that far."
        time.sleep(0.01)


def discover_until(moment, problem, tally):
    """Die by SIGKILL at a numbered moment, or else write into `tally` how many moments there were.

    A moment comes before each SQL statement, each operation on a file of the run, and each reply of a plug-in.
    """
    moments, folder = itertools.count(), str(problem["run_dir"])

    def tick(*ignored):
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*arguments, connect=sqlite3.connect, **named):
        connection, last = connect(*arguments, **named), [""]

        def statement(sql):
            # The rows of one bulk insert count once.
            if sql[:20] != last[0]:
                last[0] = sql[:20]
                tick()

        connection.set_trace_callback(statement)
        return connection

    def extract(*arguments, extract=CountingExtractor.extract):
        return (extract(*arguments), tick())[0]

    sqlite3.connect, CountingExtractor.extract = connect, extract
    sys.addaudithook(lambda event, about: event.startswith(("open", "os.")) and folder in str(about[:1]) and tick())
    with suppress(featloom.Paused):
        featloom.discover(**problem)
    tally.write_text(str(next(moments)))


def discover_on_a_full_disk(most_bytes, problem):
    """No file can grow beyond `most_bytes`. The exit code is 7 if a write failed."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    try:
        featloom.discover(**problem)
    except (OSError, sqlite3.OperationalError):
        os._exit(7)


def discover(problem):
    featloom.discover(**problem)


def command(arguments, errors):
    """The command line, with its standard error in a file."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with errors.open("w", buffering=1) as sys.stderr:
        try:
            main(arguments)
        finally:
            sys.stderr = sys.__stderr__


def drop_in_a_fork(problem):
    """Let a forked worker drop the result of a temporary run, then use that result."""
    result = featloom.discover(**problem)
    if not (worker := os.fork()):
        del result
        gc.collect()
        os._exit(0)
    os.waitpid(worker, 0)
    assert featloom.load(result.run_dir).features == result.features


class StuckExtractor(CountingExtractor):
    """Answers once, then hangs."""

    def extract(self, texts, features):
        labels = super().extract(texts, features)
        if len(self.calls) > 1:
            time.sleep(PATIENCE)
        return labels


def _enter(environment, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    function(*arguments)
