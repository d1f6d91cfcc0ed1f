"""The tabs below an experiment's table. Only the open one is worked out."""

from dataclasses import replace

import streamlit as st

from tokenloom.experiments import Experiment, overlay
from tokenloom.experiments.documents import Difference
from tokenloom.experiments.plots import featured
from tokenloom.tokenizer import side_by_side
from tokenloom.ui.comparison import TOKENIZER_COLUMNS, show_clickable
from tokenloom.ui.corpora import document_label
from tokenloom.ui.explore.desk import put_text
from tokenloom.ui.figures import pick_metric, show_figures, show_plot, visible
from tokenloom.ui.messages import as_text, errors_shown, show_caption, show_warning
from tokenloom.ui.opening import open_experiment, problem_with
from tokenloom.ui.places import PAGES
from tokenloom.ui.saved import show_code
from tokenloom.workspace import Entry, Workspace, reference_to
from tokenloom.workspace.plans import Plan

_MOST_GROUP_ROWS = 2000
_CHARACTERS_SPLIT = 200_000
_TOKEN_COLUMNS = {"text": "Token", "id": "Id", "first_id": "First's id", "second_id": "Second's id"}
_ONE_CHARACTER_OR_BYTE = r"(?s).|\\x.."


def show_details(entry: Entry, experiment: Experiment) -> None:
    tabs = st.tabs(list(_DETAILS), key="details", on_change="rerun")
    for tab, show in zip(tabs, _DETAILS.values(), strict=True):
        if tab.open:
            with tab, errors_shown():
                show(entry, experiment)


def _labels(experiment: Experiment) -> dict[str, str]:
    return {name: each.identity.label for name, each in experiment.measurements.items()}


def _pick_tokenizers(experiment: Experiment) -> list[str]:
    labels = _labels(experiment)
    return st.multiselect(
        "Tokenizers",
        labels,
        format_func=labels.__getitem__,
        placeholder="Choose the tokenizers to show",
        label_visibility="collapsed",
    )


def _show_lengths(entry: Entry, experiment: Experiment) -> None:
    figure = experiment.plot_lengths(_pick_tokenizers(experiment))
    show_plot(figure, "The share of documents that fit in each number of tokens")


def _show_groups(entry: Entry, experiment: Experiment) -> None:
    metrics = {name: metric for name, metric in experiment.metrics.items() if metric.per_group}
    usual = "relative_tokens" if experiment.reference_group else "bytes_per_token"
    with st.container(horizontal=True):
        metric = pick_metric(metrics, usual, "group-figure")
        names = _pick_tokenizers(experiment)
    show_plot(experiment.plot_groups(metric, names), "A figure for each group")
    table = experiment.by_group
    table = table[table["name"].isin(names)] if names else table
    if len(table) > _MOST_GROUP_ROWS:
        st.caption(f"The first {_MOST_GROUP_ROWS:,} of {len(table):,} rows.")
    titles = {"group": "Group", "name": "Tokenizer", "documents": "Documents", "bytes": "Bytes"}
    show_figures(table.head(_MOST_GROUP_ROWS), titles, metrics)


