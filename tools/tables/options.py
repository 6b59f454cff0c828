"""The options that settle how an ambiguous file is read."""

import io
from typing import Literal

from pydantic import BaseModel, Field, field_validator

Mark = Literal[".", ","]


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    """Each is worked out from the table unless it is given."""

    encoding: str | None = Field(default=None, description="The text encoding, such as utf-8 or cp1252.")
    separator: str | None = Field(default=None, description="The character between cells; 'tab' stands for a tab.")
    decimal: Mark | None = Field(default=None, description="The decimal mark of numbers such as 1,234.")
    sheet: str | int | None = Field(default=None, description="The workbook's sheet: its name, or its number from 1.")
    header_row: int | None = Field(default=None, ge=1, le=1000, description="The row with the column names, from 1.")
    day_first: bool | None = Field(default=None, description="Whether 01/02/2024 is the first of February.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8").close()
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding; try utf-8, utf-16 or cp1252") from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", r"\t"):
            return "\t"
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise ValueError("the separator is one ASCII character, such as ';', or the word 'tab'")
        return separator


DEFAULTS = ReadOptions()


def option(name: str, value: object) -> str:
    """An option as a message names it, for the command line and for Python."""
    if name == "day_first":
        flag = "--day-first" if value else "--month-first"
    else:
        flag = f"--{name.replace('_', '-')} {value!r}"
    return f"{flag} (in Python, reading=featloom.ReadOptions({name}={value!r}))"
