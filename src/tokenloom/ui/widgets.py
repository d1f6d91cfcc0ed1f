"""Widgets that several pages use: tokenizer menus, rename and delete, code, plots and tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import streamlit as st

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.ui.fields import Form, close_dialog, opens_dialog
from tokenloom.ui.loaders import (
    keep_named_tokenizer,
    keep_uploaded_tokenizer,
    open_tokenizer,
    tokenizer_choices,
)
from tokenloom.ui.messages import as_text, errors_shown, notify, paths_allowed
from tokenloom.ui.state import PAGES, forget, go_to
from tokenloom.views.html import with_signs
from tokenloom.workspace import Entry, Workspace
from tokenloom.workspace.as_code import as_command, as_python
from tokenloom.workspace.plans import Plan

# The first screen uses some of these widgets, and must not wait for pandas or Plotly.
if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from tokenloom.experiments.metrics import Metric
    from tokenloom.views.html import DisplayTable

# Plotly's own bar offers to upload the plot, and its logo links out.
_PLOT_CONFIG = {"displaylogo": False, "modeBarButtons": [["toImage", "resetScale2d"]]}

_MARKED = "background-color: rgba(99, 112, 230, 0.18); font-weight: 600"
"""The style of a table's highlighted row."""
_ROW_HEIGHT = 33
_MOST_ROWS = 16

# Choosing and adding a tokenizer


def pick_tokenizer() -> str:
    """Show the menu of tokenizers and the Add button, and give the chosen one's reference."""
    form, labels = Form(), tokenizer_choices()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        reference = form.saved_menu("tokenizer", "Tokenizer", labels, next(iter(labels)))
        add_tokenizer(lambda added: form.set(tokenizer=added))
    form.check()
    if not reference:
        raise TokenloomError("Choose a tokenizer.")
    return reference


def add_tokenizer(choose_it: Callable[[str], None]) -> None:
    """Show the Add button, which takes a Hub name, a path or files.

    `choose_it` is given the reference of a tokenizer that has been added.
    """
    form_number = st.session_state.setdefault("additions", 0)
    if added := _ask_for_tokenizer(form_number):
        # New keys close and empty the form, so an old file cannot pass for the next choice.
        st.session_state["additions"] = form_number + 1
        choose_it(added)
        for note in open_tokenizer(added).facts.notes:
            notify(note)
        st.rerun()


def link_to_pages(reference: str, *pages: str, quiet: bool = False) -> None:
    """Show a button for each of `pages`, which opens the tokenizer there."""
    for name in pages:
        key = f"open-{name}-{quiet}-{reference}"
        if st.button(
            name, icon=PAGES[name].icon, key=key, type="tertiary" if quiet else "secondary"
        ):
            go_to(name, tokenizer=reference)


def _ask_for_tokenizer(form_number: int) -> str | None:
    """Draw the Add form, and give the reference if a tokenizer was submitted."""
    with (
        st.popover("Add", icon=":material/add:", key=f"add-{form_number}"),
        st.form(f"add-form-{form_number}", border=False, width=380),
    ):
        source = st.text_input(
            "A name on the Hugging Face Hub" + (", or a path" if paths_allowed() else ""),
            placeholder="Qwen/Qwen3-0.6B",
        ).strip()
        with st.container(horizontal=True):
            revision = st.text_input("Revision", placeholder="main").strip()
            subfolder = st.text_input("Subfolder", placeholder="Optional").strip()
        files = st.file_uploader("Or its files", accept_multiple_files=True)
        name = st.text_input("A name for those files", placeholder="Optional").strip()
        boundaries = st.selectbox("Boundaries, for a .tiktoken file", BOUNDARIES, index=None)
        if st.form_submit_button("Add the tokenizer", type="primary"):
            with errors_shown(), st.spinner("Loading"):
                if bool(files) == bool(source):
                    st.info("Either type where the tokenizer is, or choose its files.")
                elif files:
                    return keep_uploaded_tokenizer(files, name=name, boundaries=boundaries)
                else:
                    return keep_named_tokenizer(source, revision or None, subfolder or None)
    return None


# Renaming and deleting


def rename_and_delete(entry: Entry) -> None:
    """Show an entry's Rename and Delete buttons, each of which opens a dialog."""
    key = f"{entry.folder.parent.name}-{entry.id}"
    if opens_dialog("Rename", f"rename-{key}", icon=":material/edit:", type="tertiary"):
        _rename_dialog(entry)
    if opens_dialog("Delete", f"delete-{key}", icon=":material/delete:", type="tertiary"):
        _delete_dialog(entry)


@st.dialog("Rename", on_dismiss=close_dialog)
def _rename_dialog(entry: Entry) -> None:
    with st.form("rename", border=False):
        name = st.text_input("New name", entry.name)
        if st.form_submit_button("Save", type="primary"):
            with errors_shown():
                Workspace().rename(entry, name)
                close_dialog()
                st.rerun()


