"""Writes a brief as the Architect's prompt, masked and within a number of tokens."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ..tools.definitions import FeatureDefinition
from ..tools.extraction.sizes import cut, room_for
from ..tools.masking import TextView
from .protocols import Brief

_HEADING_TOKENS = 16
_SAMPLE_CHARS = 600
_OUTCOMES_EACH_END = 12


@dataclass(frozen=True)
class _Section:
    heading: str
    lines: Sequence[str]
    """The most useful first."""
    weight: float
    """Its claim on the room when not everything fits."""
    separator: str = "\n"

    def tokens(self) -> int:
        return sum(room_for(line + self.separator) for line in self.lines) + _HEADING_TOKENS

    def within(self, room: int) -> str:
        room -= _HEADING_TOKENS
        kept: list[str] = []
        for line in self.lines:
            tokens = room_for(line + self.separator)
            if tokens > room:
                if not kept and room > 0:
                    kept.append(cut(line, len(line), room))
                break
            kept.append(line)
            room -= tokens
        if not kept:
            return ""
        more = f" ({len(kept)} of {len(self.lines)})" if len(kept) < len(self.lines) else ""
        return f"## {self.heading}{more}\n{self.separator.join(kept)}\n\n"


def write_brief(
    brief: Brief, view: TextView, *, count: int, proposed: Sequence[str], share_text: bool, tokens: int
) -> str:
    """Ask for `count` definitions besides those `proposed` in earlier requests of this iteration."""
    # A mined rule's name, values and description quote the rows.
    hidden = set() if share_text else {each.name for each in brief.tested if each.rule is not None}
    tested = [each.name for each in reversed(brief.tested) if each.name not in hidden]
    task = [brief.target, f"The text comes from: {', '.join(brief.text_columns)}."]
    chosen = [_chosen(brief, each, share_text) for each in brief.hall_of_fame]
    rejected = [f"{each.name}: {each.reason}" for each in brief.rejected] if share_text else []
    samples = [_quoted(cut(view(text), _SAMPLE_CHARS, _SAMPLE_CHARS)) for text in brief.samples] if share_text else []

    def section(heading: str, lines: Sequence[str], weight: float, separator: str = "\n") -> _Section:
        return _Section(heading, [view.mask(line) for line in lines if line.strip()], weight, separator)

    sections = [
        section("Task", task, 8),
        section("The user's goal", [brief.goal], 4),
        section("The user's guidance", [brief.guidance], 8),
        section("Banned names and subjects", brief.banned, 4, ", "),
        section("Tabular columns, which the model has", brief.columns, 1, ", "),
        _Section("Sample texts", samples, 1),
        section(f"Chosen so far, with their gains (at most {brief.max_features})", chosen, 4),
        section("How the current model does", [brief.feedback], 6),
        section("How your last proposals fared", _outcomes(brief, hidden), 1),
        section("Proposals that were not accepted", rejected, 0.5),
        section("Already tested, newest first: do not propose again", [*reversed(proposed), *tested], 3, ", "),
    ]
    closing = f"This is iteration {brief.iteration}. Propose {count} new features."
    sections = [each for each in sections if each.lines]
    rooms = _share_out(sections, tokens - room_for(closing))
    return "".join(each.within(room) for each, room in zip(sections, rooms, strict=True)) + closing


def _share_out(sections: Sequence[_Section], tokens: int) -> list[int]:
    """Share the tokens by weight, passing on what a section does not need."""
    needs = [each.tokens() for each in sections]
    weight = sum(each.weight for each in sections)
    rooms = [0] * len(sections)
    for at in sorted(range(len(sections)), key=lambda at: needs[at] / sections[at].weight):
        rooms[at] = min(needs[at], int(tokens * sections[at].weight / weight))
        tokens -= rooms[at]
        weight -= sections[at].weight
    return rooms


def _chosen(brief: Brief, definition: FeatureDefinition, share_text: bool) -> str:
    outcome = brief.outcomes.get(definition.name)
    gain = f"{outcome.gain:+.3g} " if outcome else ""
    if definition.rule is not None and not share_text:
        return f"{gain}(a rule on the wording, not shown)"
    return gain + _quoted(definition.model_dump(include={"name", "type", "values", "description"}))


def _outcomes(brief: Brief, hidden: set[str]) -> list[str]:
    """The best and the worst of the latest definitions that have no rule, best first."""
    names = [each.name for each in brief.tested if each.rule is None and each.name in brief.outcomes]
    latest = max((brief.outcomes[name].iteration for name in names), default=0)
    outcomes = sorted(
        ((name, brief.outcomes[name]) for name in names if brief.outcomes[name].iteration == latest),
        key=lambda each: (each[1].fate != "chosen", -each[1].gain),
    )
    del outcomes[_OUTCOMES_EACH_END:-_OUTCOMES_EACH_END]
    return [
        f"{name}: {'not chosen' if any(each in outcome.fate for each in hidden) else outcome.fate}"
        f" (score {outcome.gain:.3g})"
        for name, outcome in outcomes
    ]


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
