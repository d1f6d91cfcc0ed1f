"""`ChatSplit`: a conversation cut into tokens, and the panel that shows who wrote each."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tokenloom.tokenizer.chat import LIKE_A_CONTROL_TOKEN, encode_rendered, template_of
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.spans import find_pieces
from tokenloom.tokenizer.split import Split, page_count, pages_of, panels_of
from tokenloom.views.html import Drawing, standalone
from tokenloom.views.text import counted, noun
from tokenloom.views.tokens import panel_html

if TYPE_CHECKING:
    from tokenloom.conversations import Messages

_LEGEND = {
    "tl-from-template": "from the template",
    "tl-from-message": "from a message",
    "tl-trained": "trained on",
}


@dataclass(frozen=True, eq=False, repr=False)
class ChatSplit:
    """The result of `Tokenizer.split_chat`."""

    split: Split
    """The rendered conversation, with the ids of `encode_chat`."""
    mask: list[int]
    """For each id, 1 if the assistant says it, and so a model is trained on it."""
    from_template: list[bool]
    """For each id, whether it holds nothing of a message's content."""
    notes: list[str]
    warnings: list[str]

    @property
    def summary(self) -> str:
        """The counts of tokens, in words."""
        return (
            f"{counted(len(self.mask), 'token')}: {sum(self.from_template):,} from the template, "
            f"{sum(self.mask):,} trained on"
        )

    def draw(self, *, whitespace: bool = False, page: int = 1) -> Drawing:
        """Draw the tokens, for a notebook.

        Args:
            whitespace: Mark spaces, tabs and line ends.
            page: The page to draw, counted from 1. A page has about 4,000 characters.
        """
        panel = chat_panel_html(self, whitespace=whitespace, page=page)
        return Drawing(standalone(f'<div class="tl-panels">{panel}</div>', linked=True))

    def to_html(self, *, whitespace: bool = False, page: int = 1) -> str:
        """Draw the tokens as HTML that carries its own style and needs no network.

        Args:
            whitespace: Mark spaces, tabs and line ends.
            page: The page to draw, counted from 1. A page has about 4,000 characters.
        """
        return self.draw(whitespace=whitespace, page=page).to_html()

    def to_dict(self) -> dict[str, Any]:
        """Convert the split to plain values, ready for JSON."""
        return self.split.to_dict() | {
            "mask": self.mask,
            "from_template": self.from_template,
            "caveats": [*self.warnings, *self.notes],
        }

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return f"<ChatSplit of {self.summary}>"


def split_chat(
    tokenizer: TokenizerData, messages: Messages, template: str | None, add_generation_prompt: bool
) -> ChatSplit:
    """Split a conversation. `Tokenizer.split_chat` describes the arguments."""
    chosen = template_of(tokenizer, template, add_generation_prompt)
    [chat] = encode_rendered(tokenizer, chosen.render([messages], find_content=True))
    text, _, trained, content = chat.rendered
    ids = chat.ids.tolist()
    pieces = find_pieces(tokenizer.backend, text, ids, plain=False, keeps_layout=False)
    split = Split(
        tokenizer,
        typed=text,
        text=text,
        ids=ids,
        pieces=pieces,
        domain="text",
        unread={},
        plain=False,
    )

    notes, warnings = [], []
    if not chosen.marks_generation:
        notes.append(
            "The template has no {% generation %} block, so each of the assistant's turns is "
            "taken to run through the next control token."
        )
    said = "\n".join(text[start:end] for start, end in content)
    if spelled := [token for token in chosen.control_tokens if token in said]:
        notes.append(f"A message spells {', '.join(spelled)}, which is read as ordinary text.")
    used = dict.fromkeys(LIKE_A_CONTROL_TOKEN.findall(chosen.source))
    if lacking := [each for each in used if each in text and each not in chosen.control_tokens]:
        warnings.append(
            f"{tokenizer.name} has no control token {', '.join(lacking)}, so a message could "
            "spell the same ids and forge a turn."
        )
    in_content = chat.touching(span for span in content if span[0] < span[1])
    return ChatSplit(
        split, chat.touching(trained).tolist(), (in_content == 0).tolist(), notes, warnings
    )


def chat_panel_html(chat: ChatSplit, *, whitespace: bool, page: int = 1) -> str:
    """Draw a conversation as one panel, without the style that `ChatSplit.draw` adds."""
    split = chat.split
    [panel] = panels_of([split], colour="token", whitespace=whitespace, page=page)
    earlier = (each for number in range(1, page) for each in pages_of([split], number))
    at = sum(len(piece.ids) for each in earlier for piece in each.pieces)
    special, chips = split.tokenizer.special_ids, []
    for chip in panel.chips:
        own, at = slice(at, at + len(chip.ids)), at + len(chip.ids)
        tone = "tl-from-template" if all(chat.from_template[own]) else "tl-from-message"
        tone += " tl-trained" * any(chat.mask[own])
        tone += " tl-control" * (not special.isdisjoint(chip.ids))
        chips.append(chip._replace(tone=tone))
    total, of_template = len(chat.mask), sum(chat.from_template)
    counts = {
        noun(total, "token"): total,
        "from the template": of_template,
        "from the messages": total - of_template,
        "trained on": sum(chat.mask),
    }
    # Of a plain split's notes, only the first, on paging, holds for a conversation.
    paging = panel.notes[:1] if page_count(split) > 1 else []
    return panel_html(
        replace(
            panel,
            counts=counts,
            chips=chips,
            legend=_LEGEND,
            notes=[*paging, *split.changes, *chat.notes],
            warnings=[*chat.warnings, *panel.warnings],
        )
    )
