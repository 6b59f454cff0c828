"""The graph's state: small, plain JSON. Tables, labels, models and agents live in the context."""

from collections.abc import Iterable

from typing_extensions import TypedDict

from ..memory.records import Json, Rejected, Step, StopReason, Tested
from ..tools.definitions import FeatureDefinition


class State(TypedDict, total=False):
    """A search starts from `{}`."""

    iteration: int
    """How many iterations are complete."""
    proposals: list[Json]
    """New definitions that wait for their labels."""
    tested: list[Tested]
    rejected: list[Rejected]
    declined: list[str]
    """The meanings of the proposals that a person dropped or rewrote, which are not offered again."""
    hall_of_fame: list[Json]
    gains: dict[str, float]
    """What each member of the hall of fame adds to the cross-validated metric."""
    feedback: str
    history: list[Step]
    stalled: int
    """Iterations in a row without gain."""
    stop_reason: StopReason | None
    mined: bool
    """Whether an Architect has read the learning rows, which then score nothing."""
    plan: Json
    """The rungs of the race. Like `pack`, they are fixed once, so that a resumed run repeats an unbroken one."""
    pack: list[int]
    cut_for: Json | None
    """The cap, if it cut the plan down. Under another, the plan is made afresh."""
    best_gain: float
    """The most that a hall of fame has added, on the rows of the present plan."""
    sampled: bool
    """Whether the cap kept the final labelling to a sample."""
    holdout: Json
    finished_under: Json | None
    """The settings that ended the search. With others it can go on."""


def definitions(stored: Iterable[Json]) -> list[FeatureDefinition]:
    return [FeatureDefinition.model_validate(each) for each in stored]


def hall_of_fame(state: State) -> list[FeatureDefinition]:
    return definitions(state.get("hall_of_fame", []))


def tested(state: State) -> list[FeatureDefinition]:
    return definitions(entry["definition"] for entry in state.get("tested", []))


def pool(state: State) -> list[FeatureDefinition]:
    """The definitions that finished their race, and that the Executor chooses among."""
    return definitions(entry["definition"] for entry in state.get("tested", []) if not entry["dropped"])
