"""Controls that show and change the tab's choices (`state.py`). Pages take all input through these.

Streamlit's own widgets forget their value when they leave the screen, know an option by its
label, and keep a number that is out of range to themselves while a button acts on the last good
one. So here the choice is the truth, and a widget only shows it: whenever the two would differ,
the widget is replaced by a new one.
"""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import streamlit as st

from tokenloom.errors import TokenloomError
from tokenloom.ui.messages import as_text
from tokenloom.ui.state import choices, choose, current_page

Options = Mapping[str, str] | Iterable[str]
"""The ids that a menu offers, with their labels if those differ."""

_WHOLE = re.compile(r"[0-9]{1,18}|[0-9]{1,3}(?:[,_ ][0-9]{3}){1,5}")
_DECIMAL = re.compile(r"[0-9]{1,18}\.?[0-9]*|\.[0-9]+")


@dataclass
class _Widget:
    """A widget as it was last drawn."""

    key: str
    value: Any
    labels: object
    on_change: Callable[[Any], None]

    def take_change(self) -> None:
        if (value := st.session_state.get(self.key, self.value)) != self.value:
            # In this order, a run that is interrupted here leaves the change for the next.
            self.on_change(value)
            self.value = value


def _widgets() -> dict[tuple[str, str], _Widget]:
    widgets: dict[tuple[str, str], _Widget] = st.session_state.setdefault("widgets", {})
    return widgets


def take_changes() -> None:
    """Record as choices all that the user has changed since the last run."""
    for widget in list(_widgets().values()):
        widget.take_change()