def _show_side_by_side(entry: Entry, experiment: Experiment) -> None:
    labels = _labels(experiment)
    names = list(labels)
    if len(names) < 2:
        st.caption("This experiment has one tokenizer. Repeat it with more sizes or a baseline.")
        return
    chosen = names.index(experiment.recommendation.name) if experiment.recommendation else 0
    # Another algorithm at the same size is the fairest match, and failing that the largest size.
    rivals = [*(each.identity.name for each in featured(experiment)), *reversed(names)]
    other = names.index(next(name for name in rivals if name != names[chosen]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = st.selectbox("First", names, chosen, format_func=labels.__getitem__)
        second = st.selectbox("Second", names, other, format_func=labels.__getitem__)
        to_explore = st.button("Explore both", icon=PAGES["Explore"].icon)
    difference = _difference(experiment, entry.id, experiment.created, first, second)
    st.markdown(as_text(difference.summary))
    tables = {
        "Shared": difference.shared,
        "Only the first": difference.only_first,
        "Only the second": difference.only_second,
    }
    for column, (title, table) in zip(st.columns(3), tables.items(), strict=True):
        # Single characters come last, since they say the least about a vocabulary.
        table = table.sort_values(
            "text", key=lambda texts: texts.str.fullmatch(_ONE_CHARACTER_OR_BYTE), kind="stable"
        )
        table = table.assign(text=visible(table["text"])).rename(columns=_TOKEN_COLUMNS)
        column.caption(title)
        column.dataframe(table, hide_index=True, height=240)

    documents = difference.documents.to_dict("records")
    choices = [
        f"{document_label(at, row['name'], row['group'])} · "
        f"{row['first']:,} against {row['second']:,}"
        for at, row in enumerate(documents)
    ]
    if choice := st.selectbox("The documents on which they differ most", choices):
        text = documents[choices.index(choice)]["text"]
        if len(text) > _CHARACTERS_SPLIT:
            st.caption(f"Below are the first {_CHARACTERS_SPLIT:,} of {len(text):,} characters.")
            text = text[:_CHARACTERS_SPLIT]
        if to_explore:
            put_text(text, choice, experiment.domain)
        else:
            splits = [
                experiment.tokenizer(name).split(text, plain=True, domain=experiment.domain)
                for name in (first, second)
            ]
            st.html(side_by_side(*splits).to_html(), unsafe_allow_javascript=True)
    if to_explore:
        both = [reference_to(entry, first), reference_to(entry, second)]
        place = {"tokenizer": both, "domain": [experiment.domain]}
        st.switch_page(PAGES["Explore"].script, query_params=place)


@st.cache_resource(max_entries=8, show_spinner="Encoding the held-out documents")
def _difference(
    _experiment: Experiment, id: str, created: str, first: str, second: str
) -> Difference:
    return _experiment.difference(first, second)


def _show_overlay(entry: Entry, experiment: Experiment) -> None:
    saved = Workspace().experiments.entries()
    others = {
        other.id: other for other in saved if other.id != entry.id and not problem_with(other)
    }
    if not others:
        st.caption("Once you have a second experiment, you can draw it on the same axes here.")
        return
    menus = st.container(horizontal=True)
    ids = menus.multiselect(
        "Other experiments",
        others,
        format_func=lambda id: others[id].name,
        placeholder="Choose experiments to draw beside this one",
        label_visibility="collapsed",
    )
    if not ids:
        return
    together = overlay([experiment, *(open_experiment(others[id]) for id in ids)])
    with menus:
        metric = pick_metric(together.metrics, "bytes_per_token", "overlay-figure")
    for warning in together.warnings:
        show_warning(warning)
    show_clickable(together.plot(metric), [entry, *(others[id] for id in ids)], "overlay")
    show_figures(together.table, TOKENIZER_COLUMNS | {"experiment": "Experiment"}, together.metrics)


def _show_method(entry: Entry, experiment: Experiment) -> None:
    show_caption(f"{experiment.corpus_name} · {experiment.domain} · {experiment.created}")
    st.markdown(as_text(experiment.method))
    st.markdown(
        "\n".join(
            f"- **{as_text(metric.title)}:** {as_text(metric.explanation)}"
            for metric in experiment.metrics.values()
        )
    )
    if entry.origin:
        plan = Plan.from_dict(entry.origin)
        model = {
            "context_length": experiment.context_length,
            "model_width": experiment.model_width,
            **({"reference_group": group} if (group := experiment.reference_group) else {}),
        }
        show_code(replace(plan, name=entry.name, options={**plan.options, **model}), expanded=True)


_DETAILS = {
    "Document lengths": _show_lengths,
    "By group": _show_groups,
    "Side by side": _show_side_by_side,
    "Overlay": _show_overlay,
    "Method and code": _show_method,
}
