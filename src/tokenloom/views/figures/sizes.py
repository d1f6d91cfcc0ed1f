"""A figure of merit against vocabulary size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tokenloom.views.figures import style

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Point(NamedTuple):
    label: str
    size: int
    value: float
    customdata: tuple[str | int, ...]
    """What a click on the point reports."""
    recommended: bool
    loses_text: bool


@dataclass(frozen=True)
class Family:
    """Tokenizers that differ only in size, or one baseline."""

    label: str
    points: Sequence[Point]
    curve: Sequence[tuple[int, float]] = ()
    """Exact values between the points, where they are known."""
    is_baseline: bool = False


def size_figure(
    families: Sequence[Family], *, title: str, number_format: str, aim: float | None = None
) -> Figure:
    """`aim` is a value to mark with a line."""
    sizes = [point.size for family in families for point in family.points]
    sizes += [size for family in families for size, _ in family.curve]
    lossy = any(point.loses_text for family in families for point in family.points)
    axis_title = "Vocabulary size" + (" (a hollow symbol loses text)" if lossy else "")
    figure = style.new_figure(
        x=style.powers_axis(axis_title, min(sizes), max(sizes), base=2),
        y=style.value_axis(title, number_format),
    )
    hover = f"%{{x:,}} entries<br>{title}: %{{y:{number_format}}}<extra></extra>"
    for index, family in enumerate(families):
        if family.curve:
            _add_curve(figure, family, index, hover)
    # The points come last, so that a click finds them and not the curve below.
    for index, family in enumerate(families):
        _add_points(figure, family, index, hover)
        for point in family.points:
            if point.recommended:
                _mark_recommended(figure, point, index)
    if aim is not None:
        figure.add_hline(y=aim, line=style.GUIDE, layer="below")
    return figure


def _add_curve(figure: Figure, family: Family, index: int, hover: str) -> None:
    sizes, values = zip(*family.curve, strict=True)
    figure.add_scatter(
        x=sizes,
        y=values,
        mode="lines",
        line={"color": style.colour(index), "width": 2.5},
        legendgroup=str(index),
        showlegend=False,
        hovertemplate=hover,
    )


def _add_points(figure: Figure, family: Family, index: int, hover: str) -> None:
    points, marker = family.points, style.marker(index)
    mode = "markers"
    if family.is_baseline:
        mode, marker = "markers+text", marker | {"symbol": "star", "size": 14}
    elif not family.curve and len(points) > 1:
        mode = "markers+lines"
    marker["symbol"] = [marker["symbol"] + ("-open" if p.loses_text else "") for p in points]
    marker["line"] = {"width": [2 if point.loses_text else 0 for point in points]}
    figure.add_scatter(
        name=style.literal(family.label),
        x=[point.size for point in points],
        y=[point.value for point in points],
        text=[style.literal(point.label) for point in points],
        textposition="top center",
        customdata=[point.customdata for point in points],
        mode=mode,
        marker=marker,
        # Dotted, because nothing was measured between the points.
        line={"color": style.colour(index), "dash": "dot", "width": 1.5},
        legendgroup=str(index),
        cliponaxis=False,
        hovertemplate=f"<b>%{{text}}</b><br>{hover}",
    )


def _mark_recommended(figure: Figure, point: Point, index: int) -> None:
    colour = style.colour(index)
    figure.add_vline(
        x=point.size, line={"color": colour, "width": 1, "dash": "dash"}, layer="below"
    )
    figure.add_annotation(
        text=f"Recommended: <b>{point.size:,}</b>",
        # On a logarithmic axis, Plotly places annotations by the logarithm.
        x=math.log10(point.size),
        y=0,
        yref="paper",
        yshift=8 + 26 * len(figure.layout.annotations),
        yanchor="bottom",
        showarrow=False,
        font={"color": "white"},
        bgcolor=colour,
        borderpad=4,
    )
