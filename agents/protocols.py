"""What an Architect and a Critic are given, and what they must return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, cast, runtime_checkable

from ..tools.arrays import Floats, Ints
from ..tools.dataset import Dataset
from ..tools.definitions import FeatureDefinition, Rejection
from ..tools.errors import InputError


@dataclass(frozen=True, eq=False)
class Examples:
    """The learning rows, for an Architect that mines them. No candidate is scored on these rows."""

    texts: Sequence[str]
    residuals: Floats
    """What happened less what the current model expected: one a row, or rows by classes for a multiclass target."""
    baseline_residuals: Floats
    """The same for the model without any text features."""
    curvature: Floats
    """The loss's second derivative under the current model, shaped like `residuals`."""
    weights: Floats
    units: Ints
    """Rows with the same number are one piece of evidence."""
    lists: Ints | None
    """For a ranking, the list of each row: only differences within a list count."""
    directions: Sequence[tuple[str, str]]
    """For each column of residuals, what a negative and a positive one lean towards, in the user's words."""


@dataclass
class _Once:
    """Loads the examples when they are first read. A pickle keeps what was read, but not the search behind `load`."""

    load: Callable[[], Examples] | None
    examples: Examples | None = None

    def __call__(self) -> Examples:
        if self.examples is None:
            if self.load is None:
                raise InputError("This brief is a copy. Read `brief.examples` before you pickle or copy the brief.")
            self.examples = self.load()
        return self.examples

    def __reduce__(self) -> tuple[object, ...]:
        return _Once, (None, self.examples)


@dataclass(frozen=True)
class Outcome:
    """How a tested definition fared."""

    iteration: int
    gain: float
    """In the hall of fame, what it adds to the metric. Otherwise the screen's score. Higher is better."""
    fate: str
    """`chosen`, or why it was not."""


@dataclass(frozen=True, eq=False)
class Brief:
    """What an Architect knows at the start of an iteration."""

    iteration: int
    """Counted from 1."""
    count: int
    """How many definitions are wanted."""
    hall_of_fame: Sequence[FeatureDefinition]
    tested: Sequence[FeatureDefinition]
    feedback: str
    outcomes: Mapping[str, Outcome]
    """By the name of the tested definition."""
    rejected: Sequence[Rejection]
    """The last iteration's proposals that were not labelled."""
    target: str
    """What is predicted and by which metric, in a sentence."""
    goal: str
    guidance: str
    banned: Sequence[str]
    text_columns: Sequence[str]
    columns: Sequence[str]
    """The tabular columns, which the model has already."""
    samples: Sequence[str]
    """A few texts, masked, to show what the table is like. Empty if row text is not to be shared."""
    max_features: int
    seed: int
    load_examples: Callable[[], Examples] = field(repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.load_examples, _Once):
            object.__setattr__(self, "load_examples", _Once(self.load_examples))

    @property
    def examples(self) -> Examples:
        """The learning rows. Once any Architect has read them, the run scores candidates on the other rows alone."""
        return self.load_examples()

    @property
    def mined(self) -> bool:
        """Whether `examples` has been read, here or in a brief made from this one by `dataclasses.replace`."""
        return cast(_Once, self.load_examples).examples is not None


@dataclass(frozen=True, eq=False)
class Errors:
    """The current model's out-of-fold predictions, for a Critic to put into words."""

    iteration: int
    data: Dataset
    """The rows, with their target `y`, their tabular columns `X` and their `task`."""
    raw: Floats
    """Raw scores, rows by outputs. `data.task.predict(raw)` turns them into predictions."""
    texts: Sequence[str] | None
    """Each row's text as the extractor sees it: masked and cut. None if row text is not to be shared."""
    baseline: float
    """The metric without any text features."""
    score: float
    """The metric with the hall of fame."""
    seed: int


@runtime_checkable
class Architect(Protocol):
    def propose(self, brief: Brief) -> Sequence[FeatureDefinition]:
        """Return new definitions. None at all ends the search."""


@runtime_checkable
class Critic(Protocol):
    def critique(self, errors: Errors) -> str:
        """Return the feedback for the Architect's next brief."""
