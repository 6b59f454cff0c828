"""Turning a file's bytes into text."""

from collections.abc import Iterator
from pathlib import Path

import chardet
import numpy as np

from ..errors import InputError
from .losses import Losses
from .options import option

_BLOCK = 1 << 20
_HEAD = 1 << 22
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5")
# These are only ever suggested. The detector is as sure of cp1252 for a file in it as for English with a few Polish
# names, or for UTF-8 with one damaged byte, and a wrong choice garbles the text without an error.
_LATIN = ("cp1250", "cp1252", "cp1254", "cp1257")
_SURE = 0.8


def find_encoding(path: Path) -> str | None:
    """The file's encoding, if its bytes show it."""
    return _detect(path, _UNICODE + _OTHER_SCRIPTS, _SURE)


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
                losses.add("damaged character", fate, text.count("\ufffd") if named else 0)
                yield text.encode(errors="replace")
                text = file.read(_BLOCK)
        except UnicodeError as error:
            if named or not isinstance(error, UnicodeDecodeError):
                advice = f"Name another encoding, as in {option('encoding', 'utf-8')}"
                raise InputError(f"{path.name} is not {encoding}. {advice}.") from None
            raise _in_doubt(path, encoding, error) from None


def count_lines(path: Path) -> int:
    """Without decoding, so that a file which is too long is refused quickly."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK), b"")
        return sum(int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) for block in blocks)


def _detect(path: Path, candidates: tuple[str, ...], confidence: float) -> str | None:
    with path.open("rb") as file:
        found = chardet.detect(file.read(_HEAD), max_bytes=_HEAD, include_encodings=candidates, no_match_encoding=None)
    if found["encoding"] is None or found["confidence"] < confidence:
        return None
    return found["encoding"].lower().replace("ascii", "utf-8").replace("windows-", "cp")


def _in_doubt(path: Path, encoding: str, error: UnicodeDecodeError) -> InputError:
    if (guess := _detect(path, _LATIN + _OTHER_SCRIPTS, 0)) is None:
        return InputError(
            f"{path.name} is not a CSV, TSV, Excel, Parquet or JSON Lines file. If it is compressed, unpack it. "
            f"If it is text, name its encoding, as in {option('encoding', encoding)}."
        )
    example = error.object[max(0, error.start - 20) : error.end + 20].decode(guess, errors="replace")
    return InputError(
        f"{path.name} is not valid {encoding}, and its bytes do not say which encoding it has. As {guess}, it holds "
        f"{example!r}. If that reads right, pass {option('encoding', guess)}. Else name its code page: Excel "
        "saves cp1252 in Western Europe and the Americas. "
        f"If it is {encoding} with a few damaged lines, pass {option('encoding', encoding)}."
    )
