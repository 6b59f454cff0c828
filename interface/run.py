"""A run as one call sees it: its folder, its setup, and the plug-ins that came with the call."""

import os
import uuid
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from warnings import warn

from ..memory.database import is_kind
from ..memory.folder import RunFolder
from ..memory.labeller import Labeller, Progress
from ..memory.labels import LabelCache
from ..memory.ledger import Ledger
from ..memory.records import Setup
from ..memory.rows import Rows
from ..tools.arrays import Labels
from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError, Waiting
from ..tools.extraction.llm import LLMExtractor
from ..tools.extraction.packing import Pack
from ..tools.extraction.protocol import Extractor
from ..tools.masking import TextView
from ..tools.settings import Settings
from ..tools.tasks.kinds import restore_task
from ..tools.tasks.task import Task
from .paused import Paused
from .plugins import Plugins, cast_extractor, require_again, require_same_estimator

if TYPE_CHECKING:
    from ..tools.learning.learner import Learner

FIXED = ("seed", "metric", "holdout_share", "folds", "max_rows", "racing", "mask", "max_text_chars", "confidence")
"""Settings that shape a run's rows or labels, and so cannot change once it exists."""
PER_CALL = {"architect_url": None, "extractor_url": None, "dask": None, "tracing": False}
"""Settings that say where data goes. A folder never supplies them."""


def merged_settings(stored: Settings, given: Settings | None) -> Settings:
    """The run's settings, with those that the user has now set by name in their place."""
    changes = check_settings(given).model_dump(exclude_unset=True)
    for name in FIXED:
        if changes.get(name, before := getattr(stored, name)) != before:
            raise InputError(f"This run has {name}={before!r}, which cannot change. Use a new run folder.")
    return stored.changed(**PER_CALL | changes)


def check_settings(given: Settings | None) -> Settings:
    if given is not None and not isinstance(given, Settings):
        raise InputError(f"settings= takes a featloom.Settings, not {type(given).__name__}.")
    return given or Settings()


