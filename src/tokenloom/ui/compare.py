"""The parts of the Compare page that show a saved experiment. The form is in `compare_form.py`."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import streamlit as st
from plotly.graph_objects import Figure

from tokenloom.experiments import overlay
from tokenloom.experiments.differences import Difference
from tokenloom.experiments.experiment import Experiment, load_experiment, with_these_settings
from tokenloom.experiments.languages import (
    NOT_PARALLEL,
    RELATIVE_ONLY,
    mixes_scripts,
    usual_group_metric,
)
from tokenloom.experiments.metrics import Settings
from tokenloom.experiments.overlays import COMPARABLE
from tokenloom.experiments.plots import BY_MODEL, featured
from tokenloom.experiments.summary import advice, table_by_model
from tokenloom.tokenizer import side_by_side
from tokenloom.ui.compare_form import open_empty_form, open_filled_form, pick_planned_model
from tokenloom.ui.corpus_picker import document_label
from tokenloom.ui.downloads import offer_download
from tokenloom.ui.explore.state import put_text
from tokenloom.ui.fields import Form, close_dialog, opens_dialog
from tokenloom.ui.loaders import open_experiment, problem_with
from tokenloom.ui.messages import (
    as_text,
    errors_shown,
    paths_allowed,
    show_caption,
    show_note,
    show_warning,
)
from tokenloom.ui.reading import path_from
from tokenloom.ui.scoring import offer_to_score
from tokenloom.ui.state import PAGES, choose, go_to, suggest
from tokenloom.ui.widgets import (
    clicked_in_plot,
    link_to_pages,
    pick_metric,
    rename_and_delete,
    show_code,
    show_display_table,
    show_metrics,
    show_plot,
    with_visible_blanks,
)
from tokenloom.workspace import Entry, Workspace, reference_to
from tokenloom.workspace.plans import Plan

TOKENIZER_COLUMNS = {"label": "Tokenizer", "vocab_size": "Size"}
_TOKEN_COLUMNS = {"text": "Token", "id": "Id", "first_id": "First's id", "second_id": "Second's id"}

_TARGET_PAGES = ("Explore", "Vocabulary", "Export")
"""The pages that a tokenizer of the experiment can be opened on."""

_CONTEXTS = range(1, 1_000_000_001)
_CURVE_HEIGHT = 370
_MOST_GROUP_ROWS = 2000
_CHARACTERS_SPLIT = 200_000
"""The most characters of a document that the Side by side tab splits."""

_ONE_CHARACTER_OR_BYTE = r"(?s).|\\x.."

# Choosing an experiment


def saved_experiments() -> list[Entry]:
    """List the saved experiments that can be opened, and show a warning for each of the others."""
    entries = Workspace().experiments.entries()
    problems = {entry.id: problem for entry in entries if (problem := problem_with(entry))}
    with st.container():
        for problem in problems.values():
            show_warning(problem)
    return [entry for entry in entries if entry.id not in problems]


def pick_experiment(entries: list[Entry]) -> Entry:
    """Show the menu of experiments with its buttons, and give the chosen one."""
    form, by_id = Form(), {entry.id: entry for entry in entries}
    # The newest is only the first choice: one that is finished later must not take its place.
    form.set(experiment=form.get("experiment") or entries[0].id)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = {entry.id: entry.name for entry in entries}
        if entry := by_id.get(form.saved_menu("experiment", "Experiment", names)):
            if st.button("Repeat", icon=":material/replay:", type="tertiary"):
                open_filled_form(entry, open_experiment(entry))
                st.rerun()
            rename_and_delete(entry)
        offer_to_import()
        if st.button("New comparison", icon=":material/add:"):
            open_empty_form()
            st.rerun()
    form.check()
    assert entry
    return entry


def offer_to_import() -> None:
    """Show the button that copies an experiment's folder in, unless the app is shared."""
    if paths_allowed() and opens_dialog(
        "Open a folder", "import", icon=":material/folder:", type="tertiary"
    ):
        _import_dialog()


