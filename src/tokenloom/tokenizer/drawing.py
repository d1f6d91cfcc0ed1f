"""How a tokenizer draws itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokenloom.views.cards import card

if TYPE_CHECKING:
    from tokenloom.tokenizer import Tokenizer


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
