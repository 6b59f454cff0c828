"""The search as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..agents.protocols import Critic
from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError
from ..tools.llm.cost import Cost
from ..tools.masking import Masker
from ..tools.settings import Settings
from ..tools.tables.frames import Layout, NumericFrame, with_target
from ..tools.tables.names import tidy_names
from ..tools.tables.options import ReadOptions
from ..tools.tables.passthrough import Passthrough
from ..tools.tasks.task import Task
from .family import Family
from .membership import ROLES, Membership, without_keys
from .plugins import ArchitectLike, ExtractorLike, Plugins
from .predictor import as_categories
from .run import check_settings

Columns = str | int | Sequence[str | int]

PLACEHOLDER = "no_features"
"""The one constant column that stands in for none at all, which no model would take."""
_SHARED = ("architect", "extractor", "critic", "masker")
_NAMING = ("ignore", "group", "time", "weight", "base_score")


class SemanticFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Searches in `fit`; `transform` gives the other columns, then one categorical column for each feature.

    The arguments are those of `featloom.discover`. Columns go by name or by position, and `text` may be left out when
    there is only one. `settings__max_features` and the like work in `set_params` and in grids. This estimator and all
    its clones share one label cache and one spending cap. docs/scikit-learn.md has the details.
    """

    def __init__(
        self,
        text: Columns | None = None,
        *,
        goal: str = "",
        architect: "ArchitectLike | Sequence[ArchitectLike] | None" = None,
        extractor: "ExtractorLike | None" = None,
        critic: Critic | None = None,
        estimator: Any = None,
        masker: Masker | None = None,
        settings: Settings | None = None,
        run_dir: str | PathLike[str] | None = None,
        cache: str | PathLike[str] | None = None,
        task: str | type[Task] | None = None,
        positive: object = None,
        ignore: Columns = (),
        group: str | int | None = None,
        time: str | int | None = None,
        weight: str | int | None = None,
        base_score: Columns = (),
        start_from: Sequence[FeatureDefinition | Mapping[str, Any]] | str | PathLike[str] = (),
        reading: ReadOptions | None = None,
        progress: bool | None = None,
    ) -> None:
        self.text = text
        self.goal = goal
        self.architect = architect
        self.extractor = extractor
        self.critic = critic
        self.estimator = estimator
        self.masker = masker
        self.settings = settings
        self.run_dir = run_dir
        self.cache = cache
        self.task = task
        self.positive = positive
        self.ignore = ignore
        self.group = group
        self.time = time
        self.weight = weight
        self.base_score = base_score
        self.start_from = start_from
        self.reading = reading
        self.progress = progress

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Search for features of the text in `X` that help to predict `y`."""
        layout = Layout.of(X)
        if self.text is None and len(layout.names) > 1:
            raise InputError(f"X has {len(layout.names)} columns. Say which hold the text, as text=.")
        roles = {role: layout.find(getattr(self, role)) for role in _NAMING}
        roles["text"] = layout.names if self.text is None else layout.find(self.text)
        frame, target = with_target(layout.frame(X), y, ignored=roles["ignore"])
        others = {name: getattr(self, name) for name in ("goal", "positive", "start_from", "reading")}
        result = self._membership().search(frame, {"target": target, **roles, **others})

        named = result.schema.roles
        left_out = {*named.text, *named.ignore, named.group, named.weight}
        kept = [name for name in tidy_names(layout.names) if name not in left_out]
        self._passthrough = Passthrough.learn(frame, kept, result.schema, self.reading or ReadOptions())
        self._layout, self._setup, self._pack = layout, result.run.stored_setup, result.findings.labelling.pack
        self._fitted_in = self._family().scratch
        self.result_ = result
        self.features_ = result.features
        self.holdout_ = result.holdout
        self.n_features_in_ = len(layout.names)
        self.__dict__.pop("feature_names_in_", None)
        if layout.named:
            self.feature_names_in_ = np.array(layout.names, dtype=object)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """The columns of `get_feature_names_out`, on the index of `X`."""
        check_is_fitted(self)
        frame = self._layout.frame(X)
        # A missing column is named before any label is paid for.
        columns, texts = self._passthrough.apply(frame), self._setup.columns.texts(frame)
        moved = self._fitted_in != self._family().scratch
        labels = self._membership().label(texts, self.features_, self._setup, self._pack, moved)
        columns += [cells.array for _, cells in as_categories(labels, self.features_, frame.index).items()]
        columns = columns or [pd.Categorical(["none"] * len(frame), ["none"])]
        return NumericFrame(dict(zip(self.get_feature_names_out(), columns, strict=True)), index=frame.index)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """The other columns, a date as its parts, then the features."""
        check_is_fitted(self)
        called = self._layout.called(input_features)
        others = zip(self._passthrough.schema.names, self._passthrough.sources, strict=True)
        names = [called[source] + name.removeprefix(source) for name, source in others]
        ours = tidy_names([*names, *(feature.name for feature in self.features_)])[len(names) :]
        return np.array([*names, *ours] or [PLACEHOLDER], dtype=object)

    def total_cost(self) -> Cost:
        """What this estimator and all its clones have spent so far, in `fit` and `transform`. It needs no fit."""
        return self._family().home(self.run_dir, paying=True).cost()

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn, where `settings__NAME` changes one setting."""
        prefix = "settings__"
        changes = {name.removeprefix(prefix): params.pop(name) for name in list(params) if name.startswith(prefix)}
        super().set_params(**params)
        if changes:
            self.settings = check_settings(self.settings).changed(**changes)
        return self

    def __sklearn_clone__(self) -> Self:
        """Plug-ins and chat models are shared, since they may hold connections or a whole model."""
        params = self.get_params(deep=False)
        twin = type(self)(
            **{name: each if name in _SHARED else clone(each, safe=False) for name, each in params.items()}
        )
        twin._kin = self._family()
        twin._kin.remember(self.extractor)
        for name in ("_sklearn_output_config", "_metadata_request"):
            if name in vars(self):
                setattr(twin, name, deepcopy(vars(self)[name]))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """No key, no run folder and no training row."""
        state = super().__getstate__() | {"_kin": self._family()}
        state.pop("result_", None)
        return dict(state | {role: without_keys(state[role]) for role in ROLES})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        accepts = tags.input_tags
        accepts.string = accepts.categorical = accepts.allow_nan = True
        return tags

    def _family(self) -> Family:
        if "_kin" not in vars(self):
            self._kin = Family()
        return self._kin

    def _membership(self) -> Membership:
        plugins = Plugins(**{name: getattr(self, name) for name in vars(Plugins())})
        return Membership(self._family(), self.run_dir, plugins, check_settings(self.settings), self.progress)
