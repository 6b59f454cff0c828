"""Column names: tidying them, and finding the one that a user means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from ..errors import InputError
from .cells import cell_text

_INVISIBLE = re.compile("[\ufeff\u200b]")


def name_text(name: object) -> str:
    """Any column label as one line of text. The levels of a MultiIndex are joined."""
    text = " ".join(map(cell_text, name)) if isinstance(name, tuple) else cell_text(name)
    return " ".join(_INVISIBLE.sub("", text).split())


def name_key(name: object) -> str:
    """What two spellings of one name share."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name_text(name)).casefold())


def name_words(name: str) -> list[str]:
    """The words of `orderID`, `Order No.` or `order_id`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def tidy_names(labels: Iterable[object]) -> list[str]:
    """Distinct, non-empty names. Blank and repeated ones are named as pandas names them."""
    names = [name_text(label) or f"Unnamed: {position}" for position, label in enumerate(labels)]
    taken = set(names)
    copies: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in copies:
            while f"{name}.{copies[name]}" in taken:
                copies[name] += 1
            names[position] = f"{name}.{copies[name]}"
            taken.add(names[position])
        else:
            copies[name] = 1
    return names


def find_column(name: object, columns: Iterable[object]) -> str:
    """The tidied name of the column that `name` means, whatever its spaces and letter case."""
    names, wanted = tidy_names(columns), name_text(name)
    if wanted in names:
        return wanted
    key = name_key(wanted)
    alike = [column for column in names if name_key(column) == key]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"{wanted!r} could be any of the columns {listed(alike)}. Spell it as the table does.")
    by_key = {name_key(column): column for column in names}
    near = difflib.get_close_matches(key, by_key) or [other for other in by_key if key and key in other][:3]
    hint = f" The nearest: {listed([by_key[other] for other in near])}." if near else ""
    raise InputError(f"The table has no column {wanted!r}.{hint} Its columns are {listed(names, 20) or 'none'}.")


def listed(items: Sequence[object], most: int = 8) -> str:
    """A few items for a message, quoted so that nothing in them acts on a terminal."""
    shown = [repr(item[:60] if isinstance(item, str) else item) for item in items[:most]]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
