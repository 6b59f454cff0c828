"""What `distill` returns and a bundle holds: a predictor that needs no extractor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

from ..tools.arrays import Floats, Labels
from ..tools.evaluation import Holdout
from ..tools.learning.model import Model
from ..tools.students.figures import Agreement, Figures, share_kept
from ..tools.students.panel import Panel
from ..tools.students.speed import Speed
from ..tools.tables.options import ReadOptions
from ..tools.tables.schema import Schema
from ..tools.tasks.task import Task
from .predictor import Predictor

if TYPE_CHECKING:
    from .cascade import Cascade
    from .result import Result


@dataclass(eq=False, repr=False)
class Distilled(Predictor):
    """Rules label text as they did, and students stand in for the extractor. It holds no row and needs no network."""

    schema: Schema
    reading: ReadOptions
    task: Task
    panel: Panel
    fitted: Model
    shares: dict[str, list[float]]
    """How often each value of a feature, and then a missing label, is given on the search rows."""
    figures: Figures
    speed: Speed | None = None
    """As measured while distilling. A bundle has none, since it may run on another machine."""

    def __post_init__(self) -> None:
        self.features = self.panel.features

    @property
    def model(self) -> Model:
        return self.fitted

    @property
    def holdout(self) -> Holdout:
        """The gain without the extractor, from students and a model that never saw the holdout."""
        return self.figures.holdout

    @property
    def gain_kept(self) -> float | None:
        """The share of the teacher's holdout gain that is kept, or None if the teacher gained nothing."""
        return share_kept(self.holdout.gain, self.figures.teacher.gain)

    @property
    def agreement(self) -> dict[str, Agreement]:
        """Each student's agreement with its teacher on the holdout, by feature."""
        return self.figures.agreement

    def label(self, texts: Sequence[str]) -> Labels:
        return self.panel.answer(texts).labels

    def encode(self, X: Floats, texts: Sequence[str]) -> tuple[Floats, Labels]:
        answers = self.panel.answer(texts)
        return self.model.encode(X, answers.columns), answers.labels

    def cascade(self, teacher: Result, share: float) -> Cascade:
        """A predictor that sends the rows where the students are least sure to `teacher`, up to a share of all."""
        from .cascade import Cascade

        return Cascade(self, teacher, share)

    def export(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a bundle: one file that `featloom.load` opens."""
        from .bundle import write_bundle

        write_bundle(self, path, overwrite)

    def to_json(self) -> dict[str, Any]:
        """The definitions and the figures, as plain data."""
        return self.figures.model_dump(mode="json", exclude={"doubts"}) | {
            "features": [feature.to_json() for feature in self.features],
            "gain_kept": self.gain_kept,
            "speed": self.speed and self.speed.model_dump(),
        }

    def __repr__(self) -> str:
        from .distilled_summary import summary

        return summary(self)
