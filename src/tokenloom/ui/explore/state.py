"""What the Explore page's editor holds, for one browser tab.

The browser edits a copy (see `viewer.js`), and sends it back after each change.
"""

import secrets
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import quote_plus

from tokenloom.domains import DOMAINS
from tokenloom.ui.explore.chat import EXAMPLE_CHAT
from tokenloom.ui.state import choices, choose

_SCOPE = "Explore/editor"
_LONGEST_LINKED = 6000
"""The most characters of a URL that a text may take. Servers and mail programs cut longer ones."""
_MOST_REPLACED = 10
_NOT_IN_THE_LINK = "The text was too long for a link."


@dataclass
class ExploreState:
    """What the editor holds, and how it is being viewed. `viewer.js` uses the same names."""

    text: str = ""
    source: str = ""
    """Where the text came from. Empty once the user has changed it."""
    domain: str = ""
    ids: str | None = None
    """What is typed in the Ids tab. Until the user types there, it shows the ids of the text."""
    chat: str = EXAMPLE_CHAT
    template: str | None = None
    """What is typed in the Template tab. Until the user types there, each tokenizer has its own."""
    tab: Literal["text", "ids", "chat", "template"] = "text"
    """The field that the editor shows."""
    page: int = 1
    sizes: dict[str, int] = field(default_factory=dict)
    """The size of each tokenizer that is below its full size, by reference."""
    chosen: tuple[str, list[int]] | None = None
    """A tokenizer's reference, and the ids of its tokens whose details are shown."""
    edition: str = field(default_factory=secrets.token_hex)
    """Renewed when the server changes the state. Only that makes the browser drop its copy."""
    session: str = field(default_factory=secrets.token_hex)
    """Changes only if the server has forgotten the tab. The browser then sends its text again."""
    serial: int = 0
    """Counts the browser's changes, so that it can tell which one has been answered."""


def current_state() -> ExploreState:
    state: ExploreState = choices(_SCOPE).setdefault("state", ExploreState())
    return state


def put_state(state: ExploreState) -> None:
    """Store a state as this tab's current one, and put its text in the page's link."""
    choose(_SCOPE, state=state)
    choose("Explore", **_in_a_link(state), chat=_chat_in_a_link(state))


def update_state(**changes: Any) -> None:
    """Change the state from the server's side, so that the browser takes the change over."""
    put_state(replace(current_state(), chosen=None, edition=secrets.token_hex(), **changes))


# Replacing the text


def put_text(text: str, source: str, domain: str) -> None:
    """Replace the editor's text. If the user had typed that, it is kept for `restore_text`."""
    old, replaced = current_state(), replaced_texts()
    if old.text.strip() and not old.source and old.text != text:
        replaced[:] = [*replaced, old.text][-_MOST_REPLACED:]
    update_state(text=text, source=source, domain=domain, ids=None, tab="text", page=1)


def replaced_texts() -> list[str]:
    """List the user's own texts that another has replaced, oldest first."""
    texts: list[str] = choices(_SCOPE).setdefault("replaced", [])
    return texts


def restore_text(domain: str) -> None:
    """Bring back the text that was last replaced. One that this replaces comes back last of all."""
    earlier = replaced_texts()
    text, count = earlier.pop(), len(earlier)
    put_text(text, "", domain)
    earlier[:] = earlier[count:] + earlier[:count]


def follow_link_and_domain(domain: str) -> None:
    """Put in the editor the text that a link has brought, or else an example of a new domain.

    An example never takes the place of the user's own text.
    """
    state, examples = current_state(), DOMAINS[domain].examples
    own = _in_a_link(state)
    linked = {name: choices().get(name) for name in own}
    chat = choices().get("chat")
    brings_chat = chat is not None and chat != _chat_in_a_link(state)
    if linked != own and linked["text"] is not None:
        put_text(linked["text"], "", domain)
    elif linked != own and linked["long"]:
        put_text("", _NOT_IN_THE_LINK, domain)
    elif linked != own and (title := linked["example"] or "") in examples:
        put_text(examples[title], title, domain)
    elif state.domain != domain and (state.source or not state.text):
        title = next(iter(examples))
        put_text(examples[title], title, domain)
    elif state.domain != domain:
        put_state(replace(state, domain=domain))
    else:
        put_state(state)
    if brings_chat:
        update_state(chat=chat, tab="chat")


def _in_a_link(state: ExploreState) -> dict[str, Any]:
    """Give the choices by which a link holds the text: an example's title, or a short text."""
    link: dict[str, Any] = dict.fromkeys(("example", "text", "long"))
    if not state.domain:
        return link
    if DOMAINS[state.domain].examples.get(state.source) == state.text:
        return link | {"example": state.source}
    return link | ({"text": state.text} if _is_short(state.text) else {"long": True})


def _chat_in_a_link(state: ExploreState) -> str | None:
    """Give the conversation, if it is in view and short. No link holds a template: it is code."""
    return state.chat if state.tab in ("chat", "template") and _is_short(state.chat) else None


def _is_short(text: str) -> bool:
    return len(quote_plus(text[: _LONGEST_LINKED + 1])) <= _LONGEST_LINKED
