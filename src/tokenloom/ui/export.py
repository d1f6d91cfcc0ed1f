"""The parts of the Export page: choosing a format and size, and downloading a verified zip."""

import io
import zipfile
from functools import lru_cache
from typing import NamedTuple

import streamlit as st

from tokenloom.atomic import temporary_folder
from tokenloom.corpus import Corpus
from tokenloom.tokenizer import FORMATS, Tokenizer
from tokenloom.tokenizer.formats import formats_for
from tokenloom.ui.downloads import offer_download
from tokenloom.ui.fields import Form
from tokenloom.ui.loaders import documents_for, open_tokenizer, source_of
from tokenloom.ui.messages import as_text, show_caption, show_warning
from tokenloom.ui.widgets import show_snippets
from tokenloom.workspace.as_code import export_as_command, export_as_python


class Packed(NamedTuple):
    """A verified export, ready to download."""

    archive: bytes
    files: tuple[str, ...]
    card: str
    """The tokenizer's card, in Markdown."""
    verified: str
    """A sentence on how the files were verified."""


def pick_size(form: Form, tokenizer: Tokenizer) -> int | None:
    """Ask for a smaller size, if the tokenizer can be resized. `None` means the full size."""
    if not (sizes := tokenizer.resizable_range):
        return None
    return form.count(
        "size",
        "Cut down to",
        sizes,
        required=False,
        placeholder=f"All {tokenizer.vocab_size:,} entries",
        help="Keeps the first merges, as if training had stopped there.",
    )


def pick_format(tokenizer: Tokenizer) -> str:
    """Show every format, with the reason beside any that cannot hold this tokenizer."""
    refusals = {name: format.refusal(tokenizer) for name, format in FORMATS.items()}
    captions = [
        f"**Not for this tokenizer.** {as_text(reason)}" if reason else as_text(format.summary)
        for format, reason in zip(FORMATS.values(), refusals.values(), strict=True)
    ]
    return Form().radio("format", "Format", list(FORMATS), captions=captions)


def show_export_code(reference: str, size: int | None, format: str) -> None:
    source = source_of(reference)
    show_snippets(export_as_python(source, size, format), export_as_command(source, size, format))


def offer_export(reference: str, size: int | None, format: str) -> None:
    """Export and verify the tokenizer, then show the download button and its card."""
    tokenizer = open_tokenizer(reference)
    if reason := FORMATS[format].refusal(tokenizer):
        usable = ", ".join(formats_for(tokenizer))
        show_warning(f"{reason} Formats that can hold this tokenizer: {usable}.")
        return
    corpus, phrase = documents_for(reference)
    with st.spinner("Writing the files, and loading them back"):
        packed = _pack(tokenizer, corpus, size, format)
    name = f"{tokenizer.resize(size).name if size else tokenizer.name}-{format}"
    with st.container(key="verified"):
        st.markdown(f":green[:material/verified:] **Verified.** {as_text(packed.verified)}")
        with st.container(horizontal=True, vertical_alignment="center"):
            offer_download("Download the zip", name, ".zip", lambda: packed.archive, type="primary")
            show_caption(", ".join(packed.files))
    show_caption(f"It was tried on {phrase}. The export holds tokens, but no documents.")
    with st.container(border=True, key="card"):
        # The card opens with the tokenizer's name, which the page has already given.
        st.markdown(packed.card.partition("\n")[2])


@lru_cache(maxsize=4)
def _pack(tokenizer: Tokenizer, corpus: Corpus, size: int | None, format: str) -> Packed:
    """Export into a temporary folder, verify on `corpus`, and zip the files."""
    archive = io.BytesIO()
    with temporary_folder() as scratch, zipfile.ZipFile(archive, "w") as zipped:
        resized = tokenizer.resize(size) if size else tokenizer
        export = resized.export(scratch / "export", format=format, verify_on=corpus.texts())
        for name in export.files:
            # A ZipInfo has a fixed date, so the same tokenizer gives the same archive.
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            zipped.writestr(member, (export.folder / name).read_bytes(), zipfile.ZIP_DEFLATED)
    return Packed(archive.getvalue(), export.files, export.card, export.verified)
