"""The bundle: one ZIP file of `bundle.json` and plain arrays, which serves without the run's folder."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from pydantic import BaseModel

from ..tools.arrays import Floats
from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError
from ..tools.learning.encoding import Encoder
from ..tools.learning.model import Model
from ..tools.outputs import writing
from ..tools.students.figures import Figures
from ..tools.students.panel import Panel
from ..tools.students.students import Students
from ..tools.students.vocabulary import Vocabulary
from ..tools.tables.cells import cell_key
from ..tools.tables.columns import Column
from ..tools.tables.options import ReadOptions
from ..tools.tables.schema import Schema
from ..tools.tasks.kinds import restore_task
from ..tools.tasks.task import Task
from .distilled import Distilled
from .exporting import NOT_EXPORTABLE

FORMAT = 1
MOST_BYTES = 2**30
"""Unpacked. The largest model that a search can give takes well under this."""

_MANIFEST = "bundle.json"


class Manifest(BaseModel, frozen=True, extra="forbid"):
    format: int
    features: list[FeatureDefinition]
    columns: Schema
    reading: ReadOptions
    task: dict[str, Any]
    shares: dict[str, list[float]]
    figures: Figures
    hashed: list[str]
    """The columns whose values are hashes."""


class HashedCategory(Column, frozen=True):
    """A category that recognises its values without holding them. They may be customers' names or addresses."""

    def read_cells(self, cells: Sequence[Any], others: int = 0) -> list[float]:
        return super().read_cells(list(map(_hash, cells)), others)

    def shown(self, numbers: Floats, part: str | None = None) -> list[Any]:
        return [None] * len(numbers)


def write_bundle(distilled: Distilled, path: str | PathLike[str], overwrite: bool) -> None:
    """The same model always gives the same bytes."""
    if distilled.model.forest is None:
        raise InputError(NOT_EXPORTABLE)
    schema, model = _without_rows(distilled.schema, distilled.model)
    manifest = Manifest(
        format=FORMAT,
        features=distilled.features,
        columns=schema,
        reading=distilled.reading,
        task=distilled.task.to_json(),
        shares=distilled.shares,
        figures=distilled.figures,
        hashed=[column.name for column in schema.inputs if isinstance(column, HashedCategory)],
    )
    arrays = {f"model/{name}": array for name, array in model.to_arrays().items()}
    if students := distilled.panel.students:
        arrays |= {f"vocabulary/{each.name}": getattr(students.vocabulary, each.name) for each in fields(Vocabulary)}
        arrays |= {f"students/{each.name}": getattr(students, each.name) for each in fields(Students)[1:]}
    with writing(path, overwrite) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(_MANIFEST), manifest.model_dump_json(indent=1), ZIP_DEFLATED)
        for name, array in arrays.items():
            np.save(member := BytesIO(), array, allow_pickle=False)
            archive.writestr(ZipInfo(f"{name}.npy"), member.getvalue(), ZIP_DEFLATED)


def read_bundle(path: str | PathLike[str], task: type[Task] | None = None) -> Distilled:
    """Open a bundle, and refuse one that is damaged, from a newer featloom, or not a bundle."""
    path = Path(path).expanduser()
    with path.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                return _read(archive, path, task)
        except InputError:
            raise
        except (
            BadZipFile,
            zlib.error,
            OSError,
            EOFError,
            LookupError,
            TypeError,
            ValueError,
            RuntimeError,
            MemoryError,
        ) as error:
            raise InputError(f"{path} is not a featloom bundle, or it is damaged. Export it again.") from error


def _read(archive: ZipFile, path: Path, custom: type[Task] | None) -> Distilled:
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise ValueError("It unpacks to more than any bundle does.")
    stored = json.loads(archive.read(_MANIFEST))
    if stored["format"] > FORMAT:
        raise InputError(
            f"{path} has format {stored['format']}, from a newer featloom. "
            f"This one reads up to format {FORMAT}: upgrade it."
        )
    manifest = Manifest.model_validate(stored)

    def arrays(part: str) -> dict[str, Any]:
        names = [Path(name) for name in archive.namelist() if name.startswith(f"{part}/") and name.endswith(".npy")]
        # A member is read whole, so that its checksum is checked.
        return {name.stem: np.load(BytesIO(archive.read(name.as_posix())), allow_pickle=False) for name in names}

    task, model = restore_task(manifest.task, custom), Model.from_arrays(arrays("model"))
    students = _students(manifest, arrays("vocabulary"), arrays("students"))
    if not _fits(model, manifest, task):
        raise ValueError("The model is not one of these columns and features.")
    inputs = [
        HashedCategory(**dict(each)) if each.name in manifest.hashed else each for each in manifest.columns.inputs
    ]
    schema = Schema(roles=manifest.columns.roles, inputs=tuple(inputs), measures=manifest.columns.measures)
    panel = Panel(manifest.features, students)
    return Distilled(schema, manifest.reading, task, panel, model, manifest.shares, manifest.figures)


def _students(manifest: Manifest, vocabulary: Mapping[str, Any], arrays: Mapping[str, Any]) -> Students | None:
    sizes = [len(feature.values) for feature in manifest.features if feature.rule is None]
    if not sizes:
        return None
    students = Students(Vocabulary(**vocabulary), **arrays)
    if not students.is_sound(sizes):
        raise ValueError("The students are not those of these features.")
    return students


def _fits(model: Model, manifest: Manifest, task: Task) -> bool:
    coded = [*manifest.columns.categorical, *(feature.rule is not None for feature in manifest.features)]
    return (
        (model.encoder.sizes >= 0).tolist() == coded
        and model.forest is not None
        and len(model.forest.offset) == task.outputs
        and model.needs_base == bool(manifest.columns.roles.base_score)
        and {name: len(shares) - 1 for name, shares in manifest.shares.items()}
        == {feature.name: len(feature.values) for feature in manifest.features}
    )


def _without_rows(schema: Schema, model: Model) -> tuple[Schema, Model]:
    """The same predictions with no cell to read: no notes, hashes for categories, and none of those with no effect.

    A category has none if at most one training row had it.
    """
    sizes = model.encoder.sizes.copy()
    tables = np.split(model.encoder.effects, np.maximum(sizes, 0).cumsum())
    inputs, place = [], 0
    for column in schema.inputs:
        if column.kind == "category" and not isinstance(column, HashedCategory):
            used = np.flatnonzero(~np.isnan(tables[place]))
            tables[place], sizes[place] = tables[place][used], len(used)
            column = HashedCategory.model_validate(
                dict(column) | {"values": [_hash(column.values[code]) for code in used]}
            )
        inputs.append(column)
        place += len(column.parts) or 1
    bare = Schema(roles=schema.roles, inputs=tuple(inputs), measures=schema.measures)
    return bare, replace(model, encoder=Encoder(sizes, np.concatenate(tables)))


def _hash(cell: Any) -> str:
    """Stored bundles hold these, so a change to `cell_key` is a change of their format."""
    return "sha256-" + hashlib.sha256(cell_key(cell).encode(errors="surrogatepass")).hexdigest()[:20]
