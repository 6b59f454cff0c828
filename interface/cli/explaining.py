"""The commands that show what a search found: explain, report, compare and ablate."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...tools.errors import InputError
from ...tools.outputs import free_path
from .options import (
    PATH,
    arguments,
    json_option,
    labelling_options,
    overwrite_option,
    print_json,
    problem_options,
    quiet_option,
    reading_options,
)

if TYPE_CHECKING:
    from ...tools.tables.options import ReadOptions
    from ..explaining import Attribution
    from ..predictor import Predictor
    from ..result import Result

run_argument = click.argument("run_dir", metavar="DIR", type=PATH)
set_option = click.option("--set", "others", multiple=True, metavar="NAME=VALUE", help="A setting; see docs/api.md.")


@click.command()
@run_argument
@click.argument("table", metavar="[FILE]", type=PATH, required=False)
@click.option("--row", "rows", type=click.IntRange(min=1), multiple=True, help="A row of FILE, from 1. Repeatable.")
@click.option("--class", "of", metavar="VALUE", help="Of several classes, the one to explain; else the likeliest.")
@labelling_options
@reading_options
@json_option
def explain(
    run_dir: Path, table: Path | None, rows: tuple[int, ...], of: str | None, as_json: bool, **options: Any
) -> None:
    """Rank the columns and features by SHAP, or put single predictions into words.

    DIR is a run folder or a bundle. Without FILE it ranks them on a sample of the run's rows, at no cost.
    """
    if rows and table is None:
        raise InputError("--row counts the rows of a file. Name the file after the run folder.")
    if of is not None and not rows:
        raise InputError("--class goes with --row.")
    from ..printable import printable
    from ..result import load

    given = arguments(options)
    reading = given.pop("reading", None)
    found = _attribution(load(run_dir, **given), table, rows, reading)
    if not rows:
        ranked = found.importances().reset_index()
        listing = {"units": found.units, "rows": len(found.raw), "importances": ranked.to_dict("records")}
        print_json(listing) if as_json else click.echo(printable(found.importances_text()))
        return
    trails = {number: found.trail(position, of) for position, number in enumerate(rows)}
    if as_json:
        print_json({"rows": [{"row": number} | trail.to_json() for number, trail in trails.items()]})
    else:
        click.echo("\n\n".join(f"Row {number}\n{trail}" for number, trail in trails.items()))


@click.command()
@run_argument
@click.option("--out", type=PATH, metavar="FILE", help="Where to write it, if not report.html in the run folder.")
@click.option("--by", multiple=True, metavar="COL", help="Break the metric and the features down by it. Repeatable.")
@overwrite_option
@set_option
def report(run_dir: Path, out: Path | None, by: tuple[str, ...], overwrite: bool, **options: Any) -> None:
    """Write the report: one HTML file that opens without a network."""
    if out is not None:
        free_path(out, overwrite)
    click.echo(_result(run_dir, options).report(out, by=by))


@click.command()
@run_argument
@click.option(
    "--views", metavar="NAMES", help="tfidf, minilm or tfidf+minilm. By default both, if MiniLM is installed."
)
@click.option("--keep", metavar="NAMES", help="Keep a combination as the final model, such as features+tfidf.")
@set_option
@json_option
@quiet_option
def compare(run_dir: Path, views: str | None, keep: str | None, as_json: bool, quiet: bool, **options: Any) -> None:
    """Score the features beside TF-IDF and MiniLM, in every combination.

    No text leaves this machine and nothing is spent. With --keep, an earlier comparison is printed and not run again.
    """
    from ..comparison import Comparison, name_of, read_parts

    parts = None if keep is None else read_parts(keep)
    result = _result(run_dir, options)
    earlier = Comparison.stored(result.run.folder) if keep is not None and views is None else None
    comparison = earlier or result.compare(views, progress=not quiet)
    kept = None if parts is None else name_of(result.keep(parts).parts)
    if as_json:
        print_json(comparison.to_json() | {"kept": kept})
    else:
        click.echo(f"{comparison}" + (f"\n\nKept {kept} as the final model." if kept else ""))


@click.command()
@problem_options
@click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="Holds each arm's run. The same one again goes on."
)
@json_option
@quiet_option
def ablate(out: Path, as_json: bool, quiet: bool, **options: Any) -> None:
    """Search three times: with no feedback, with the score alone, and with the Critic's errors.

    The arms share their labels, and each gets a third of the spending cap.
    """
    from .. import ablation

    found = ablation.ablate(run_dir=out, progress=not quiet, **arguments(options))
    print_json(found.to_json()) if as_json else click.echo(f"\n{found!r}")


def _result(run_dir: Path, options: dict[str, Any]) -> Result:
    from ..result import Result, load

    if not isinstance(found := load(run_dir, **arguments(options)), Result):
        raise InputError(f"{run_dir} is a bundle, which holds no rows. Name the run folder that it came from.")
    return found


def _attribution(
    predictor: Predictor, table: Path | None, rows: tuple[int, ...], reading: ReadOptions | None
) -> Attribution:
    from ...tools.explanation import Explainer
    from ..explaining import explain_sample
    from ..result import Result

    if table is None:
        if not isinstance(predictor, Result):
            raise InputError("A bundle holds no rows to explain. Name a file after it.")
        return explain_sample(predictor, Explainer(predictor.model), predictor.features, effort=10)[0]
    frame = predictor.read(table, reading)
    if max(rows, default=0) > len(frame):
        raise InputError(f"{table} has no row {max(rows):,}: its last is {len(frame):,}.")
    # Only the rows that are asked for are labelled.
    return predictor.explain(frame.iloc[[row - 1 for row in rows]] if rows else frame, reading=reading).attribution


COMMANDS = (explain, report, compare, ablate)
