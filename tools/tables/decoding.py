"""Turning a file's bytes into text."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import chardet
import pyarrow as pa

from ..errors import InputError
from .losses import Losses
from .names import listed
from .options import option

_BLOCK = 1 << 20
_HEAD = 1 << 14
_EVIDENCE = 100_000
# What spreadsheets save. Offered every encoding, the detector takes one curly quote for a rare one.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)),
    *("gb18030", "big5"),
)


def find_encoding(path: Path) -> str:
    sample = _sample(path)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) or 1)["encoding"]
    if encoding is None:
        raise InputError(
            f"{path.name} is not a CSV, TSV, Excel, Parquet or JSON Lines file. If it is compressed, unpack it. "
            f"If it is text, name its encoding, as in {option('encoding', 'utf-16')}."
        )
    if not encoding.lower().startswith("utf"):
        _refuse_garbled(sample.decode(encoding, errors="replace"), encoding, path)
    return codecs.lookup(encoding).name


def read_blocks(path: Path, encoding: str, losses: Losses) -> Iterator[bytes]:
    """The file as valid UTF-8 without a byte-order mark, a block at a time. No block ends within a CRLF."""
    fate = f"marked. If the file is not {encoding}, name its encoding, as in {option('encoding', 'cp1252')}"
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
    mark, held = codecs.BOM_UTF8, b""
    with path.open("rb") as file:
        while raw := file.read(_BLOCK) + file.readline(_BLOCK):
            # Decoding UTF-8 only to encode it again would take longer than the parsing.
            if not (is_utf8 and not decoder.getstate()[0] and _is_valid(raw)):
                try:
                    text = decoder.decode(raw, final=not file.peek(1))
                except UnicodeError:
                    advice = f"Name another encoding, as in {option('encoding', 'utf-8')}"
                    raise InputError(f"{path.name} is not {encoding}. {advice}.") from None
                losses.add("damaged character", fate, text.count("\ufffd"))
                raw = text.encode(errors="replace")
            block = (held + raw).removeprefix(mark)
            block, held = (block[:-1], b"\r") if block.endswith(b"\r") else (block, b"")
            mark = b"" if raw else mark
            if block:
                yield block
    if held:
        yield held


def _is_valid(block: bytes) -> bool:
    offsets = pa.array([0, len(block)], pa.int32()).buffers()[1]
    try:
        pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(block)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _sample(path: Path) -> bytes:
    """The file's start and its lines beyond ASCII, of which the first may come after a million plain ones."""
    with path.open("rb") as file:
        sample = file.read(_HEAD)
        if b"\0" in sample:  # In UTF-16, lines cannot be cut out by their bytes.
            return sample
        sample += file.readline(_BLOCK)
        while len(sample) < _EVIDENCE and (block := file.read(_HEAD) + file.readline(_BLOCK)):
            if not block.isascii():
                sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return sample[:_EVIDENCE]


def _refuse_garbled(text: str, encoding: str, path: Path) -> None:
    """One damaged byte makes the detector give up UTF-8, and the code page that it names garbles every other line."""
    import ftfy

    lines = [line[:500] for line in text.split("\n") if not line[:500].isascii()][:200]
    garbled = [line for line in lines if ftfy.fix_encoding(line) != line]
    if len(garbled) > len(lines) / 4:
        words = [word for word in garbled[0].split() if not word.isascii()]
        raise InputError(
            f"The encoding of {path.name} is in doubt. It is not valid UTF-8, and as {encoding} its text comes out "
            f"garbled: {listed(words, 1)}. If it is UTF-8 with a few damaged lines, pass {option('encoding', 'utf-8')}."
        )
