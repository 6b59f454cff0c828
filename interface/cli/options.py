"""The options that several commands share, and how they become Python arguments."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ...tools.errors import InputError

if TYPE_CHECKING:
    from ...tools.settings import Settings
    from ...tools.tables.options import ReadOptions

F = TypeVar("F", bound=Callable[..., Any])

PAUSED = 3
INTERRUPTED = 130
PATH = click.Path(path_type=Path)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
quiet_option = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")

reading_options = together(
    click.option("--encoding", help="The file's encoding, such as cp1252."),
    click.option("--separator", help="The character between cells, or 'tab'."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--sheet", help="The workbook's sheet: its name, or its number from 1."),
    click.option("--header-row", type=int, help="The row with the column names, from 1."),
    click.option("--day-first/--month-first", default=None, help="How to read a date such as 01/02/2024."),
)

labelling_options = together(
    click.option("--extractor", metavar="MODEL", help="The model that labels the rows."),
    click.option("--extractor-url", metavar="URL", help="Its endpoint, if not OPENAI_BASE_URL or OpenAI's."),
    click.option("--transport", type=click.Choice(["live", "batch", "files"]), help="How labelling requests go."),
    click.option("--budget-usd", "--budget", type=float, metavar="USD", help="The spending cap; 10 in a new run."),
    click.option("--free", multiple=True, metavar="MODEL", help="A model that costs nothing, and has no cap."),
    click.option("--cache", type=PATH, help="A label cache to share, or an earlier run's folder."),
    click.option("--dask", metavar="ADDRESS", help="A Dask scheduler to work on."),
    click.option("--set", "others", multiple=True, metavar="NAME=VALUE", help="Any other setting; see docs/api.md."),
)

search_options = together(
    click.option("--architect", multiple=True, metavar="MODEL", help="A model, or 'miner' (the default). Repeatable."),
    click.option("--architect-url", metavar="URL", help="Its endpoint, if not OPENAI_BASE_URL or OpenAI's."),
    labelling_options,
    click.option("--iterations", type=int, help="The most iterations; 15 in a new run."),
    click.option("--proposals", type=int, help="Definitions asked for in each; 90 in a new run."),
    click.option("--max-features", type=int, help="The most features chosen; 10 in a new run."),
    click.option("--seed", type=int, help="Every random choice derives from it."),
    click.option("--review/--no-review", default=None, help="Pause for you before labelling and before finishing."),
    click.option("--guidance", help="Instructions for the Architect."),
    click.option("--ban", "banned", multiple=True, metavar="NAME", help="A feature name or pattern never to use."),
)

problem_options = together(
    click.argument("table", metavar="FILE", type=PATH),
    click.option("--text", multiple=True, required=True, metavar="COL", help="A text column. Repeatable."),
    click.option("--target", required=True, metavar="COL", help="The column to predict."),
    click.option("--goal", help="What the prediction is for, in words, for the Architect."),
    click.option("--ignore", multiple=True, metavar="COL", help="A column to leave out. Repeatable."),
    click.option("--task", help="binary, multiclass, regression, rate or ranking. By default it is inferred."),
    click.option("--metric", help="For a binary target: auc, log_loss or average_precision."),
    click.option("--positive", metavar="VALUE", help="The class that counts as yes."),
    click.option("--group", metavar="COL", help="Rows of a group stay on one side of every split."),
    click.option("--time", metavar="COL", help="Later rows test earlier ones."),
    click.option("--weight", metavar="COL", help="Each row's weight, such as its impressions."),
    click.option("--base-score", multiple=True, metavar="COL", help="An existing model's out-of-sample prediction."),
    click.option("--holdout", type=PATH, metavar="FILE", help="Your own test table."),
    click.option("--start-from", type=PATH, metavar="FILE", help="Your own definitions, as JSON."),
    search_options,
    reading_options,
)


def arguments(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as keyword arguments, with `settings` and `reading` gathered into their objects."""
    from ...tools.settings import Settings
    from ...tools.tables.options import ReadOptions

    given = {name: value for name, value in options.items() if value is not None and value != ()}
    for assignment in given.pop("others", ()):
        name, equals, value = assignment.partition("=")
        name = name.strip().replace("-", "_")
        if not equals or name not in Settings.model_fields:
            raise InputError(f"--set takes NAME=VALUE, where NAME is one of: {', '.join(Settings.model_fields)}.")
        given[name] = _json_or_text(value)
    gathered: dict[str, Settings | ReadOptions] = {"settings": _gather(Settings, given)}
    if given.keys() & ReadOptions.model_fields.keys():
        gathered["reading"] = _gather(ReadOptions, given)
    return given | gathered


def print_json(found: object) -> None:
    click.echo(json.dumps(found, indent=1))


@contextmanager
def resumable(run_dir: Path, options: dict[str, Any]) -> Iterator[None]:
    """Whatever stops a search, say which command goes on with it."""
    try:
        yield
    except BaseException as error:
        # An error that asks for addresses names them.
        given = options | vars(error).get("urls", {})
        words = ["featloom", "resume", str(run_dir)]
        for name in ("architect_url", "extractor_url", "dask"):
            words += [f"--{name.replace('_', '-')}", given[name]] if given.get(name) else []
        # The search leaves a note for programs once it has something to go on from.
        for note in vars(error).pop("__notes__", []):
            lead, found, _ = note.partition("featloom.resume(")
            if found:
                error.add_note(lead + shlex.join(words))
        if isinstance(error, KeyboardInterrupt):
            complain("Stopped.", error)
            sys.exit(INTERRUPTED)
        raise


def complain(message: str, error: BaseException) -> None:
    from ..printable import printable

    click.echo(printable("\n".join([message, *getattr(error, "__notes__", [])])), err=True)


def _gather(model: type[Settings] | type[ReadOptions], given: dict[str, Any]) -> Settings | ReadOptions:
    from pydantic import ValidationError

    from ...tools.definitions import complaints

    try:
        return model.model_validate({name: given.pop(name) for name in model.model_fields if name in given})
    except ValidationError as error:
        raise InputError(complaints(error)) from None


def _json_or_text(value: str) -> object:
    """Lists, maps and null are written as JSON. Pydantic reads numbers and truth values from text by itself."""
    try:
        return json.loads(value) if value.startswith(("[", "{")) or value == "null" else value
    except ValueError:
        return value
