"""The estimate of a search, as the user reads it."""

from pydantic import BaseModel

from ..tools.llm.billing import Bill
from ..tools.llm.cost import in_dollars
from ..tools.tables.names import counted

# Typical of hosted models. A server of one's own may be far from them.
SECONDS_A_REQUEST = 0.7
OUTPUT_TOKENS_A_SECOND = 90


class Estimate(BaseModel, frozen=True):
    """A whole search as planned, if every iteration runs and brings all its proposals. It may well stop sooner."""

    models: list[str]
    """Each role that a language model plays, with the model's name and endpoint."""
    labels: int
    requests: int
    input_tokens: int
    output_tokens: int
    usd: float
    searching_usd: float
    finishing_usd: float
    unpriced_tokens: int
    """The tokens of models whose price is unknown, which the dollars leave out."""
    hours: float
    """With live requests, at the speed of a typical hosted model."""
    iterations: int
    """As many as were asked for, or as the cap affords. The figures above are for this many."""
    wanted_iterations: int
    cuts: list[str]
    """How else the search is made smaller to fit the cap."""
    budget_usd: float
    budget_tokens: int
    uncapped_usd: float
    """What the search would cost if no cap cut it down."""
    uncapped_tokens: int
    """The same in tokens of unknown price."""

    def __str__(self) -> str:
        if not self.models:
            return "Estimate: no language model is named, so nothing is sent and nothing is spent."
        lines = list(self.models)
        if self.iterations:
            hours = f"{self.hours:.1f} hours" if self.hours >= 1 else counted(max(round(60 * self.hours), 1), "minute")
            lines.append(
                f"Estimate: {self.labels:,} labels, {counted(self.requests, 'request')}, {self.input_tokens:,} tokens "
                f"in and {self.output_tokens:,} out, about {hours} if sent live."
            )
        if self.usd:
            lines.append(
                f"About {in_dollars(self.usd)}: {in_dollars(self.searching_usd)} to search and "
                f"{in_dollars(self.finishing_usd)} to finish."
            )
        if self.unpriced_tokens:
            lines.append(f"The price of {self.unpriced_tokens:,} tokens is unknown, so a cap on tokens applies.")
        if not (self.uncapped_usd or self.uncapped_tokens):
            return "\n".join([*lines, "The models are declared free, so no cap applies."])
        cap = self._amount(f"${self.budget_usd:g}", self.budget_tokens)
        cuts = f", with {', '.join(self.cuts)}" if self.cuts else ""
        lines.append(
            f"The cap of {cap} affords {self.iterations} of {counted(self.wanted_iterations, 'iteration')}{cuts}."
        )
        if self.cuts or self.iterations < self.wanted_iterations:
            whole = self._amount(in_dollars(self.uncapped_usd), self.uncapped_tokens)
            lines.append(f"The whole search would take about {whole}.")
        return "\n".join(lines)

    def _amount(self, dollars: str, tokens: int) -> str:
        return " and ".join([dollars] * bool(self.uncapped_usd) + [f"{tokens:,} tokens"] * bool(self.uncapped_tokens))


def seconds(usage: Bill) -> float:
    """How long these requests take, one after the other."""
    return usage.requests * SECONDS_A_REQUEST + usage.output_tokens / OUTPUT_TOKENS_A_SECOND
