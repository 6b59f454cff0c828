"""The commands that search: run, demo, estimate, resume and show."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import (
    PATH,
    arguments,
    json_option,
    print_json,
    problem_options,
    quiet_option,
    resumable,
    search_options,
)

if TYPE_CHECKING:
    from ..result import Result


@click.command()
@problem_options
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The run folder. The same one again goes on.")
@json_option
@quiet_option
def run(out: Path, as_json: bool, quiet: bool, **options: Any) -> None:
    """Search a table for features of its text.

    FILE is CSV, TSV, Excel, Parquet or JSON Lines. Nothing leaves this machine unless you name a model.
    """
    with resumable(out, options):
        from ..api import discover

        _print(discover(run_dir=out, progress=not quiet, **arguments(options)), as_json)


@click.command()
@click.option("--out", type=PATH, default="runs/demo", show_default=True, metavar="DIR", help="The run folder.")
@search_options
@json_option
@quiet_option
def demo(out: Path, as_json: bool, quiet: bool, **options: Any) -> None:
    """Search the FAA's bird-strike reports. It needs no key."""
    with resumable(out, options):
        from ..api import discover
        from ..demo import BIRD_STRIKES, bird_strikes

        found = discover(bird_strikes(), run_dir=out, progress=not quiet, **BIRD_STRIKES, **arguments(options))
        _print(found, as_json)


@click.command()
@problem_options
@json_option
def estimate(as_json: bool, **options: Any) -> None:
    """Say what a search would cost, and send nothing."""
    from .. import estimating

    found = estimating.estimate(**arguments(options))
    print_json(found.model_dump(mode="json")) if as_json else click.echo(found)


@click.command()
@click.argument("run_dir", metavar="DIR", type=PATH)
@search_options
@json_option
@quiet_option
def resume(run_dir: Path, as_json: bool, quiet: bool, **options: Any) -> None:
    """Go on with a search that stopped, paused or finished.

    Only the settings that you give change. More --iterations or a larger --budget reopen a finished search.
    """
    with resumable(run_dir, options):
        from ...memory.folder import RunFolder
        from .. import api

        if options["banned"]:
            # One more ban must not lift the earlier ones.
            options["banned"] = tuple(dict.fromkeys(RunFolder(run_dir).setup().settings.banned + options["banned"]))
        _print(api.resume(run_dir, progress=not quiet, **arguments(options)), as_json)


@click.command()
@click.argument("run_dir", metavar="DIR", type=PATH)
@click.option("--definitions", is_flag=True, help="Print each feature's whole definition too.")
@json_option
def show(run_dir: Path, definitions: bool, as_json: bool) -> None:
    """Print what a search found, or how far it has got."""
    from ...memory.folder import RunFolder
    from ..summary import definitions_text, findings_json, summary, unfinished

    folder = RunFolder(run_dir)
    setup, history = folder.setup(), folder.history()
    if folder.review.exists():
        click.echo(f"A review waits in {folder.review}.", err=True)
    if not folder.finished:
        empty = dict.fromkeys(["holdout", "stop_reason", "cost"])
        print_json({"features": [], "history": history} | empty) if as_json else click.echo(unfinished(history))
        return
    findings, looks = folder.findings(), len(folder.looks())
    if as_json:
        print_json(findings_json(findings, setup, looks))
        return
    click.echo(summary(findings, setup, looks))
    if definitions:
        click.echo(definitions_text(findings.features))
    if later := history[len(findings.history) :]:
        click.echo(f"\n{unfinished(later)}")


def _print(result: Result, as_json: bool) -> None:
    print_json(result.to_json()) if as_json else click.echo(f"\n{result!r}")


COMMANDS = (run, demo, estimate, resume, show)
