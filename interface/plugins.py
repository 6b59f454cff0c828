"""Who plays each role: what the user passed now, or else what the run folder remembers."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from ..agents.protocols import Architect, Critic
from ..memory.records import Agent, Cast
from ..tools.errors import InputError
from ..tools.extraction.protocol import Extractor
from ..tools.masking import Masker
from ..tools.seeds import digest
from ..tools.settings import Settings
from ..tools.tasks.task import Task

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from ..tools.llm.endpoint import Endpoint

ArchitectLike: TypeAlias = "str | BaseChatModel | Architect"
ExtractorLike: TypeAlias = "str | BaseChatModel | Extractor"
Role: TypeAlias = Literal["architect", "extractor"]
T = TypeVar("T")

MINER = "miner"


class AddressNeeded(InputError):
    """The run reached its models at addresses that this call did not give."""

    urls: dict[str, str]
    """The folder's addresses, by the name of their setting."""


@dataclass(frozen=True)
class Plugins:
    """What the user passed in this call."""

    architect: ArchitectLike | Sequence[ArchitectLike] | None = None
    extractor: ExtractorLike | None = None
    critic: Critic | None = None
    estimator: Any = None
    masker: Masker | None = None
    task: str | type[Task] | None = None
    cache: str | os.PathLike[str] | None = None

    @property
    def architects(self) -> list[Any]:
        given = self.architect
        return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]

    @property
    def custom_task(self) -> type[Task] | None:
        return self.task if isinstance(self.task, type) else None


@dataclass(frozen=True)
class Players:
    """The plug-ins of a search, with each language model as an endpoint, and the record of them for the folder."""

    architects: list[Architect | Endpoint]
    extractor: Extractor | Endpoint | None
    cast: Cast


def cast_players(plugins: Plugins, stored: Cast | None, settings: Settings) -> Players:
    """Nothing is sent here, and no key is needed yet."""
    _check_kinds(plugins)
    architects = plugins.architects
    if stored is None:
        seats = [_seat(each, "architect", settings) for each in architects or [MINER]]
        extractor = _architects_model(architects, settings) if plugins.extractor is None else plugins.extractor
        # One model in both roles is at one address, unless the extractor is given another.
        if any(isinstance(each, str) and each == extractor for each in architects) and not settings.extractor_url:
            settings = settings.changed(extractor_url=settings.architect_url)
        extracting = None if extractor is None else _seat(extractor, "extractor", settings)
    else:
        for role in ("critic", "estimator", "masker"):
            require_again(role, getattr(stored, role), getattr(plugins, role))
        untold: dict[str, str] = {}
        architects = architects or [_recall(agent, "architect") for agent in stored.architects]
        seats = [_reseat(each, stored.architects, "architect", settings, untold) for each in architects]
        extracting = cast_extractor(plugins.extractor, stored.extractor, settings, untold)
        if extracting and stored.extractor and extracting[1].name != stored.extractor.name:
            raise InputError(
                f"This search's labels come from {stored.extractor.name}, and cannot be mixed with those of "
                f"{extracting[1].name}. Another extractor needs a new run folder."
            )
    cast = Cast(
        architects=[agent for _, agent in seats],
        extractor=extracting[1] if extracting else None,
        estimator_parameters=_parameters(plugins.estimator),
        **{role: _class_name(getattr(plugins, role)) for role in ("critic", "estimator", "masker")},
    )
    return Players([player for player, _ in seats], extracting[0] if extracting else None, cast)


def cast_extractor(
    given: ExtractorLike | None, stored: Agent | None, settings: Settings, untold: dict[str, str] | None = None
) -> tuple[Extractor | Endpoint, Agent] | None:
    """`untold` has the addresses that the Architects lack, so that one message asks for all."""
    untold = dict(untold or {})
    if given is None and stored is not None:
        given = _recall(stored, "extractor")
    seat = None if given is None else _reseat(given, [stored] if stored else [], "extractor", settings, untold)
    if untold:
        raise _address_needed(untold)
    return seat


def require_same_estimator(stored: Cast, given: Any) -> None:
    """A run's scores hold only for the estimator that made them."""
    if _class_name(given) != stored.estimator:
        begun = f"with estimator={stored.estimator}" if stored.estimator else "without estimator="
        raise InputError(f"This search was begun {begun}. Another estimator needs a new run folder.")
    if _parameters(given) != stored.estimator_parameters:
        raise InputError(
            f"This search's {stored.estimator} had other parameters. Pass it as it was, or use a new run folder."
        )


def newcomer(plugins: Plugins, stored: Cast, settings: Settings) -> str | None:
    """An Architect or extractor of this call that the run does not have, in words."""
    roles: list[tuple[Role, list[Any], Sequence[Agent | None]]] = [
        ("architect", plugins.architects, stored.architects),
        ("extractor", [] if plugins.extractor is None else [plugins.extractor], [stored.extractor]),
    ]
    for role, players, agents in roles:
        for name in (_seat(each, role, settings)[1].name for each in players):
            if not any(agent and agent.name == name for agent in agents):
                return f"the {role} {name}"
    return None


