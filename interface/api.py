"""The functions that start a search, or go on with one."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ..agents.protocols import Critic
from ..memory.folder import RunFolder
from ..memory.records import Cast, Setup
from ..memory.temporary import TemporaryFolder
from ..tools.definitions import FeatureDefinition, read_definitions
from ..tools.errors import InputError
from ..tools.leaks import giveaway_columns
from ..tools.masking import Masker
from ..tools.settings import Settings
from ..tools.tables.options import ReadOptions
from ..tools.tasks.task import Task
from .estimating import payees
from .plugins import AddressNeeded, ArchitectLike, ExtractorLike, Players, Plugins, cast_players, newcomer
from .problem import Problem, taking
from .progress import Progress
from .report.upkeep import refresh_report
from .result import Result
from .run import PER_CALL, Run, cache_path, check_settings
from .search import NO_REVIEW, Search, is_over, open_search, run_search
from .wording import giveaway_warning


@taking(Problem)
def discover(problem: Problem) -> Result:
    """Search for features of the `text` columns that improve the prediction of `target`.

    `table` is a DataFrame or a path. With no `architect` the Miner proposes, and nothing leaves the machine. The same
    `run_dir` again goes on with the search in it. Raises `Paused` when the search waits for a person or for answers.
    docs/api.md describes every argument.
    """
    progress = Progress(problem.progress)
    with _claimed(problem, progress) as (run, players):
        return _complete(run, players, progress)


@taking(Problem)
@contextmanager
def prepare(problem: Problem) -> Iterator[Search]:
    """Set up a search without running it, for a program that runs `build_graph()` itself.

    with featloom.prepare(table, text="review", target="helpful") as search:
        featloom.build_graph().invoke({}, context=search)
        result = search.result()
    """
    progress = Progress(problem.progress)
    with _claimed(problem, progress) as (run, players), _opened(run, players, progress) as search:
        yield search


def resume(
    run_dir: str | PathLike[str],
    *,
    settings: Settings | None = None,
    architect: "ArchitectLike | Sequence[ArchitectLike] | None" = None,
    extractor: "ExtractorLike | None" = None,
    critic: Critic | None = None,
    estimator: Any = None,
    masker: Masker | None = None,
    task: type[Task] | None = None,
    cache: str | PathLike[str] | None = None,
    review: Sequence[FeatureDefinition | Mapping[str, Any]] | Literal[True] | None = None,
    progress: bool = True,
) -> Result:
    """Go on with a search from its folder, and pass again the plug-in objects that it was given.

    `settings` changes only those that it names: more `iterations` or a larger budget reopen a finished search.
    `review` answers a pause for review with the definitions to go on with, or with True to approve.
    """
    folder = RunFolder(run_dir)
    folder.setup()
    with folder.claimed():
        run = Run.open(folder, settings, Plugins(architect, extractor, critic, estimator, masker, task, cache))
        return _complete(run, None, Progress(progress), review)


@contextmanager
def _claimed(problem: Problem, progress: Progress) -> Iterator[tuple[Run, Players | None]]:
    """The problem's run, new or found in its folder, held by this process."""
    plugins, settings = problem.plugins, check_settings(problem.settings)
    folder = None if problem.run_dir is None else RunFolder(problem.run_dir)
    if folder is not None and folder.exists:
        with folder.claimed():
            run = Run.open(folder, settings, plugins)
            if problem.prepared(run.settings).fingerprint != run.setup.fingerprint:
                raise InputError(
                    f"{folder.path} holds a search on other data, or with other columns or another task. "
                    "Use a new run folder."
                )
            if problem.start_from and read_definitions(problem.start_from) != run.setup.start_from:
                raise InputError(
                    f"{folder.path} holds a search that started from other definitions. "
                    "Use a new run folder, or add them in a review."
                )
            if (new := newcomer(plugins, run.setup.cast, run.settings)) and is_over(run):
                raise InputError(f"{folder.path} holds a search that finished without {new}. Use a new run folder.")
            progress.say(f"Going on with the search in {folder.path}.")
            run.setup = run.setup.model_copy(update={"goal": problem.goal or run.setup.goal})
            yield run, None
        return

    players = cast_players(plugins, None, settings)
    start_from = read_definitions(problem.start_from)
    if players.extractor is None and (unruled := [each.name for each in start_from if each.rule is None]):
        raise InputError(f"The definition {unruled[0]!r} has no rule. Pass extractor= (or --extractor) to label it.")
    prepared = problem.prepared(settings)
    giveaways = [prepared.schema.names[column] for column in giveaway_columns(prepared.rows.search, settings.seed)]
    progress.say(*prepared.notes, *([f"Warning: {giveaway_warning(giveaways)}"] if giveaways else []))
    folder = folder or _unnamed_folder(players, settings, progress)
    setup = Setup(
        run_id=uuid.uuid4().hex,
        fingerprint=prepared.fingerprint,
        columns=prepared.schema,
        reading=problem.reading or ReadOptions(),
        task=prepared.rows.data.task.to_json(),
        goal=problem.goal or "",
        start_from=start_from,
        own_holdout=problem.holdout is not None,
        notes=prepared.notes,
        giveaways=giveaways,
        settings=settings,
        cast=players.cast,
        cache=cache_path(plugins),
    )
    run = Run(folder, setup, plugins)
    with folder.claimed():
        if setup.cache is not None:
            # The cache hears of the run before the folder names it, so that a kill between the two does no harm.
            run.claim_cache().close()
        folder.create(run.stored_setup, prepared.rows, prepared.columns)
        yield run, players


