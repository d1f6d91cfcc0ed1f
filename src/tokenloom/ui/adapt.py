"""The parts of the Adapt page: the forms that extend and prune, and the result before and after."""

from dataclasses import replace

import streamlit as st

import tokenloom as tl
from tokenloom.adapting.adapt import require_transformers
from tokenloom.corpus import hold_out
from tokenloom.errors import TokenloomError
from tokenloom.experiments.compare import DEFAULT_HELD_OUT
from tokenloom.tokenizer import side_by_side
from tokenloom.ui.corpus_picker import ChosenCorpus, document_label, pick_another_corpus
from tokenloom.ui.fields import Form, close_dialog, opens_dialog, without_empty
from tokenloom.ui.forms import (
    VOCAB_SIZES,
    offer_to_start,
    pick_control_tokens,
    pick_name_and_sample,
    pick_special_tokens,
)
from tokenloom.ui.loaders import open_corpus, open_tokenizer, source_of, tokenizer_choices
from tokenloom.ui.messages import as_text, errors_shown, paths_allowed, show_caption
from tokenloom.ui.reading import path_from
from tokenloom.ui.train import result_entry, say_ready
from tokenloom.ui.widgets import add_tokenizer, show_display_table, show_plot
from tokenloom.views.html import DisplayTable
from tokenloom.views.text import format_metric
from tokenloom.workspace import Entry, Workspace, reference_to
from tokenloom.workspace.plans import Plan, Source

_MEASURED_BYTES = 2_000_000
_CHARACTERS_SPLIT = 1_200
_MOST_GROUP_ROWS = 40

# The forms


def pick_base(form: Form) -> str:
    """Show the menu of tokenizers to start from. None is chosen until the user chooses."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        base = form.saved_menu(
            "base",
            "The model's tokenizer",
            tokenizer_choices(),
            placeholder="Choose one, or add it by its Hub name",
        )
        add_tokenizer(lambda added: form.set(base=added))
    form.check()
    return base


def plan_extension(form: Form, chosen: ChosenCorpus, base: str) -> Plan:
    """Show the form for extending a tokenizer, and give the plan that it describes."""
    st.caption("Adds tokens for this corpus. Every old id keeps its meaning.")
    new_tokens = form.count("new_tokens", "New tokens, at most", VOCAB_SIZES, 1000)
    keep = pick_another_corpus(
        form, "keep", "Keep", "Nothing", help="A corpus whose ids must not change at all."
    )
    name = f"{tokenizer_choices()[base]} extended on {chosen.name}"
    plan = Plan("extend", name, chosen.source, tokenizer=source_of(base), keep=keep)
    plan = pick_name_and_sample(form, plan, chosen.corpus)
    with form.panel("More options", "special_tokens", "control_tokens"):
        options = without_empty(
            new_tokens=new_tokens,
            special_tokens=pick_special_tokens(form),
            control_tokens=pick_control_tokens(form),
        )
    return replace(plan, options=options)


def plan_pruning(form: Form, chosen: ChosenCorpus, base: str) -> Plan:
    """Show the form for pruning a tokenizer, and give the plan that it describes."""
    st.caption("Drops the tokens that this corpus needs least. No text is lost.")
    size = form.count(
        "vocab_size",
        "Vocab size",
        range(1, open_tokenizer(base).vocab_size + 1),
        required=False,
        placeholder="The smallest that splits the corpus as before",
        help=f"It has {open_tokenizer(base).vocab_size:,} entries now.",
    )
    name, options = (
        f"{tokenizer_choices()[base]} pruned on {chosen.name}",
        without_empty(vocab_size=size),
    )
    plan = Plan("prune", name, chosen.source, options, tokenizer=source_of(base))
    return pick_name_and_sample(form, plan, chosen.corpus)


# The result


def adapted_entry() -> Entry | None:
    """Find the extended or pruned tokenizer that this page's last job has made."""
    entry = result_entry()
    return entry if entry and entry.origin.get("tokenizer") else None


def show_headline(entry: Entry) -> None:
    tokenizer = open_tokenizer(reference_to(entry))
    with st.container(key="trained"):
        with st.container(horizontal=True, vertical_alignment="center"):
            say_ready(entry, tokenizer.vocab_size)
            if paths_allowed() and opens_dialog(
                "Fit a model", "fit", icon=":material/memory:", type="primary"
            ):
                _model_dialog(entry)
        st.markdown(as_text(" ".join(tokenizer.facts.notes)))


