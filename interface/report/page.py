"""The report: one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path

from markupsafe import Markup
from pandas.api.types import is_list_like

from ...memory.folder import write_text
from ...tools.errors import InputError
from ..comparison import Comparison, p_text
from ..result import Result
from ..wording import STOP_REASONS
from . import charts
from .breakdown import STANDS_IN, breakdown
from .cards import cards, outcome, outcome_heading
from .drivers import drivers
from .headline import baseline_name, headline
from .privacy import Disclosure
from .rendering import render


def write_report(result: Result, path: str | PathLike[str] | None, by: str | Sequence[str]) -> Path:
    target = result.run.folder.report if path is None else Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so its name must end in .html, and {target} does not.")
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {target.parent} to write the report in.")
    write_text(target, report_html(result, list(map(str, by)) if is_list_like(by) else [str(by)]))
    return target


def report_html(result: Result, by: Sequence[str]) -> str:
    run = result.run
    disclosure = Disclosure.of(run, result.findings)
    breakdowns = [breakdown(result, disclosure, column) for column in by]
    try:
        explained, unexplained = drivers(result, disclosure), ""
    except InputError as error:
        explained, unexplained = None, str(error)
    scoring = result.scoring_rows
    script = (files(str(__package__)) / "templates" / "search.js").read_text(encoding="utf-8")
    return render(
        "report.html",
        setup=run.setup,
        roles=result.schema.roles,
        findings=disclosure.findings,
        headline=headline(result, disclosure.findings),
        baseline_name=baseline_name(result),
        withheld=disclosure.note,
        notes=list(map(disclosure.mask, run.setup.notes)) if disclosure.view else [],
        cards=cards(result, disclosure),
        outcome_heading=outcome_heading(result),
        overall=outcome(result.final.search_data(run.rows), scoring) if result.task.outputs == 1 else None,
        drivers=explained,
        unexplained=unexplained,
        comparison=Comparison.stored(run.folder),
        breakdowns=breakdowns,
        stands_in=STANDS_IN,
        stop_reason=STOP_REASONS[result.stop_reason],
        looks=result.holdout_looks,
        charts=charts,
        p_text=p_text,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
