"""Recommending a tokenizer, and saying why.

The bounds of `sizing.py` choose the size. Scores choose the family, which is the algorithm and its
boundaries; without them it is the usual one. Neither depends on the order in which they were named.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from tokenloom.domains import domain_named
from tokenloom.experiments.metrics import ENOUGH_OCCURRENCES, Measurement, Settings, by_family
from tokenloom.experiments.results import ExperimentData, Recommendation, Record
from tokenloom.experiments.sizing import HALF_A_STEP, Bounds, Limit, has_more_text, nearest
from tokenloom.tokenizer.data import DEFAULT_ALGORITHM
from tokenloom.views.text import counted, rounded, size_in_words

Data = TypeVar("Data", bound=ExperimentData)
Family = Sequence[Measurement]

_MODEL_SIZES = [
    millions * 10**6 for millions in (10, 33, 85, 350, 1000, 3000, 7000, 13_000, 30_000, 70_000)
]
_TOO_FEW_USES = 30
"""With fewer uses of its newest tokens in its own training text, a tokenizer takes some 2% to 9%
more tokens than one that was trained on plenty."""


@dataclass(frozen=True)
class Choice:
    """The recommended tokenizer for some settings, with all that led to it."""

    chosen: Measurement
    family: Family
    """Every size of the chosen tokenizer's family."""
    bounds: Bounds
    contenders: Sequence[Measurement]
    """Each family that may win, at its size nearest to the recommended one. The usual is first."""
    scored: Sequence[Measurement]
    """The tokenizers whose scores decided, the usual first. Empty if there are under two."""

    @property
    def limited_by(self) -> Limit:
        return self.bounds.limit_in(self.family)


def with_recommendation(experiment: Data) -> Data:
    """Copy an experiment, with the recommendation that follows from its settings and scores."""
    choice = _choose(experiment, experiment.settings)
    if choice is None:
        return replace(experiment, recommendation=None)
    reason = f"{_on_the_model(experiment, choice.bounds)} {_on_the_bound(choice)}"
    advice = (*_on_the_family(experiment, choice), *_on_reading_more(experiment, choice))
    return replace(
        experiment, recommendation=Recommendation(choice.chosen.info.name, reason, advice)
    )


def contenders(experiment: ExperimentData) -> Sequence[Measurement]:
    """List each family that may be recommended, at the recommended size. The usual is first."""
    choice = _choose(experiment, experiment.settings)
    return choice.contenders if choice else ()


def rows_by_model(experiment: ExperimentData) -> list[Record]:
    """Compute the rows of `Experiment.sizes_by_model`: usual models, and the planned one."""
    planned = experiment.settings
    by_size = {size: replace(planned, model_size=size, model_width=None) for size in _MODEL_SIZES}
    by_size[planned.model.size] = planned
    choices = (_choose(experiment, by_size[size]) for size in sorted(by_size))
    return [_row_by_model(choice) for choice in choices if choice]


def _row_by_model(choice: Choice) -> Record:
    bounds, info, counts = choice.bounds, choice.chosen.info, choice.chosen.total
    return {
        "model_size": bounds.model.size,
        "vocab_size": info.vocab_size,
        "limited_by": choice.limited_by,
        "name": info.name,
        "model_width": bounds.model.width,
        "model_bound": round(bounds.model.vocab_size),
        "data_bound": round(bounds.data) if math.isfinite(bounds.data) else None,
        "embedding_share": bounds.model.embedding_share(info.vocab_size),
        "training_tokens": bounds.text_bytes
        and round(bounds.text_bytes * counts.tokens / counts.bytes),
    }


# Choosing


