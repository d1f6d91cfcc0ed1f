"""The controls that Train, Compare and Adapt share, and the button that starts their jobs."""

from dataclasses import replace
from typing import Any

import streamlit as st

from tokenloom.corpus import Corpus
from tokenloom.corpus.samples import PREFIX, samples
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import CHAT_TEMPLATES
from tokenloom.tokenizer.boundaries import BOUNDARIES, MOST_DIGITS
from tokenloom.tokenizer.data import MAX_VOCAB_SIZE
from tokenloom.tokenizer.pipeline import TRAINING_NORMALIZERS
from tokenloom.training import ALGORITHMS
from tokenloom.training.train import GREATEST_WEIGHT
from tokenloom.ui.fields import Form, without_empty
from tokenloom.ui.jobs import is_busy, start_job
from tokenloom.ui.messages import as_text, show_error
from tokenloom.ui.widgets import show_code
from tokenloom.views.text import size_in_words
from tokenloom.workspace import Workspace
from tokenloom.workspace.plans import Plan, Source

ALGORITHM_HELP = "\n".join(f"- **{a.name}**: {as_text(a.summary)}" for a in ALGORITHMS.values())
BOUNDARIES_HELP = "No token crosses these cuts.\n\n" + "\n".join(
    f"- **{each.name}**: {as_text(each.summary)}" for each in BOUNDARIES.values()
)
VOCAB_SIZES = range(1, MAX_VOCAB_SIZE + 1)
DIGITS = {"": "Any"} | {str(most): f"Up to {most}" for most in range(1, MOST_DIGITS + 1)}
DIGITS_HELP = "The most digits in a row that a token may hold."
NORMALIZERS = {"": "None"} | {name: name for name in TRAINING_NORMALIZERS}
NORMALIZER_HELP = "Changes all text before it is cut: to one Unicode form, or to lower case."
OWN_TEMPLATE = "A template of my own"

_LARGE_BYTES = 200_000_000
"""From this size up, a corpus comes with the offer to try a sample first."""
_SAMPLE_MEGABYTES = 50
_MEGABYTES = range(1, 2_000_001)
_MOST_WEIGHTED_GROUPS = 1000


def offer_to_start(form: Form, plan: Plan, label: str | None = None) -> None:
    """Show the button that starts the plan's job, and the form's mistakes or else its code.

    The button stays enabled beside a mistake, since the click may bring the correction with it.
    """
    label, busy = label or plan.command.capitalize(), is_busy(plan.command)
    is_clicked = st.button(label, type="primary", width="stretch", disabled=busy, key=label)
    for mistake in form.mistakes:
        show_error(mistake)
    if form.mistakes:
        return
    if is_clicked:
        start_job(plan)
    show_code(plan)


def corpus_choices() -> dict[str, str]:
    """Map each saved corpus's id to its name, newest first, and then each small sample's."""
    saved = {entry.id: entry.name for entry in Workspace().corpora.entries()}
    return saved | {PREFIX + name: each.title for name, each in samples().items() if each.is_small}


def source_named(id: str) -> Source:
    """Give the source of one of `corpus_choices`."""
    return Source([id]) if id.startswith(PREFIX) else Source.of(Workspace().corpora.entry(id))


def pick_name_and_sample(form: Form, plan: Plan, corpus: Corpus) -> Plan:
    """Ask for the result's name and, for a very large corpus, whether to try a sample first.

    The plan's own name is the default. The name of a result from a sample says so.
    """
    plan = replace(plan, name=form.text("name", "Name", placeholder=plan.name) or plan.name)
    if corpus.bytes < _LARGE_BYTES and not form.get("sample"):
        return plan
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not form.switch("sample", f"Try a sample of the {size_in_words(corpus.bytes)} first"):
            return plan
        megabytes = form.count("megabytes", "Megabytes", _MEGABYTES, _SAMPLE_MEGABYTES, width=130)
    if not megabytes or (size := megabytes * 10**6) >= corpus.bytes:
        return plan
    return replace(plan, name=f"{plan.name} ({size_in_words(size)} sample)", sample=size)


def pick_special_tokens(form: Form) -> list[str]:
    help = "Each is always one token, wherever it occurs."
    return pick_tokens(form, "special_tokens", "Special tokens", "<FUNC>", help)


def pick_tokens(form: Form, name: str, label: str, example: str, help: str) -> list[str]:
    """Show a box for tokens, one a line."""
    return [line.strip() for line in form.lines(name, label, placeholder=example, help=help)]


def pick_control(form: Form) -> dict[str, Any]:
    """Show the controls for control tokens and a chat template, and give their keywords."""
    tokens = pick_control_tokens(form)
    labels = {"": "None"} | {name: name for name in [*CHAT_TEMPLATES, OWN_TEMPLATE]}
    chat = form.menu("chat", "Chat", labels, help="A template for conversations, and its tokens.")
    if chat == OWN_TEMPLATE and not (chat := form.long_text("template", "Jinja template")).strip():
        form.mistakes.append(TokenloomError("Paste the chat template."))
    return without_empty(control_tokens=tokens, chat=chat)


def pick_control_tokens(form: Form) -> list[str]:
    help = "Your code inserts these. No document produces one."
    return pick_tokens(form, "control_tokens", "Control tokens", "<|tool|>", help)


def pick_group_weights(form: Form, corpus: Corpus) -> dict[str, float]:
    """Ask which groups count more or less than once, and give their weights."""
    if not 1 < len(corpus.groups) <= _MOST_WEIGHTED_GROUPS:
        return {}
    groups = form.several(
        "group_weights",
        "Group weights",
        list(corpus.groups),
        placeholder="Every group counts once",
        help="Choose the groups that are to count more or less often in training.",
    )
    weights = {
        group: form.number(
            f"weight of {group}", f"Weight of {group}", 0, GREATEST_WEIGHT, placeholder="1"
        )
        for group in groups
    }
    return {group: weight for group, weight in weights.items() if weight is not None}


def algorithms_for(domain: str) -> list[str]:
    """List the algorithms that suit a domain."""
    return [name for name, each in ALGORITHMS.items() if each.suits(domain_named(domain))]