@contextmanager
def _opened(run: Run, players: Players | None, progress: Progress) -> Iterator[Search]:
    players = players or cast_players(run.plugins, _corrected(run), run.settings)
    run.setup = run.setup.model_copy(update={"cast": players.cast})
    with open_search(run, players, progress) as search:
        run.setup = run.setup.model_copy(update={"databases": run.folder.databases()})
        run.folder.save_setup(run.stored_setup)
        yield search


def _corrected(run: Run) -> Cast:
    """The run's cast. The extractor's name can be put right until a label has been bought or queued under it."""
    cast, name = run.setup.cast, run.plugins.extractor
    if cast.extractor is None or cast.extractor.kind != "model" or not isinstance(name, str):
        return cast
    if run.setup.cache is not None or run.settings.transport != "live" or run.folder.finished:
        return cast
    with closing(run.open_cache()) as cache:
        if cache.bought(run.setup.run_id):
            return cast
    return cast.model_copy(update={"extractor": cast.extractor.model_copy(update={"name": name})})


def _complete(run: Run, players: Players | None, progress: Progress, review: object = None) -> Result:
    try:
        if not is_over(run):
            with _opened(run, players, progress) as search:
                run_search(search, progress, review)
        elif review is not None:
            raise InputError(NO_REVIEW)
    except (Exception, KeyboardInterrupt) as error:
        if run.setup.cast.extractor is not None and not isinstance(error, InputError):
            # A plug-in's labels may have cost hours.
            run.folder.keep()
        if not run.folder.temporary:
            lead = "Then, to go on" if isinstance(error, InputError) else "Nothing is lost. To go on"
            error.add_note(f"{lead}: {_resuming(run, error.urls if isinstance(error, AddressNeeded) else {})}")
        raise
    result = Result(run)
    if not run.folder.report.exists():
        refresh_report(result, progress)
    return result


def _resuming(run: Run, urls: Mapping[str, str]) -> str:
    """The call that goes on with a run. It repeats the addresses, which a folder never supplies by itself."""
    given = [f"{name}={value!r}" for name in PER_CALL if (value := urls.get(name) or getattr(run.settings, name))]
    settings = f", settings=featloom.Settings({', '.join(given)})" if given else ""
    return f"featloom.resume({str(run.folder.path)!r}{settings})"


def _unnamed_folder(players: Players, settings: Settings, progress: Progress) -> RunFolder:
    """A search that may cost money or pause is kept, even if the user named no folder."""
    paying = payees(players, settings)
    if not (paying.architects or paying.extractor or settings.review):
        return TemporaryFolder()
    folder = RunFolder(Path("runs") / f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}")
    progress.say(f"This run is kept in {folder.path}.")
    return folder