def show_before_and_after(entry: Entry) -> None:
    """Set the tokenizer against the one that it was made from, by group and on a document."""
    plan, form = Plan.from_dict(entry.origin), Form().part(entry.id)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("Before and after", anchor=False, width="stretch")
        other = pick_another_corpus(form, "corpus", "Measure on", "Its own corpus", width=380)
    form.check()
    experiment = _measured(entry.id, repr(other), plan, other)
    is_unseen = other is None and plan.command == "extend"
    what = "held out when extending" if is_unseen else "of the corpus that it was pruned on"
    show_caption(
        f"Measured on {experiment.held_out.bytes:,} bytes {'of that corpus' if other else what}."
    )

    left, right = st.columns(2, gap="medium")
    with left:
        show_plot(experiment.plot_groups("tokens"), "The tokens of each group, before and after")
    with right:
        show_display_table(_by_group(experiment))
    documents = experiment.difference(*experiment.names).documents.to_dict("records")
    labels = [document_label(at, row["name"], row["group"]) for at, row in enumerate(documents)]
    if labels:
        choice = form.menu("document", "The documents that change most", labels)
        text = documents[labels.index(choice)]["text"][:_CHARACTERS_SPLIT]
        splits = [
            experiment.tokenizer(name).split(text, plain=True, domain=experiment.domain)
            for name in experiment.names
        ]
        st.html(side_by_side(*splits).to_html(), unsafe_allow_javascript=True)


@st.cache_resource(max_entries=4, show_spinner="Encoding with both tokenizers")
def _measured(id: str, key: str, _plan: Plan, _other: Source | None) -> "tl.Experiment":
    """Measure both tokenizers. Streamlit skips the last two arguments, so the first name them."""
    corpus = open_corpus(_other or _plan.corpus)
    if _other is None:
        corpus = corpus.sample(_plan.sample) if _plan.sample else corpus
        if _plan.command == "extend":
            corpus = hold_out(corpus, DEFAULT_HELD_OUT).held_out
    before = tl.load_tokenizer(_plan.tokenizer or "").with_facts(name="before")
    after = open_tokenizer(reference_to(Workspace().tokenizers.entry(id))).with_facts(name="after")
    part = corpus.sample(_MEASURED_BYTES)
    return tl.compare(part, algorithms=(), baselines=[before, after], held_out=1)


def _by_group(experiment: "tl.Experiment") -> DisplayTable:
    """Tabulate the whole text, and then the largest groups."""
    before, after = experiment.measurements.values()
    largest = sorted(before.groups, key=lambda group: -before.groups[group].bytes)
    pairs = [("All", before.total, after.total)]
    pairs += [
        (g, before.groups[g], after.groups[g]) for g in largest[:_MOST_GROUP_ROWS] if largest[1:]
    ]
    rows = [
        [
            group,
            f"{old.tokens:,}",
            f"{new.tokens:,}",
            f"{new.tokens / max(old.tokens, 1) - 1:+.1%}",
            *(format_metric(each.unknown / max(each.tokens, 1), ".1%") for each in (old, new)),
        ]
        for group, old, new in pairs
    ]
    header = ["Group", "Tokens before", "After", "Change", "Unknown before", "Unknown after"]
    return DisplayTable(header, rows, marked=0)


@st.dialog("Fit a model to this tokenizer", width="medium", on_dismiss=close_dialog)
def _model_dialog(entry: Entry) -> None:
    with errors_shown():
        require_transformers()
        st.caption("Saves a copy of the model with embeddings for the new ids, and the tokenizer.")
        form = Form().part(f"{entry.id}/model")
        model = form.text("model", "The model's folder, or its name on the Hugging Face Hub")
        output = form.text("output", "A new folder to save it in")
        if not (model and output):
            form.mistakes.append(TokenloomError("Name the model, and a folder to save it in."))
        plan = replace(
            Plan.from_dict(entry.origin),
            command="adapt",
            name=entry.name,
            tokenizer=str(entry.folder),
            options={"model": model, "output": str(path_from(output)) if output else ""},
        )
        offer_to_start(form, plan, "Save the model")
