"""What a page may show of the rows' text."""

import re
from dataclasses import dataclass

from ...memory.records import Findings
from ...tools.definitions import FeatureDefinition
from ...tools.masking import Masker, TextView
from ..run import Run

_WORD = re.compile(r"[^\W_]+")
_WITHHELD = "A list of phrases that was mined from the rows' text, and so is left out."


@dataclass(frozen=True, eq=False)
class Disclosure:
    """The findings as a page may show them. Mined names, values and phrases are row text too."""

    findings: Findings
    mask: Masker
    view: TextView | None
    """Gives an example text, or is None if the page may hold none."""
    note: str
    """Why not."""

    @classmethod
    def of(cls, run: Run, findings: Findings) -> "Disclosure":
        own = {definition.meaning for definition in run.setup.start_from}
        masker_is_absent = run.setup.cast.masker is not None and run.plugins.masker is None
        view = TextView(run.settings) if masker_is_absent else run.view
        shared = run.settings.share_text and not masker_is_absent
        tested = [FeatureDefinition.model_validate(entry["definition"]) for entry in findings.tested]
        mined = [
            each
            for each in {each.name: each for each in (*findings.features, *tested)}.values()
            if each.rule and each.rule.phrases and each.meaning not in own
        ]
        if shared:
            return cls(
                _replaced(findings, {each.name: _masked(each, view.mask) for each in mined}), view.mask, view, ""
            )
        why = "the run's masker was not passed again" if run.settings.share_text else "share_text is off"
        note = f"Example texts, mined phrases and the Critic's words are left out, since {why}."
        findings = _replaced(findings, {each.name: _unnamed(each, number) for number, each in enumerate(mined, 1)})
        history = [step | {"feedback": ""} for step in findings.history]
        return cls(findings.model_copy(update={"history": history, "rejected": []}), view.mask, None, note)


def _masked(definition: FeatureDefinition, mask: Masker) -> FeatureDefinition:
    """Mined words are in lower case, in which a masker of names would miss them."""
    assert definition.rule and definition.rule.phrases
    words = set(_WORD.findall(" ".join([definition.name, *definition.values, *definition.rule.phrases])))
    private = {word for word in words if any(mask(each) != each for each in (word, word.title(), word.upper()))}

    def hidden(text: str) -> str:
        return _WORD.sub(lambda word: "[masked]" if word[0] in private else word[0], text)

    phrases = {mask(hidden(phrase)): points for phrase, points in definition.rule.phrases.items()}
    return definition.model_copy(
        update={
            "name": hidden(definition.name),
            "values": [mask(hidden(value)) for value in definition.values],
            "description": mask(hidden(definition.description)),
            "rule": definition.rule.model_copy(update={"phrases": phrases}),
        }
    )


def _unnamed(definition: FeatureDefinition, number: int) -> FeatureDefinition:
    assert definition.rule
    return definition.model_copy(
        update={
            "name": f"phrase_list_{number}",
            "values": [f"level {level + 1}" for level in range(len(definition.values))],
            "description": _WITHHELD,
            "rule": definition.rule.model_copy(update={"phrases": None}),
        }
    )


def _replaced(findings: Findings, shown: dict[str, FeatureDefinition]) -> Findings:
    """The findings with other definitions in the place of the named ones, wherever they are mentioned."""
    names: dict[str, str] = {}
    for old, definition in shown.items():
        # Masking can make two names alike.
        names[old] = f"{definition.name}_{len(names)}" if definition.name in names.values() else definition.name
    shown = {old: definition.model_copy(update={"name": names[old]}) for old, definition in shown.items()}

    def renamed(words: str) -> str:
        return re.sub(r"[^\s'\",;:.()]+", lambda word: names.get(word[0], word[0]), words)

    tested = [
        entry
        | {"fate": renamed(entry["fate"])}
        | ({"definition": shown[name].to_json()} if (name := entry["definition"]["name"]) in shown else {})
        for entry in findings.tested
    ]
    return findings.model_copy(
        update={
            "features": [shown.get(feature.name, feature) for feature in findings.features],
            "gains": {renamed(name): gain for name, gain in findings.gains.items()},
            "shares": {renamed(name): shares for name, shares in findings.shares.items()},
            "restating": list(map(renamed, findings.restating)),
            "history": [step | {"features": list(map(renamed, step["features"]))} for step in findings.history],
            "tested": tested,
            "rejected": [
                each | {"name": renamed(each["name"]), "reason": renamed(each["reason"])} for each in findings.rejected
            ],
        }
    )
