"""The row above an experiment: which one is open, and what can be done with it."""

import streamlit as st

from tokenloom.experiments import load_experiment
from tokenloom.ui.adding_corpora import path_from
from tokenloom.ui.comparison_form import start_afresh, start_from
from tokenloom.ui.messages import errors_shown, show_warning
from tokenloom.ui.opening import open_experiment, problem_with
from tokenloom.ui.places import choose
from tokenloom.ui.saved import rename_and_delete
from tokenloom.ui.serving import paths_allowed
from tokenloom.workspace import Entry, Workspace


def saved_experiments() -> list[Entry]:
    """Those that open. The others are named, and left as they are."""
    entries = Workspace().experiments.entries()
    problems = {entry.id: problem for entry in entries if (problem := problem_with(entry))}
    with st.container():
        for problem in problems.values():
            show_warning(problem)
    return [entry for entry in entries if entry.id not in problems]


def pick_experiment(entries: list[Entry]) -> Entry:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        id = choose("Experiment", {entry.id: entry.name for entry in entries}, "experiment")
        entry = next(entry for entry in entries if entry.id == id)
        st.button(
            "Repeat",
            icon=":material/replay:",
            type="tertiary",
            on_click=start_from,
            args=(entry, open_experiment(entry)),
        )
        rename_and_delete(entry)
        offer_to_import()
        st.button("New comparison", icon=":material/add:", on_click=start_afresh)
    return entry


def offer_to_import() -> None:
    if paths_allowed() and st.button("Open a folder", icon=":material/folder:", type="tertiary"):
        _import()


@st.dialog("Open an experiment's folder")
def _import() -> None:
    with st.form("import", border=False):
        typed = st.text_input("A folder that was saved from the shell or a notebook")
        st.caption("It is copied into the workspace, and the original is left as it is.")
        if st.form_submit_button("Open", type="primary"):
            with errors_shown():
                entry = Workspace().add_experiment(load_experiment(path_from(typed)))
                st.query_params.from_dict({"experiment": entry.id})
                st.rerun()
