"""All that the browser needs to draw a desk, as plain values and HTML."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Split, Tokenizer
from tokenloom.tokenizer.drawing import token_html
from tokenloom.tokenizer.drawing_pages import page_count
from tokenloom.tokenizer.drawing_panels import panels_of
from tokenloom.ui.explore.choosing import MOST_TOKENIZERS, Options
from tokenloom.ui.explore.decoding import decoded_html
from tokenloom.ui.explore.desk import Desk
from tokenloom.views.cards import card_html, notes_html
from tokenloom.views.tokens import panel_html

MOST_CHARACTERS = 4_000_000
_MOST_DETAILS = 32


def scene_of(
    desk: Desk, tokenizers: Mapping[str, Tokenizer], domain: str, options: Options
) -> dict[str, Any]:
    resized = {name: _resized(whole, desk.sizes.get(name)) for name, whole in tokenizers.items()}
    columns = {name: _column(name, tokenizers[name], resized[name]) for name in tokenizers}
    splits = {}
    for name, column in columns.items():
        try:
            _refuse_too_much(desk.ids if desk.decoding else desk.text)
            if desk.decoding:
                column["html"] = decoded_html(resized[name], desk.ids, domain, options.whitespace)
                continue
            splits[name] = _split(resized[name], desk.text, domain, options.plain)
            column["ids"] = splits[name].ids
            column["steps"] = _split(tokenizers[name], desk.text, domain, options.plain).steps
        except TokenloomError as error:
            column["html"] = card_html(resized[name].name, notes_html([str(error)], warning=True))
    pages = page_count(next(iter(splits.values()))) if splits else 1
    page = max(1, min(desk.page, pages))
    panels = panels_of(
        list(splits.values()), colour=options.colour, whitespace=options.whitespace, page=page
    )
    for name, panel in zip(splits, panels, strict=True):
        columns[name]["html"] = panel_html(panel)
    return {
        "desk": vars(desk) | {"page": page},
        "isCode": domain_named(domain).is_code,
        "pages": pages,
        "columns": list(columns.values()),
        "details": _details(desk, resized),
    }


def _column(reference: str, whole: Tokenizer, resized: Tokenizer) -> dict[str, Any]:
    sizes = whole.resizable_range
    return {
        "reference": reference,
        "size": resized.vocab_size,
        "limits": (sizes[0], sizes[-1]) if sizes else None,
        "steps": [],
        "ids": [],
    }


def _details(desk: Desk, tokenizers: Mapping[str, Tokenizer]) -> str:
    if not desk.chosen or desk.chosen[0] not in tokenizers:
        return ""
    tokenizer = tokenizers[desk.chosen[0]]
    ids = [token for token in dict.fromkeys(desk.chosen[1]) if token < tokenizer.vocab_size]
    return "".join(token_html(tokenizer, token) for token in ids[:_MOST_DETAILS])


def _refuse_too_much(typed: str) -> None:
    if len(typed) > MOST_CHARACTERS:
        raise TokenloomError(
            f"This is {len(typed):,} characters, and Explore takes up to {MOST_CHARACTERS:,}. "
            "Paste less, or measure the whole file on the Compare page."
        )


@lru_cache(maxsize=2 * MOST_TOKENIZERS)
def _resized(whole: Tokenizer, size: int | None) -> Tokenizer:
    """A link can ask for any size, and gets the nearest that there is."""
    sizes = whole.resizable_range
    return whole.resize(max(sizes[0], min(size, sizes[-1]))) if sizes and size else whole


# Turning a page or choosing a token must not split a long text again.
@lru_cache(maxsize=2 * MOST_TOKENIZERS)
def _split(tokenizer: Tokenizer, text: str, domain: str, plain: bool) -> Split:
    return tokenizer.split(text, domain=domain, plain=plain)
