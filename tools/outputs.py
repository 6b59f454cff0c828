"""Files that the user asks for: none replaces another unasked, and none is seen half written."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from .errors import InputError


def free_path(path: str | PathLike[str], overwrite: bool, *inputs: str | PathLike[str]) -> Path:
    """The path, if a file may be written there. One of the `inputs` never may."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")
    if path.exists() and any(each.exists() and path.samefile(each) for each in map(Path, inputs)):
        raise InputError(f"{path} is also the input. Write to another file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or pass --overwrite (in Python, overwrite=True).")
    return path


@contextmanager
def writing(path: str | PathLike[str], overwrite: bool) -> Iterator[BinaryIO]:
    """The file takes its name when the block ends well, so a reader meanwhile gets the old one or the new one."""
    path = free_path(path, overwrite)
    draft = path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex[:8]}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    try:
        with file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
