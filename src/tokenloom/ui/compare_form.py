"""The form that sets up a comparison, and filling it in to repeat one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from tokenloom.domains import domain_named
from tokenloom.domains.preparations import (
    ONLY_WHOLE_CORPORA,
    preparation_name,
    preparation_names,
    preparing_options,
)
from tokenloom.errors import TokenloomError, control_label
from tokenloom.experiments.compare import DEFAULT_HELD_OUT, default_algorithms
from tokenloom.experiments.experiment import Experiment
from tokenloom.experiments.metrics import Settings
from tokenloom.experiments.planned_model import BYTES, COUNTS, Units, parse_amount
from tokenloom.tokenizer import CHAT_TEMPLATES
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.training.train import parse_sizes
from tokenloom.ui.corpus_picker import ChosenCorpus, pick_another_corpus
from tokenloom.ui.fields import Form, without_empty
from tokenloom.ui.forms import (
    ALGORITHM_HELP,
    BOUNDARIES_HELP,
    DIGITS,
    DIGITS_HELP,
    NORMALIZER_HELP,
    NORMALIZERS,
    OWN_TEMPLATE,
    algorithms_for,
    pick_control,
    pick_group_weights,
    pick_name_and_sample,
    pick_special_tokens,
)
from tokenloom.ui.loaders import source_of, tokenizer_choices
from tokenloom.ui.state import choices, choose
from tokenloom.ui.widgets import add_tokenizer
from tokenloom.views.text import short_number, size_in_words
from tokenloom.workspace import Entry, reference_to
from tokenloom.workspace.plans import Plan, Source

_CONTROL_WIDTH = 150
_WIDTHS = range(1, 1_000_001)
_MORE_OPTIONS = (
    *("boundaries", "patterns", "special_tokens", "group_weights", "keep_near_copies"),
    *("digits", "normalizer", "control_tokens", "chat", "percent", "held_out"),
)


def comparison_form() -> Form:
    return Form().part("form")


def plan_comparison(form: Form, chosen: ChosenCorpus) -> Plan:
    """Show the comparison form, and give the plan that it describes."""
    domain = chosen.corpus.domain
    with st.container(horizontal=True):
        options = pick_planned_model(form, Settings())
    with form.noting_mistakes():
        Settings().updated(**options)
    algorithms = options["algorithms"] = form.several(
        "algorithms",
        "Algorithms",
        algorithms_for(domain),
        default_algorithms(domain),
        placeholder="None: only measure the baselines",
        help=ALGORITHM_HELP,
    )
    sizes = form.text(
        "vocab_sizes",
        "Vocabulary sizes",
        placeholder="Powers of two, as high as the model calls for",
        help="For example 1000 4000 16000. All the sizes of a BPE come from one training run.",
        disabled=not algorithms,
    )
    with form.noting_mistakes():
        options |= without_empty(vocab_sizes=algorithms and parse_sizes(sizes))
    options |= without_empty(baselines=_pick_baselines(form))
    preparations = _pick_preparations(form, chosen)
    plan = pick_name_and_sample(form, Plan("compare", chosen.name, chosen.source), chosen.corpus)
    with form.panel("More options", *_MORE_OPTIONS):
        options |= _pick_more_options(form, chosen)
        share, second = _pick_held_out(form, trains=bool(algorithms))
    if share not in (None, DEFAULT_HELD_OUT):
        options["held_out"] = share
    if preparations and (plan.sample or second):
        form.mistakes.append(TokenloomError(ONLY_WHOLE_CORPORA))
    return replace(plan, options=options, held_out=second, preparations=preparations)


def pick_planned_model(form: Form, saved: Settings) -> dict[str, Any]:
    """Show the controls for the planned model, and give the keywords of those filled in."""
    typed = _as_typed(saved)

    def box(keyword: str, **look: Any) -> str:
        label = control_label(keyword)
        return form.text(keyword, label, typed[keyword], width=_CONTROL_WIDTH, **look)

    size = box(
        "model_size",
        placeholder="Such as 350M",
        help="The parameters of the model that you plan, without its embeddings.",
    )
    text = box(
        "training_bytes",
        placeholder="Such as 40GB",
        help="The distinct text that it will be trained on. By default, the corpus.",
    )
    width = form.count(
        "model_width",
        "Model width",
        _WIDTHS,
        saved.model_width,
        required=False,
        placeholder="Usual",
        width=_CONTROL_WIDTH,
    )
    return without_empty(model_size=size, training_bytes=text, model_width=width)


def _pick_baselines(form: Form) -> list[str]:
    """Show the menu of baselines, and give each chosen one as `load_tokenizer` takes it."""
    with st.container(horizontal=True, vertical_alignment="bottom", key="baselines"):
        references = form.several_saved(
            "baselines",
            "Baselines",
            tokenizer_choices(),
            placeholder="Existing tokenizers to measure too",
        )
        add_tokenizer(lambda added: form.set(baselines=[*form.get("baselines", ()), added]))
    return [source_of(reference) for reference in references]


def _pick_preparations(form: Form, chosen: ChosenCorpus) -> tuple[str, ...]:
    """Ask for several ways to prepare the corpus, if it has any. A mix's cannot be changed."""
    corpus = chosen.corpus
    domain = domain_named(corpus.domain)
    if not (options := preparing_options([domain])) or corpus.domains:
        return ()
    help = "The files are read again for each, and the same documents are held out.\n"
    return tuple(
        form.several(
            "preparations",
            "Preparations",
            preparation_names(domain, corpus.preparation),
            placeholder=f"As it was read: {preparation_name(corpus.preparation)}",
            help=help + "".join(f"\n- **{word}**: {each.help}" for word, each in options.items()),
        )
    )


