"""Scoring on the Compare page: the dialog that starts it, and the learning curves."""

from dataclasses import replace

import streamlit as st

from tokenloom.errors import TokenloomError, control_label
from tokenloom.experiments.experiment import Experiment
from tokenloom.experiments.plots import LEARNING_CURVES
from tokenloom.experiments.scoring import default_names, require_torch
from tokenloom.ui.corpus_picker import pick_another_corpus
from tokenloom.ui.fields import Form, close_dialog, opens_dialog, without_empty
from tokenloom.ui.forms import offer_to_start
from tokenloom.ui.loaders import open_experiment
from tokenloom.ui.messages import errors_shown, show_caption
from tokenloom.ui.widgets import show_metrics, show_plot
from tokenloom.views.text import short_number
from tokenloom.workspace import Entry, Workspace
from tokenloom.workspace.jobs import jobs_in
from tokenloom.workspace.plans import Plan, Source

_POLL_SECONDS = 2
_SEEDS = range(1, 1001)
_SCORE_COLUMNS = ("bits_per_byte", "bits_spread", "bits_per_unit")
_CURVE_HEIGHT = 330


def offer_to_score(entry: Entry, experiment: Experiment) -> None:
    """Show the Score button, which is disabled while any tab scores this experiment."""
    if opens_dialog(
        "Score",
        "score",
        icon=":material/sports_score:",
        type="primary",
        disabled=_is_being_scored(entry),
        help="Train a small model on each tokenizer, and choose by its loss.",
    ):
        _score_dialog(entry, experiment)


@st.dialog("Score by a small model", width="medium", on_dismiss=close_dialog)
def _score_dialog(entry: Entry, experiment: Experiment) -> None:
    with errors_shown():
        require_torch()
        st.caption(
            "Each tokenizer trains the same small transformer, for a minute or two. Its loss on "
            "held-out text then chooses among the algorithms and boundaries."
        )
        form = Form().part(f"{entry.id}/score")
        source, sample = _pick_corpus(form, entry)
        options = _pick_options(form, experiment)
        if "names" not in options:
            form.mistakes.append(TokenloomError("Choose the tokenizers to score."))
        if source:
            plan = Plan("score", entry.name, source, options, sample, experiment=str(entry.folder))
            offer_to_start(form, plan, "Start scoring")


def _pick_corpus(form: Form, entry: Entry) -> tuple[Source | None, int | None]:
    """Give the experiment's corpus and its sample's size, asking if the app does not have it."""
    saved = {each.id for each in Workspace().corpora.entries()}
    plan = Plan.from_dict(entry.origin) if entry.origin else None
    if plan and plan.corpus.saved in (None, *saved):
        return replace(plan.corpus, options=plan.reading(plan.corpus)), plan.sample
    source = pick_another_corpus(
        form,
        "corpus",
        "The corpus that was compared",
        "Choose it",
        help="If it is not here, read it under New comparison first.",
    )
    return source, plan.sample if plan else None


def _pick_options(form: Form, experiment: Experiment) -> dict[str, object]:
    """Show the controls for the keywords of `score`, starting from any earlier budget."""
    labels = {
        name: each.info.label
        for name, each in experiment.measurements.items()
        if not each.loses_text
    }
    names = form.several(
        "names",
        "Tokenizers",
        labels,
        default_names(experiment),
        help="Those that lose text get no score.",
    )
    budget = experiment.budget
    earlier = {
        "model_size": short_number(budget.model_size) if budget else "",
        "training_tokens": f"{budget.training_tokens:,}" if budget else "",
        "device": budget.device if budget else "",
    }
    with st.container(horizontal=True):
        seeds = form.count("seeds", "Seeds", _SEEDS, 1, help="Several show the scores' spread.")
        typed = {
            keyword: form.text(keyword, control_label(keyword), value, placeholder="Automatic")
            for keyword, value in earlier.items()
        }
    if budget:
        st.caption("With another model size, tokens or device, the earlier scores are replaced.")
    return without_empty(names=names, seeds=seeds != 1 and seeds, **typed)


def show_scores(entry: Entry, experiment: Experiment) -> None:
    """Show the learning curves and the scores, and each new one as soon as it is saved."""
    if _is_being_scored(entry):
        st.fragment(_rerun_on_a_new_score, run_every=_POLL_SECONDS)(entry, experiment)
    if experiment.budget is None:
        return
    left, right = st.columns(2, gap="medium")
    with left:
        figure = experiment.plot_learning().update_layout(height=_CURVE_HEIGHT)
        show_plot(figure, "Held-out loss against the tokens trained on")
        show_caption(LEARNING_CURVES)
    with right:
        table = experiment.table.dropna(subset="bits_per_byte").sort_values("bits_per_byte")
        metrics = {
            name: each for name, each in experiment.metrics.items() if name in _SCORE_COLUMNS
        }
        chosen = experiment.recommendation
        show_metrics(table, {"label": "Tokenizer"}, metrics, chosen.name if chosen else None)
        show_caption(str(experiment.budget))


def _rerun_on_a_new_score(entry: Entry, shown: Experiment) -> None:
    if not _is_being_scored(entry) or open_experiment(entry).measurements != shown.measurements:
        st.rerun()


def _is_being_scored(entry: Entry) -> bool:
    jobs = jobs_in(Workspace())
    return any(job.active and job.plan.experiment == str(entry.folder) for job in jobs)
