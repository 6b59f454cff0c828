"""The commands that take a result into production: distill and export."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...tools.errors import InputError
from ...tools.outputs import free_path
from .options import PATH, json_option, overwrite_option, print_json

if TYPE_CHECKING:
    from ..result import Result


@click.command()
@click.argument("run_dir", metavar="DIR", type=PATH)
@click.option("--out", type=PATH, metavar="FILE", help="Write the bundle too.")
@overwrite_option
@json_option
def distill(run_dir: Path, out: Path | None, overwrite: bool, as_json: bool) -> None:
    """Train local students to stand in for the extractor, and say what they keep. Nothing is bought."""
    result = _open(run_dir, [out] if out else [], overwrite)
    if out:
        result.export(out, overwrite=overwrite)
        _wrote("the bundle", out)
    print_json(result.distill().to_json()) if as_json else click.echo(repr(result.distill()))


@click.command()
@click.argument("run_dir", metavar="DIR", type=PATH)
@click.option("--out", type=PATH, metavar="FILE", help="A bundle that predicts with no LLM. It is distilled first.")
@click.option("--definitions", type=PATH, metavar="FILE", help="The definitions, as JSON.")
@click.option("--lookup", type=PATH, metavar="FILE", help="The known texts and their labels, as a table.")
@overwrite_option
def export(run_dir: Path, out: Path | None, definitions: Path | None, lookup: Path | None, overwrite: bool) -> None:
    """Write a bundle, the definitions or a lookup table. Nothing is bought."""
    paths = [path for path in (out, definitions, lookup) if path]
    if not paths:
        raise InputError("Say what to write: --out, --definitions or --lookup.")
    result = _open(run_dir, paths, overwrite)
    if lookup:
        result.export_lookup(lookup, overwrite=overwrite)
        _wrote("the lookup table", lookup)
    if definitions:
        result.export_definitions(definitions, overwrite=overwrite)
        _wrote("the definitions", definitions)
    if out:
        result.export(out, overwrite=overwrite)
        _wrote("the bundle", out)
        click.echo(repr(result.distill()))


def _open(run_dir: Path, outputs: list[Path], overwrite: bool) -> Result:
    """The run's result, once every output is known to be free."""
    from ...memory.folder import RunFolder
    from ..plugins import Plugins
    from ..result import Result
    from ..run import Run

    if len({free_path(path, overwrite).resolve() for path in outputs}) < len(outputs):
        raise InputError("Each export needs a file of its own.")
    return Result(Run.open(RunFolder(run_dir), None, Plugins()))


def _wrote(what: str, path: Path) -> None:
    click.echo(f"Wrote {what} to {path} ({path.expanduser().stat().st_size / 1000:,.0f} kB).", err=True)


COMMANDS = (distill, export)