def _pick_more_options(form: Form, chosen: ChosenCorpus) -> dict[str, Any]:
    named = form.several(
        "boundaries",
        "Boundaries",
        list(BOUNDARIES),
        placeholder=f"The usual: {domain_named(chosen.corpus.domain).boundaries}",
        help=BOUNDARIES_HELP,
    )
    patterns = form.lines("patterns", "More boundaries, as regular expressions")
    digits = form.several("digits", "Digits", DIGITS, placeholder="Any", help=DIGITS_HELP)
    normalizers = form.several(
        "normalizer", "Normalizer", NORMALIZERS, placeholder="None", help=NORMALIZER_HELP
    )
    return without_empty(
        boundaries=named + patterns,
        digits=[int(most) if most else None for most in digits],
        normalizer=[name or None for name in normalizers],
        special_tokens=pick_special_tokens(form),
        **pick_control(form),
        group_weights=pick_group_weights(form, chosen.corpus),
        keep_near_copies=form.switch(
            "keep_near_copies",
            "Keep near copies",
            help="Otherwise documents that hardly differ count once, since a twin in training "
            "would flatter the metrics.",
        ),
    )


def _pick_held_out(form: Form, *, trains: bool) -> tuple[float | None, Source | None]:
    """Ask what to measure on. Give (share of the corpus, `None`) or (`None`, second corpus)."""
    with st.container(horizontal=True):
        if second := pick_another_corpus(form, "held_out", "Measure on", "A part of this corpus"):
            return None, second
        percent = form.number(
            "percent",
            "Held out, in percent",
            0.01,
            90 if trains else 100,
            placeholder=f"{100 * _usual_share(trains):g}",
            help="Every metric is measured on this part, which no tokenizer is trained on.",
        )
    return _usual_share(trains) if percent is None else round(percent / 100, 6), None


def _usual_share(trains: bool) -> float:
    return DEFAULT_HELD_OUT if trains else 1.0


# Opening the form


def open_empty_form() -> None:
    """Turn to the comparison form, with its defaults."""
    choices(comparison_form().scope).clear()
    choose(new=True)


def open_filled_form(entry: Entry, experiment: Experiment) -> None:
    """Turn to the comparison form, filled in with an experiment's corpus and settings.

    An experiment that was not made in the app has no corpus here, so the user must choose one.
    """
    open_empty_form()
    form, options = comparison_form(), experiment.options
    boundaries, weights = options.get("boundaries", ()), options.get("group_weights", {})
    form.set(
        **_as_typed(experiment.settings),
        algorithms=list(options["algorithms"]),
        vocab_sizes=" ".join(map(str, options.get("vocab_sizes") or ())),
        baselines=[
            reference_to(entry, name)
            for name, each in experiment.measurements.items()
            if each.info.is_baseline
        ],
        boundaries=[name for name in boundaries if name in BOUNDARIES],
        patterns="\n".join(name for name in boundaries if name not in BOUNDARIES),
        special_tokens="\n".join(options.get("special_tokens", ())),
        control_tokens="\n".join(options.get("control_tokens", ())),
        digits=[str(most or "") for most in options.get("digits", ())],
        normalizer=[name or "" for name in options.get("normalizer", ())],
        group_weights=list(weights),
        keep_near_copies=options.get("keep_near_copies"),
        **{f"weight of {group}": f"{weight:g}" for group, weight in weights.items()},
    )
    if chat := options.get("chat"):
        is_named = chat.lower() in CHAT_TEMPLATES
        form.set(
            chat=chat.lower() if is_named else OWN_TEMPLATE, template=None if is_named else chat
        )
    share = options.get("held_out")
    if isinstance(share, float) and share != _usual_share(bool(options["algorithms"])):
        form.set(percent=f"{100 * share:g}")
    plan = Plan.from_dict(entry.origin) if entry.origin else None
    choose(source=None, corpus=_id_of(plan.corpus) if plan else "")
    if plan and plan.held_out:
        form.set(held_out=_id_of(plan.held_out))
    if plan and plan.sample:
        form.set(sample=True, megabytes=str(plan.sample // 10**6))


def _id_of(source: Source) -> str:
    return source.saved or source.paths[0]


def _as_typed(settings: Settings) -> dict[str, str]:
    """Write the planned model as a user would type it."""

    def amount(value: int | None, in_words: Callable[[float], str], units: Units) -> str:
        """Write an amount briefly if that is exact, and otherwise in full."""
        if value is None:
            return ""
        brief = in_words(value)
        return brief if parse_amount(brief, "amount", units) == value else f"{value:,}"

    return {
        "model_size": amount(settings.model_size, short_number, COUNTS),
        "training_bytes": amount(settings.training_bytes, size_in_words, BYTES),
        "model_width": str(settings.model_width or ""),
    }
