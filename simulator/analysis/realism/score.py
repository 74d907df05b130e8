"""From two profiles to a score, and to sentences about what differs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from simulator.analysis.realism.model import Feature, Profile, Realism, Reference
from simulator.core.language import english

LEAST_MESSAGES = 20
SHARES = ("very_short", "questions", "politeness", "end_punctuation", "exclamations", "variety")
_FEW_MESSAGES, _FEW_CONVERSATIONS = 100, 10
# Added to both sides of a share or a spread, so that 1% against 0.1% is not a tenfold difference.
_SMOOTHING = 0.1
# A difference is named from this ratio on, if it is also this many standard deviations of chance.
_NOTABLE_RATIO, _BEYOND_CHANCE = 1.3, 2.0
_MOST_DIFFERENCES = 3


def features_of(run: Profile, reference: Profile) -> list[Feature]:
    """Those that both have."""
    names = (name for name in reference.values if name in run.values)
    features = [Feature(name, run.values[name], reference.values[name]) for name in names]
    if size := max(run.variety.keys() & reference.variety.keys(), default=0):
        features.insert(-1, Feature("variety", run.variety[size], reference.variety[size]))
    return features


def ratio_of(feature: Feature) -> float:
    """The larger value over the smaller. 99% against 70% counts as 1% against 30% does."""
    added = 0.0 if feature.name in ("length", "turns") else _SMOOTHING
    pairs = [(feature.run, feature.reference)]
    if feature.name in SHARES:
        pairs.append((1 - feature.run, 1 - feature.reference))
    return max((max(pair) + added) / (min(pair) + added) for pair in pairs)


def score_of(features: Sequence[Feature], noise: Mapping[str, float], noise_share: float = 1.0) -> float:
    """One over the mean ratio, so that many equal features cannot hide one that is far off.

    Chance adds its variance to the square of a difference, so that is taken off. It is measured between two
    samples; `noise_share` of it holds here.
    """

    def beyond_chance(feature: Feature) -> float:
        deviation = noise.get(feature.name, 0.0) * math.sqrt(noise_share)
        # A tiny reference must not excuse a large difference.
        allowed = min(deviation, math.log(_NOTABLE_RATIO))
        return math.exp(math.sqrt(max(0.0, math.log(ratio_of(feature)) ** 2 - allowed**2)))

    return 1 / fmean(map(beyond_chance, features))


def realism_of(run: Profile, reference: Reference) -> Realism:
    real = reference.profile
    realism = Realism(
        score=None,
        baseline=reference.baseline,
        unit="characters" if real.script == "unspaced" else "words",
        messages=run.messages,
        reference_messages=real.messages,
    )
    if min(run.messages, real.messages) < LEAST_MESSAGES:
        realism.notes = [
            english(
                "A score needs {least:,} user messages on each side. The run has {run:,} and the reference "
                "has {reference:,}.",
                least=LEAST_MESSAGES,
                run=run.messages,
                reference=real.messages,
            )
        ]
    elif run.script != real.script:
        realism.notes = [
            english("The run and the reference are in different languages, so there is no score.")
        ]
    else:
        realism.features = features_of(run, real)
        # A run that is smaller than the reference gets no more allowance, or less evidence would pass.
        share = _noise_share(max(run.conversations, real.conversations), real)
        realism.score = score_of(realism.features, reference.noise, share)
        realism.differences = list(map(_sentence, _notable(realism.features, run, reference)))
        realism.notes = list(_notes(run, real))
    return realism


def _notes(run: Profile, real: Profile) -> Iterator[str]:
    if any(one.messages < _FEW_MESSAGES or one.conversations < _FEW_CONVERSATIONS for one in (run, real)):
        yield english("There are few messages or conversations, so chance alone can lower the score a lot.")
    if "politeness" not in run.values.keys() & real.values.keys():
        yield english(
            "The messages do not look like Japanese or English, so politeness is left out, and a question "
            "may need a question mark to count."
        )


def _noise_share(conversations: int, real: Profile) -> float:
    """The variance between so many conversations and the reference, over that between its halves."""
    return (real.conversations / conversations + 1) / 4


def _notable(features: Sequence[Feature], run: Profile, reference: Reference) -> list[Feature]:
    scale = math.sqrt(_noise_share(run.conversations, reference.profile))
    notable = (
        feature
        for feature in features
        if (ratio := ratio_of(feature)) >= _NOTABLE_RATIO
        and math.log(ratio) > _BEYOND_CHANCE * scale * reference.noise.get(feature.name, 0.0)
    )
    return sorted(notable, key=ratio_of, reverse=True)[:_MOST_DIFFERENCES]


def _sentence(feature: Feature) -> str:
    more, times = feature.run > feature.reference, ratio_of(feature)
    both = {"run": feature.run, "real": feature.reference}
    match feature.name:
        case "length" if more:
            return english("Messages are {times:.1f} times as long as your users'.", times=times)
        case "length":
            return english("Your users' messages are {times:.1f} times as long as these.", times=times)
        case "length_spread" if more:
            return english("Messages vary more in length than your users'.")
        case "length_spread":
            return english("Messages are more alike in length than your users'.")
        case "very_short":
            return english("{run:.0%} of messages are very short, against {real:.0%} of your users'.", **both)
        case "questions":
            return english("{run:.0%} of messages are questions, against {real:.0%} of your users'.", **both)
        case "politeness":
            return english("{run:.0%} of messages are polite, against {real:.0%} of your users'.", **both)
        case "end_punctuation":
            return english(
                "{run:.0%} of messages end with punctuation, against {real:.0%} of your users'.", **both
            )
        case "exclamations":
            return english(
                "{run:.0%} of messages have an exclamation mark, against {real:.0%} of your users'.", **both
            )
        case "variety" if more:
            return english("The wording is more varied than your users'.")
        case "variety":
            return english("The wording repeats more than your users'.")
    return english(
        "People send {run:.1f} messages in a conversation, and your users send {real:.1f}.", **both
    )