@st.dialog("Open an experiment's folder", on_dismiss=close_dialog)
def _import_dialog() -> None:
    with st.form("import", border=False):
        typed = st.text_input("A folder that was saved from the shell or a notebook")
        st.caption("It is copied into the workspace, and the original is left as it is.")
        if st.form_submit_button("Open", type="primary"):
            with errors_shown():
                entry = Workspace().add_experiment(load_experiment(path_from(typed)))
                choose(experiment=entry.id, new=None)
                close_dialog()
                st.rerun()


# The recommendation, plots and table


def show_recommendation(entry: Entry, experiment: Experiment) -> None:
    """Show the recommended size and any failures, and suggest its tokenizer to other pages."""
    chosen = experiment.recommendation
    reference = reference_to(entry, chosen.name if chosen else experiment.names[0])
    suggest("tokenizer", reference)
    with st.container(key="recommendation", horizontal=True, vertical_alignment="center"):
        if chosen:
            info = experiment.measurement(chosen.name).info
            with st.container(gap="xsmall"):
                st.header(
                    as_text(f"Start from {info.vocab_size:,} entries of {info.family}"),
                    anchor=False,
                )
                st.markdown(as_text(chosen.reason))
                for sentence in advice(experiment):
                    st.markdown(as_text(sentence))
            link_to_pages(reference, *_TARGET_PAGES)
        else:
            st.markdown(
                "Only existing tokenizers were measured, so no size is recommended.",
                width="stretch",
            )
        offer_to_score(entry, experiment)
    for name, reason in experiment.failures.items():
        show_warning(f"{name} failed, and the others were kept. {reason}")


def pick_model_settings(entry: Entry) -> Experiment:
    """Show the controls for the model's settings, and give the experiment with those applied."""
    experiment, form = open_experiment(entry), _form_of(entry)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        planned = pick_planned_model(form, experiment.settings)
        context_length = form.count(
            "context_length", "Context length", _CONTEXTS, experiment.context_length, width=150
        )
        reference_group = experiment.reference_group and form.menu(
            "reference_group",
            "Reference group",
            experiment.groups,
            experiment.reference_group,
            width=170,
        )
        st.space("stretch")
        with st.container(key="click-target", width="content"):
            label = "Clicking a point opens it in"
            Form().segments("click target", label, _TARGET_PAGES, label_visibility="visible")
    # An answer for the saved model must not stand beside a mistyped one.
    form.check()
    settings = Settings(reference_group=reference_group)
    return with_these_settings(
        experiment, settings.updated(context_length=context_length, **planned)
    )


def _form_of(entry: Entry) -> Form:
    """Give the form for what the user chooses about one experiment."""
    return Form().part(entry.id)


def show_languages(experiment: Experiment) -> None:
    """If the groups are languages, plot them first, by a measure that is fair to their scripts."""
    if experiment.worst_off:
        show_note(experiment.worst_off)
        show_plot(experiment.plot_groups(), "Tokens of each group, relative to the reference")
        show_caption(f"{RELATIVE_ONLY} For that, choose Tokens under By group, below.")
    elif mixes_scripts(experiment):
        show_plot(experiment.plot_groups(), "Tokens of each group, for each compressed byte")
        show_caption(NOT_PARALLEL)


def show_preparations(entry: Entry, experiment: Experiment) -> None:
    """If the experiment was one of several preparations of a corpus, set them side by side."""
    batch = entry.origin.get("batch")
    saved = reversed(Workspace().experiments.entries()) if batch else ()
    entries = [
        each for each in saved if each.origin.get("batch") == batch and not problem_with(each)
    ]
    if len(entries) < 2:
        return
    # The first of an overlay gives all the others its context length.
    entries.sort(key=lambda each: each.id != entry.id)
    together = overlay([experiment, *map(open_experiment, entries[1:])])
    st.subheader("Preparations", anchor=False)
    for column, metric in zip(st.columns(2, gap="medium"), COMPARABLE, strict=True):
        with column:
            figure = together.plot(metric).update_layout(height=_CURVE_HEIGHT + 60)
            show_clickable(figure, entries, f"prepared-{metric}")
    for warning in together.warnings:
        show_caption(warning)
    st.subheader(as_text(entry.name), anchor=False)


