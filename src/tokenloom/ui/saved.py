"""What can be done with anything in the workspace: rename it, delete it, see it as code."""

import streamlit as st

from tokenloom.ui.messages import as_text, errors_shown
from tokenloom.ui.serving import paths_allowed
from tokenloom.workspace import Entry, Workspace
from tokenloom.workspace.plans import Plan
from tokenloom.workspace.repeating import as_command, as_python


def rename_and_delete(entry: Entry) -> None:
    """Two buttons, each of which asks before it acts."""
    key = f"{entry.folder.parent.name}-{entry.id}"
    if st.button("Rename", icon=":material/edit:", key=f"rename-{key}", type="tertiary"):
        _rename(entry)
    if st.button("Delete", icon=":material/delete:", key=f"delete-{key}", type="tertiary"):
        _delete(entry)


@st.dialog("Rename")
def _rename(entry: Entry) -> None:
    with st.form("rename", border=False):
        name = st.text_input("New name", entry.name)
        if st.form_submit_button("Save", type="primary"):
            with errors_shown():
                Workspace().rename(entry, name)
                st.rerun()


@st.dialog("Delete")
def _delete(entry: Entry) -> None:
    st.markdown(f"This removes “{as_text(entry.name)}” from the workspace for good.")
    if st.button("Delete for good", type="primary"):
        with errors_shown():
            Workspace().delete(entry)
            for kind in ("corpus", "experiment", "tokenizer"):
                if entry.id in st.query_params.get(kind, ""):
                    del st.query_params[kind]
            st.rerun()


def show_code(plan: Plan, *, expanded: bool = False) -> None:
    show_snippets(as_python(plan), as_command(plan), expanded=expanded)


def show_snippets(python: str, command: str, *, expanded: bool = False) -> None:
    """They name the server's files, so visitors to a shared app are not shown them."""
    if paths_allowed():
        with st.expander("The same in Python, or from the shell", expanded, icon=":material/code:"):
            st.code(python, language="python", wrap_lines=True)
            st.code(command, language="bash", wrap_lines=True)
