"""What distilling kept, as the holdout shows it."""

from pydantic import BaseModel

from ..evaluation import Holdout

CASCADE_SHARES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)


class Agreement(BaseModel, frozen=True):
    """How a student's likeliest value compares with its teacher's label."""

    share: float
    kappa: float
    """Cohen's kappa: 0 is what always guessing the commonest value would get."""


class CascadeStep(BaseModel, frozen=True):
    """What comes of sending a share of the rows to the extractor."""

    share: float
    score: float
    gain_kept: float | None


class Figures(BaseModel, frozen=True):
    holdout: Holdout
    """The students' model against the tabular columns alone."""
    teacher: Holdout
    agreement: dict[str, Agreement] = {}
    """By feature. A rule has no student, and so no entry."""
    cascade: list[CascadeStep] = []
    doubts: list[float] = []
    """Evenly spaced quantiles of the students' doubt on the search rows."""


def share_kept(gain: float, teacher_gain: float) -> float | None:
    """None where the teacher gained nothing, so that there is nothing to keep."""
    return gain / teacher_gain if teacher_gain > 0 else None