@st.dialog("Delete", on_dismiss=close_dialog)
def _delete_dialog(entry: Entry) -> None:
    st.markdown(f"This removes “{as_text(entry.name)}” from the workspace for good.")
    if st.button("Delete for good", type="primary"):
        with errors_shown():
            Workspace().delete(entry)
            forget(entry.id)
            close_dialog()
            st.rerun()


# The code that repeats a click


def show_code(plan: Plan, *, expanded: bool = False) -> None:
    """Show the Python and the command that do what a plan describes."""
    show_snippets(as_python(plan), as_command(plan), expanded=expanded)


def show_snippets(python: str, command: str, *, expanded: bool = False) -> None:
    """Show Python and a command, unless the app is shared: they name the server's files."""
    if paths_allowed():
        with st.expander("The same in Python, or from the shell", expanded, icon=":material/code:"):
            st.code(python, language="python", wrap_lines=True)
            st.code(command, language="bash", wrap_lines=True)


# Plots and tables


def show_plot(figure: Figure, description: str) -> None:
    st.plotly_chart(figure, config=_PLOT_CONFIG, alt=description)


def clicked_in_plot(figure: Figure, description: str, key: str) -> list[Any] | None:
    """Show a plot, and give the custom data of the point that was clicked, if any."""
    # A curve's dense samples would catch every click that is not on a point's very centre.
    figure.update_traces(hoverinfo="skip", hovertemplate=None, selector={"mode": "lines"})
    event = st.plotly_chart(
        figure,
        config=_PLOT_CONFIG,
        alt=description,
        key=key,
        on_select="rerun",
        selection_mode="points",
    )
    for point in event.selection.points:
        if data := point.get("customdata"):
            # Streamlit sends a row of a typed array as a dictionary.
            return list(data.values() if isinstance(data, dict) else data)
    return None


def pick_metric(form: Form, name: str, metrics: Mapping[str, Metric], default: str) -> str:
    """Show a menu of metrics, and give the chosen one's name."""
    titles = {name: metric.title for name, metric in metrics.items()}
    return form.menu(name, "Metric", titles, default, label_visibility="collapsed")


def show_metrics(
    table: pd.DataFrame,
    titles: Mapping[str, str],
    metrics: Mapping[str, Metric],
    marked: str | None = None,
) -> None:
    """Show the columns in `titles`, then the metrics. The row named `marked` is highlighted."""
    metrics = {name: metric for name, metric in metrics.items() if name in table}
    columns = {
        name: st.column_config.Column(title, width=_column_width(table[name]), pinned=at == 0)
        for at, (name, title) in enumerate(titles.items())
    } | {
        name: st.column_config.Column(metric.title, help=as_text(metric.explanation))
        for name, metric in metrics.items()
    }
    # Styled values sort as numbers, and a share that is nearly all is not shown as 100%.
    styled = table.style.format(thousands=",", na_rep="–", precision=0)
    formatters: dict[Any, Any] = {name: metric.show for name, metric in metrics.items()}
    styled = styled.format(formatters, subset=list(metrics))
    styled = styled.apply(lambda row: [_MARKED * (row["name"] == marked)] * len(row), axis=1)
    st.dataframe(
        styled,
        column_order=list(columns),
        column_config=columns,
        hide_index=True,
        placeholder="–",
        row_height=_ROW_HEIGHT,
        height=_ROW_HEIGHT * (min(len(table), _MOST_ROWS) + 1) + 3,
    )


def show_display_table(table: DisplayTable) -> None:
    """Show a table whose cells are formatted already, with its marked row highlighted."""
    import pandas as pd

    styled = pd.DataFrame(table.rows, columns=list(table.header)).style.apply(
        lambda row: [_MARKED * (row.name == table.marked)] * len(row), axis=1
    )
    st.dataframe(
        styled,
        column_config={name: st.column_config.Column(alignment="right") for name in table.header},
        hide_index=True,
        row_height=_ROW_HEIGHT,
        height="content",
    )


def _column_width(column: pd.Series) -> int:
    """Estimate the pixels that a column's longest value needs.

    Streamlit sizes a column by its first rows, which cuts the longer names further down.
    """
    return min(7 * max([8, *(len(str(value)) for value in column)]) + 22, 280)


def with_visible_blanks(texts: pd.Series) -> pd.Series:
    """Put signs in place of blanks and control characters, which a table's cell would swallow."""
    # Spaces are common, and all others rare enough to be replaced one text at a time.
    shown = texts.astype("str").str.replace(" ", with_signs(" "))
    has_others = shown.str.contains(r"[\p{C}\p{Z}]")
    return shown.mask(has_others, shown[has_others].map(with_signs))
