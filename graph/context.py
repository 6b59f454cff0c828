"""The graph's runtime context: what the nodes work with, none of which is checkpointed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..agents.protocols import Architect, Critic
from ..memory.folder import RunFolder
from ..memory.labeller import Labeller
from ..memory.ledger import Ledger
from ..memory.records import Json, Setup
from ..memory.rows import Rows
from ..tools.arrays import Labels
from ..tools.dataset import Dataset
from ..tools.definitions import FeatureDefinition
from ..tools.extraction.llm import LLMExtractor
from ..tools.learning.learner import Learner
from ..tools.masking import TextView
from ..tools.racing.plan import Plan
from ..tools.racing.track import Track
from ..tools.rules import apply_rules
from ..tools.settings import Settings
from .budget import Budget, Planner
from .estimate import Estimate
from .pricing import Payees
from .state import State, definitions

_SAMPLED_DEFINITIONS = 30
_PLANNED_FOR = {"budget_usd", "budget_tokens", "prices", "free", "transport", "architect_transport", "proposals"}


@dataclass(frozen=True)
class Status:
    """Where the search is, for a progress display."""

    iteration: int
    stage: str
    rows: int
    score: float | None
    """The cross-validated metric so far."""
    labels: tuple[int, int] | None = None
    """How many have been bought, of how many."""


@dataclass(eq=False)
class Context:
    folder: RunFolder
    setup: Setup
    rows: Rows
    architects: Sequence[Architect]
    critic: Critic | None
    labeller: Labeller
    extractor: LLMExtractor | None
    """The labeller's extractor, if that is a language model."""
    learner: Learner
    ledger: Ledger
    payees: Payees
    view: TextView
    on_status: Callable[[Status], None]

    closed: bool = field(default=False, init=False)
    _rule_labels: dict[str, Labels] = field(default_factory=dict, init=False, repr=False)
    _tracks: dict[tuple[bool, str], Track] = field(default_factory=dict, init=False, repr=False)
    _budgets: dict[str, tuple[Planner, Budget]] = field(default_factory=dict, init=False, repr=False)

    @property
    def settings(self) -> Settings:
        return self.setup.settings

    def scoring(self, state: State) -> Dataset:
        """The rows that judge candidates. No node but finish reads any rows other than these and the learning rows."""
        return self.rows.unmined if state.get("mined") else self.rows.search

    @cached_property
    def learning(self) -> Dataset:
        return self.rows.data.take(self.rows.learning)

    @cached_property
    def text_sample(self) -> list[str]:
        return self.rows.sample_texts(self.settings.seed)

    def budget(self, state: State) -> Budget:
        """The plan of the race, and how the cap is shared between searching and finishing."""
        return self._planned(state)[1]

    def estimate(self, state: State) -> Estimate:
        planner, budget = self._planned(self.replanned(state))
        return planner.estimate(budget)

    def proposals(self, state: State) -> int:
        """How many definitions an Architect is asked for: as the settings say, or as the cap affords."""
        return (self.budget(state).settings if self.payees.proposers else self.settings).proposals

    @property
    def planned_for(self) -> Json:
        """The settings that decide how far the cap cuts a plan down."""
        return self.settings.model_dump(mode="json", include=_PLANNED_FOR)

    def replanned(self, state: State) -> State:
        """The state without a plan that was cut down for another cap. Only Enrichment stores the new one."""
        state = state.copy()
        if state.get("cut_for") not in (None, self.planned_for):
            del state["plan"]
        return state

    def track(self, state: State) -> Track:
        plan = self.budget(state).plan
        key = (state.get("mined", False), plan.model_dump_json())
        if key not in self._tracks:
            self._tracks[key] = Track(self.scoring(state), self.learner, plan, self.settings.seed)
        return self._tracks[key]

    def top_rung(self, state: State) -> Dataset:
        """The rows that the whole pool is labelled on, weighted to stand for all the scoring rows."""
        return self.track(state).sample(self.budget(state).plan.rungs[-1].rows)[1]

    def buy(self, state: State, definitions: Sequence[FeatureDefinition], data: Dataset, stage: str) -> Labels:
        """Label these rows, paying for what the cache lacks."""

        def advance(done: int, total: int) -> None:
            self.tell(state, stage, len(data), (done, total))

        return self._labels(definitions, data, lambda texts, paid: self.labeller.label(texts, paid, advance))

    def known(self, definitions: Sequence[FeatureDefinition], data: Dataset) -> Labels:
        """The labels that these rows have been given already."""
        return self._labels(definitions, data, self.labeller.known)

    def tell(self, state: State, stage: str, rows: int, labels: tuple[int, int] | None = None) -> None:
        history = state.get("history", [])
        over = state.get("stop_reason") is not None or stage == "critic"
        iteration = state.get("iteration", 0) + (not over)
        self.on_status(Status(iteration, stage, rows, history[-1]["score"] if history else None, labels))

    def _planned(self, state: State) -> tuple[Planner, Budget]:
        """The real definitions and the checked pack are used as soon as they are there."""
        stored = [entry["definition"] for entry in state.get("tested", [])] + state.get("proposals", [])
        like = [each for each in stored if not each.get("rule")][:_SAMPLED_DEFINITIONS]
        mined = state.get("mined", self.payees.mines)
        key = str((mined, state.get("plan"), state.get("pack"), [each["name"] for each in like]))
        if key not in self._budgets:
            pack = dict(zip(("pack_rows", "pack_definitions"), state.get("pack", ()), strict=False))
            settings, scoring = self.settings.model_copy(update=pack), self.scoring({"mined": mined})
            planner = Planner(self.rows, scoring, self.text_sample, settings, self.payees, definitions(like))
            if "plan" in state:
                budget = planner.follow(Plan.model_validate(state["plan"]), state.get("cut_for") is not None)
            else:
                budget = planner.afford()
            self._budgets[key] = planner, budget
        return self._budgets[key]

    def _labels(
        self,
        definitions: Sequence[FeatureDefinition],
        data: Dataset,
        extract: Callable[[list[str], list[FeatureDefinition]], Labels],
    ) -> Labels:
        labels = np.empty((len(data), len(definitions)), dtype=np.int8, order="F")
        # A rule is applied once, to every text: the whole pool is read again in each iteration.
        keys = {column: each.key for column, each in enumerate(definitions) if each.rule}
        new = {keys[at]: each.rule for at, each in enumerate(definitions) if each.rule}
        if new := {key: rule for key, rule in new.items() if key not in self._rule_labels}:
            applied = apply_rules(self.rows.texts, list(new.values()))
            self._rule_labels.update(zip(new, np.ascontiguousarray(applied.T), strict=True))
        for column, key in keys.items():
            labels[:, column] = self._rule_labels[key][data.text]
        if paid := [column for column in range(len(definitions)) if column not in keys]:
            labels[:, paid] = extract(self.rows.texts_of(data), [definitions[column] for column in paid])
        return labels