def show_curves(entry: Entry, experiment: Experiment) -> None:
    """Show two plots against vocabulary size, each with a menu of metrics."""
    defaults = ("tokens", "fits_context")
    for at, column in enumerate(st.columns(2, gap="medium")):
        with column, errors_shown():
            metric = experiment.metrics[
                pick_metric(Form(), f"metric {at}", experiment.metrics, defaults[at])
            ]
            figure = experiment.plot(metric.name).update_layout(height=_CURVE_HEIGHT)
            show_clickable(figure, [entry], f"curve-{at}")
            show_caption(metric.explanation)


def show_clickable(figure: Figure, entries: Sequence[Entry], key: str) -> None:
    """Show a plot in which a click on a point opens that tokenizer on another page.

    `entries` are the plotted experiments, in order.
    """
    if clicked := clicked_in_plot(figure, "A metric against vocabulary size", key):
        name, at = clicked
        page = Form().get("click target", _TARGET_PAGES[0])
        go_to(page, tokenizer=reference_to(entries[int(at)], name))


def show_table(experiment: Experiment) -> None:
    """Show the table of metrics, the notes and the download buttons."""
    chosen = experiment.recommendation
    marked = chosen.name if chosen else None
    show_metrics(experiment.table, TOKENIZER_COLUMNS, experiment.metrics, marked)
    with st.container(horizontal=True):
        st.caption(as_text("\n".join(experiment.notes)), width="stretch")
        offer_download("Table (CSV)", experiment.name, ".csv", experiment.to_csv)
        offer_download(
            "Report (HTML)",
            experiment.name,
            ".html",
            lambda: experiment.report_html().encode(),
            help="One file that opens offline. It holds no document of the corpus.",
        )


# The tabs of details


def show_details(entry: Entry, experiment: Experiment) -> None:
    """Show the tabs under the table. Only the open one is computed."""
    with st.container(key="details"), errors_shown():
        _DETAIL_TABS[Form().tabs("details", list(_DETAIL_TABS))](entry, experiment)


