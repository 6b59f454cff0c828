"""One estimator's searching and labelling, within the cache and the cap that it shares with its clones."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import warn

import pandas as pd

from ..memory.folder import RunFolder
from ..memory.records import Setup
from ..tools.arrays import Labels
from ..tools.definitions import FeatureDefinition
from ..tools.errors import BudgetReached
from ..tools.llm.keyless import KeylessModel
from ..tools.settings import Settings
from .family import TRANSFORM, Family, Home
from .plugins import Plugins, Role, cast_players, is_model
from .progress import Progress
from .result import Result
from .run import Run, cache_path, merged_settings
from .scoring import Rules, content_name
from .supply import Supply
from .wording import money

ROLES: tuple[Role, ...] = ("architect", "extractor")
SEARCH_SHARE = 0.8
"""How much of what is left a search may take. The rest is for labelling the rows that it is then tested on."""
_CHANGE_NO_FINDING = {
    *("budget_usd", "budget_tokens", "prices", "free", "n_jobs", "dask", "report", "tracing", "review"),
    *("architect_url", "extractor_url", "architect_transport", "transport", "batch_wait", "concurrency", "timeout"),
}


@dataclass(eq=False)
class Membership:
    family: Family
    run_dir: str | PathLike[str] | None
    given: Plugins
    settings: Settings
    progress: bool | None

    def search(self, frame: pd.DataFrame, arguments: dict[str, Any]) -> Result:
        """`discover`. Where it is kept, the same search again goes on in its folder, or is simply read from there."""
        from .api import discover

        settings = self.settings.changed(report=self.settings.report and "report" in self.settings.model_fields_set)
        plugins, keeps = self._plugins, bool(self._endpoints or self.run_dir or settings.review)
        if not keeps and plugins.extractor is None:
            return discover(frame, **arguments, **vars(plugins), settings=settings, progress=self._shown)
        home, folder = self.family.home(self.run_dir, keeps), None
        with home.turn():
            if keeps:
                folder = RunFolder(home.path / f"search-{self._name(frame, arguments)[:16]}")
                settings = home.allowance(folder, settings, SEARCH_SHARE)
            plugins = replace(plugins, cache=plugins.cache or home.path / self.family.shelf(plugins.extractor))
            run_dir = None if folder is None else folder.path
            result = discover(
                frame, **arguments, **vars(plugins), settings=settings, run_dir=run_dir, progress=self._shown
            )
        self._say_total(home)
        if result.stop_reason == "budget":
            warn(f"This fit's search was cut short. {self._total(home)} Raise the cap in settings.", stacklevel=3)
        return result

    def label(
        self, texts: list[str], features: list[FeatureDefinition], setup: Setup, pack: Sequence[int] | None, moved: bool
    ) -> Labels:
        """Label new rows. An estimator that has `moved`, through a pickle, gives each call a cap of its own."""
        if all(feature.rule is not None for feature in features):
            return Rules(features).label(texts, None)
        home = self.family.home(self.run_dir, bool(self._endpoints or setup.settings.review))
        if moved and not home.path.is_dir():
            home = self.family.home(None, paying=False)
        cache = self._plugins.cache or home.path / Path(str(setup.cache)).name
        plugins, settings = self._extracting(
            replace(self._plugins, cache=cache), merged_settings(setup.settings, self.settings)
        )
        settings = settings.changed(**self.settings.model_dump(include={"budget_usd", "budget_tokens"}))
        with home.turn():
            settings = settings if moved else home.allowance(home.transforms, settings)
            changes: dict[str, Any] = {"settings": settings, "cache": cache_path(plugins), "databases": []}
            run = Run(home.transforms, setup.model_copy(update=changes), plugins)
            supply = Supply(run, features, uuid.uuid4().hex if moved else TRANSFORM, pack)
            before = supply.cost().requests
            try:
                extracted = supply.label(texts, Progress(self._shown and (moved or bool(self.progress))))
            except BudgetReached as error:
                if moved:
                    raise
                raise BudgetReached(f"The cap is reached. {self._total(home)} Raise it in settings.") from error
        if not moved and supply.cost().requests > before:
            self._say_total(home)
        return Rules(features).label(texts, extracted)

    @cached_property
    def _plugins(self) -> Plugins:
        roles = {role: _revived(getattr(self.given, role), role) for role in ROLES}
        return replace(self.given, **roles)

    @cached_property
    def _endpoints(self) -> list[Any]:
        players = cast_players(self._plugins, None, self.settings)
        return [each for each in (*players.architects, players.extractor) if is_model(each)]

    @property
    def _shown(self) -> bool:
        costly = any(each.price is None or each.price.input or each.price.output for each in self._endpoints)
        return costly if self.progress is None else self.progress

    def _extracting(self, plugins: Plugins, settings: Settings) -> tuple[Plugins, Settings]:
        """With no extractor named, the Architect's model labelled the search's rows, and so labels these."""
        if plugins.extractor is not None:
            return plugins, settings
        model = next(filter(is_model, plugins.architects), None)
        url = settings.extractor_url or settings.architect_url
        return replace(plugins, extractor=model), settings.changed(extractor_url=url)

    def _name(self, frame: pd.DataFrame, arguments: dict[str, Any]) -> str:
        roles = {role: without_keys(getattr(self.given, role)) for role in ROLES}
        cells = pd.util.hash_pandas_object(frame.astype(str), index=False).to_numpy()
        settings = self.settings.model_dump(exclude=_CHANGE_NO_FINDING)
        kinds = [(name, str(kind)) for name, kind in frame.dtypes.items()]
        return content_name(cells, kinds, arguments, vars(self.given) | roles, settings)

    def _total(self, home: Home) -> str:
        cost, cap = home.cost(), f"${self.settings.budget_usd:g}"
        cap += f" and {self.settings.budget_tokens:,} such tokens" if cost.unpriced_tokens else ""
        return f"This estimator and its clones have spent {money(cost)} of their one cap of {cap}."

    def _say_total(self, home: Home) -> None:
        if self._endpoints:
            Progress(self._shown).say(f"{self._total(home)} Their runs are in {home.path}.")


def without_keys(players: Any) -> Any:
    """An Architect, an extractor or a list of them, with each chat model in a form that can be pickled."""
    if isinstance(players, list | tuple):
        return type(players)(map(without_keys, players))
    return KeylessModel.of(players) if is_model(players) and hasattr(players, "model_fields_set") else players


def _revived(players: Any, role: Role) -> Any:
    if isinstance(players, list | tuple):
        return [_revived(each, role) for each in players]
    return players.revive(role) if isinstance(players, KeylessModel) else players
