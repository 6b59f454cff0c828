"""Turning a file's bytes into text.

Unicode shows itself. A code page does not: a wrong guess among them reads without an error and garbles the text, as
does taking UTF-8 with one damaged byte for one. So the user names it.
"""

from collections.abc import Iterator
from pathlib import Path

import chardet

from ..errors import InputError
from .losses import Losses
from .options import option

_BLOCK = 1 << 20
_HEAD = 1 << 24


def find_encoding(path: Path) -> str:
    """Which form of Unicode the file is in."""
    with path.open("rb") as file:
        found = chardet.detect(file.read(_HEAD), max_bytes=_HEAD)["encoding"]
    if found is None:
        raise InputError(
            f"{path.name} is not a CSV, TSV, Excel, Parquet or JSON Lines file. If it is compressed, unpack it. "
            f"If it is text, name its encoding, as in {option('encoding', 'utf-16')}."
        )
    if not found.lower().startswith(("utf", "ascii")):
        raise _not_unicode(path, found.lower())
    return found.lower().replace("ascii", "utf-8")


def read_blocks(path: Path, encoding: str, named: bool, losses: Losses) -> Iterator[bytes]:
    """The file as UTF-8 without a byte-order mark, a block at a time. No block ends within a CRLF.

    Bytes that do not fit are an error or, in an encoding that the user has `named`, marked and counted.
    """
    fate = f"marked. If the file is not {encoding}, name its encoding, as in {option('encoding', 'cp1252')}"
    with path.open(encoding=encoding, errors="replace" if named else "strict", newline="") as file:
        try:
            text = file.read(_BLOCK + 1).removeprefix("\ufeff")
            while text:
                text += file.readline(_BLOCK) if text.endswith("\r") else ""
                losses.add("damaged character", fate, text.count("\ufffd"))
                yield text.encode(errors="replace")
                text = file.read(_BLOCK)
        except UnicodeError:
            if named:
                advice = f"Name another encoding, as in {option('encoding', 'utf-8')}"
                raise InputError(f"{path.name} is not {encoding}. {advice}.") from None
            raise _not_unicode(path, "cp1252") from None


def _not_unicode(path: Path, guess: str) -> InputError:
    return InputError(
        f"{path.name} is not valid Unicode, and its bytes do not say which encoding it has. If it was saved in a code "
        f"page, name that, perhaps {option('encoding', guess)}. "
        f"If it is UTF-8 with a few damaged lines, pass {option('encoding', 'utf-8')}."
    )
