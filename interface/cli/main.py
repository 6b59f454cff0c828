"""The `featloom` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import sqlite3
import sys

import click

from ...tools.errors import FeatloomError
from . import applying, distilling, explaining, searching
from .options import PAUSED, complain


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="featloom")
def featloom() -> None:
    """Find named, categorical features of a text column that improve a tabular model."""


for command in (*searching.COMMANDS, *distilling.COMMANDS, *applying.COMMANDS, *explaining.COMMANDS):
    featloom.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What the user can mend ends with one plain message, never a traceback."""
    try:
        featloom.main(arguments, prog_name="featloom")
    except (FeatloomError, OSError, sqlite3.DatabaseError) as error:
        from ..paused import Paused

        paused = isinstance(error, Paused)
        complain(f"{'Paused' if paused else 'Error'}: {error}", error)
        sys.exit(PAUSED if paused else 1)
