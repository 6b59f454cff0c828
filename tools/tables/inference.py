"""Deciding, once, how each column of the training table is used."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from .. import limits
from ..arrays import Floats
from ..errors import InputError
from . import dates
from .cells import cell_key, cell_text, distinct, is_gap
from .columns import Column
from .kinds import Habits, Survey
from .names import counted, find_column, listed, name_words, tidy_names
from .options import DEFAULTS, ReadOptions
from .schema import Roles, Schema

_ID_WORDS = {"id", "uuid", "guid"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "key", "index", "idx", "row", "ref", "serial", "unnamed"}
# Fewer distinct values than this show neither an ID nor free text.
_FEW_VALUES = 20


def infer_schema(frame: pd.DataFrame, roles: Roles, options: ReadOptions = DEFAULTS) -> Schema:
    """How to read this table, and all new rows after it."""
    limits.check_shape(*frame.shape)
    names = tidy_names(frame.columns)
    roles = _resolve(roles, names)
    if not len(frame):
        raise InputError("The table has no rows.")
    measured = [name for name in (roles.time, roles.weight, *roles.base_score) if name is not None]
    tabular = [] if roles.base_score else [name for name in names if name not in roles.named]
    wanted = {*tabular, *measured, roles.target}
    surveys = {
        name: Survey(name, cells, len(wanted))
        for name, (_, cells) in zip(names, frame.items(), strict=True)
        if name in wanted
    }
    table = Habits(list(surveys.values()))

    inputs: list[Column] = []
    left_out: dict[str, list[str]] = defaultdict(list)
    for name in tabular:
        use = _input(surveys[name], table, options)
        if isinstance(use, Column):
            inputs.append(use)
        else:
            left_out[use].append(name)
    outcome = None if roles.target is None else _outcome(surveys[roles.target], table, options)
    measures = [_measure(surveys[name], table, options, is_time=name == roles.time) for name in measured]

    notes = [f"{counted(len(frame), 'row')}. Text: {listed(roles.text)}.", *_describe(inputs, roles)]
    notes += [f"Left out as {reason}: {listed(columns)}." for reason, columns in left_out.items()]
    notes += _describe_cells([*inputs, *measures, *([outcome] if outcome else [])], surveys)
    schema = Schema(roles=roles, inputs=tuple(inputs), outcome=outcome, measures=tuple(measures), notes=notes)
    if not any(schema.texts(frame.iloc[:1000])) and not any(schema.texts(frame)):
        raise InputError(f"There is no text in {listed(roles.text)}: every cell is empty.")
    return schema


def _resolve(roles: Roles, names: list[str]) -> Roles:
    if not roles.text:
        raise InputError("Name at least one text column.")
    found = {
        role: find_column(given, names) if isinstance(given, str) else [find_column(name, names) for name in given]
        for role, given in roles.model_dump(exclude_none=True).items()
    }
    roles = Roles.model_validate(found)
    others = roles.model_copy(update={"target": None}).named
    if roles.target in others:
        raise InputError(f"Column {roles.target!r} is the target, so it cannot have another role as well.")
    if both := [name for name in roles.text if name in roles.ignore]:
        raise InputError(f"Column {both[0]!r} is named both as text and as a column to ignore.")
    return roles


def _input(survey: Survey, table: Habits, options: ReadOptions) -> Column | str:
    """How a tabular column is read, or why it is left out."""
    declared = isinstance(survey.cells.dtype, pd.CategoricalDtype) and not survey.cells.dtype.ordered
    if survey.kind == "category" or (survey.kind == "number" and (declared or survey.is_padded)):
        return _category(survey)
    column = survey.column(table, options)
    if column.kind == "date":
        column = column.model_copy(update={"parts": tuple(dates.PARTS)})
        split = dates.split_moments(survey.read(column), column.parts)
        parts = tuple(part for part, cells in zip(column.parts, split.T, strict=True) if _varies(cells))
        if not parts and np.isnan(split).any():
            parts = ("year",)
        return column.model_copy(update={"parts": parts}) if parts else "constant"
    numbers = survey.read(column)
    filled = numbers[~np.isnan(numbers)]
    if not _varies(numbers) and len(filled) == len(numbers):
        return "constant"
    if column.kind == "number" and (filled % 1 == 0).all():
        words = name_words(survey.name)
        if _ID_WORDS & {words[0], words[-1]}:
            return _category(survey)
        if _is_serial(filled, named=words[-1] in _SERIAL_WORDS or words[0] == "unnamed"):
            return "ID-like"
        marked = any(column.decimal in value for value in survey.doubtful_numbers)
        return column.model_copy(update={"whole": not options.decimal and not marked})
    return column


def _category(survey: Survey) -> Column | str:
    counts = np.bincount(distinct(survey.cells.dropna())[0])
    if len(counts) > _FEW_VALUES:
        once = (counts == 1).sum() / counts.sum()
        texts = [cell_text(value) for value in survey.values]
        words = np.mean([len(text.split()) for text in texts] or [0])
        if (words >= 3 and once > 0.4) or (words >= 8 and len(counts) > counts.sum() / 10):
            return "free text that was not named as text"
        if once > (0.5 if _ID_WORDS & set(name_words(survey.name)) else 0.75):
            return "ID-like"
    rows = [sum(ways.values()) for ways in survey.spellings.values()]
    if not rows:
        return "empty"
    return "constant" if rows[0] == len(survey.cells) else survey.category()


def _is_serial(numbers: Floats, named: bool) -> bool:
    """Whether whole numbers count rows. A measurement may be unique too, but it leaves holes."""
    values = len(pd.unique(numbers))
    if values <= _FEW_VALUES or values < 0.98 * len(numbers):
        return False
    return named or bool(np.ptp(numbers) < 1.05 * values)


def _outcome(survey: Survey, table: Habits, options: ReadOptions) -> Column:
    # Among a few numbered classes, a word is one more class and no misprint.
    classes = survey.kind == "number" and len(survey.values) <= _FEW_VALUES and (survey.has_words or survey.is_padded)
    column = survey.category() if classes or survey.kind == "date" else survey.column(table, options)
    if column.kind == "category" and not column.values:
        raise InputError(f"The target column {survey.name!r} is empty.")
    return column


def _measure(survey: Survey, table: Habits, options: ReadOptions, is_time: bool) -> Column:
    if survey.kind == "number" or (is_time and survey.kind == "date"):
        return survey.column(table, options)
    needs = "dates or numbers, to order the rows" if is_time else "numbers"
    raise InputError(f"Column {survey.name!r} must hold {needs}, but holds {listed(survey.values, 3) or 'nothing'}.")


def _describe(inputs: list[Column], roles: Roles) -> list[str]:
    if roles.base_score:
        return [f"No tabular columns are used: the base score in {listed(roles.base_score)} stands for them."]
    titles = {"number": "Numbers", "category": "Categories", "flag": "Yes or no", "date": "Dates"}
    kinds = {title: [column.name for column in inputs if column.kind == kind] for kind, title in titles.items()}
    return [f"{title}: {listed(names)}." for title, names in kinds.items() if names] or ["No tabular columns."]


def _describe_cells(columns: list[Column], surveys: dict[str, Survey]) -> list[str]:
    """The choices that could have gone another way, and the cells that were lost."""
    notes = []
    for day_first, order in ((True, "day, month, year"), (False, "month, day, year")):
        if names := [column.name for column in columns if column.day_first is day_first]:
            notes.append(f"Read as {order}: {listed(names)}.")
    commas = [column.name for column in columns if column.decimal == ","]
    if commas := [name for name in commas if any("," in cell_text(value) for value in surveys[name].values)]:
        notes.append(f"Read with a decimal comma: {listed(commas)}.")
    lost = []
    for column in columns:
        if column.kind in ("number", "date") and (unread := _unreadable(column, surveys[column.name])):
            lost.append(f"{unread.total():,} in {column.name!r} (such as {listed([unread.most_common(1)[0][0]])})")
    if lost:
        more = f" and some in {counted(len(lost) - 5, 'other column')}" if len(lost) > 5 else ""
        notes.append(f"Unreadable cells count as gaps: {', '.join(lost[:5])}{more}.")
    return notes


def _unreadable(column: Column, survey: Survey) -> Counter[str]:
    gaps = np.isnan(survey.read(column)) if survey.gaps is None else survey.gaps
    texts = Counter(map(cell_text, survey.cells[gaps].dropna().tolist() if gaps.any() else []))
    # A spreadsheet's error has no key, and is worth telling; a plain NA is not.
    return Counter(
        {text: count for text, count in texts.items() if text.strip() and not (cell_key(text) and is_gap(text))}
    )


def _varies(numbers: Floats) -> bool:
    filled = numbers[~np.isnan(numbers)]
    return bool((filled != filled[:1]).any())
