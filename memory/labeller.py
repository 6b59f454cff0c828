"""Gives the labels of texts: from a definition's rule, from the cache, or from the extractor."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..tools.arrays import MISSING, Ints, Labels, Mask
from ..tools.definitions import FeatureDefinition
from ..tools.errors import BudgetReached, InputError
from ..tools.extraction import agreement
from ..tools.extraction.llm import LLMExtractor, Order
from ..tools.extraction.packing import Pack
from ..tools.extraction.protocol import Extractor
from ..tools.masking import TextView
from ..tools.rules import apply_rules
from ..tools.seeds import digest, generator
from ..tools.settings import Settings
from .buyers import ModelBuyer, PluginBuyer
from .labels import LabelCache, text_key
from .stock import Stock

Progress = Callable[[int, int], None]
"""Told how many labels have been bought, of how many."""

_BLANK = ""
_REMEMBERED_CHARACTERS = 100_000_000
_CHARACTERS_AN_ENTRY = 350


class Counts(NamedTuple):
    bought: int
    failed: int


class Labeller:
    """`run` tells runs apart in a shared cache. Without an extractor it serves what the run's last one labelled."""

    def __init__(self, cache: LabelCache, extractor: Extractor | LLMExtractor | None, run: str = "") -> None:
        self._extractor = extractor
        self._keys: dict[str, str] = {}
        self._remembered = 0
        self._view: TextView | None = None
        self._buyer: ModelBuyer | PluginBuyer | None = None
        last = f"extractor of {run}"
        if isinstance(extractor, LLMExtractor):
            self._view = extractor.view
            self._stock = Stock(cache, extractor.source, run)
            self._buyer = ModelBuyer(self._stock, extractor)
        elif extractor is not None:
            self._stock = Stock(cache, _plugin_source(extractor), run)
            self._buyer = PluginBuyer(self._stock, extractor)
        else:
            source, view = cache.fact(last) or ("", None)
            self._view = view and TextView(Settings(**view))
            self._stock = Stock(cache, source, run)
        if extractor is not None:
            cache.set_fact(last, [self._stock.source, self._view and self._view.to_json()])

    def label(
        self, texts: Sequence[str], definitions: Sequence[FeatureDefinition], progress: Progress | None = None
    ) -> Labels:
        """Texts by definitions, buying what the cache lacks. A label that failed is `MISSING`."""
        return self._gather(texts, definitions, lambda order: self._fill(order, progress))

    def known(self, texts: Sequence[str], definitions: Sequence[FeatureDefinition]) -> Labels:
        """Like `label`, but what the cache lacks is `MISSING`."""
        return self._gather(texts, definitions, self._read)

    def counts(self) -> Counts:
        """The labels that this run bought, and those that failed and are still missing."""
        return Counts(self._stock.cache.bought(self._stock.run), self._stock.count_failed())

    def answered_by(self) -> list[str]:
        """The model that really gave this run's labels, if one did."""
        return [model] if (model := self._stock.model) else []

    def check_packing(self, texts: Sequence[str], definitions: Sequence[FeatureDefinition], seed: int) -> Pack:
        """Halve the extractor's pack until its labels agree with single ones as well as those do with each other."""
        extractor = self._extractor
        if not isinstance(extractor, LLMExtractor):
            return Pack(1, 1)
        pack = extractor.largest_pack
        definitions = [each for each in dict.fromkeys(definitions) if each.rule is None][: pack.definitions]
        sample = self._sample(texts, max(pack.rows, agreement.CHECKED_ROWS), seed, "packing")
        if sample and definitions and pack != (1, 1):
            cells = agreement.checked_cells(len(sample), len(definitions), generator(seed, "packing cells"))
            singly = self._again(sample, definitions, ["single 1", "single 2"], Pack(1, 1), cells)
            while pack != (1, 1):
                packed = self._again(sample, definitions, [digest(pack)[:16]], pack)
                if not agreement.packing_hurts(packed, *np.split(singly, 2)):
                    break
                pack = Pack(-(-pack.rows // 2), -(-pack.definitions // 2))
        extractor.pack = pack
        return pack

    def self_agreement(
        self, texts: Sequence[str], definitions: Sequence[FeatureDefinition], seed: int
    ) -> dict[str, float]:
        """Cohen's kappa of each definition's labels with a second pass, in which a text has other neighbours."""
        definitions = [each for each in dict.fromkeys(definitions) if each.rule is None]
        if not isinstance(self._extractor, LLMExtractor) or not definitions:
            return {}
        sample = self._sample(texts, agreement.REPEATED_ROWS, seed, "agreement")
        first = self.label(sample, definitions)
        second = self._again(sample, definitions, ["second pass"], self._extractor.pack)
        kappas = {each.name: agreement.kappa(first[:, at], second[:, at]) for at, each in enumerate(definitions)}
        return {name: kappa for name, kappa in kappas.items() if kappa is not None}

    def _gather(
        self, texts: Sequence[str], definitions: Sequence[FeatureDefinition], get: Callable[[Order], Labels]
    ) -> Labels:
        texts = list(texts)
        labels = np.full((len(texts), len(definitions)), MISSING, dtype=np.int8)
        rules = {column: each.rule for column, each in enumerate(definitions) if each.rule is not None}
        if rules and texts:
            labels[:, list(rules)] = apply_rules(texts, list(rules.values()))
        columns = [column for column in range(len(definitions)) if column not in rules]
        if not columns:
            return labels
        keys = self._keys_of(texts)
        distinct = dict(zip(keys, texts, strict=True))
        distinct.pop(_BLANK, None)
        names = [definitions[column].key for column in columns]
        asked = {name: definitions[column] for name, column in zip(names, columns, strict=True)}
        found = get(self._order(distinct, list(asked.values())))
        # The last row stands for the blank texts.
        found = np.vstack([found, np.full((1, len(asked)), MISSING, dtype=np.int8)])
        row_of = dict(zip([*distinct, _BLANK], range(len(found)), strict=True))
        column_of = {name: column for column, name in enumerate(asked)}
        found = found[[row_of[key] for key in keys]]
        labels[:, columns] = found[:, [column_of[name] for name in names]]
        return labels

    def _order(self, texts: dict[str, str], definitions: list[FeatureDefinition], wanted: Mask | None = None) -> Order:
        whole = list(texts.values())
        if wanted is None:
            wanted = np.broadcast_to(True, (len(whole), len(definitions)))
        return Order(list(texts), lambda row: self._shown(whole[row]), definitions, wanted)

    def _read(self, order: Order) -> Labels:
        return self._stock.read(order.keys, [each.key for each in order.definitions])

    def _fill(self, order: Order, progress: Progress | None, trial: Pack | None = None) -> Labels:
        labels = self._read(order)
        lacking = order.wanted & (labels == MISSING)
        if not lacking.any():
            return labels
        definitions = [each.key for each in order.definitions]
        if self._buyer is None:
            _refuse_unless_failed(order, lacking & ~self._stock.failed(order.keys, definitions))
            return labels
        done, total = 0, int(lacking.sum())

        def advance(settled: int) -> None:
            nonlocal done
            done = min(total, done + settled)
            if progress is not None:
                progress(done, total)

        advance(0)
        rows: Ints = np.argsort(self._stock.cache.register(order.keys))
        keys = [order.keys[row] for row in rows]
        in_turn = Order(keys, lambda row: order.text_of(rows[row]), order.definitions, order.wanted[rows])
        if isinstance(self._buyer, ModelBuyer):
            try:
                failed = self._buyer.buy(in_turn, advance, trial)
            except BudgetReached:
                # Another try at labels that have failed before is not worth a stop.
                labels = self._read(order)
                if (order.wanted & (labels == MISSING) & ~self._stock.failed(order.keys, definitions)).any():
                    raise
                return labels
        else:
            failed = self._buyer.buy(in_turn, lacking[rows], advance)
        if trial is None:
            self._stock.mark_failed(keys, definitions, failed)
        advance(total)
        return self._read(order)

    def _again(
        self,
        texts: list[str],
        definitions: list[FeatureDefinition],
        passes: list[str],
        pack: Pack,
        cells: Mask | None = None,
    ) -> Labels:
        """Label texts afresh, one pass below the other. The answers are cached, but apart from the run's labels."""
        salted = {text_key(self._shown(text), salt): text for salt in passes for text in texts}
        wanted = None if cells is None else np.tile(cells, (len(passes), 1))
        return self._fill(self._order(salted, definitions, wanted), None, pack)

    def _sample(self, texts: Sequence[str], most: int, seed: int, purpose: str) -> list[str]:
        """Texts that differ as the extractor sees them, and are not blank."""
        texts = list(dict.fromkeys(texts))
        drawn = [texts[row] for row in generator(seed, purpose).permutation(len(texts))[: 4 * most]]
        distinct = dict(zip(self._keys_of(drawn), drawn, strict=True))
        return [text for key, text in distinct.items() if key != _BLANK][:most]

    def _keys_of(self, texts: list[str]) -> list[str]:
        """A text is keyed as the extractor gets it, so a new masker or cut renews only the texts that it alters."""
        known = self._keys
        new = {text: self._key_of(text) for text in dict.fromkeys(texts) if text not in known}
        keys = [known[text] if text in known else new[text] for text in texts]
        self._remembered += sum(map(len, new)) + _CHARACTERS_AN_ENTRY * len(new)
        if self._remembered > _REMEMBERED_CHARACTERS:
            self._keys, self._remembered = {}, 0
        else:
            known.update(new)
        return keys

    def _key_of(self, text: str) -> str:
        return text_key(self._shown(text)) if text.strip() else _BLANK

    def _shown(self, text: str) -> str:
        return text if self._view is None else self._view(text)


def _plugin_source(extractor: Extractor) -> str:
    try:
        return digest("plug-in", getattr(extractor, "cache_key", None))
    except TypeError:
        raise InputError(f"{type(extractor).__name__}.cache_key must be a string or other plain data.") from None


def _refuse_unless_failed(order: Order, lacking: Mask) -> None:
    if lacking.any():
        name = order.definitions[int(lacking.any(axis=0).argmax())].name
        raise InputError(
            f"The feature {name!r} has no rule, and {int(lacking.any(axis=1).sum()):,} of the texts have not been "
            "labelled before. Pass `extractor=` (on the command line, --extractor) to label them."
        )
