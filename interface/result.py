"""What a search returns, and what `load` opens."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..memory.folder import RunFolder
from ..tools.arrays import Labels, Mask
from ..tools.errors import InputError
from ..tools.learning.model import Model
from ..tools.masking import Masker
from ..tools.rules import RuleSet
from ..tools.settings import Settings
from ..tools.tasks.task import Task
from .plugins import ExtractorLike, Plugins
from .predictor import Predictor
from .run import Run
from .summary import findings_json, summary

if TYPE_CHECKING:
    from .combination import Combination
    from .comparison import Comparison
    from .distilled import Distilled


class Result(Predictor):
    """The features that a search found, the evidence for them, and the model that uses them."""

    def __init__(self, run: Run) -> None:
        self.run = run
        run.folder.pin_result()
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

    @property
    def scoring_rows(self) -> Mask:
        """Which rows of `final.search` can judge the features: not those that any were mined from."""
        return ~(self.run.rows.learning[self.final.search] & self.findings.mined)

    def report(self, path: str | PathLike[str] | None = None, *, by: str | Sequence[str] = ()) -> Path:
        """Write the HTML report, by default into the run folder. `by` breaks the figures down by these columns."""
        from .report.page import write_report

        return write_report(self, path, by)

    def compare(self, views: str | Iterable[str] | None = None, *, progress: bool = True) -> "Comparison":
        """Score every combination of the features and the `views`: by default "tfidf" and, if installed, "minilm"."""
        from .comparing import compare

        return compare(self, views, progress)

    def keep(self, combination: str | Iterable[str]) -> "Combination":
        """Fit a final model on a combination such as "features+tfidf", and store it as `kept`."""
        from .combination import keep

        return keep(self, combination)

    @property
    def kept(self) -> "Combination | None":
        """The model that `keep` stored, if any."""
        from .combination import stored_combination

        return stored_combination(self)

    def _repr_html_(self) -> str:
        from .report.rendering import notebook_summary

        return notebook_summary(self)

    def distill(self) -> "Distilled":
        """The same features and predictions with no extractor, from students of the labels that the run holds."""
        return self._distilled

    def export(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the distilled model as a bundle: one file that `load` opens."""
        from .exporting import write_distilled

        write_distilled(self, path, overwrite)

    def export_definitions(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the features as plain JSON, from which `apply` labels any table."""
        from .exporting import write_definitions

        write_definitions(self.features, path, overwrite)

    def export_lookup(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run's texts and their labels as a table, for a feature store."""
        from .exporting import write_lookup

        write_lookup(self, path, overwrite)

    def to_json(self) -> dict[str, Any]:
        """The findings as plain data, without the tested-feature memory."""
        return findings_json(self.findings, self.run.setup, self.holdout_looks)

    def __repr__(self) -> str:
        return summary(self.findings, self.run.setup, self.holdout_looks)

    @cached_property
    def _distilled(self) -> "Distilled":
        from .distilling import distill

        return distill(self)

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
) -> "Result | Distilled":
    """Open a finished search's result, without searching, or a bundle, which takes only `task`.

    Pass again whichever of `extractor`, `estimator`, `masker` and `task` were objects. `settings` changes those that
    it names, such as the cap on each later call that labels new text.
    """
    if Path(run_dir).expanduser().is_file():
        from .bundle import read_bundle

        if any(each is not None for each in (extractor, estimator, masker, cache)):
            raise InputError(f"{run_dir} is not a run folder, and a bundle labels text by itself: it takes no plug-in.")
        return read_bundle(run_dir, task)
    plugins = Plugins(extractor=extractor, estimator=estimator, masker=masker, task=task, cache=cache)
    run = Run.open(RunFolder(run_dir), settings, plugins)
    run.predicts_in_batches = settings is not None and "transport" in settings.model_fields_set
    return Result(run)