class Form:
    """The controls of one scope of choices, and the mistakes in what they hold.

    A control is given its choice's name, its label and its default. Other keywords go to
    Streamlit's widget. One that holds a mistake gives its default, so that the rest of the form is
    still drawn, and whoever acts on the values calls `check` first.

    Args:
        scope: Whose choices these are. By default the page's.
    """

    def __init__(self, scope: str | None = None) -> None:
        self.scope = scope or current_page()
        self.mistakes: list[TokenloomError] = []

    def part(self, name: str) -> "Form":
        """Give a form with choices of its own, whose mistakes count as this one's."""
        part = Form(f"{self.scope}/{name}")
        part.mistakes = self.mistakes
        return part

    def check(self) -> None:
        """Raise the first mistake, if there is one."""
        if self.mistakes:
            raise self.mistakes[0]

    @contextmanager
    def noting_mistakes(self) -> Iterator[None]:
        """Count an error in the block among the form's mistakes."""
        try:
            yield
        except TokenloomError as error:
            self.mistakes.append(error)

    def get(self, name: str, default: Any = None) -> Any:
        """Give a choice as it was made, or else `default`."""
        # A dialog reruns without the start of the page, where all changes are taken.
        if widget := _widgets().get((self.scope, name)):
            widget.take_change()
        return choices(self.scope).get(name, default)

    def set(self, **values: Any) -> None:
        choose(self.scope, **values)

    # Typed values

    def text(self, name: str, label: str, default: str = "", **look: Any) -> str:
        """Show a box for one line. The result has no blanks round it."""
        return self.exact_text(name, label, default, **look).strip()

    def exact_text(self, name: str, label: str, default: str = "", **look: Any) -> str:
        typed: str = self.get(name, default)
        st.text_input(_as_label(label), typed, key=self._key(name, typed), **look)
        return typed

    def long_text(self, name: str, label: str, **look: Any) -> str:
        typed: str = self.get(name, "")
        st.text_area(label, typed, key=self._key(name, typed), **look)
        return typed

    def lines(self, name: str, label: str, **look: Any) -> list[str]:
        """Show a box for several lines, and give those that are not blank."""
        typed = self.long_text(name, f"{label}, one a line", height=68, **look)
        return [line for line in typed.split("\n") if line.strip()]

    def count(
        self,
        name: str,
        label: str,
        allowed: range,
        default: int | None = None,
        *,
        required: bool = True,
        **look: Any,
    ) -> int | None:
        """Show a box for a whole number. If it is empty and not `required`, give `None`."""
        typed = self.text(name, label, "" if default is None else str(default), **look)
        if _WHOLE.fullmatch(typed) and (number := int(re.sub(r"\D", "", typed))) in allowed:
            return number
        if not typed and not required:
            return None
        self._refuse(label, f"a whole number from {allowed[0]:,} to {allowed[-1]:,}", typed)
        return default

    def number(self, name: str, label: str, low: float, high: float, **look: Any) -> float | None:
        """Show a box for a number, which may have decimals. If it is empty, give `None`."""
        typed = self.text(name, label, **look)
        if _DECIMAL.fullmatch(typed) and low <= float(typed) <= high:
            return float(typed)
        if typed:
            self._refuse(label, f"a number from {low:,} to {high:,}", typed)
        return None

    def _refuse(self, label: str, wanted: str, typed: str) -> None:
        found = f', not "{typed}"' if typed else ""
        self.mistakes.append(TokenloomError(f"“{label}” takes {wanted}{found}."))

    # Switches and menus

    def switch(self, name: str, label: str, default: bool = False, **look: Any) -> bool:
        is_on: bool = self.get(name, default)
        st.toggle(label, is_on, key=self._key(name, is_on), **look)
        return is_on

    def menu(
        self, name: str, label: str, options: Options, default: str | None = None, **look: Any
    ) -> str:
        """Show a menu. While its choice is not on offer, the default or the first option holds."""
        return self._one_of(st.selectbox, name, label, options, default, **look)

    def radio(self, name: str, label: str, options: Options, **look: Any) -> str:
        return self._one_of(st.radio, name, label, options, None, **look)

    def segments(
        self, name: str, label: str, options: Options, default: str | None = None, **look: Any
    ) -> str:
        """Show a row of buttons, one of which is always pressed."""

        def widget(label: str, ids: list[str], index: int, **look: Any) -> None:
            look = {"label_visibility": "collapsed", **look}
            st.segmented_control(label, ids, default=ids[index], required=True, **look)

        return self._one_of(widget, name, label, options, default, **look)

    def saved_menu(
        self, name: str, label: str, options: Mapping[str, str], default: str = "", **look: Any
    ) -> str:
        """Show a menu of things in the workspace, and give the chosen id, or "" for none.

        If the chosen thing has been deleted, that is a mistake. No other takes its place.
        """
        chosen: str = self.get(name, default)
        labels = self._with_deleted(label, options, [chosen] if chosen else [])
        ids, on_change = list(labels), look.pop("on_change", None)
        st.selectbox(
            label,
            ids,
            ids.index(chosen) if chosen in labels else None,
            format_func=labels.__getitem__,
            key=self._key(name, chosen if chosen in labels else None, labels, on_change),
            **look,
        )
        return chosen if chosen in options else ""

    def several(
        self, name: str, label: str, options: Options, default: Sequence[str] = (), **look: Any
    ) -> list[str]:
        """Show a menu from which any number are chosen. Those no longer on offer are left out."""
        labels = _labelled(options)
        chosen = [id for id in self.get(name, default) if id in labels]
        return self._several(name, label, labels, chosen, **look)

    def several_saved(
        self,
        name: str,
        label: str,
        options: Mapping[str, str],
        default: Sequence[str] = (),
        **look: Any,
    ) -> list[str]:
        """Show such a menu of things in the workspace. One that has been deleted is a mistake."""
        chosen = list(dict.fromkeys(self.get(name, default)))[: look.get("max_selections")]
        self._several(name, label, self._with_deleted(label, options, chosen), chosen, **look)
        return [id for id in chosen if id in options]

    def _one_of(
        self,
        widget: Callable[..., object],
        name: str,
        label: str,
        options: Options,
        default: str | None,
        on_change: Callable[[str], None] | None = None,
        **look: Any,
    ) -> str:
        labels = _labelled(options)
        chosen: str = next(id for id in (self.get(name), default, *labels) if id in labels)
        key, ids = self._key(name, chosen, labels, on_change), list(labels)
        widget(label, ids, ids.index(chosen), format_func=labels.__getitem__, key=key, **look)
        return chosen

    def _several(
        self,
        name: str,
        label: str,
        labels: Mapping[str, str],
        chosen: list[str],
        on_change: Callable[[list[str]], None] | None = None,
        **look: Any,
    ) -> list[str]:
        key = self._key(name, chosen, labels, on_change)
        look = {"select_all": False, "wrap": True, **look}
        st.multiselect(label, labels, chosen, format_func=labels.__getitem__, key=key, **look)
        return list(chosen)

    def _with_deleted(
        self, label: str, options: Mapping[str, str], chosen: Sequence[str]
    ) -> dict[str, str]:
        """Add to a menu the chosen ids that the workspace lacks, each as a mistake."""
        deleted = [id for id in chosen if id not in options]
        self.mistakes += [
            TokenloomError(
                f'The workspace has no "{id}", which “{label}” names. It may have been deleted: '
                "choose again."
            )
            for id in deleted
        ]
        return _labelled({**options, **{id: f"Deleted: {id}" for id in deleted}})

    # Panels

    def tabs(self, name: str, titles: Sequence[str]) -> str:
        """Show a row of tabs, and give the open one's title. Its contents are drawn below."""
        chosen: str = next(title for title in (self.get(name), *titles) if title in titles)
        key = self._key(name, chosen, list(titles))
        st.tabs(titles, default=chosen, key=key, on_change="rerun")
        return chosen

    @contextmanager
    def panel(self, label: str, *names: str) -> Iterator[None]:
        """Hold the rarer controls, called `names`, in a panel that is open once any is set."""
        if any(self.get(name) for name in names):
            self.set(**{label: True})
        with st.expander(label, self.get(label, False), icon=":material/tune:"):
            yield

    def _key(
        self,
        name: str,
        value: Any,
        labels: object = None,
        on_change: Callable[[Any], None] | None = None,
    ) -> str:
        """Give the key of a widget that shows `value`: the last one's, if it still does."""

        def record(changed: Any) -> None:
            self.set(**{name: changed})

        last = _widgets().get((self.scope, name))
        is_right = last is not None and (last.value, last.labels) == (value, labels)
        key = last.key if last and is_right else f"{name}-{secrets.token_hex(4)}"
        _widgets()[self.scope, name] = _Widget(key, value, labels, on_change or record)
        return key


