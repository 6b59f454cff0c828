"""What `apply` and `label` work with, whether it comes from a run, a bundle or bare definitions."""

import tempfile
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from warnings import warn

import pandas as pd

from ..tools.definitions import FeatureDefinition, read_definitions
from ..tools.errors import InputError
from ..tools.masking import Masker
from ..tools.settings import Settings
from ..tools.tables.options import ReadOptions
from ..tools.tables.reading import read_table
from ..tools.tables.schema import Roles, Schema
from .combination import Combination
from .plugins import ExtractorLike, Plugins
from .predictor import NewRows, Predictor, as_categories
from .progress import Progress
from .result import Result, load
from .run import Run, check_settings
from .scoring import Detached, Rules, Scorer
from .supply import Supply, bare_run, writable

Definitions: TypeAlias = Sequence[FeatureDefinition | Mapping[str, Any]] | str | PathLike[str]
Source: TypeAlias = Predictor | Definitions


@dataclass(frozen=True, eq=False)
class Appliance:
    scorer: Scorer
    features: list[FeatureDefinition]
    settings: Settings
    shares: Mapping[str, Sequence[float]]
    run: Run | None
    """Where the labels of features without a rule come from, if there are any."""
    pack: Sequence[int] | None = None


def opened(source: Source, plugins: Plugins, settings: Settings | None, kept: bool) -> Source:
    """A run folder or a bundle as its predictor or, if `kept`, as the other model that the run keeps."""
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        if not path.exists():
            raise InputError(f"There is no run folder, bundle or file of definitions at {source}.")
        source = path if _is_json(path) else load(path, settings=settings if path.is_dir() else None, **_given(plugins))
    elif not isinstance(source, Predictor | list | tuple):
        raise InputError(
            f"apply takes a result, a distilled model, their path or definitions, not a {type(source).__name__}."
        )
    if not kept:
        return source
    if not isinstance(source, Result) or source.kept is None:
        raise InputError("This keeps no other model. Choose one for a run first, with `compare` and its `keep`.")
    return source.kept


def appliance_of(
    source: Source,
    text: str | Sequence[str] | None,
    plugins: Plugins,
    settings: Settings | None,
    reading: ReadOptions,
    lasting: Path,
    spare: Path,
) -> Appliance:
    """What has no run folder to be written in goes under `lasting` if it was paid for, and else under `spare`."""
    settings = check_settings(settings)
    if not isinstance(source, Predictor):
        if not text:
            raise InputError("Definitions do not say which column they read. Name it as text= (--text).")
        features, schema = read_definitions(source), Schema(roles=Roles.model_validate({"text": text}))
        run = bare_run(schema, features, plugins, settings, lasting / "labels", spare) if _extracts(features) else None
        return Appliance(Scorer(schema, reading, Rules(features)), features, settings, {}, run)

    if text:
        raise InputError("A search reads the text columns that it was given. text= (--text) is for bare definitions.")
    features, schema = source.features, source.schema.with_options(reading)
    result, around = source, None
    if isinstance(source, Combination):
        result, around = source.result, partial(Combination, parts=source.parts, views=source.views, model=source.model)
    if not isinstance(result, Result):
        return Appliance(Scorer(schema, reading, source), features, settings, getattr(source, "shares", {}), None)

    settings = result.run.settings.changed(**settings.model_dump(exclude_unset=True))
    run = Run.open(result.run.folder, settings, replace(result.run.plugins, **_given(plugins)))
    detached = Detached(source.schema, source.reading, source.task, features, source.model, Rules(features))
    scorer, findings = Scorer(schema, reading, detached, around), result.findings
    run = writable(run, lasting) if _extracts(features) else None
    return Appliance(scorer, features, settings, findings.shares, run, findings.labelling.pack)


def label(
    table: NewRows,
    definitions: Definitions,
    *,
    text: str | Sequence[str],
    extractor: "ExtractorLike | None" = None,
    masker: Masker | None = None,
    cache: str | PathLike[str] | None = None,
    settings: Settings | None = None,
    reading: ReadOptions | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """One categorical column for each definition, on the index of `table`, with no run behind them.

    A definition with a rule needs no extractor. A language model's labels are kept in `cache`, or else in runs/labels.
    """
    shown, reading = Progress(progress), reading or ReadOptions()
    plugins = Plugins(extractor=extractor, masker=masker, cache=cache)
    with tempfile.TemporaryDirectory(prefix="featloom-", ignore_cleanup_errors=True) as spare:
        features = read_definitions(definitions)
        appliance = appliance_of(features, text, plugins, settings, reading, Path("runs"), Path(spare))
        schema = appliance.scorer.schema
        if not isinstance(table, pd.DataFrame):
            read = read_table(table, reading, expect=schema.roles.text)
            for loss in read.losses:
                warn(loss, stacklevel=2)
            table = read.frame
        texts, extracted = schema.texts(table), None
        if appliance.run is not None:
            extracted = Supply(appliance.run, features, uuid.uuid4().hex).label(texts, shown)
        return as_categories(Rules(features).label(texts, extracted), features, table.index)


def _extracts(features: Sequence[FeatureDefinition]) -> bool:
    return any(feature.rule is None for feature in features)


def _is_json(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".json" or file.read(100).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"[", b"{")


def _given(plugins: Plugins) -> dict[str, Any]:
    return {name: plugin for name, plugin in vars(plugins).items() if plugin is not None}
