"""Find named, categorical features of a text column that improve a tabular model.

Names load on first use, so that `import featloom` is instant and serving never imports LangGraph.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agents.critic import ErrorCritic as ErrorCritic
    from .agents.miner.miner import Miner as Miner
    from .agents.protocols import Architect as Architect
    from .agents.protocols import Brief as Brief
    from .agents.protocols import Critic as Critic
    from .agents.protocols import Errors as Errors
    from .agents.protocols import Examples as Examples
    from .graph.estimate import Estimate as Estimate
    from .graph.state import State as State
    from .graph.wiring import build_graph as build_graph
    from .interface.ablation import ablate as ablate
    from .interface.api import discover as discover
    from .interface.api import prepare as prepare
    from .interface.api import resume as resume
    from .interface.appliance import label as label
    from .interface.applying import apply as apply
    from .interface.demo import bird_strikes as bird_strikes
    from .interface.distilled import Distilled as Distilled
    from .interface.estimating import estimate as estimate
    from .interface.estimator import SemanticFeatures as SemanticFeatures
    from .interface.paused import Paused as Paused
    from .interface.result import Result as Result
    from .interface.result import load as load
    from .interface.search import Search as Search
    from .interface.select import select as select
    from .tools.definitions import FeatureDefinition as FeatureDefinition
    from .tools.errors import BudgetReached as BudgetReached
    from .tools.errors import EndpointError as EndpointError
    from .tools.errors import FeatloomError as FeatloomError
    from .tools.errors import InputError as InputError
    from .tools.errors import LabellingError as LabellingError
    from .tools.extraction.protocol import Extractor as Extractor
    from .tools.rules import Rule as Rule
    from .tools.settings import Price as Price
    from .tools.settings import Settings as Settings
    from .tools.tables.options import ReadOptions as ReadOptions
    from .tools.tasks.task import Task as Task

_HOMES = {
    "ErrorCritic": "agents.critic",
    "Miner": "agents.miner.miner",
    "Architect": "agents.protocols",
    "Brief": "agents.protocols",
    "Critic": "agents.protocols",
    "Errors": "agents.protocols",
    "Examples": "agents.protocols",
    "Estimate": "graph.estimate",
    "State": "graph.state",
    "build_graph": "graph.wiring",
    "ablate": "interface.ablation",
    "discover": "interface.api",
    "estimate": "interface.estimating",
    "prepare": "interface.api",
    "resume": "interface.api",
    "bird_strikes": "interface.demo",
    "label": "interface.appliance",
    "apply": "interface.applying",
    "SemanticFeatures": "interface.estimator",
    "Distilled": "interface.distilled",
    "Paused": "interface.paused",
    "Result": "interface.result",
    "load": "interface.result",
    "Search": "interface.search",
    "select": "interface.select",
    "FeatureDefinition": "tools.definitions",
    "BudgetReached": "tools.errors",
    "EndpointError": "tools.errors",
    "FeatloomError": "tools.errors",
    "InputError": "tools.errors",
    "LabellingError": "tools.errors",
    "Extractor": "tools.extraction.protocol",
    "Rule": "tools.rules",
    "Price": "tools.settings",
    "Settings": "tools.settings",
    "ReadOptions": "tools.tables.options",
    "Task": "tools.tasks.task",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'featloom' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
