"""How a tokenizer, and any one of its tokens, is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokenloom.tokenizer.wrong_input import checked_ids
from tokenloom.views.cards import card, card_html, fields_html
from tokenloom.views.markup import Drawing, standalone
from tokenloom.views.merge_tree import Node, tree_html

if TYPE_CHECKING:
    from tokenloom.tokenizer import Tokenizer

_DEEPEST_TREE = 40


def tokenizer_html(tokenizer: Tokenizer) -> str:
    facts = tokenizer.facts
    shown = {
        "entries": tokenizer.vocab_size,
        "algorithm": facts.algorithm,
        "domain": facts.domain,
        "boundaries": facts.boundaries,
        "form": facts.form,
    }
    known = {label: value for label, value in shown.items() if value}
    return card(tokenizer.name, known, kind="Tokenizer", notes=facts.notes)


def draw_token(tokenizer: Tokenizer, token_id: int) -> Drawing:
    """For a notebook: a token's bytes, stored form and count, and the merges that built it."""
    return Drawing(standalone(token_html(tokenizer, token_id)))


def token_html(tokenizer: Tokenizer, token_id: int) -> str:
    checked_ids([token_id], tokenizer.name, tokenizer.vocab_size)
    token, counts = tokenizer.tokens[token_id], tokenizer.facts.token_counts
    fields = {"bytes": token.bytes.hex(" "), "stored form": token.stored}
    if counts:
        fields["training count"] = f"{counts[token_id]:,}"
    body = tree_html(_node(tokenizer, token_id, _DEEPEST_TREE)) + fields_html(fields)
    return card_html(f"Token {token_id}", body, kind=token.kind)


def _node(tokenizer: Tokenizer, token_id: int, depth: int) -> Node:
    parts = tokenizer.merges.get(token_id, ()) if depth else ()
    nodes = tuple(_node(tokenizer, part, depth - 1) for part in parts)
    return Node(token_id, tokenizer.tokens[token_id].text, nodes)
