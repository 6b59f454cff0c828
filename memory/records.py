"""The JSON that a run folder holds: how the run was set up, and what it found."""

from typing import Any, Literal, TypeAlias

from pydantic import BaseModel
from typing_extensions import TypedDict

from ..tools.definitions import FeatureDefinition
from ..tools.evaluation import Holdout
from ..tools.llm.cost import Cost
from ..tools.settings import Settings
from ..tools.tables.options import ReadOptions
from ..tools.tables.schema import Schema

Json: TypeAlias = dict[str, Any]

StopReason: TypeAlias = Literal["iteration_limit", "no_gain", "nothing_new", "budget"]


class Agent(BaseModel, frozen=True):
    """Who plays a role. A folder can bring back the Miner and a named model; an object must be passed again."""

    kind: Literal["miner", "model", "object"]
    name: str
    url: str | None = None
    """Where the model was reached. It is compared with where it would be reached now, and never contacted."""
    own_url: bool = False
    """Whether the URL was given for this role, rather than by the environment."""


class Cast(BaseModel, frozen=True):
    """The agents and plug-ins of a run. A critic, an estimator and a masker go by the names of their classes."""

    architects: list[Agent]
    extractor: Agent | None = None
    critic: str | None = None
    estimator: str | None = None
    masker: str | None = None
    estimator_parameters: str | None = None
    """A hash, since a parameter may be a secret."""


class Setup(BaseModel, frozen=True):
    """`run.json`: all that a search needs, beyond its rows, to go on."""

    run_id: str
    """Tells this run's labels from others' in a shared cache."""
    fingerprint: str
    """Names the rows and the roles of their columns."""
    columns: Schema
    reading: ReadOptions
    task: Json
    goal: str
    start_from: list[FeatureDefinition]
    own_holdout: bool
    notes: list[str]
    """How the table was read and split."""
    giveaways: list[str]
    """Tabular columns that give the target away."""
    settings: Settings
    cast: Cast
    cache: str | None
    """The path of a shared label cache."""
    databases: list[str] = []
    """Those that the run has made in its folder, so that the loss of one is noticed."""


class Tested(TypedDict):
    """An entry in the tested-feature memory."""

    definition: Json
    iteration: int
    rows: int
    """How many rows it was judged on."""
    score: float
    """The screen's score. Higher is better."""
    dropped: bool
    """Whether it left the race before the last rung, and so is not in the pool."""
    fate: str


class Rejected(TypedDict):
    """A proposal that was never labelled."""

    name: str
    iteration: int
    reason: str


class Step(TypedDict):
    """An iteration in the history. Its figures are cross-validated on the rows that guided the search."""

    iteration: int
    proposed: int
    baseline: float
    score: float
    features: list[str]
    gains: list[float]
    usd: float
    """Spent so far."""
    feedback: str


class CrossValidated(BaseModel, frozen=True):
    """The figure that guided the search. It is optimistic, since the features were chosen on the same rows."""

    baseline: float
    score: float
    gain: float


class Labelling(BaseModel, frozen=True):
    """How the extractor did."""

    bought: int = 0
    failed: int = 0
    labelled_share: float = 1.0
    """The share of rows that got the chosen features. It is below 1 if the cap paid only for a sample."""
    cut_share: float = 0.0
    """The share of texts whose middle the extractor did not see."""
    answered_by: list[str] = []
    pack: list[int] | None = None
    """The texts and definitions in a request, if the packing was checked."""
    self_agreement: dict[str, float] = {}
    """Cohen's kappa between two passes of the extractor, by feature."""


class Findings(BaseModel, frozen=True):
    """`result.json`: what a finished search found."""

    features: list[FeatureDefinition]
    gains: dict[str, float]
    """What each feature added to the cross-validated metric, in the order chosen."""
    shares: dict[str, list[float]]
    """How often each value of a feature, and then a missing label, occurred in the search rows."""
    holdout: Holdout
    cold_start: dict[Literal["seen", "unseen"], Holdout]
    """The holdout's figures for texts that the search saw and did not see, where it has both."""
    restating: list[str]
    """Features that all but restate the outcome."""
    without_restating: Holdout | None
    cross_validated: CrossValidated
    stop_reason: StopReason
    history: list[Step]
    tested: list[Tested]
    rejected: list[Rejected]
    cost: Cost
    labelling: Labelling
    mined: bool = False
    """Whether an Architect read the learning rows, which then score nothing."""
