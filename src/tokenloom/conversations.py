"""Conversations as text: checking messages, rendering them, and finding who wrote each part.

This file and `sandbox.py` stand outside `tokenizer/`, so that the child process which renders a
template starts without importing any of it.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple

import orjson

from tokenloom.errors import TokenloomError
from tokenloom.processes import CrashError, run_in_pooled_child
from tokenloom.sandbox import (
    CONTROL,
    END_GENERATION,
    GENERATION,
    TOO_LARGE,
    Sandboxed,
    limited,
    sandboxed,
)

Messages = Sequence[Mapping[str, Any]]
Span = tuple[int, int]

_STAND_IN = "\ud803"
_NUMBERED_STAND_IN = re.compile(f"{_STAND_IN}([0-9]+){_STAND_IN}")
_MARK = re.compile("[\ud800-\udfff]")
_GENERATED = re.compile(f"{GENERATION}[^{END_GENERATION}]*")
_GENERATION_TAG = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_EXAMPLE = '{"role": "user", "content": "Hello"}'

_AT_ONCE, _BYTES_AT_ONCE = 1000, 4_000_000
"""About how much a child process renders in one call, which must fit in its memory."""
_SECONDS, _SECONDS_PER_BYTE = 1, 5e-6
"""The processor time for one conversation."""
_CLOCK_SECONDS = 60
"""The clock's limit on one call, for systems that cannot limit processor time."""
_CHARACTERS, _CHARACTERS_PER_BYTE = 100_000, 10
"""The most text for one conversation."""


class Rendered(NamedTuple):
    """A conversation as text, and stretches of that text, each in order."""

    text: str
    control: list[Span]
    """The control tokens that the template wrote. Any other spelling of one is plain text."""
    trained: list[Span]
    """What the assistant says, with its ends of turn."""
    content: list[Span]
    """What came from the messages' content, if that was asked for."""


@dataclass(frozen=True)
class ChatTemplate:
    """A template, with all that it is given besides the messages."""

    source: str
    control_tokens: tuple[str, ...] = ()
    role_tokens: Mapping[str, str] = field(default_factory=dict)
    """The variables such as `eos_token`."""
    add_generation_prompt: bool = False
    is_trusted: bool = False
    """Whether the template is ours, and so needs no child process."""

    @property
    def marks_generation(self) -> bool:
        return bool(_GENERATION_TAG.search(self.source))

    def render(
        self, conversations: Iterable[Messages], *, find_content: bool = False
    ) -> list[Rendered]:
        """Render conversations.

        >>> template = ChatTemplate("{{ messages[0].content }}<e>", ("<e>",), is_trusted=True)
        >>> template.render([[{"role": "assistant", "content": "a<e>"}]], find_content=True)
        [Rendered(text='a<e><e>', control=[(4, 7)], trained=[(0, 7)], content=[(0, 4)])]
        """
        listed = list(conversations)
        packed = []
        for number, messages in enumerate(listed):
            try:
                packed.append(_as_json(messages))
            except TokenloomError as error:
                raise _numbered(error, number, len(listed)) from None
        rendered: list[Rendered] = []
        while (first := len(rendered)) < len(packed):
            sizes = list(accumulate(map(len, packed[first : first + _AT_ONCE])))
            end = first + min(len(sizes), bisect_left(sizes, _BYTES_AT_ONCE) + 1)
            batch = _Batch(self, packed[first:end], first, len(packed), find_content)
            rendered += batch.render() if self.is_trusted else _in_child(batch)
        return rendered


def _as_json(messages: Any) -> bytes:
    """Check a conversation. As JSON it holds only plain values, and no lone surrogate."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise TokenloomError(f"A conversation is a list of messages, such as [{_EXAMPLE}].")
    plain = []
    for number, message in enumerate(messages, start=1):
        if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
            raise TokenloomError(f"Message {number} has no role. Write it like {_EXAMPLE}.")
        # Tables fill the keys that a message lacks with null, which a template would print.
        kept = {key: value for key, value in message.items() if value is not None}
        if not isinstance(kept.get("content", "" if len(kept) > 1 else None), str):
            raise TokenloomError(f"Message {number} has no text as its content, as in {_EXAMPLE}.")
        if len(kept) > 2 and (keys := [key for key in _REASONING_KEYS if key in kept]):
            kept = {"thinking": kept[keys[0]], **kept, "reasoning_content": kept[keys[0]]}
        plain.append(kept)
    if not plain:
        raise TokenloomError("The conversation has no messages.")
    try:
        return orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise TokenloomError(f"The messages must be valid text and JSON values: {error}.") from None


def _numbered(error: TokenloomError, index: int, count: int) -> TokenloomError:
    if count == 1:
        return error
    return TokenloomError(f"Conversation {index + 1:,} of {count:,}: ", error)


def _in_child(batch: _Batch) -> list[Rendered]:
    seconds = _CLOCK_SECONDS + _SECONDS_PER_BYTE * sum(map(len, batch.conversations))
    try:
        return run_in_pooled_child(partial(_within_limits, batch), seconds=seconds)
    except MemoryError:
        raise TokenloomError(TOO_LARGE) from None
    except CrashError:
        raise TokenloomError(
            "The chat template takes too long, and was stopped. Look for a very long loop."
        ) from None


def _within_limits(batch: _Batch) -> list[Rendered]:
    with limited() as allow:
        return batch.render(allow)


@dataclass(frozen=True)
class _Batch:
    """Some conversations as JSON, which are those from `first` on of `count` in all."""

    template: ChatTemplate
    conversations: list[bytes]
    first: int
    count: int
    find_content: bool

    def render(self, allow: Callable[[float], object] = lambda _: None) -> list[Rendered]:
        """Render them all. `allow` is told the seconds that each step may take."""
        allow(_SECONDS)
        compiled = sandboxed(self.template.source, self.template.control_tokens)
        renderer = _Renderer(self.template, compiled)
        rendered = []
        for index, data in enumerate(self.conversations, self.first):
            allow(_SECONDS + _SECONDS_PER_BYTE * len(data))
            try:
                rendered.append(renderer.render(data, self.find_content))
            except TokenloomError as error:
                raise _numbered(error, index, self.count) from None
        return rendered


class _Content(NamedTuple):
    """Where one message's content lies in the marked text."""

    role: str
    start: int
    end: int


