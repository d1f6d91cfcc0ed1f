"""Bringing in a new corpus: the upload or path, a table's columns, and the reading options."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from tokenloom.corpus import GROUPINGS, first_rows
from tokenloom.domains import DOMAINS
from tokenloom.domains.domain import DomainOption, is_set
from tokenloom.errors import TokenloomError, control_label
from tokenloom.ui.fields import Form, without_empty
from tokenloom.ui.jobs import failed_upload, is_busy, start_job
from tokenloom.ui.messages import paths_allowed, show_caption
from tokenloom.workspace import Workspace
from tokenloom.workspace.plans import Plan, Source

_KINDS_OF_FILE = "Binaries, listings, LODA programs, text, tables, or archives of those."
_CELL_CHARACTERS = 200
_COLUMN_WIDTH = 140


def offer_upload(*, folder: bool) -> None:
    """Show the uploader, and start a job that reads the files when Read is clicked."""
    files = st.file_uploader(
        _KINDS_OF_FILE,
        accept_multiple_files="directory" if folder else True,
        key=f"uploads-{folder}",
    )
    # The uploader is empty after a reload, but files that could not be read are still here.
    earlier = None if files else failed_upload()
    if earlier:
        show_caption(f"Choose new files, or read {earlier.name} again with other options.")
    form = Form().part("reading")
    options = _pick_options(form, earlier.corpus.paths if earlier else list(map(_opened, files)))
    if _read_clicked(form, ready=bool(files or earlier)):
        plan = earlier or _save_uploads(files, folder=folder)
        start_job(replace(plan, corpus=replace(plan.corpus, options=options)))


def offer_path() -> None:
    """Show the box for a path, and start a job that reads it when Read is clicked."""
    form = Form().part("reading")
    typed = form.text(
        "path",
        "A file, folder or glob on this machine",
        placeholder="~/firmware/*.so",
        help=_KINDS_OF_FILE,
    )
    options = _pick_options(form, [str(path_from(typed))] if typed.strip('"') else [])
    # The typed text arrives only with the click, so the button cannot be disabled until then.
    if _read_clicked(form, ready=True):
        path = path_from(typed)
        start_job(Plan("read", path.name or str(path), Source([str(path)], options)))


def path_from(typed: str) -> Path:
    """Turn typed text into an absolute path, without the quotes that file managers add.

    A shared app refuses every path.
    """
    if not paths_allowed():
        raise TokenloomError("This app is shared, so it opens no paths. Upload the files instead.")
    if not (path := typed.strip().strip('"')):
        raise TokenloomError("Type a path first.")
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises on ~nobody)


def _opened(file: UploadedFile) -> BinaryIO:
    """Open an upload from its start. Its bytes are shared, and not copied."""
    opened = io.BytesIO(file.getvalue())
    opened.name = file.name
    return opened


def _save_uploads(files: list[UploadedFile], *, folder: bool) -> Plan:
    """Save uploaded files in the workspace, and give the plan that reads them."""
    name = files[0].name.split("/")[0]
    if len(files) > 1 and not folder:
        name += f" and {len(files) - 1:,} more"
    upload, paths = Workspace().add_upload(name, ((file.name, file.getvalue()) for file in files))
    if folder:
        # Read the folder: an unreadable file in it is left out, but one that is named is an error.
        paths = [Path(os.path.commonpath([path.parent for path in paths]))]
    return Plan("read", name, Source([str(path) for path in paths], upload=upload.id))


def _read_clicked(form: Form, *, ready: bool) -> bool:
    is_clicked = st.button(
        "Read", type="primary", disabled=not ready or is_busy("read"), key="read"
    )
    form.check()
    return is_clicked


# The options


def _pick_options(form: Form, sources: Sequence[str | BinaryIO]) -> dict[str, Any]:
    """Show the reading options, and give the keywords of `read_corpus` that the user has set."""
    columns = _pick_columns(form, sources) if sources else {}
    of_domains = [option for domain in DOMAINS.values() for option in domain.options]
    names = [
        "encoding",
        "group_by",
        "domain",
        "lines",
        "deduplicate",
        *(each.keyword for each in of_domains),
    ]
    with form.panel("Reading options", *names):
        with st.grid(3, min_column_width=160):
            options: dict[str, object] = {
                "encoding": form.text(
                    "encoding", "Encoding", placeholder="utf-8", help="Such as windows-1252."
                ),
                "group_by": form.menu(
                    "group_by",
                    "Group by",
                    {"": "file"} | {name: name for name in GROUPINGS if name != "file"},
                    help="What makes a group: each file, top folder or file ending.",
                ),
                "domain": form.menu("domain", "Domain", _or_recognised(list(DOMAINS))),
                **{each.keyword: _pick_option(form, each) for each in of_domains if each.choices},
            }
        with st.container(horizontal=True, vertical_alignment="bottom"):
            options |= {
                "lines": form.switch("lines", "Lines", help="Each line of text is a document."),
                "deduplicate": form.switch(
                    "deduplicate", "Deduplicate", help="Keep one of identical documents."
                ),
                **{o.keyword: _pick_option(form, o) for o in of_domains if not o.choices},
            }
    return columns | {key: value for key, value in options.items() if is_set(value) and value != ""}


def _pick_option(form: Form, option: DomainOption) -> object:
    label = control_label(option.keyword)
    if option.minimum is not None:
        allowed = range(option.minimum, 2**53)
        look: dict[str, Any] = {"placeholder": "Such as 255", "help": option.help, "width": 140}
        return form.count(option.keyword, label, allowed, required=False, **look)
    if not option.choices:
        return form.switch(option.keyword, label, help=option.help)
    return form.menu(option.keyword, label, _or_recognised(option.choices), help=option.help)


def _or_recognised(names: Sequence[str]) -> dict[str, str]:
    return {"": "Recognised"} | {name: name for name in names}


def _pick_columns(form: Form, sources: Sequence[str | BinaryIO]) -> dict[str, Any]:
    """If the sources hold a table, show its first rows and ask which columns to read."""
    encoding, header = form.get("encoding", "").strip() or None, form.get("header", True)
    table = None
    # Reading will meet the same problem, and report it.
    with suppress(TokenloomError):
        table = first_rows(sources, encoding=encoding, header=header)
    if table is None:
        return {}
    width = max(map(len, table.rows), default=0)
    cells = [
        [cell[:_CELL_CHARACTERS] for cell in row] + [""] * (width - len(row)) for row in table.rows
    ]
    show_caption(f"The first rows of {table.name}:")
    numbers = [str(number + 1) for number in range(width)]
    st.dataframe(
        pl.DataFrame(cells, numbers, orient="row"),
        column_config=dict.fromkeys(numbers, st.column_config.Column(width=_COLUMN_WIDTH)),
        row_height=28,
    )
    columns = {name: name for name in table.columns if name}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = form.menu(
            "column", "Column", {"": "The usual one"} | columns, help="The column of text."
        )
        group = form.menu(
            "group_column",
            "Group column",
            {"": "The usual one, or the file"} | columns,
            help="The column that names each document's group, such as a binary or language.",
        )
        form.switch("header", "Header", True, help="Switch it off if no row names the columns.")
    return without_empty(column=text, group_column=group) | ({} if header else {"header": False})