def _choose(experiment: ExperimentData, settings: Settings) -> Choice | None:
    """Choose a tokenizer for a planned model, or give `None` if none was trained."""
    trained = [each for each in experiment.measurements.values() if not each.info.is_baseline]
    if not trained:
        return None
    every_size = {family[0].info.family: family for family in by_family(trained)}
    eligible = by_family([each for each in trained if not each.loses_text] or trained)
    usual_boundaries = domain_named(experiment.domain).boundaries

    def preference(family: Family) -> tuple[bool, bool, bool, bool, int, str, str]:
        # The domain's boundaries were chosen by measured loss, which counting tokens is not.
        each = nearest(family, settings.model.vocab_size)
        return (
            # A normalizer saves tokens by dropping distinctions, which is no merit of its own.
            each.info.normalizer is not None,
            each.info.boundaries != usual_boundaries,
            each.info.algorithm != DEFAULT_ALGORITHM,
            each.info.digits is not None,
            each.total.tokens,
            each.info.algorithm,
            each.info.boundaries or "",
        )

    families = {family[0].info.family: family for family in sorted(eligible, key=preference)}
    usual = next(iter(families))
    bounds = Bounds.of(experiment, every_size[usual], settings)
    size = nearest(families[usual], bounds.wanted).info.vocab_size
    at_size = {name: nearest(family, size) for name, family in families.items()}
    scored = _scored_near(list(families.values()), size)
    winner = _level_with_best(scored)[0].info.family if scored else usual
    return Choice(at_size[winner], every_size[winner], bounds, list(at_size.values()), scored)


def _scored_near(families: Sequence[Family], size: int) -> list[Measurement]:
    """Find the size nearest to `size` at which the first family and another were both scored.

    Scores of different sizes are never set against each other, as a small model favours the small.
    Nor are those of different normalizers, whose bits describe different texts.
    """
    families = [
        each for each in families if each[0].info.normalizer == families[0][0].info.normalizer
    ]
    usual = [each.info.vocab_size for each in families[0] if each.scores]
    for scored_size in sorted(usual, key=lambda other: abs(math.log(other / size))):
        rivals = (each for each in families if _offers(each, size) and _offers(each, scored_size))
        at_size = (nearest(family, scored_size) for family in rivals)
        if len(scored := [each for each in at_size if each.scores]) > 1:
            return scored
    return []


def _offers(family: Family, size: int) -> bool:
    """Say whether a family has a tokenizer of about this size, or the largest that it can fill."""
    found = nearest(family, size).info
    ratio = found.vocab_size / size
    return ratio <= HALF_A_STEP and (found.fell_short or ratio >= 1 / HALF_A_STEP)


def _loss(measurement: Measurement) -> float:
    return measurement.bits_per_byte or math.inf


def _level_with_best(scored: Sequence[Measurement]) -> list[Measurement]:
    """List the best, and those whose difference from it is within the spread of either's seeds."""
    best = min(scored, key=_loss)
    return [
        each
        for each in scored
        if _loss(each) - _loss(best) <= max(each.spread or 0, best.spread or 0)
    ]


# Saying why


def _on_the_model(experiment: ExperimentData, bounds: Bounds) -> str:
    settings = experiment.settings
    model = f"This is for a model of {bounds.model}"
    if settings.model_size is None and settings.model_width is None:
        model = f"No model was named, so this assumes {bounds.model} (BERT-base, GPT-2 small)"
    if bounds.text_bytes is None:
        return f"{model}, and does not know how much text it will be trained on."
    amount = size_in_words(bounds.text_bytes)
    text = amount if settings.training_bytes else f"the corpus's {amount}"
    return f"{model}, trained on {text} of distinct text."


