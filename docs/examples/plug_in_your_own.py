"""Plug in an Architect, an Extractor, a Critic and another model. None needs a base class. Needs the `demo` extra."""

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import featloom

WORDS = {
    "crew_action": {"turned_back": "RETD|RETURN", "stopped": "ABORT", "went_on": "CONTD|CONTINUE"},
    "part_hit": {"engine": "ENG", "windshield": "WINDSH", "wing": "WING"},
}


class ChecklistArchitect:
    """Proposes one question from a checklist in each iteration. Proposing nothing ends the search."""

    def propose(self, brief):
        return [
            featloom.FeatureDefinition(name=name, values=[*WORDS[name], "other"], description=f"The report's {name}.")
            for name in list(WORDS)[brief.iteration - 1 : brief.iteration]
        ]


class KeywordExtractor:
    """Stands where a classifier of your own would."""

    cache_key = "keywords, first version"

    def extract(self, texts, features):
        texts = pd.Series(texts)
        labels = pd.DataFrame("other", index=texts.index, columns=[feature.name for feature in features])
        for name in labels:
            for value, pattern in WORDS[name].items():
                labels.loc[texts.str.contains(pattern, case=False), name] = value
        return labels


class BriefCritic:
    def critique(self, errors):
        return f"The score went from {errors.baseline:.3f} to {errors.score:.3f}."


result = featloom.discover(
    featloom.bird_strikes().sample(4000, random_state=0),
    text="remarks",
    target="affected_flight",
    architect=ChecklistArchitect(),
    extractor=KeywordExtractor(),
    critic=BriefCritic(),
    estimator=RandomForestClassifier(40, min_samples_leaf=10, random_state=0),
)
print(result)
