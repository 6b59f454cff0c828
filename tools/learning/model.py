"""A fitted model, and its file."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zipfile import BadZipFile

import numpy as np

from ..arrays import Floats, Labels
from ..errors import InputError
from .encoding import Encoder
from .forest import Forest

if TYPE_CHECKING:
    from .estimators import FittedEstimator

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Model:
    """Predicts raw scores from the tabular columns and the labels."""

    encoder: Encoder
    predictor: Forest | FittedEstimator
    needs_base: bool = False

    @property
    def forest(self) -> Forest | None:
        """The trees, whose sum is added to any base score. None for a user's estimator."""
        return self.predictor if isinstance(self.predictor, Forest) else None

    @property
    def estimator(self) -> Any:
        """The user's estimator, fitted, or None."""
        return None if isinstance(self.predictor, Forest) else self.predictor.estimator

    def encode(self, X: Floats, labels: Labels | Floats) -> Floats:
        """One number for each column of `X`, then for each column of the labels, or of students' outputs."""
        return self.encoder.encode(X, labels)

    def raw(self, X: Floats, labels: Labels, base: Floats | None = None) -> Floats:
        """Raw scores, rows by outputs."""
        return self.raw_encoded(self.encode(X, labels), base)

    def raw_encoded(self, encoded: Floats, base: Floats | None = None) -> Floats:
        """Raw scores for the matrix that `encode` gives."""
        if self.needs_base != (base is not None):
            raise ValueError("A model takes a base score if, and only if, it was fitted with one.")
        if not isinstance(self.predictor, Forest):
            return self.predictor.raw(encoded, base)
        raw = self.predictor.raw(encoded)
        return raw if base is None else base + raw

    def to_arrays(self) -> dict[str, Any]:
        """Plain arrays, which no version of scikit-learn is needed to read."""
        if self.forest is None:
            raise InputError("A model made by your own estimator cannot be stored without pickling it.")
        parts = (self.encoder, self.forest)
        arrays = {field.name: getattr(part, field.name) for part in parts for field in fields(part)}
        return {"needs_base": np.array(self.needs_base)} | arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Raises ValueError or KeyError unless they are what `to_arrays` gives."""
        encoder = Encoder(*(arrays[field.name] for field in fields(Encoder)))
        forest = Forest(*(arrays[field.name] for field in fields(Forest)))
        if not (encoder.is_sound() and forest.is_sound(len(encoder.sizes))):
            raise ValueError("The arrays are not a model.")
        return cls(encoder, forest, bool(arrays["needs_base"]))

    def save(self, path: str | PathLike[str]) -> None:
        arrays = self.to_arrays()
        with Path(path).open("wb") as file:
            np.savez_compressed(file, format=FORMAT, **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote, and refuse anything else."""
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                if int(arrays["format"]) > FORMAT:
                    raise InputError(f"The model file {path} is from a newer featloom. Upgrade featloom to read it.")
                return cls.from_arrays(arrays)
        except InputError:
            raise
        except (OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError, BadZipFile, zlib.error) as error:
            raise InputError(f"The model file {path} is missing or damaged. Restore it from a copy.") from error
