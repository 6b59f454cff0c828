"""Users' and models' text stays text on a terminal."""

import re


def printable(text: str) -> str:
    """The text with every control character but the line break and the tab replaced."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
