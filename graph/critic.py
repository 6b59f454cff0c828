"""The Critic's node: put the model's errors into words, and decide whether the search goes on."""

from collections.abc import Sequence
from typing import overload

from langgraph.runtime import Runtime

from ..agents.protocols import Errors
from ..memory.records import StopReason
from ..tools.dataset import Dataset
from ..tools.errors import InputError
from .context import Context
from .finish import ending_settings
from .state import State, hall_of_fame


def critic(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    # Kept from here on, so that settings which change during the play-off, a review or finish can reopen the search.
    ended: State = {"finished_under": ending_settings(context.settings)}
    if state.get("stop_reason"):
        return ended
    context.tell(state, "critic", len(context.top_rung(state)))
    words = feedback(state, context)
    *earlier, last = state["history"]
    history = [*earlier, last | {"feedback": words}]
    context.folder.save_history(history)
    update: State = {"feedback": words, "history": history, "stop_reason": stop_reason(state, context)}
    return update | ended if update["stop_reason"] else update


def feedback(state: State, context: Context) -> str:
    """What the Critic makes of the hall of fame's out-of-fold errors, or before the first iteration the baseline's."""
    if context.critic is None:
        return ""
    data = context.top_rung(state)
    labels = context.known(hall_of_fame(state), data)
    baseline_raw, raw = context.learner.out_of_fold_many(data, [labels[:, :0], labels])
    errors = Errors(
        iteration=state.get("iteration", 0),
        data=data,
        raw=raw,
        texts=_SeenTexts(context, data) if context.settings.share_text else None,
        baseline=data.task.score(data, baseline_raw),
        score=data.task.score(data, raw),
        seed=context.settings.seed,
    )
    words = context.critic.critique(errors)
    if not isinstance(words, str):
        raise InputError(f"{type(context.critic).__name__}.critique must return a string.")
    return words


def stop_reason(state: State, context: Context) -> StopReason | None:
    if state.get("iteration", 0) >= context.settings.iterations:
        return "iteration_limit"
    return "no_gain" if state.get("stalled", 0) >= context.settings.patience else None


class _SeenTexts(Sequence[str]):
    """The rows' texts as the extractor sees them. Masking takes time, so only those that are read are masked."""

    def __init__(self, context: Context, data: Dataset) -> None:
        self._view, self._texts = context.view, context.rows.texts_of(data)

    def __len__(self) -> int:
        return len(self._texts)

    @overload
    def __getitem__(self, row: int) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | slice) -> str | list[str]:
        return list(map(self._view, self._texts[row])) if isinstance(row, slice) else self._view(self._texts[row])
