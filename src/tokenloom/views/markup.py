"""HTML that carries its own style, so that it looks the same in any page and needs no network."""

import html
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Drawing:
    """HTML that a notebook shows as it is."""

    html: str = field(repr=False)

    def to_html(self) -> str:
        return self.html

    def _repr_html_(self) -> str:
        return self.html


def escape(text: str) -> str:
    r"""Text for an element or an attribute. A parser would read a bare return as a line feed.

    >>> escape("<s>\r")
    '&lt;s&gt;&#13;'
    """
    return html.escape(text).replace("\r", "&#13;")


@cache
def asset(name: str) -> str:
    return files("tokenloom.views").joinpath(name).read_text(encoding="utf-8")


def standalone(body: str, *, linked: bool = False) -> str:
    """`body` with its style and, if its tokens are `linked`, the script for hover and keys."""
    style = asset("cards.css") + asset("tokens.css")
    script = ""
    if linked:
        once = "if (!window.tokenloomLinked) linkTokens(document); window.tokenloomLinked = true;"
        script = f"<script>(() => {{{asset('tokens.js')}{once}}})()</script>"
    # Without the two "ignore" classes, MathJax typesets whatever lies between two dollar signs.
    return (
        f'<div class="tl tex2jax_ignore mathjax_ignore"><style>{style}</style>{body}{script}</div>'
    )
