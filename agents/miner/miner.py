"""The Miner: an Architect that needs no model, and writes rules for what the current model gets wrong."""

from functools import lru_cache

import numpy as np

from ...tools.definitions import FeatureDefinition
from ...tools.phrases import PhraseCounts, count_phrases
from ...tools.rules import Corpus
from ...tools.seeds import generator
from ...tools.traits import TRAITS
from ..protocols import Brief
from .evidence import Evidence
from .scorecards import K, boil_down, fit_effects
from .wording import list_definition, trait_definition


class Miner:
    """Mines the residuals of the learning rows for phrase lists and traits of form."""

    def propose(self, brief: Brief) -> list[FeatureDefinition]:
        """New definitions that carry rules."""
        examples = brief.examples
        corpus, counts = _read(tuple(examples.texts))
        residuals = examples.residuals.reshape(len(examples.texts), -1)
        curvature = examples.curvature.reshape(residuals.shape)
        found = []
        for column, direction in enumerate(examples.directions):
            evidence = Evidence.of(
                residuals[:, column], curvature[:, column], examples.weights, examples.units, examples.lists
            )
            for trait in TRAITS:
                if abs(evidence.strength(np.log1p(corpus.trait(trait)))) > 2.5:
                    found.append(trait_definition(trait, corpus.trait(trait)))
            if not counts.phrases:
                continue
            check = (generator(brief.seed, "miner").permutation(evidence.blocks.max() + 1) % 4 == 0)[evidence.blocks]
            prior = counts.matrix.sum(axis=0) ** -K["power"]
            effects, _, _ = fit_effects(counts.matrix, evidence, prior, check)
            for card in boil_down(counts.matrix, evidence, effects, max(K["cards"] // len(examples.directions), 2)):
                scores = counts.matrix[:, list(card)] @ np.array(list(card.values()))
                found.append(list_definition({counts.phrases[each]: card[each] for each in card}, scores, direction))
        tested = {definition.meaning for definition in brief.tested}
        return [each for each in dict.fromkeys(found) if each.meaning not in tested][: brief.count]


@lru_cache(maxsize=1)
def _read(texts: tuple[str, ...]) -> tuple[Corpus, PhraseCounts]:
    return Corpus(texts), count_phrases(texts, stems=True)
