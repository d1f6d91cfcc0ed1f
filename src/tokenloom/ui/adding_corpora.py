"""Bringing in a corpus: uploads or a path, and how to read them."""

import os
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokenloom.domains import DOMAINS
from tokenloom.domains.assembly import ARCHITECTURES
from tokenloom.errors import TokenloomError
from tokenloom.ui.jobs import is_busy, start_job
from tokenloom.ui.messages import errors_shown
from tokenloom.ui.serving import paths_allowed
from tokenloom.workspace import Workspace
from tokenloom.workspace.plans import Plan, Source

_KINDS = "Binaries, listings, LODA programs, text, CSV, JSON, Parquet, or archives of those."


def add_uploads(*, folder: bool) -> None:
    files = st.file_uploader(
        _KINDS, accept_multiple_files="directory" if folder else True, key=f"uploads-{folder}"
    )
    options = _reading_options()
    if _read_clicked(ready=bool(files)):
        with errors_shown():
            start_job(_keep(files, options, folder=folder))


def add_path() -> None:
    typed = st.text_input(
        "A file, folder or glob on this machine", placeholder="~/firmware/*.so", help=_KINDS
    )
    options = _reading_options()
    # The text is sent along with the click, so the button cannot wait for it.
    if _read_clicked(ready=True):
        with errors_shown():
            path = path_from(typed)
            start_job(Plan("read", path.name or str(path), Source([str(path)], options)))


def path_from(typed: str) -> Path:
    """A path as it was typed or pasted: file managers put quotes round it."""
    if not paths_allowed():
        raise TokenloomError("This app is shared, so it opens no paths. Upload the files instead.")
    if not (path := typed.strip().strip('"')):
        raise TokenloomError("Type a path first.")
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises on ~nobody)


def _keep(files: list[UploadedFile], options: dict[str, Any], *, folder: bool) -> Plan:
    name = files[0].name.split("/")[0]
    if len(files) > 1 and not folder:
        name += f" and {len(files) - 1:,} more"
    upload, paths = Workspace().add_upload(name, ((file.name, file.getvalue()) for file in files))
    if folder:
        # In a folder, what cannot be read is left out. A file that was chosen outright is an error.
        paths = [Path(os.path.commonpath([path.parent for path in paths]))]
    return Plan("read", name, Source([str(path) for path in paths], options, upload=upload.id))


def _read_clicked(*, ready: bool) -> bool:
    return st.button("Read", type="primary", disabled=not ready or is_busy("read"))


def _reading_options() -> dict[str, Any]:
    """The keywords of `read_corpus` that the user has set."""
    with st.expander("Reading options", icon=":material/tune:"), st.grid(3, min_column_width=160):
        options = {
            "column": st.text_input(
                "Column", placeholder="Found if only one fits", help="A table's column of text."
            ),
            "group_column": st.text_input(
                "Group column",
                placeholder="Each file is a group",
                help="The column that names each document's group, such as a binary or language.",
            ),
            "encoding": st.text_input(
                "Encoding", placeholder="utf-8", help="Such as windows-1252."
            ),
            "domain": st.selectbox("Domain", DOMAINS, index=None, placeholder="Recognised"),
            "architecture": st.selectbox(
                "Architecture",
                ARCHITECTURES,
                index=None,
                placeholder="Recognised",
                help="For listings that do not state theirs.",
            ),
        }
        with st.container(gap=None):
            switches = {
                "lines": st.checkbox("Lines", help="Each line of a text file is a document."),
                "mask_addresses": st.checkbox("Mask addresses", help="Write addresses as ADDR."),
                "deduplicate": st.checkbox("Deduplicate", help="Keep one of identical documents."),
            }
    return {keyword: value for keyword, value in (options | switches).items() if value}