class _Renderer:
    """Renders conversations with one template. Its spans are in the marked text until the end."""

    def __init__(self, template: ChatTemplate, compiled: Sandboxed) -> None:
        self._compiled, self._marks_generation = compiled, template.marks_generation
        self._own_token = re.compile(f"{CONTROL}(?:{compiled.control.pattern})")
        self._variables = {
            **{name: compiled.marked(token) for name, token in template.role_tokens.items()},
            "tools": None,
            "documents": None,
            "add_generation_prompt": template.add_generation_prompt,
        }

    def render(self, data: bytes, find_content: bool) -> Rendered:
        messages = orjson.loads(data)
        for role in (message["role"] for message in messages if self._compiled.builds_tokens):
            if not role.isidentifier():
                raise TokenloomError(f"The role {role!r} must be one word, for this template.")
        text = self._marked(messages, len(data))
        needs_content = find_content or not self._marks_generation
        contents = list(self._contents(messages, text, len(data))) if needs_content else []
        if self._marks_generation:
            trained = [match.span() for match in _GENERATED.finditer(text)]
        else:
            trained = list(self._assistant_turns(text, contents))
        marks = [match.start() for match in _MARK.finditer(text)]

        def unmarked(spans: Iterable[Span]) -> list[Span]:
            return [(a - bisect_left(marks, a), b - bisect_left(marks, b)) for a, b in spans]

        control = map(re.Match.span, self._own_token.finditer(text))
        content = ((each.start, each.end) for each in contents)
        return Rendered(_MARK.sub("", text), *map(unmarked, (control, trained, content)))

    def _marked(self, messages: Messages, size: int = 0, **variables: object) -> str:
        most = _CHARACTERS + _CHARACTERS_PER_BYTE * size
        return self._compiled.render(self._variables | variables | {"messages": messages}, most)

    def _contents(self, messages: Messages, text: str, size: int) -> Iterator[_Content]:
        """Find the content of each message that the text shows.

        A second rendering, with a stand-in for each content, shows the template's own text. A
        content is what lies between two parts of that, however the template trimmed or cut it.
        """
        hollow = [{**m, "content": f"{_STAND_IN}{n}{_STAND_IN}"} for n, m in enumerate(messages)]
        before, *parts = _NUMBERED_STAND_IN.split(self._marked(hollow, size))
        end = 0
        for number, after in zip(parts[::2], parts[1::2], strict=True):
            message = messages[int(number) % len(messages)]
            start = end + _shared_length(before, text[end : end + len(before)])
            end, before = self._content_end(text, start, message.get("content", ""), after)
            yield _Content(message["role"], start, end)

    def _content_end(self, text: str, start: int, content: str, after: str) -> tuple[int, str]:
        """Find where a content ends, and how much of the template's text `after` it follows."""
        token = self._own_token.search(after)
        following = after[: token.end()] if token else after
        for whole in (content, content.strip()):
            if text.startswith(whole + following, start):
                return start + len(whole), after
        if following and (end := text.find(following, start)) >= 0:
            return end, after
        # The text up to the control token can depend on the content, as before a tool call.
        if token and (end := text.find(token[0], start)) >= 0:
            return end, after[token.start() :]
        return len(text), ""

    def _assistant_turns(self, text: str, contents: list[_Content]) -> Iterator[Span]:
        """Widen each of the assistant's contents to all that a model would write.

        That runs from the end of its prompt through the next control token, which ends the turn.
        """
        earlier = [0, *(each.end for each in contents)]
        later = [*(each.start for each in contents[1:]), len(text)]
        for (role, start, end), lowest, highest in zip(contents, earlier, later, strict=False):
            if role == "assistant":
                prompt = text.rfind(self._prompt, lowest, start)
                token = self._own_token.search(text, end, highest)
                yield (
                    start if prompt < 0 else prompt + len(self._prompt),
                    token.end() if token else end,
                )

    @cached_property
    def _prompt(self) -> str:
        """The text that asks for the assistant's turn, if the template has any."""
        question = [{"role": "user", "content": "Hello"}]
        try:
            plain = self._marked(question, add_generation_prompt=False)
            asking = self._marked(question, add_generation_prompt=True)
        except TokenloomError:  # The template may insist on a system message, for one.
            return ""
        return asking[len(plain) :] if asking.startswith(plain) else ""


def _shared_length(one: str, other: str) -> int:
    """Count the characters with which two texts start alike."""
    if one == other:
        return len(one)
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
