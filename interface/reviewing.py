"""A pause for review as a person meets it: a file to edit, or an argument of `resume`."""

import json
from typing import Any

from langgraph.types import Interrupt

from ..graph.context import Context
from ..graph.review import problems
from ..graph.state import State, definitions
from ..memory.folder import RunFolder, write_text
from ..tools.errors import InputError
from ..tools.tables.names import counted
from .paused import Paused


def ask(folder: RunFolder, asked: Interrupt) -> Paused:
    """Write the question into the review file, and give the exception that tells of it."""
    stage, offered = asked.value["review"], asked.value["definitions"]
    put_away(folder)
    text = json.dumps({"question": asked.id, "definitions": offered}, indent=1, ensure_ascii=False)
    write_text(folder.review, text)
    count = len(offered)
    what = f"{counted(count, 'new definition')} to label" if stage == "proposals" else counted(count, "final feature")
    message = f"Review {what} in {folder.review}: edit, drop or add, or leave the file as it is to approve."
    return Paused(message, folder.path, stage, definitions(offered))


def answer(context: Context, state: State, asked: Interrupt, review: object) -> list[object]:
    """The definitions that the person passed, or else left in the file. A slip is refused before the graph moves."""
    if review is None:
        given = _edited(context.folder, asked)
    elif review is True:
        given = asked.value["definitions"]
    elif isinstance(review, list | tuple):
        given = list(review)
    else:
        raise InputError("review= takes a list of the definitions to go on with, or True to approve.")
    if problem := problems(given, asked.value, state, context):
        where = f" in {context.folder.review}" if review is None else ""
        raise InputError(f"The reviewed definitions{where} cannot be used. {problem}.")
    return given


def put_away(folder: RunFolder) -> None:
    """A file that a person may have worked on is never written over."""
    if folder.review.exists():
        kept = len(list(folder.path.glob("reviewed-*.json")))
        while (path := folder.path / f"reviewed-{kept + 1}.json").exists():
            kept += 1
        folder.review.rename(path)
        # An editor may have saved it with wider permissions.
        path.chmod(0o600)


def _edited(folder: RunFolder, asked: Interrupt) -> list[object]:
    path = folder.review
    try:
        stored: Any = json.loads(path.read_bytes()) if path.exists() else {"question": None}
        # A kill can come between the pause and its file. What nobody was shown is not approved.
        if stored["question"] != asked.id:
            raise ask(folder, asked)
        if isinstance(given := stored["definitions"], list):
            return given
        cause = ""
    except (ValueError, LookupError, TypeError) as error:
        cause = f" ({error})" if isinstance(error, ValueError) else ""
    raise InputError(
        f'{path} must stay JSON, with its "question" and a list of "definitions"{cause}. '
        "Mend it, or delete it to have it written again."
    )
