"""The Chat view of Explore: a conversation as it is typed, and each tokenizer's tokens for it."""

import json
import re
from typing import Any

from tokenloom.errors import TokenloomError

EXAMPLE_CHAT = """\
system: You answer in one sentence.
user: What is a warp?
assistant: The threads that run lengthwise on a loom.
user: And the weft?
assistant: The thread that crosses them.
"""

_TURN = re.compile(r"^(system|developer|user|assistant|tool): ?", re.MULTILINE)


def parse_messages(typed: str) -> Any:
    r"""Read a conversation: a JSON list of messages, or turns that each start with a role.

    >>> parse_messages("user: Two\nlines\nassistant: Yes\n")
    [{'role': 'user', 'content': 'Two\nlines'}, {'role': 'assistant', 'content': 'Yes'}]
    """
    if typed.lstrip().startswith("["):
        try:
            return json.loads(typed)
        except (ValueError, RecursionError) as error:
            raise TokenloomError(f"The messages are not JSON: {error}.") from error
    before, *parts = _TURN.split(typed)
    if before.strip() or not parts:
        raise TokenloomError(
            'Start each message on a new line with "system:", "user:" or "assistant:", '
            "or paste a JSON list of messages."
        )
    return [
        {"role": role, "content": content.removesuffix("\n")}
        for role, content in zip(parts[::2], parts[1::2], strict=True)
    ]
