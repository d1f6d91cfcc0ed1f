"""The control tokens and the chat template that a training is asked to add."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokenloom.errors import TokenloomError, is_unicode
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.chat import LIKE_A_CONTROL_TOKEN, template_for
from tokenloom.tokenizer.config import (
    CHAT_TEMPLATES,
    START_TOKEN,
    TEMPLATE_FILE,
    WITH_START_TOKEN,
    role_token,
    template_source,
)
from tokenloom.training.trainer import CONTROL_AND_UNKNOWN

_TRIAL = [{"role": role, "content": "Hello"} for role in ("system", "user", "assistant")]
_NO_MARKS = (
    "The chat template has no {% generation %} block. `encode_chat` finds the assistant's turns "
    "anyway, but transformers gives no mask."
)


@dataclass(frozen=True)
class Control:
    """Checked control tokens, besides those that every tokenizer has, and any chat template."""

    tokens: tuple[str, ...] = ()
    template: str | None = None
    notes: tuple[str, ...] = ()

    def given_to(self, tokenizer: Tokenizer) -> Tokenizer:
        """Give the template to a tokenizer that was trained with the tokens."""
        if self.template is None:
            return tokenizer
        with_template = replace(tokenizer, config={TEMPLATE_FILE: self.template.encode()})
        return with_template.with_facts(notes=(*tokenizer.facts.notes, *self.notes))


NO_CONTROL = Control()


def checked_control(control_tokens: Sequence[str], chat: str | None) -> Control:
    """Check the `control_tokens` and `chat` of `train`, and add the tokens that the template uses.

    >>> checked_control(["<|tool|>", "<|pad|>"], "chatml").tokens
    ('<|tool|>', '<|im_start|>', '<|im_end|>')
    """
    tokens = [control_tokens] if isinstance(control_tokens, str) else list(control_tokens)
    for token in tokens:
        # A single character, or a word, would be needed for ordinary text too.
        is_valid = isinstance(token, str) and is_unicode(token) and not token.isalnum()
        if not (is_valid and re.fullmatch(r"(?!##|__|<0x..>)[^\s▁]{2,}", token)):
            raise TokenloomError(
                f"{token!r} cannot be a control token. Write it with no spaces, and unlike "
                "ordinary text, as in <|tool|>."
            )
    if chat is None:
        return Control(_without_usual(tokens))
    source = template_source(chat)
    if source in CHAT_TEMPLATES.values() and role_token("start", tokens, {}):
        source = WITH_START_TOKEN + source
    tokens += _tokens_in(source)
    if "bos_token" in source and not role_token("start", tokens, {}):
        tokens.append(START_TOKEN)
    has_marks = template_for(source, (), {}).marks_generation
    return Control(_without_usual(tokens), source, () if has_marks else (_NO_MARKS,))


def _tokens_in(source: str) -> list[str]:
    """Try a template, and list what looks like a control token in it or in its text."""
    template = template_for(source, (*CONTROL_AND_UNKNOWN, START_TOKEN), {})
    try:
        [rendered] = template.render([_TRIAL])
    except TokenloomError:  # Some templates refuse a system message.
        [rendered] = template.render([_TRIAL[1:]])
    # The trial's start token stands in for whichever the tokenizer gets.
    return LIKE_A_CONTROL_TOKEN.findall(rendered.text.replace(START_TOKEN, "") + "\n" + source)


def _without_usual(tokens: Sequence[str]) -> tuple[str, ...]:
    return tuple(token for token in dict.fromkeys(tokens) if token not in CONTROL_AND_UNKNOWN)
