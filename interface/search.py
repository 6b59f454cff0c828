"""An open search: the graph's context put together, and the graph run until it finishes or pauses."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, Interrupt
from langsmith import tracing_context

from ..agents.architect import LLMArchitect
from ..agents.critic import ErrorCritic, ScoreCritic
from ..agents.protocols import Architect
from ..graph.budget import Payee, Payees
from ..graph.context import Context
from ..graph.finish import can_go_on
from ..graph.state import State, definitions
from ..graph.wiring import build_graph
from ..memory.checkpoints import keep_latest, open_checkpoints
from ..memory.folder import write_text
from ..memory.labeller import Labeller
from ..memory.ledger import Ledger
from ..memory.replies import ReplyStore
from ..tools.errors import InputError
from ..tools.extraction.llm import LLMExtractor
from ..tools.extraction.protocol import Extractor
from ..tools.settings import Settings
from .paused import Paused
from .plugins import Players
from .progress import Progress
from .result import Result
from .run import Run

CONFIG: RunnableConfig = {"configurable": {"thread_id": "search"}}


@dataclass(eq=False)
class Search(Context):
    """What `featloom.prepare` yields: the graph's context, with the run's own checkpointer and its result."""

    run: Run
    checkpointer: SqliteSaver
    """Keeps checkpoints in the run folder, where `featloom.resume` finds them."""

    @property
    def config(self) -> RunnableConfig:
        """Names the thread that `featloom.resume` goes on with."""
        return CONFIG

    def result(self) -> Result:
        """The result, once the graph has finished."""
        return Result(self.run)


def payees(players: Players, settings: Settings) -> Payees:
    architects = [each for each in players.architects if not isinstance(each, Architect)]
    extractor = players.extractor
    return Payees(
        architects=[Payee(each.name, each.price, settings.architect_transport == "batch") for each in architects],
        extractor=None
        if extractor is None or isinstance(extractor, Extractor)
        else Payee(extractor.name, extractor.price, settings.transport == "batch"),
        extracts=extractor is not None,
    )


@contextmanager
def open_search(run: Run, players: Players, progress: Progress) -> Iterator[Search]:
    """The caller holds the folder. Until the block ends, LangSmith gets nothing unless the settings allow it."""
    settings, folder, view = run.settings, run.folder, run.view
    if run.cache_is_lost:
        raise InputError(f"This run's labels are in {run.setup.cache}, which is not there. Name its place as cache=.")
    with ExitStack() as stack:
        stack.enter_context(tracing_context(enabled=None if settings.tracing else False))
        ledger = stack.enter_context(closing(Ledger(folder.ledger, settings)))
        replies = stack.enter_context(closing(ReplyStore(folder.replies)))
        cache = stack.enter_context(closing(run.open_cache()))

        def transport(endpoint: Any) -> Any:
            from ..memory.transports import open_transport

            return open_transport(endpoint, ledger, settings, folder.path)

        architects: list[Any] = [
            each if isinstance(each, Architect) else LLMArchitect(transport(each), settings, view, replies, each.name)
            for each in players.architects
        ]
        plugin = players.extractor if isinstance(players.extractor, Extractor) else None
        model = None
        if players.extractor is not None and not isinstance(players.extractor, Extractor):
            model = LLMExtractor(players.extractor, transport(players.extractor), settings, view)
        critic = {"errors": run.plugins.critic or ErrorCritic(), "score": ScoreCritic(), "off": None}[settings.feedback]
        stack.enter_context(progress.showing(run.task.metric, settings.iterations, ledger.cost))
        yield Search(
            folder=folder,
            setup=run.setup,
            rows=run.rows,
            architects=architects,
            critic=critic,
            labeller=Labeller(cache, model or plugin, run.setup.run_id),
            extractor=model,
            learner=stack.enter_context(run.learner()),
            ledger=ledger,
            payees=payees(players, settings),
            view=view,
            on_status=progress.status,
            run=run,
            checkpointer=stack.enter_context(open_checkpoints(folder.checkpoints)),
        )


def is_over(run: Run) -> bool:
    """Whether the search has finished, and these settings give it nothing more to do."""
    if not run.folder.finished:
        return False
    with open_checkpoints(run.folder.checkpoints) as checkpointer:
        snapshot = build_graph(checkpointer).get_state(CONFIG)
    state = cast(State, snapshot.values)
    if not state:
        raise InputError(
            f"The search in {run.folder.path} has finished, but its checkpoints are not in the folder, so it cannot "
            "go on from there. `featloom.load` opens its result."
        )
    return bool(state.get("finished_under")) and not snapshot.tasks and not can_go_on(state, run.settings)


def run_search(search: Search, progress: Progress, review: Sequence[object] | None = None) -> None:
    """Run the graph from wherever it stands. Raises `Paused` if it stops to wait for a person or for answers."""
    graph = build_graph(search.checkpointer)
    snapshot = graph.get_state(CONFIG)
    if search.payees.architects or search.payees.extractor:
        progress.say(str(search.budget(cast(State, snapshot.values)).estimate))
    start: State | Command[Any] | None = None if snapshot.tasks else {}
    asked = next((each for each in snapshot.interrupts if "review" in each.value), None)
    if asked is None and review is not None:
        raise InputError("This search is not waiting for a review.")
    if asked is not None:
        start = Command(resume={"definitions": _reviewed(search, asked, review)})

    for update in graph.stream(start, CONFIG, context=search, stream_mode="updates", durability="sync"):
        if history := (update.get("critic") or {}).get("history"):
            progress.step(history[-1])
    if interrupts := graph.get_state(CONFIG).interrupts:
        raise _pause(search, interrupts[0])
    search.folder.review.unlink(missing_ok=True)
    keep_latest(search.checkpointer)


def _reviewed(search: Search, asked: Interrupt, review: Sequence[object] | None) -> list[object]:
    """The definitions that the person passed, or else left in the review file."""
    if review is not None:
        return [each.to_json() if hasattr(each, "to_json") else each for each in review]
    path = search.folder.review
    try:
        stored: Any = json.loads(path.read_bytes()) if path.exists() else {"question": None}
        # A kill can come between the pause and its file. What nobody was shown is not approved.
        if stored["question"] != asked.id:
            raise _pause(search, asked)
        return list(stored["definitions"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f'{path} must stay JSON with its "question" and a list of "definitions" ({error}). '
            "Mend it, or delete it to have it written again."
        ) from None


def _pause(search: Search, interrupt: Interrupt) -> Exception:
    question, folder = interrupt.value, search.folder
    if "waiting" in question:
        return Paused(question["waiting"], folder.path)
    if "problem" in question:
        return InputError(f"The reviewed definitions cannot be used. {question['problem']}.")
    offered = question["definitions"]
    write_text(
        folder.review, json.dumps({"question": interrupt.id, "definitions": offered}, indent=1, ensure_ascii=False)
    )
    what = "new definitions wait to be labelled" if question["review"] == "proposals" else "features are to be final"
    message = f"Review: {len(offered)} {what}. Edit, drop or add to them in {folder.review}, or leave it to approve."
    return Paused(message, folder.path, question["review"], definitions(offered))