def _on_the_bound(choice: Choice) -> str:
    bounds, largest = choice.bounds, choice.family[-1].info
    for_model = f"about {rounded(bounds.model.vocab_size):,}"
    bound = f"The model decides: it calls for {for_model} entries"
    if bounds.uses is None and math.isinf(bounds.data):
        bound += ", while one size cannot show what the data supports"
    elif bounds.lower_bound == "data":
        bound = (
            f"The data decides: the model could use {for_model} entries, but beyond about "
            f"{rounded(bounds.data):,} a new token would occur under {ENOUGH_OCCURRENCES} times"
        )
    size = nearest(choice.family, bounds.wanted).info.vocab_size
    if choice.limited_by != "sizes tried":
        return f"{bound}, and {size:,} is the nearest size tried."
    if largest.fell_short and bounds.wanted > largest.vocab_size:
        return f"{bound}, yet the text that was read fills only {size:,} of {largest.family}."
    untried = bounds.size_to_try(choice.family)
    return f"{bound}; {size:,} is only the nearest size tried, so try {untried:,} too."


def _on_the_family(experiment: ExperimentData, choice: Choice) -> Iterator[str]:
    """Yield the sentences on why this algorithm and these boundaries were chosen."""
    chosen = choice.chosen.info
    rivals = [each for each in choice.contenders if each.info.normalizer == chosen.normalizer]
    if choice.scored:
        yield _on_the_scores(choice.scored)
    elif len(rivals) > 1 and any(m.scores for m in experiment.measurements.values()):
        yield (
            f"The scores decide nothing yet. That takes one for {chosen.label}, the usual choice, "
            "and one for another algorithm or boundaries at about that size."
        )
    elif len(rivals) > 1:
        yield (
            f"Of the algorithms and boundaries tried, {chosen.family} is nearest to the usual "
            f"choice for {experiment.domain}. Token counts cannot say which trains the best model: "
            "score them to find out."
        )
    if len(rivals) < len(choice.contenders):
        yield (
            "Neither tokens nor scores choose a normalizer, since it changes the text that they "
            "describe. Take one if the model need not write what it changes."
        )
    trained = [each for each in experiment.measurements.values() if not each.info.is_baseline]
    at_size = (nearest(family, choice.bounds.wanted) for family in by_family(trained))
    if choice.chosen.loses_text:
        yield "Every tokenizer that was trained loses some text, this one too."
    elif lossy := [each.info.label for each in at_size if each.loses_text]:
        yield f"Passed over for losing text: {', '.join(lossy)}."


def _on_the_scores(scored: Sequence[Measurement]) -> str:
    level, ranked = _level_with_best(scored), sorted(scored, key=_loss)
    if len(level) > 1:
        listed = " and ".join(f"{each.info.label} ({_loss(each):.3f})" for each in level)
        return (
            f"By measured loss in bits per byte it is a tie between {listed}, which differ by less "
            f"than their seeds do. The more usual, {level[0].info.family}, is taken."
        )
    best, second = ranked[:2]
    verdict = (
        f"By measured loss {best.info.label} wins, with {_loss(best):.3f} bits per byte against "
        f"{_loss(second):.3f} for {second.info.label}."
    )
    if (seeds := min(len(best.scores), len(second.scores))) > 1:
        spread = max(best.spread or 0, second.spread or 0)
        return f"{verdict} Over {counted(seeds, 'seed')} the spread is {spread:.3f}."
    return f"{verdict} That is from one seed, and another can move a score by about 1%."


def _on_reading_more(experiment: ExperimentData, choice: Choice) -> Iterator[str]:
    """Yield how much to read, if the text that was read is too little for the wanted size."""
    bounds, read = choice.bounds, experiment.trained_on_bytes
    if not (bounds.uses and read and has_more_text(experiment, bounds.text_bytes)):
        return
    size = choice.chosen.info.vocab_size
    if choice.limited_by == "sizes tried":
        size = bounds.size_to_try(choice.family)
    rate = bounds.uses.rate_at(size)
    if rate * read < _TOO_FEW_USES:
        enough = min(ENOUGH_OCCURRENCES / rate, bounds.text_bytes or math.inf)
        yield (
            f"The {size_in_words(read)} that trained these tokenizers is too little to train "
            f"{size:,} entries well. Read about {size_in_words(rounded(enough))} for the final one."
        )
