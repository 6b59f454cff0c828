"""Every knob of a search, with its safe default."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

Transport = Literal["live", "batch", "files"]


class Price(BaseModel, frozen=True, extra="forbid"):
    """Dollars per million tokens. Cached input costs as much as other input unless it is given."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How a search runs. It holds plain data only, and is stored in the run folder."""

    iterations: int = Field(default=15, ge=1, le=1000, description="The most rounds of proposing and selecting.")
    proposals: int = Field(default=90, ge=1, le=1000, description="Definitions asked for in each iteration.")
    max_features: int = Field(default=10, ge=1, le=100, description="The size of the hall of fame.")
    patience: int = Field(default=6, ge=1, description="Stop after this many iterations in a row without gain.")
    seed: int = Field(default=42, ge=0, lt=2**32, description="Every random choice derives from it.")

    metric: str | None = Field(default=None, description="One of the task's metrics; by default its first.")
    holdout_share: float = Field(default=0.2, gt=0, le=0.5, description="The share of rows kept from the search.")
    folds: int = Field(default=5, ge=2, le=20, description="Folds of the cross-validation.")
    max_rows: int = Field(
        default=200_000, ge=500, description="A larger table is searched and fitted on a sample this big."
    )
    racing: bool = Field(default=True, description="Give more rows only to the definitions that show promise.")
    screen: bool = Field(default=True, description="Rank candidates by their histograms instead of refitting for each.")
    latency_budget_ms: float | None = Field(
        default=None, gt=0, description="What the features may cost to serve, for one text a call."
    )

    feedback: Literal["errors", "score", "off"] = Field(
        default="errors", description="What the Critic tells the Architect."
    )
    review: bool = Field(default=False, description="Pause for a person before labelling, and before the set is fixed.")
    guidance: str = Field(default="", max_length=4000, description="Instructions for the Architect.")
    banned: tuple[str, ...] = Field(
        default=(), description="Feature names, or patterns such as *gender*, never to use."
    )

    budget_usd: float = Field(default=10.0, ge=0, description="The spending cap.")
    budget_tokens: int = Field(default=50_000_000, ge=0, description="The cap for models whose price is unknown.")
    prices: dict[str, Price] = Field(default_factory=dict, description="Prices by model name.")
    free: tuple[str, ...] = Field(default=(), description="Names of models that cost nothing, to which no cap applies.")

    architect_url: str | None = Field(default=None, description="The Architect's endpoint; by default OPENAI_BASE_URL.")
    extractor_url: str | None = Field(default=None, description="The extractor's endpoint; by default OPENAI_BASE_URL.")
    architect_transport: Transport = Field(default="live", description="How the Architect's requests are sent.")
    transport: Transport = Field(default="live", description="How the extractor's requests are sent.")
    batch_wait: float = Field(default=0, ge=0, description="Seconds to wait for a batch before the run pauses.")
    concurrency: int = Field(default=16, ge=1, le=1024, description="The most live requests in flight.")
    timeout: float = Field(
        default=180, gt=0, description="Seconds to wait for a live reply; the Architect gets five times as long."
    )
    context_tokens: int = Field(default=32_000, ge=1024, description="What a request and its reply may take together.")
    max_text_chars: int = Field(default=2000, ge=50, description="A longer text keeps its start and its end.")
    pack_rows: int = Field(default=40, ge=1, description="The most texts in a request.")
    pack_definitions: int = Field(default=30, ge=1, description="The most definitions in a request.")
    check_packing: bool = Field(default=True, description="Shrink the pack if packed labels disagree with single ones.")
    confidence: bool = Field(default=False, description="Ask for a confidence with each label, as the paper does.")

    mask: bool = Field(default=True, description="Mask personal details in the text that models and the report get.")
    share_text: bool = Field(default=True, description="Let row text into the Architect's prompts and the report.")
    tracing: bool = Field(default=False, description="Let LangSmith trace the run, if the environment asks for it.")

    n_jobs: int = Field(default=-1, description="Processes for the fits, as in joblib.")
    dask: str | None = Field(default=None, description="A Dask scheduler's address, to run the fits there.")
    report: bool = Field(default=True, description="Write report.html into the run folder at the end.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's protocol: every row labelled, one prompt a label with a confidence, every candidate refitted."""
        protocol = {
            "racing": False,
            "screen": False,
            "pack_rows": 1,
            "pack_definitions": 1,
            "check_packing": False,
            "confidence": True,
            "patience": 1000,
        }
        return cls.model_validate(protocol | changes)

    def changed(self, **changes: Any) -> Self:
        """A checked copy with some settings changed."""
        return self.model_validate(self.model_dump(exclude_unset=True) | changes)
