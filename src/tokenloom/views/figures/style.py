"""The look that all figures share, on a light or a dark page."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# The app's accent, then Okabe and Ito's colours for colour-blind readers. A symbol and a dash go
# with each, so that colour never carries meaning alone.
_COLOURS = ("#6470e6", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8890a0")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "x", "bowtie")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")

_GREY = "#7a818c"
"""Readable on white and on near-black, for pages that do not set their own text colour."""
_GRID = "rgba(128, 134, 146, 0.2)"
_CLEAR = "rgba(0, 0, 0, 0)"
_LONGEST_LABEL = 60
GUIDE = {"color": _GREY, "dash": "dash", "width": 1}
"""A line that marks a value."""

_AXIS = {
    "gridcolor": _GRID,
    "linecolor": _GRID,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 5,
    "title": {"standoff": 12},
}
# In a template, these yield to a theme such as Streamlit's.
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": _GREY},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "modebar": {"bgcolor": _CLEAR, "color": _GREY, "activecolor": _COLOURS[0]},
    }
}


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int, size: int = 10) -> dict[str, Any]:
    return {"color": colour(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": size}


def line(index: int) -> dict[str, Any]:
    return {"color": colour(index), "dash": _DASHES[index % len(_DASHES)], "width": 2.5}


def band(low: float, high: float) -> dict[str, Any]:
    """A faint stripe across the plot, which keeps the eye on one row."""
    across = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high}
    return across | {"fillcolor": _GRID, "opacity": 0.5, "line": {"width": 0}, "layer": "below"}


def literal(text: str) -> str:
    """Text that Plotly draws as it is, and not as HTML, a formula or a hover field.

    >>> literal("<s>$1,$0")
    '&lt;s&gt;&#36;1,&#36;0'
    """
    if len(text) > _LONGEST_LABEL:
        text = text[: _LONGEST_LABEL - 1] + "…"
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def new_figure(*, x: dict[str, Any], y: dict[str, Any], height: int = 440) -> Figure:
    from plotly.graph_objects import Figure

    return Figure(
        layout={
            "template": _TEMPLATE,
            "paper_bgcolor": _CLEAR,
            "plot_bgcolor": _CLEAR,
            "height": height,
            "margin": {"l": 10, "r": 20, "t": 44, "b": 10},
            "showlegend": True,
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "hovermode": "closest",
            "xaxis": x,
            "yaxis": y,
        }
    )


def powers_axis(title: str, low: float, high: float, *, base: int) -> dict[str, Any]:
    """A logarithmic axis whose ticks are powers of `base`, written out in full."""
    ticks = [base**power for power in range(32) if low / base < base**power < high * base]
    return {
        "title": {"text": title},
        "type": "log",
        "tickvals": ticks,
        "ticktext": [f"{tick:,}" for tick in ticks],
    }


def value_axis(title: str, number_format: str) -> dict[str, Any]:
    """An axis from zero, so that a small difference looks small."""
    ticks = ".3~%" if number_format.endswith("%") else ",.3~f"
    return {"title": {"text": title}, "rangemode": "tozero", "tickformat": ticks}
