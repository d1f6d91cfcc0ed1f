"""The live part of Explore: the editor, a column for each tokenizer, and the chosen token.

It is a component of our own, as Streamlit's text area and slider report only when they are let go.
This file is the server's half: it answers each change of the state with HTML for `viewer.js`.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import streamlit as st

from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError, as_control, worded
from tokenloom.tokenizer import Split, Tokenizer
from tokenloom.tokenizer.drawing import token_html
from tokenloom.tokenizer.ids import parse_ids
from tokenloom.tokenizer.split import page_count, panels_of
from tokenloom.ui.explore.controls import MOST_TOKENIZERS, DisplayOptions, sizes_in_url, write_sizes
from tokenloom.ui.explore.state import ExploreState, current_state, put_state, update_state
from tokenloom.views.html import asset, card_html, notes_html, text_html, totals_html
from tokenloom.views.tokens import panel_html

MOST_CHARACTERS = 4_000_000
_MOST_DETAILS = 32
"""The most tokens whose details are shown at once."""
_KEY = "explore-viewer"


def show_tokens(tokenizers: Mapping[str, Tokenizer], domain: str, options: DisplayOptions) -> None:
    """Show the viewer, with the vocabulary sizes that the URL asks for."""
    sizes = sizes_in_url()
    if sizes != current_state().sizes and not current_state().dragging:
        update_state(sizes=sizes)
    _mount_viewer(tokenizers, domain, options)


@st.fragment
def _mount_viewer(
    tokenizers: Mapping[str, Tokenizer], domain: str, options: DisplayOptions
) -> None:
    """Mount the component. As a fragment, only this reruns on a keystroke or a slider's move."""

    def accept_change() -> None:
        state = ExploreState(**st.session_state[_KEY]["state"])
        if state.edition == current_state().edition:
            put_state(state)
            if not state.dragging:
                write_sizes(list(tokenizers), state.sizes)

    mount = st.components.v2.component(
        "tokenloom_viewer",
        html=_component_file("viewer.html"),
        css=asset("cards.css") + asset("tokens.css") + _component_file("viewer.css"),
        js=asset("tokens.js")
        + "".join(map(_component_file, ("redraw.js", "slider.js", "viewer.js"))),
    )
    payload = render_payload(current_state(), tokenizers, domain, options)
    # Given a bare dict, Streamlit imports pandas to look for tables in it.
    mount(key=_KEY, data=[payload], on_state_change=accept_change)


@cache
def _component_file(name: str) -> str:
    """Read one of the component's files, which lie beside this one."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


# What the browser draws


def render_payload(
    state: ExploreState, tokenizers: Mapping[str, Tokenizer], domain: str, options: DisplayOptions
) -> dict[str, Any]:
    """Split or decode the editor's contents, and give everything that the browser draws."""
    resized = {name: _resized(full, state.sizes.get(name)) for name, full in tokenizers.items()}
    columns = {name: _column(name, tokenizers[name], resized[name]) for name in tokenizers}
    splits = {}
    for name, column in columns.items():
        try:
            _refuse_too_long(state.ids if state.decoding else state.text)
            if state.decoding:
                column["html"] = decoded_html(resized[name], state.ids, domain, options.whitespace)
                continue
            splits[name] = _split(resized[name], state.text, domain, options.plain)
            column["ids"] = splits[name].ids
            column["steps"] = _split(tokenizers[name], state.text, domain, options.plain).steps
        except TokenloomError as error:
            column["html"] = card_html(
                resized[name].name, notes_html([worded(error, as_control)], warning=True)
            )
    pages = page_count(next(iter(splits.values()))) if splits else 1
    page = max(1, min(state.page, pages))
    panels = panels_of(
        list(splits.values()), colour=options.colour, whitespace=options.whitespace, page=page
    )
    for name, panel in zip(splits, panels, strict=True):
        columns[name]["html"] = panel_html(panel)
    return {
        "state": vars(state) | {"page": page},
        "isCode": domain_named(domain).line_per_unit,
        "pages": pages,
        "columns": list(columns.values()),
        "details": _details_html(state, resized),
    }


def _column(reference: str, full: Tokenizer, resized: Tokenizer) -> dict[str, Any]:
    """Start a tokenizer's part of the payload, with its size and the limits of its slider."""
    sizes = full.resizable_range
    return {
        "reference": reference,
        "size": resized.vocab_size,
        "limits": (sizes[0], sizes[-1]) if sizes else None,
        "steps": [],
        "ids": [],
    }


def _details_html(state: ExploreState, tokenizers: Mapping[str, Tokenizer]) -> str:
    """Draw the details of the chosen tokens that exist at the current size."""
    if not state.chosen or state.chosen[0] not in tokenizers:
        return ""
    tokenizer = tokenizers[state.chosen[0]]
    ids = [token for token in dict.fromkeys(state.chosen[1]) if token < tokenizer.vocab_size]
    return "".join(token_html(tokenizer, token) for token in ids[:_MOST_DETAILS])


def _refuse_too_long(typed: str) -> None:
    if len(typed) > MOST_CHARACTERS:
        raise TokenloomError(
            f"This is {len(typed):,} characters, and Explore takes up to {MOST_CHARACTERS:,}. "
            "Paste less, or measure the whole file on the Compare page."
        )


@lru_cache(maxsize=2 * MOST_TOKENIZERS)
def _resized(full: Tokenizer, size: int | None) -> Tokenizer:
    """Resize a tokenizer to the nearest size that it has, since a link can ask for any."""
    sizes = full.resizable_range
    return full.resize(max(sizes[0], min(size, sizes[-1]))) if sizes and size else full


# Turning a page or choosing a token must not split a long text again.
@lru_cache(maxsize=2 * MOST_TOKENIZERS)
def _split(tokenizer: Tokenizer, text: str, domain: str, plain: bool) -> Split:
    return tokenizer.split(text, domain=domain, plain=plain)


def decoded_html(tokenizer: Tokenizer, typed: str, domain: str, whitespace: bool) -> str:
    """Decode typed ids and draw the text. For LODA, say which programs are valid."""
    samples = parse_ids(typed)
    body = totals_html({"samples": len(samples), "tokens": sum(map(len, samples))})
    if domain_named(domain).format_program and domain_named(tokenizer.domain).accepts(domain):
        # Imported late, as it brings pyarrow with it.
        from tokenloom.datasets import decode_programs

        valid, rejected = decode_programs(tokenizer, samples)
        blocks = [("A valid program:", False, program) for program in valid]
        blocks += [(f"Not a valid program: {bad.reason}", True, bad.text) for bad in rejected]
        shown = "".join(
            notes_html([verdict], warning=is_bad) + _decoded_block_html(program, whitespace)
            for verdict, is_bad, program in blocks
        )
    else:
        texts = (tokenizer.form.from_form(tokenizer.decode(ids)) for ids in samples)
        shown = "".join(_decoded_block_html(text, whitespace) for text in texts)
    empty = '<p class="tl-empty">Paste ids to see the text that they stand for.</p>'
    body += f'<div class="tl-text">{shown}</div>' if shown else empty
    return card_html(tokenizer.name, body, kind=f"{tokenizer.vocab_size:,} entries")


def _decoded_block_html(text: str, whitespace: bool) -> str:
    return f'<div class="tl-decoded">{text_html(text, whitespace=whitespace)}</div>'
