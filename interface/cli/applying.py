"""The command that applies a search's result, a bundle or bare definitions to a file."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from .options import (
    INTERRUPTED,
    PATH,
    arguments,
    complain,
    json_option,
    labelling_options,
    overwrite_option,
    print_json,
    quiet_option,
    reading_options,
)


@click.command()
@click.argument("source", metavar="DIR", type=PATH)
@click.argument("table", metavar="FILE", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl file to write.")
@click.option("--text", multiple=True, metavar="COL", help="With bare definitions, a text column. Repeatable.")
@click.option("--kept", is_flag=True, help="Predict with the combination that was kept after a comparison.")
@overwrite_option
@labelling_options
@reading_options
@json_option
@quiet_option
def apply(source: Path, table: Path, out: Path, as_json: bool, quiet: bool, **options: Any) -> None:
    """Add the features and the prediction to a file of any length.

    DIR is a run folder, a bundle, or a JSON file of definitions. If the command stops, the same one again goes on.
    """
    from .. import applying
    from ..printable import printable

    try:
        applied = applying.apply(source, table, out, progress=not quiet, **arguments(options))
    except KeyboardInterrupt as error:
        complain("Stopped.", error)
        sys.exit(INTERRUPTED)
    for line in applied.warnings if quiet else ():
        click.echo(printable(f"Warning: {line}"), err=True)
    if as_json:
        print_json(asdict(applied) | {"path": str(applied.path), "cost": applied.cost.model_dump(mode="json")})
    else:
        click.echo(printable(str(applied)))


COMMANDS = (apply,)
