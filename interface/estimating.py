"""What a search would cost, before it has begun. Neither LangGraph nor scikit-learn is loaded for that."""

from collections.abc import Sequence
from typing import Any

from ..agents.protocols import Architect
from ..graph.budget import Planner
from ..graph.estimate import Estimate
from ..graph.pricing import Payee, Payees
from ..tools.definitions import FeatureDefinition, read_definitions
from ..tools.extraction.protocol import Extractor
from ..tools.settings import Settings
from .plugins import Players, cast_players
from .problem import Problem, taking
from .run import check_settings


@taking(Problem)
def estimate(problem: Problem) -> Estimate:
    """The requests, tokens, dollars and hours that `discover` would take. Nothing is sent, and no key is needed."""
    settings = check_settings(problem.settings)
    paying = payees(cast_players(problem.plugins, None, settings), settings, read_definitions(problem.start_from))
    rows = problem.prepared(settings).rows
    scoring = rows.unmined if paying.mines else rows.search
    planner = Planner(rows, scoring, rows.sample_texts(settings.seed), settings, paying)
    return planner.estimate(planner.afford())


def payees(players: Players, settings: Settings, start_from: Sequence[FeatureDefinition] = ()) -> Payees:
    def payee(model: Any, transport: str) -> Payee:
        return Payee(model.name, model.url, model.price, transport == "batch")

    architects, extractor = [each for each in players.architects if not isinstance(each, Architect)], players.extractor
    miners = sum(agent.kind == "miner" for agent in players.cast.architects)
    return Payees(
        architects=[payee(each, settings.architect_transport) for each in architects],
        extractor=payee(extractor, settings.transport) if extractor and not isinstance(extractor, Extractor) else None,
        extracts=extractor is not None,
        proposers=len(players.architects) - miners,
        mines=miners > 0,
        given=[each for each in start_from if each.rule is None],
    )
