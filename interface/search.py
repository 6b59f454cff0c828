"""An open search: the graph's context put together, and the graph run until it finishes or pauses."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command
from langsmith import tracing_context

from ..agents.architect import LLMArchitect
from ..agents.critic import ErrorCritic, ScoreCritic
from ..agents.protocols import Architect
from ..graph.context import Context
from ..graph.finish import can_go_on
from ..graph.state import State
from ..graph.wiring import Graph, build_graph
from ..memory.checkpoints import Checkpoints, open_checkpoints
from ..memory.labeller import Labeller
from ..memory.ledger import Ledger
from ..memory.replies import ReplyStore
from ..tools.errors import InputError
from ..tools.extraction.llm import LLMExtractor
from ..tools.extraction.protocol import Extractor
from . import reviewing
from .estimating import payees
from .paused import Paused
from .plugins import Players
from .progress import Progress
from .result import Result
from .run import Run

CONFIG: RunnableConfig = {"configurable": {"thread_id": "search"}}
NO_REVIEW = "This search is not waiting for a review."


@dataclass(eq=False)
class Search(Context):
    """What `featloom.prepare` yields: the graph's context, with the run's own checkpointer and its result."""

    run: Run
    checkpointer: Checkpoints
    """Keeps checkpoints in the run folder, where `featloom.resume` finds them."""

    @property
    def config(self) -> RunnableConfig:
        """Names the thread that `featloom.resume` goes on with."""
        return CONFIG

    def result(self) -> Result:
        """The result, once the graph has finished."""
        return Result(self.run)


@contextmanager
def open_search(run: Run, players: Players, progress: Progress) -> Iterator[Search]:
    """The caller holds the folder. Until the block ends, LangSmith gets nothing unless the settings allow it."""
    settings, folder, view = run.settings, run.folder, run.view
    folder.check_databases(run.setup)
    with ExitStack() as stack:
        stack.enter_context(tracing_context(enabled=None if settings.tracing else False))
        ledger = stack.enter_context(closing(Ledger(folder.ledger, settings)))
        replies = stack.enter_context(closing(ReplyStore(folder.replies)))
        cache = stack.enter_context(closing(run.claim_cache()))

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
        search = Search(
            folder=folder,
            setup=run.setup,
            rows=run.rows,
            architects=architects,
            critic=critic,
            labeller=Labeller(cache, model or plugin, run.setup.run_id),
            extractor=model,
            learner=stack.enter_context(run.learner()),
            ledger=ledger,
            payees=payees(players, settings, run.setup.start_from),
            view=view,
            on_status=progress.status,
            run=run,
            checkpointer=stack.enter_context(
                open_checkpoints(folder.checkpoints, [cache.path or folder.labels, folder.ledger])
            ),
        )
        stack.callback(setattr, search, "closed", True)
        yield search


def is_over(run: Run) -> bool:
    """Whether the search has finished, and these settings give it nothing more to do."""
    if not run.folder.finished:
        return False
    run.folder.check_databases(run.setup)
    with open_checkpoints(run.folder.checkpoints) as checkpointer:
        snapshot = build_graph(checkpointer).get_state(CONFIG)
    state = cast(State, snapshot.values)
    if not state:
        raise InputError(
            f"The search in {run.folder.path} has finished, but its checkpoints are not in the folder, so it cannot "
            "go on from there. `featloom.load` opens its result."
        )
    return bool(state.get("finished_under")) and not snapshot.tasks and not can_go_on(state, run.settings)


def run_search(search: Search, progress: Progress, review: object = None) -> None:
    """Run the graph from wherever it stands. Raises `Paused` if it stops to wait for a person or for answers."""
    graph = build_graph(search.checkpointer)
    start = _start(search, graph, review)
    if search.payees.architects or search.payees.extractor:
        progress.say(str(search.estimate(cast(State, graph.get_state(CONFIG).values))))
    for update in graph.stream(start, CONFIG, context=search, stream_mode="updates", durability="sync"):
        if update.keys() & {"review", "approval"}:
            reviewing.put_away(search.folder)
        if history := (update.get("critic") or {}).get("history"):
            progress.step(history[-1])
    for asked in graph.get_state(CONFIG).interrupts:
        if "review" in asked.value:
            raise reviewing.ask(search.folder, asked)
        raise Paused(asked.value["waiting"], search.folder.path)
    reviewing.put_away(search.folder)
    search.checkpointer.keep_latest()


def _start(search: Search, graph: Graph, review: object) -> State | Command[Any] | None:
    """The graph's input: `{}` enters at the Architect, None goes on where it stopped, and a command answers."""
    snapshot = graph.get_state(CONFIG)
    state = cast(State, snapshot.values)
    if state.get("finished_under") and can_go_on(state, search.settings):
        if review is not None:
            raise InputError("These settings reopen the search, which will ask for a review anew. Leave out review=.")
        return {}
    for asked in snapshot.interrupts:
        if "review" in asked.value:
            return Command(resume={"definitions": reviewing.answer(search, state, asked, review)})
    if review is not None:
        raise InputError(NO_REVIEW)
    if state.get("finished_under") and not snapshot.tasks:
        # The search is over but its result is gone. Finishing again makes the same one from the labels.
        graph.update_state(CONFIG, {}, as_node="approval")
        return None
    return None if snapshot.tasks else {}