def require_again(role: str, stored: str | None, given: T | None) -> T | None:
    if stored is not None and given is None:
        raise InputError(f"This run's {role} is a {stored}, which a folder cannot hold. Pass it again as {role}=.")
    return given


def names_miner(given: object) -> bool:
    return isinstance(given, str) and given.lower() == MINER


def is_model(given: object) -> bool:
    """Whether a player is a language model, by name or as an object."""
    return not (given is None or names_miner(given) or isinstance(given, Architect | Extractor))


def _seat(given: Any, role: Role, settings: Settings) -> tuple[Any, Agent]:
    if role == "architect" and (names_miner(given) or isinstance(given, Architect)):
        from ..agents.miner.miner import Miner

        if type(given) is Miner or names_miner(given):
            return Miner(), Agent(kind="miner", name=MINER)
    protocol, method = (Architect, "propose") if role == "architect" else (Extractor, "extract")
    if isinstance(given, protocol) and not isinstance(given, type):
        # To the cache, plug-in extractors differ by their keys alone.
        key = getattr(given, "cache_key", None)
        name = type(given).__name__ if role == "architect" else "plug-in" + (f" ({key})" if key is not None else "")
        return given, Agent(kind="object", name=name)
    if not isinstance(given, str) and not hasattr(given, "invoke"):
        raise InputError(
            f"{role}= takes a model's name, a LangChain chat model, or an object with a `{method}` method, "
            f"not {given!r:.80}."
        )
    from ..tools.llm.endpoint import connect

    endpoint = connect(given, role, settings)
    if not isinstance(given, str):
        return endpoint, Agent(kind="object", name=endpoint.name, url=endpoint.url, own_url=True)
    return endpoint, Agent(kind="model", name=given, url=endpoint.url, own_url=bool(getattr(settings, f"{role}_url")))


def _recall(agent: Agent, role: Role) -> str:
    if agent.kind == "object":
        require_again(role, agent.name, None)
    return agent.name


def _reseat(
    given: Any, stored: Sequence[Agent], role: Role, settings: Settings, untold: dict[str, str]
) -> tuple[Any, Agent]:
    """A name that the run knows goes neither to a server that only the folder names, nor astray to the default one.

    An address that the user has yet to give is added to `untold`, and the player must then not be used.
    """
    before = next((agent for agent in stored if isinstance(given, str) and agent.name == given), None)
    if before is None:
        return _seat(given, role, settings)
    if role == "extractor" and not settings.extractor_url and (settings.architect_url or "").rstrip("/") == before.url:
        settings = settings.changed(extractor_url=settings.architect_url)
    player, now = _seat(given, role, settings)
    told = now.own_url or (not before.own_url and bool(os.environ.get("OPENAI_BASE_URL")))
    if now.url != before.url and not told:
        untold[role] = str(before.url)
    return player, now


def _address_needed(untold: dict[str, str]) -> AddressNeeded:
    places = " and ".join(f"its {role} at {url!r}" for role, url in untold.items())
    flags = " and ".join(f"--{role}-url" for role in untold)
    settings = ", ".join(f"{role}_url=..." for role in untold)
    error = AddressNeeded(
        f"This run reached {places}, and a folder's word is not enough to send text there. "
        f"If you trust it, say so with {flags} (in Python, settings=Settings({settings}))."
    )
    error.urls = {f"{role}_url": url for role, url in untold.items()}
    return error


def _architects_model(architects: Sequence[ArchitectLike], settings: Settings) -> Any:
    """With no extractor named, the model that writes the definitions applies them too."""
    models = list(filter(is_model, architects))
    if models and not settings.share_text:
        raise InputError("With share_text off, the Architect's model may not see the rows. Name an extractor.")
    return models[0] if models else None


def _check_kinds(plugins: Plugins) -> None:
    if plugins.critic is not None and (not isinstance(plugins.critic, Critic) or isinstance(plugins.critic, type)):
        raise InputError(f"critic= takes an object with a `critique` method, not {plugins.critic!r:.80}.")
    estimator = plugins.estimator
    predicts = hasattr(estimator, "fit") and hasattr(estimator, "predict") and not isinstance(estimator, type)
    if estimator is not None and not predicts:
        raise InputError(f"estimator= takes a scikit-learn estimator that predicts, not {estimator!r:.80}.")
    if plugins.masker is not None and not callable(plugins.masker):
        raise InputError(f"masker= takes a function from text to text, not {plugins.masker!r:.80}.")


def _class_name(plugin: object) -> str | None:
    return None if plugin is None else type(plugin).__name__


def _parameters(estimator: object) -> str | None:
    """Only those that the user set, since defaults change with scikit-learn's version."""
    if estimator is None:
        return None
    from sklearn import config_context

    with config_context(print_changed_only=True):
        return digest(re.sub(r" at 0x\w+|\s", "", repr(estimator)))
