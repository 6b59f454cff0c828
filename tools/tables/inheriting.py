"""Which of the training table's reading options suit a new file."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from ..errors import InputError
from .decoding import find_encoding
from .names import find_column
from .options import ReadOptions
from .reading import read_chunks

_LAYOUT = {"separator", "sheet", "header_row"}


def inherit_options(
    path: str | PathLike[str], earlier: ReadOptions, given: ReadOptions | None, expect: Sequence[str]
) -> ReadOptions:
    """The `given` options, and the `earlier` ones that the file does not contradict. It must have `expect`."""
    named = given.model_dump(exclude_none=True) if given else {}
    kept = earlier.model_dump(exclude_none=True, exclude=set(named))
    # That the training table was damaged UTF-8 says nothing of a new file, which may be in a code page.
    if "encoding" in kept and (kept["encoding"].lower().startswith("utf") or _shows_encoding(Path(path).expanduser())):
        del kept["encoding"]
    if kept.keys() & _LAYOUT:
        with suppress(InputError):
            options = ReadOptions(**kept, **named)
            columns = next(read_chunks(path, options, expect=expect, rows=1, on_loss=lambda _: None)).columns
            for name in expect:
                find_column(name, list(columns))
            return options
    return ReadOptions(**{name: value for name, value in kept.items() if name not in _LAYOUT}, **named)


def _shows_encoding(path: Path) -> bool:
    with suppress(OSError):
        return bool(find_encoding(path))
    return False
