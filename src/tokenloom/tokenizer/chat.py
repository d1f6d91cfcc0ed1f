"""Encoding conversations: the ids of the rendered text, and which of them the assistant says.

The text is encoded whole, as transformers encodes it. If a message spells a control token, the
text between the template's own control tokens is encoded part by part instead, as plain text.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenloom.errors import Option, TokenloomError
from tokenloom.tokenizer.backends import Backend
from tokenloom.tokenizer.config import (
    CHAT_TEMPLATES,
    WITH_START_TOKEN,
    Config,
    role_tokens,
    template_source,
)
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.ids import Encoded, Ids
from tokenloom.tokenizer.spans import token_spans

if TYPE_CHECKING:
    from tokenloom.conversations import ChatTemplate, Messages, Rendered, Span

Mask = NDArray[np.uint8]

LIKE_A_CONTROL_TOKEN = re.compile(
    r"<\|[\w.:/-]+\|>|</?s>|<[be]os>|<(?:start|end)_of_\w+>|\[/?INST\]"
)
"""The usual spellings of control tokens in chat templates."""


class EncodedChat(NamedTuple):
    """A rendered conversation, its ids, and the characters at which each token starts and ends."""

    rendered: Rendered
    ids: Ids
    starts: Ids
    ends: Ids

    def touching(self, spans: Iterable[Span]) -> Mask:
        """Flag the tokens that hold any character of the spans."""
        mask = np.zeros(len(self.ids), np.uint8)
        for start, end in spans:
            mask[self.ends.searchsorted(start, "right") : self.starts.searchsorted(end)] = 1
        return mask


def encode_chats(
    tokenizer: TokenizerData,
    conversations: Iterable[Messages],
    template: str | None,
    add_generation_prompt: bool,
) -> tuple[Encoded, Mask]:
    """Encode conversations. `Tokenizer.encode_chat` describes the arguments."""
    rendered = template_of(tokenizer, template, add_generation_prompt).render(conversations)
    ids, masks = [], [np.empty(0, np.uint8)]
    for chat in encode_rendered(tokenizer, rendered):
        ids.append(chat.ids)
        masks.append(chat.touching(chat.rendered.trained))
    return Encoded(ids), np.concatenate(masks)


def template_of(
    tokenizer: TokenizerData, asked: str | None, add_generation_prompt: bool
) -> ChatTemplate:
    """Give the template that was asked for, or else the tokenizer's own."""
    source = tokenizer.chat_template if asked is None else template_source(asked)
    if source is None:
        raise TokenloomError(
            "has no chat template. Train it with ",
            Option("chat", "chatml"),
            ", or give a ",
            Option("template"),
            ".",
            place=tokenizer.name,
        )
    return template_for(source, _control_ids(tokenizer), tokenizer.config, add_generation_prompt)


def template_for(
    source: str, control: Collection[str], config: Config, add_generation_prompt: bool = False
) -> ChatTemplate:
    """Make a template for a tokenizer with these control tokens and this config."""
    # Imported here, so that encoding plain text does not wait for Jinja.
    from tokenloom.conversations import ChatTemplate

    is_ours = source.removeprefix(WITH_START_TOKEN) in CHAT_TEMPLATES.values()
    roles = role_tokens(control, config)
    return ChatTemplate(source, tuple(control), roles, add_generation_prompt, is_trusted=is_ours)


def encode_rendered(tokenizer: TokenizerData, rendered: list[Rendered]) -> Iterator[EncodedChat]:
    """Encode rendered conversations, with no control token but those that the template wrote."""
    backend, control = tokenizer.backend, _control_ids(tokenizer)
    unknown_id = backend.unknown_id
    unknown = None if unknown_id is None else backend.token(unknown_id).stored
    is_control = np.zeros(backend.size, np.bool_)
    # Ordinary text can give the unknown token, so only its spelling shows that it was written.
    is_control[[id for id in control.values() if id != unknown_id]] = True
    texts = [each.text for each in rendered]
    # One text does not repay compiling a resized tokenizer, as a batch does.
    is_single = len(texts) == 1
    batch = [_encode(backend, texts[0], False)] if is_single else backend.encode_batch(texts, False)
    token_bytes = _TokenBytes(backend)
    for each, ids in zip(rendered, batch, strict=True):
        written = [control[each.text[start:end]] for start, end in each.control]
        if ids[is_control[ids]].tolist() == written and not (unknown and unknown in each.text):
            yield EncodedChat(each, ids, *token_bytes.spans(each.text, ids, plain=False))
        else:
            yield _encode_in_parts(token_bytes, each, written)


def _control_ids(tokenizer: TokenizerData) -> dict[str, int]:
    reserved = tokenizer.backend.reserved.items()
    return {text: id for text, id in reserved if tokenizer.backend.token(id).kind != "special"}


def _encode(backend: Backend, text: str, plain: bool) -> Ids:
    return np.array(backend.encode(text, plain), np.int64)


def _encode_in_parts(
    token_bytes: _TokenBytes, rendered: Rendered, written: list[int]
) -> EncodedChat:
    """Encode the text round the `written` control tokens as plain text."""
    edges = [0, *chain.from_iterable(rendered.control), len(rendered.text)]
    parts: list[Sequence[Ids]] = []
    for number, (start, end) in enumerate(pairwise(edges)):
        if number % 2:
            parts.append(list(np.array([[written[number // 2]], [start], [end]])))
        else:
            text = rendered.text[start:end]
            ids = _encode(token_bytes.backend, text, True)
            parts.append([ids, *(start + at for at in token_bytes.spans(text, ids, plain=True))])
    return EncodedChat(rendered, *map(np.concatenate, zip(*parts, strict=True)))


class _TokenBytes(dict[int, bytes]):
    """The bytes of the tokens seen so far, by id, for finding where tokens lie in a text."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __missing__(self, id: int) -> bytes:
        return self.setdefault(id, self.backend.token(id).bytes)

    def spans(self, text: str, ids: Ids, *, plain: bool) -> tuple[Ids, Ids]:
        """Find the character at which each token starts, and the one before which it ends."""
        listed = ids.tolist()
        tokens, data = list(map(self.__getitem__, listed)), text.encode()
        # Lowering bytes changes only ASCII letters, and moves nothing.
        if b"".join(tokens).lower() != data.lower():
            found = np.array([*token_spans(self.backend, text, listed, plain)], np.int64)
            starts, ends = found.reshape(-1, 2).T
            return starts, ends
        # The tokens are the text's own bytes, so their lengths say where they lie.
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        ends = lengths.cumsum()
        if len(data) == len(text):
            return ends - lengths, ends
        characters = (np.frombuffer(data, np.uint8) & 0xC0 != 0x80).cumsum()
        return characters[ends - lengths] - 1, characters[ends - 1]