@dataclass(eq=False)
class Run:
    folder: RunFolder
    setup: Setup
    plugins: Plugins
    predicts_in_batches: bool = False
    """A prediction is wanted at once, so it does not follow the search into the Batch API unless `load` is told to."""

    @classmethod
    def open(cls, folder: RunFolder, settings: Settings | None, plugins: Plugins) -> Self:
        setup = folder.setup()
        # Until it has scored something, an estimator that did not suit the target can be replaced.
        if plugins.estimator is not None and (setup.cast.estimator is None or folder.history()):
            require_same_estimator(setup.cast, plugins.estimator)
        changes: dict[str, Any] = {"settings": merged_settings(setup.settings, settings)}
        if plugins.cache is not None:
            changes["cache"] = cache_path(plugins)
        return cls(folder, setup.model_copy(update=changes), plugins)

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens its own connections, and reads the rows again if it needs them. It does not search."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"plugins": replace(self.plugins, architect=None, critic=None)}

    @property
    def settings(self) -> Settings:
        return self.setup.settings

    @property
    def stored_setup(self) -> Setup:
        return self.setup.model_copy(update={"settings": self.settings.changed(**PER_CALL)})

    @cached_property
    def task(self) -> Task:
        return restore_task(self.setup.task, self.plugins.custom_task)

    @cached_property
    def rows(self) -> Rows:
        return self.folder.rows(self.setup, self.task)

    @property
    def view(self) -> TextView:
        """Masks and cuts text as the run's models saw it."""
        return TextView(self.settings, require_again("masker", self.setup.cast.masker, self.plugins.masker))

    def learner(self) -> "Learner":
        # Serving imports this module, and has no need of scikit-learn.
        from ..tools.learning.learner import Learner

        estimator, settings = (
            require_again("estimator", self.setup.cast.estimator, self.plugins.estimator),
            self.settings,
        )
        return Learner(estimator, settings.folds, settings.seed, settings.n_jobs, settings.dask)

    @property
    def cache_is_lost(self) -> bool:
        """A folder's word alone opens no file elsewhere but a label cache that knows this run."""
        if self.setup.cache is None or self.plugins.cache is not None:
            return False
        if not is_kind(Path(self.setup.cache), "labels"):
            return True
        with closing(LabelCache(Path(self.setup.cache))) as cache:
            return not cache.fact(self._mark)

    def open_cache(self) -> LabelCache:
        """The shared cache if it is to be had, or else the folder's own."""
        if self.folder.exists:
            self.folder.check_databases(self.setup, self.folder.labels, self.folder.ledger)
        shared = self.setup.cache is not None and not self.cache_is_lost
        return LabelCache(Path(str(self.setup.cache)) if shared else self.folder.labels)

    def claim_cache(self) -> LabelCache:
        """The cache for searching. Once a search has begun, only the one that holds its labels will do."""
        with ExitStack() as stack:
            cache = stack.enter_context(closing(self.open_cache()))
            if self.setup.databases:
                cache.check()
            strayed = self.cache_is_lost or (self.setup.databases and not cache.fact(self._mark))
            if strayed and self.setup.cast.extractor is not None:
                place = self.setup.cache or self.folder.labels
                raise InputError(f"This run's labels are not in {place}. Name the cache that holds them as cache=.")
            cache.set_fact(self._mark, True)
            stack.pop_all()
        return cache

    def label(
        self,
        texts: Sequence[str],
        definitions: Sequence[FeatureDefinition],
        *,
        pack: Sequence[int] | None = None,
        scope: str | None = None,
        progress: Progress | None = None,
    ) -> Labels:
        """Label texts after the search. Calls of one `scope` share a cap; without one, a call has a cap of its own."""
        if self._reads_cache_alone:
            try:
                return Labeller(self._cache, None, self.setup.run_id).label(texts, definitions)
            except InputError:
                if self.setup.cast.extractor is None:
                    raise
        with self._labeller(pack, scope) as labeller:
            try:
                return labeller.label(texts, definitions, progress)
            except Waiting as waiting:
                if scope is not None:
                    raise
                raise Paused(
                    f"{waiting} Then repeat this call. To send the texts live instead, load the run with "
                    'settings=Settings(transport="live").',
                    self.folder.path,
                ) from None

    def known(self, texts: Sequence[str], definitions: Sequence[FeatureDefinition]) -> Labels:
        """Like `label`, but nothing is bought: what the cache lacks is `MISSING`."""
        if self._reads_cache_alone:
            return Labeller(self._cache, None, self.setup.run_id).known(texts, definitions)
        with self._labeller(None, None) as labeller:
            return labeller.known(texts, definitions)

    @property
    def _reads_cache_alone(self) -> bool:
        """Whether the cache knows by itself how the run's texts are keyed."""
        return self.plugins.extractor is None and self.plugins.masker is None and self.setup.cast.masker is None

    @contextmanager
    def _labeller(self, pack: Sequence[int] | None, scope: str | None) -> Iterator[Labeller]:
        settings = self.settings
        if scope is None and settings.transport == "batch" and not self.predicts_in_batches:
            settings = settings.changed(transport="live")
        with closing(Ledger(self.folder.ledger, settings, scope or uuid.uuid4().hex)) as ledger:
            extractor, name = self._extractor
            if not isinstance(extractor, Extractor):
                from ..memory.transports import open_transport

                transport = open_transport(extractor, ledger, settings, self.folder.path)
                model = LLMExtractor(extractor, transport, settings, self.view)
                model.pack = Pack(*pack) if pack else model.pack
            # Another extractor's labels are kept apart from the search's.
            same = self.setup.cast.extractor is not None and name == self.setup.cast.extractor.name
            run = self.setup.run_id if same else f"{self.setup.run_id} {name}"
            yield Labeller(self._cache, extractor if isinstance(extractor, Extractor) else model, run)

    @property
    def extractor(self) -> Any:
        """The plug-in, or the language model's endpoint, that labels new text."""
        return self._extractor[0]

    @property
    def _mark(self) -> str:
        return f"run {self.setup.run_id}"

    @property
    def _cache(self) -> LabelCache:
        # A forked worker must not use its parent's connection.
        caches: dict[int, LabelCache] = vars(self).setdefault("_caches", {})
        if (cache := caches.get(os.getpid())) is None:
            cache = caches[os.getpid()] = self.open_cache()
            weakref.finalize(self, cache.close)
            if self.cache_is_lost:
                warn(f"This run's labels are not in {self.setup.cache}: its texts count as new.", stacklevel=2)
        return cache

    @cached_property
    def _extractor(self) -> tuple[Any, str]:
        seat = cast_extractor(self.plugins.extractor, self.setup.cast.extractor, self.settings)
        if seat is None:
            raise InputError("This run has no extractor. Pass one as extractor=.")
        return seat[0], seat[1].name


def cache_path(plugins: Plugins) -> str | None:
    """The shared cache's file. `cache=` may also name a folder, such as an earlier run's."""
    if plugins.cache is None:
        return None
    path = Path(plugins.cache).expanduser().absolute()
    if path.is_dir() or not (path.suffix or path.exists()):
        path = RunFolder(path).labels
    return str(path)