def _show_by_model(entry: Entry, experiment: Experiment) -> None:
    if experiment.recommendation is None:
        st.caption("Nothing was trained, so no size is recommended for any model.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        show_plot(experiment.plot_sizes_by_model(), "The recommended size against the model's")
    with right:
        show_display_table(table_by_model(experiment))
        show_caption(BY_MODEL)


def _show_lengths(entry: Entry, experiment: Experiment) -> None:
    figure = experiment.plot_lengths(_pick_tokenizers(entry, experiment))
    show_plot(figure, "The share of documents that fit in each number of tokens")


def _show_groups(entry: Entry, experiment: Experiment) -> None:
    metrics = experiment.group_metrics
    with st.container(horizontal=True):
        metric = pick_metric(
            _form_of(entry), "group metric", metrics, usual_group_metric(experiment)
        )
        names = _pick_tokenizers(entry, experiment)
    show_plot(experiment.plot_groups(metric, names), "A metric for each group")
    table = experiment.by_group
    table = table[table["name"].isin(names)] if names else table
    if len(table) > _MOST_GROUP_ROWS:
        st.caption(f"The first {_MOST_GROUP_ROWS:,} of {len(table):,} rows.")
    titles = {"group": "Group", "name": "Tokenizer", "documents": "Documents", "bytes": "Bytes"}
    show_metrics(table.head(_MOST_GROUP_ROWS), titles, metrics)


def _show_side_by_side(entry: Entry, experiment: Experiment) -> None:
    """Compare two tokenizers: their vocabularies, and a document on which they differ."""
    labels = _labels(experiment)
    names = list(labels)
    if len(names) < 2:
        st.caption("This experiment has one tokenizer. Repeat it with more sizes or a baseline.")
        return
    form, chosen = (
        _form_of(entry),
        (experiment.recommendation.name if experiment.recommendation else names[0]),
    )
    # Another algorithm at the same size is the fairest match, and failing that the largest size.
    rivals = [*(each.info.name for each in featured(experiment)), *reversed(names)]
    other = next(name for name in rivals if name != chosen)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = form.menu("first", "First", labels, chosen)
        second = form.menu("second", "Second", labels, other)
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
        table = table.assign(text=with_visible_blanks(table["text"])).rename(columns=_TOKEN_COLUMNS)
        column.caption(title)
        column.dataframe(table, hide_index=True, height=240)

    documents = difference.documents.to_dict("records")
    choices = [
        f"{document_label(at, row['name'], row['group'])} · "
        f"{row['first']:,} against {row['second']:,}"
        for at, row in enumerate(documents)
    ]
    among = "held-out documents" if experiment.standouts else "documents of the held-out sample"
    if choices:
        choice = form.menu("document", f"The {among} on which they differ most", choices)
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
        go_to("Explore", tokenizer=both, size=None, domain=experiment.domain)


@st.cache_resource(max_entries=8, show_spinner="Encoding the held-out documents")
def _difference(
    _experiment: Experiment, id: str, created: str, first: str, second: str
) -> Difference:
    """Cache a difference. Streamlit skips `_experiment`, so `id` and `created` identify it."""
    return _experiment.difference(first, second)


def _show_overlay(entry: Entry, experiment: Experiment) -> None:
    """Plot and tabulate this experiment together with other saved ones."""
    saved = Workspace().experiments.entries()
    others = {
        other.id: other for other in saved if other.id != entry.id and not problem_with(other)
    }
    if not others:
        st.caption("Once you have a second experiment, you can draw it on the same axes here.")
        return
    form, menus = _form_of(entry), st.container(horizontal=True)
    with menus:
        ids = form.several_saved(
            "overlay",
            "Other experiments",
            {id: other.name for id, other in others.items()},
            placeholder="Choose experiments to draw beside this one",
            label_visibility="collapsed",
        )
    for mistake in form.mistakes:
        show_warning(mistake)
    if not ids:
        return
    together = overlay([experiment, *(open_experiment(others[id]) for id in ids)])
    with menus:
        metric = pick_metric(form, "overlay metric", together.metrics, together.usual_metric)
    for warning in together.warnings:
        show_warning(warning)
    show_clickable(together.plot(metric), [entry, *(others[id] for id in ids)], "overlay")
    show_metrics(together.table, TOKENIZER_COLUMNS | {"experiment": "Experiment"}, together.metrics)


def _show_method(entry: Entry, experiment: Experiment) -> None:
    """Show the method, what each metric means, and the code that repeats the experiment."""
    show_caption(f"{experiment.corpus_name} · {experiment.domain} · {experiment.created}")
    st.markdown(as_text(f"{experiment.method} {experiment.budget or ''}"))
    st.markdown(
        "\n".join(
            f"- **{as_text(metric.title)}:** {as_text(metric.explanation)}"
            for metric in experiment.metrics.values()
        )
    )
    if entry.origin:
        plan = Plan.from_dict(entry.origin)
        settings = asdict(experiment.settings)
        options = {
            key: value for key, value in {**plan.options, **settings}.items() if value is not None
        }
        show_code(replace(plan, name=entry.name, options=options), expanded=True)


def _pick_tokenizers(entry: Entry, experiment: Experiment) -> list[str]:
    return _form_of(entry).several(
        "tokenizers",
        "Tokenizers",
        _labels(experiment),
        placeholder="Choose the tokenizers to show",
        label_visibility="collapsed",
    )


def _labels(experiment: Experiment) -> dict[str, str]:
    return {name: each.info.label for name, each in experiment.measurements.items()}


_DETAIL_TABS = {
    "Size by model": _show_by_model,
    "Document lengths": _show_lengths,
    "By group": _show_groups,
    "Side by side": _show_side_by_side,
    "Overlay": _show_overlay,
    "Method and code": _show_method,
}
