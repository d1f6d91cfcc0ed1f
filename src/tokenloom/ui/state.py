"""What a browser tab has chosen, and how that follows it from page to page and across a reload.

This is the app's only state. Controls (`fields.py`) are drawn from it and write to it, things are
held by their ids, and only the user's own actions change it. Each page has its own choices. Until
the user chooses a page's tokenizer or corpus, it opens on the one that was last chosen anywhere.

The URL follows the choices that say what is open. It is read only when a link is opened: after a
reload or Back it may be older than they are.
"""

import copy
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import streamlit as st

_MOST_TABS = 100
"""How many tabs' choices are kept for a reload."""
_INHERITED = ("tokenizer", "corpus")


class Page(NamedTuple):
    script: str
    icon: str
    in_url: Mapping[str, type]
    """The choices that a link to the page holds. Each is a `str`, a `list` of them or a `bool`."""


_CORPUS = {"corpus": str, "source": str}
_VIEW = {"domain": str, "prepare": str, "colour": str, "whitespace": bool, "plain": bool}
_TEXT = {"example": str, "text": str, "long": bool, "chat": str}

PAGES = {
    "Explore": Page(
        "app.py", ":material/manage_search:", {"tokenizer": list, "size": list, **_VIEW, **_TEXT}
    ),
    "Train": Page("pages/train.py", ":material/model_training:", {**_CORPUS, "result": str}),
    "Compare": Page(
        "pages/compare.py", ":material/monitoring:", {"experiment": str, "new": bool, **_CORPUS}
    ),
    "Adapt": Page("pages/adapt.py", ":material/extension:", {**_CORPUS, "result": str}),
    "Vocabulary": Page("pages/vocabulary.py", ":material/dictionary:", {"tokenizer": str}),
    "Export": Page(
        "pages/export.py", ":material/download:", {"tokenizer": str, "format": str, "tab": str}
    ),
}


@dataclass
class Tab:
    """The state of one browser tab."""

    choices: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The choices by name, in each scope. A scope is a page's title, or a part of a page."""
    latest: dict[str, str] = field(default_factory=dict)
    """The tokenizer and the corpus that were last chosen or made, on any page."""
    inherited: set[tuple[str, str]] = field(default_factory=set)
    """The page and name of each choice that was taken from `latest`, and not made by the user."""


_tabs: dict[str, Tab] = {}
_tabs_lock = Lock()

# Reading and making choices


def current_tab() -> Tab:
    tab: Tab = st.session_state["tab"]
    return tab


def current_page() -> str:
    page: str = st.session_state["page"]
    return page


def choices(scope: str | None = None) -> dict[str, Any]:
    """Give the choices of a scope, by default those of the page that is being drawn."""
    return current_tab().choices.setdefault(scope or current_page(), {})


def choose(scope: str | None = None, /, **values: Any) -> None:
    """Record choices. The value `None` withdraws one, so that its default holds again."""
    tab, scope = current_tab(), scope or current_page()
    for name, value in values.items():
        tab.inherited.discard((scope, name))
        if value is None:
            choices(scope).pop(name, None)
            continue
        choices(scope)[name] = value
        if scope in PAGES and name in _INHERITED and value:
            suggest(name, value[0] if isinstance(value, list) else value)
    if scope == st.session_state.get("page"):
        _write_url()


def suggest(name: str, id: str) -> None:
    """Offer a tokenizer or a corpus to the pages on which the user has chosen none."""
    current_tab().latest[name] = id


def forget(id: str) -> None:
    """Stop offering something that the user has deleted, and take it off this page."""
    latest = current_tab().latest
    for name, suggested in list(latest.items()):
        if id in suggested.split("/"):
            del latest[name]
    for name in ("experiment", "result"):
        if choices().get(name) == id:
            choose(**{name: None})
    if choices().get("corpus") == id:
        choose(corpus="")


def go_to(page: str, **values: Any) -> None:
    """Open another page with these choices."""
    wanted = PAGES[page].in_url
    if wanted.get("tokenizer") is list and isinstance(values.get("tokenizer"), str):
        values |= {"tokenizer": [values["tokenizer"]], "size": None, "domain": None}
    choose(page, **values)
    st.switch_page(PAGES[page].script)


# Arriving at a page


def resume_tab() -> None:
    """Find this tab's state. If the browser has yet to say which tab it is, end the run.

    A reload starts a new session, and only the browser knows which one came before it. The old
    state is copied, since a duplicated tab names the same one.
    """
    id = st.session_state.setdefault("tab-id", secrets.token_hex(16))
    is_known = "tab" in st.session_state
    script = Path(__file__).with_name("tab.js").read_text(encoding="utf-8")
    answer = st.components.v2.component("tokenloom_tab", js=script)(
        key=f"tab-{id}", data=[id, is_known], on_before_change=lambda: None
    )
    if not is_known:
        if answer.before is None:
            st.stop()
        before, st.session_state["follows-link"] = answer.before
        st.session_state["tab"] = copy.deepcopy(_tabs.get(before, Tab()))
        st.rerun()
    tab = current_tab()
    with _tabs_lock:
        _tabs.pop(id, None)
        _tabs[id] = tab
        for oldest in list(_tabs)[:-_MOST_TABS]:
            del _tabs[oldest]


def enter(page: str, linked: Mapping[str, Any]) -> bool:
    """Make `page` the one being drawn, and say whether the tab has just arrived at it.

    `linked` has the choices in its URL. A link says all that is open, so those that it leaves out
    are withdrawn.
    """
    has_arrived = st.session_state.get("page") != page
    if has_arrived:
        is_news = st.session_state.get("follows-link") or page not in current_tab().choices
        if all(value is None for value in linked.values()):
            _inherit(page)
        elif is_news:
            choose(page, **linked)
            _inherit(page)
        st.session_state.update({"page": page, "follows-link": False})
    _write_url()
    return has_arrived


def _inherit(page: str) -> None:
    tab, own = current_tab(), choices(page)
    for name in _INHERITED:
        kind = PAGES[page].in_url.get(name)
        if kind and (name not in own or (page, name) in tab.inherited):
            own.pop(name, None)
            if latest := tab.latest.get(name):
                own[name] = [latest] if kind is list else latest
                tab.inherited.add((page, name))


# The URL


def link_query() -> dict[str, list[str]]:
    """Give the parameters of a link to what this page has open."""
    query = {}
    for name, kind in PAGES[current_page()].in_url.items():
        if (value := choices().get(name)) is None or value is False:
            continue
        # An empty value tells a list with nothing chosen from one that was left out.
        query[name] = (value or [""]) if kind is list else ["true" if kind is bool else value]
    return query


def read_url(page: str) -> dict[str, Any]:
    """Give the choices that the URL holds for a page, with `None` for those that it lacks."""
    values: dict[str, Any] = dict.fromkeys(PAGES[page].in_url)
    for name, kind in PAGES[page].in_url.items():
        if found := st.query_params.get_all(name):
            as_kind = {list: list(filter(None, found)), bool: found[0] in ("true", "1")}
            values[name] = as_kind.get(kind, found[0])
    return values


def _write_url() -> None:
    query = link_query()
    if query != {name: st.query_params.get_all(name) for name in st.query_params}:
        st.query_params.from_dict(query)
