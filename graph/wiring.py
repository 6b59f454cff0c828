"""The search as a graph.

    START -> architect -> enrichment -> executor -> critic -+-> finish -> END
                 ^------------------------------------------+

A search that races holds a play-off before it finishes. With review on, a person is asked before enrichment and finish.
"""

from typing import Literal, TypeAlias

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer

from .architect import architect
from .context import Context
from .critic import critic
from .enrichment import enrichment
from .executor import executor, playoff
from .finish import finish
from .review import approval, review
from .state import State

Graph: TypeAlias = CompiledStateGraph[State, Context, State, State]

STEPS = 10_000
"""More than the longest search that the settings allow. The Critic's node ends the loop, not this limit."""


def build_graph(checkpointer: Checkpointer = None) -> Graph:
    """The compiled graph, to invoke, stream or nest. Its input is `{}`, and `featloom.prepare` gives its context."""
    graph = StateGraph(State, context_schema=Context)
    graph.add_node("architect", architect)
    graph.add_node("review", review)
    graph.add_node("enrichment", enrichment)
    graph.add_node("executor", executor)
    graph.add_node("critic", critic)
    graph.add_node("playoff", playoff)
    graph.add_node("approval", approval)
    graph.add_node("finish", finish)

    graph.add_edge(START, "architect")
    graph.add_conditional_edges("architect", after_architect)
    graph.add_edge("review", "enrichment")
    graph.add_edge("enrichment", "executor")
    graph.add_edge("executor", "critic")
    graph.add_conditional_edges("critic", after_critic)
    graph.add_conditional_edges("playoff", before_finish)
    graph.add_edge("approval", "finish")
    graph.add_edge("finish", END)
    return graph.compile(checkpointer=checkpointer, name="featloom").with_config(recursion_limit=STEPS)


def after_architect(state: State, runtime: Runtime[Context]) -> Literal["review", "enrichment"]:
    return "review" if runtime.context.settings.review and not state.get("stop_reason") else "enrichment"


def after_critic(state: State, runtime: Runtime[Context]) -> Literal["architect", "playoff", "approval", "finish"]:
    if not state.get("stop_reason"):
        return "architect"
    if state.get("tested") and runtime.context.budget(state).plan.playoff:
        return "playoff"
    return before_finish(state, runtime)


def before_finish(state: State, runtime: Runtime[Context]) -> Literal["approval", "finish"]:
    return "approval" if runtime.context.settings.review else "finish"
