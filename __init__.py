"""Find named, categorical features of a text column that improve a tabular model.

Names load on first use, so that `import featloom` is instant and serving never imports LangGraph.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .tools.definitions import FeatureDefinition as FeatureDefinition
    from .tools.settings import Settings as Settings

_HOMES = {
    "FeatureDefinition": "tools.definitions",
    "Settings": "tools.settings",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'featloom' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
