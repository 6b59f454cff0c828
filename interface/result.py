"""What a search returns, and what `load` opens."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from ..memory.folder import RunFolder
from ..tools.arrays import Labels
from ..tools.learning.model import Model
from ..tools.masking import Masker
from ..tools.rules import RuleSet
from ..tools.settings import Settings
from ..tools.tasks.task import Task
from .plugins import ExtractorLike, Plugins
from .predictor import Predictor
from .run import Run
from .summary import findings_json, summary


class Result(Predictor):
    """The features that a search found, the evidence for them, and the model that uses them."""

    def __init__(self, run: Run) -> None:
        self.run = run
        # All three are read now, since a search that is given more iterations replaces them.
        self.findings, self.final = run.folder.findings(), run.folder.final_rows()
        self._model = run.folder.model() if run.setup.cast.estimator is None else None
        self.schema, self.reading, self.task = run.setup.columns, run.setup.reading, run.task
        self.features = self.findings.features
        self.gains = self.findings.gains
        """What each feature added to the cross-validated metric, by name."""
        self.holdout = self.findings.holdout
        """The headline figure, from rows that no agent saw and no selection used."""
        self.cross_validated = self.findings.cross_validated
        self.stop_reason = self.findings.stop_reason
        self.history = self.findings.history
        self.cost = self.findings.cost

    @property
    def run_dir(self) -> Path:
        return self.run.folder.path

    @property
    def holdout_looks(self) -> int:
        """How many different things have been scored on the holdout. Each wears it a little."""
        return len(self.run.folder.looks())

    @property
    def model(self) -> Model:
        if self._model is None:
            # A user's estimator could only be stored as a pickle, so it is fitted again.
            with self.run.learner() as learner:
                self._model = learner.fit(*self.final.serving_data(self.run.rows, self.run.setup.own_holdout))
        return self._model

    def label(self, texts: Sequence[str]) -> Labels:
        if self._rules is not None:
            return self._rules.apply(texts)
        return self.run.label(texts, self.features, pack=self.findings.labelling.pack)

    def to_json(self) -> dict[str, Any]:
        """The findings as plain data, without the tested-feature memory."""
        return findings_json(self.findings, self.run.setup, self.holdout_looks)

    def __repr__(self) -> str:
        return summary(self.findings, self.run.setup, self.holdout_looks)

    @cached_property
    def _rules(self) -> RuleSet | None:
        """The features compiled, if they all label by themselves."""
        rules = [feature.rule for feature in self.features if feature.rule is not None]
        return RuleSet(rules) if len(rules) == len(self.features) else None


def load(
    run_dir: str | PathLike[str],
    *,
    extractor: "ExtractorLike | None" = None,
    estimator: Any = None,
    masker: Masker | None = None,
    task: type[Task] | None = None,
    cache: str | PathLike[str] | None = None,
    settings: Settings | None = None,
) -> Result:
    """Open a finished search's result, without searching.

    Pass again whichever of `extractor`, `estimator`, `masker` and `task` were objects. `settings` changes those that
    it names, such as the cap on each later call that labels new text.
    """
    plugins = Plugins(extractor=extractor, estimator=estimator, masker=masker, task=task, cache=cache)
    run = Run.open(RunFolder(run_dir), settings, plugins)
    run.predicts_in_batches = settings is not None and "transport" in settings.model_fields_set
    return Result(run)
