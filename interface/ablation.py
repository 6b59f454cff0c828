"""The feedback ablation: the same search with no feedback, with the score alone, and with the Critic's errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ..memory.folder import RunFolder
from ..tools.errors import InputError
from ..tools.settings import Settings
from .api import discover
from .preparation import TableSource
from .progress import Progress
from .result import Result
from .run import check_settings, merged_settings
from .wording import figure, money

ARMS = {"off": "no feedback", "score": "the score alone", "errors": "the Critic's errors"}
_CAPS = ("budget_usd", "budget_tokens")


@dataclass(frozen=True, repr=False)
class Ablation:
    arms: dict[str, Result]
    """Each arm's result, by its `feedback` setting."""

    def gains(self, arm: str) -> list[float]:
        """The cross-validated gain after each iteration."""
        result = self.arms[arm]
        return [result.task.gain(step["baseline"], step["score"]) for step in result.history]

    @property
    def ceiling(self) -> float:
        """The best cross-validated gain that any iteration reached without feedback."""
        return max(self.gains("off"), default=0.0)

    def passes_at(self, arm: str) -> int | None:
        """The first iteration in which an arm's gain is above the ceiling."""
        steps = zip(self.arms[arm].history, self.gains(arm), strict=True)
        return next((step["iteration"] for step, gain in steps if gain > self.ceiling), None)

    @property
    def notes(self) -> list[str]:
        notes = []
        if any(result.cost.requests for result in self.arms.values()):
            notes.append("Later arms reuse the labels of earlier ones, so the amounts spent do not compare the arms.")
        if all(agent.kind == "miner" for agent in self.arms["off"].run.setup.cast.architects):
            notes.append("The Miner reads no feedback, so these arms say nothing about its worth. Name an Architect.")
        if capped := [ARMS[arm] for arm, result in self.arms.items() if result.stop_reason == "budget"]:
            notes.append(f"The cap cut short the search with {' and with '.join(capped)}. A larger one goes on.")
        return notes

    def to_json(self) -> dict[str, Any]:
        arms = {
            arm: result.to_json() | {"gain_by_iteration": self.gains(arm), "passes_at": self.passes_at(arm)}
            for arm, result in self.arms.items()
        }
        return {"arms": arms, "ceiling": self.ceiling, "notes": self.notes}

    def __repr__(self) -> str:
        rows = [
            [
                ARMS[arm],
                len(result.history),
                figure(result.cross_validated.gain, signed=True),
                figure(result.holdout.gain, signed=True),
                f"{figure(result.holdout.low, signed=True)} to {figure(result.holdout.high, signed=True)}",
                "" if arm == "off" else f"in iteration {at}" if (at := self.passes_at(arm)) else "never",
                money(result.cost),
            ]
            for arm, result in self.arms.items()
        ]
        heads = ["Feedback", "Iterations", "CV gain", "Holdout gain", "95% interval", "Passes the ceiling", "Spent"]
        metric = self.arms["off"].task.metric
        ceiling = f"Without feedback, the cross-validated gain in {metric} peaked at {figure(self.ceiling, True)}."
        return "\n".join([tabulate(rows, heads, disable_numparse=True), "", ceiling, *self.notes])


def ablate(
    table: TableSource,
    text: str | Sequence[str],
    target: str,
    *,
    run_dir: str | PathLike[str],
    settings: Settings | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool = True,
    **arguments: Any,
) -> Ablation:
    """Run `discover` once for each kind of feedback, in three folders under `run_dir`. The same call again goes on.

    The arms share their labels, and each gets a third of the spending cap.
    """
    home = Path(run_dir).expanduser()
    if home.is_file() or (home.is_dir() and {entry.name for entry in home.iterdir()} - {*ARMS, "labels"}):
        raise InputError(f"{home} holds other files. An ablation needs a new or empty folder.")
    each = _arm_settings(check_settings(settings), RunFolder(home / "off"))
    shared: dict[str, Any] = {"cache": cache or home / "labels", "progress": progress} | arguments
    arms = {}
    for arm, words in ARMS.items():
        Progress(progress).say(f"Searching with {words}.")
        try:
            arms[arm] = discover(table, text, target, run_dir=home / arm, settings=each.changed(feedback=arm), **shared)
        except (Exception, KeyboardInterrupt) as error:
            if vars(error).pop("__notes__", None):
                error.add_note("Nothing is lost. To go on, run the same ablation again.")
            raise
    return Ablation(arms)


def _arm_settings(given: Settings, first: RunFolder) -> Settings:
    """Equal caps give the arms the same plan. An ablation that goes on keeps the settings that are not given again."""
    if "feedback" in given.model_fields_set:
        raise InputError("An ablation runs every kind of feedback. Leave that setting out.")
    named = [cap for cap in _CAPS if cap in given.model_fields_set or not first.exists]
    thirds = {"budget_usd": given.budget_usd / len(ARMS), "budget_tokens": given.budget_tokens // len(ARMS)}
    settings = given.changed(**{cap: thirds[cap] for cap in named})
    return merged_settings(first.setup().settings, settings) if first.exists else settings