def without_empty(**options: object) -> dict[str, Any]:
    """Drop the options that were left empty, so that the code shown is as short as it can be."""
    return {keyword: value for keyword, value in options.items() if value}


def _as_label(text: str) -> str:
    """Escape a label that holds more than plain words, as one that names a user's group may."""
    return text if re.fullmatch("[A-Za-z ,']+", text) else as_text(text)


def _labelled(options: Options) -> dict[str, str]:
    """Give each id a label that no other has, since the browser answers with the label.

    >>> _labelled({"a1": "bash", "b2": "bash", "c3": "ls"})
    {'a1': 'bash (a1)', 'b2': 'bash (b2)', 'c3': 'ls'}
    """
    labels = dict(options) if isinstance(options, Mapping) else {id: id for id in options}
    uses = Counter(labels.values())
    return {id: label if uses[label] == 1 else f"{label} ({id})" for id, label in labels.items()}


# Dialogs


def opens_dialog(label: str, key: str, **look: Any) -> bool:
    """Show a button, and say whether its dialog is open. Unlike a click, that outlasts a rerun."""
    if st.button(label, key=key, **look):
        st.session_state["dialog"] = key
    return bool(st.session_state.get("dialog") == key)


def close_dialog() -> None:
    st.session_state.pop("dialog", None)
