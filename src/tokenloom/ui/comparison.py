"""An experiment's answer: the recommendation, the curves and the table."""

from collections.abc import Sequence

import streamlit as st
from plotly.graph_objects import Figure

from tokenloom.experiments import Experiment
from tokenloom.experiments.names import safe_name
from tokenloom.experiments.parallel_text import RELATIVE_ONLY
from tokenloom.ui.figures import clicked_in_plot, pick_metric, show_figures, show_plot
from tokenloom.ui.messages import as_text, errors_shown, show_caption, show_note, show_warning
from tokenloom.ui.opening import open_experiment
from tokenloom.ui.places import PAGES, link_to_pages, remember
from tokenloom.workspace import Entry, reference_to

TOKENIZER_COLUMNS = {"label": "Tokenizer", "vocab_size": "Size"}
_CURVE_HEIGHT = 370
_TARGETS = ("Explore", "Vocabulary", "Export")


def show_recommendation(entry: Entry) -> None:
    experiment = open_experiment(entry)
    chosen = experiment.recommendation
    reference = reference_to(entry, chosen.name if chosen else experiment.names[0])
    remember("tokenizer", reference)
    with st.container(key="recommendation", horizontal=True, vertical_alignment="center"):
        if chosen:
            size = experiment.measurement(chosen.name).identity.vocab_size
            with st.container(gap=None):
                st.header(f"Start from {size:,} entries", anchor=False)
                st.markdown(as_text(chosen.reason))
            link_to_pages(reference, *_TARGETS)
        else:
            st.markdown("Only existing tokenizers were measured, so no size is recommended.")
    for name, reason in experiment.failures.items():
        show_warning(f"{name} failed, and the others were kept. {reason}")


def read_for_model(entry: Entry) -> Experiment:
    """The experiment under the user's context length and width, which need no new encoding."""
    experiment = open_experiment(entry)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        context_length = _pick_number("Context length", experiment.context_length, entry)
        model_width = _pick_number("Model width", experiment.model_width, entry)
        reference_group = None
        if experiment.reference_group is not None:
            at = experiment.groups.index(experiment.reference_group)
            reference_group = st.selectbox("Reference group", experiment.groups, at, width=170)
        st.space("stretch")
        st.segmented_control(
            "Clicking a point opens it in",
            _TARGETS,
            default=_TARGETS[0],
            required=True,
            key="click-target",
            persist_state="session",
        )
    return experiment.with_settings(
        context_length=context_length, model_width=model_width, reference_group=reference_group
    )


def _pick_number(label: str, saved: int, entry: Entry) -> int:
    key = f"{label}-{entry.id}"
    return st.number_input(label, 1, None, saved, 128, key=key, width=150, persist_state="session")


def show_worst_off(experiment: Experiment) -> None:
    """Bytes per token mislead across scripts, so parallel text leads with this."""
    if experiment.worst_off:
        show_note(experiment.worst_off)
        show_plot(experiment.plot_groups(), "Tokens of each group, relative to the reference")
        show_caption(f"{RELATIVE_ONLY} For that, choose Tokens under By group, below.")


def show_curves(entry: Entry, experiment: Experiment) -> None:
    usual = ("tokens", "well_trained" if experiment.recommendation else "fits_context")
    for at, column in enumerate(st.columns(2, gap="medium")):
        with column, errors_shown():
            metric = experiment.metrics[pick_metric(experiment.metrics, usual[at], f"figure-{at}")]
            figure = experiment.plot(metric.name).update_layout(height=_CURVE_HEIGHT)
            show_clickable(figure, [entry], f"curve-{at}")
            show_caption(metric.explanation)


def show_clickable(figure: Figure, entries: Sequence[Entry], key: str) -> None:
    if clicked := clicked_in_plot(figure, "A figure against vocabulary size", key):
        name, at = clicked
        page = PAGES[st.session_state["click-target"]]
        reference = reference_to(entries[int(at)], name)
        st.switch_page(page.script, query_params={"tokenizer": reference})


def show_table(experiment: Experiment) -> None:
    chosen = experiment.recommendation
    marked = chosen.name if chosen else None
    show_figures(experiment.table, TOKENIZER_COLUMNS, experiment.metrics, marked)
    stem = safe_name(experiment.name)
    with st.container(horizontal=True):
        st.caption(as_text("\n".join(experiment.notes)), width="stretch")
        st.download_button(
            "Table (CSV)",
            experiment.to_csv,
            f"{stem}.csv",
            on_click="ignore",
            icon=":material/download:",
        )
        st.download_button(
            "Report (HTML)",
            experiment.report_html,
            f"{stem}.html",
            on_click="ignore",
            icon=":material/download:",
            help="One file that opens offline. It holds no document of the corpus.",
        )
