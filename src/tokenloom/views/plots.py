"""The plots, drawn with Plotly: by size, group, length, model, training tokens and token rank."""

from __future__ import annotations

import html
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tokenloom.views.text import short_number

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_MOST_GROUPS = 40
_LONGEST_LABEL = 60
_HOLLOW = " (a hollow symbol loses text)"

# The app's accent, then Okabe and Ito's colours for colour-blind readers. A symbol and a dash go
# with each, so that colour never carries meaning alone.
_COLOURS = ("#6470e6", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8890a0")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "x", "bowtie")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")

_GREY = "#7a818c"
"""A grey that reads on white and on near-black, for pages that set no text colour."""
_GRID = "rgba(128, 134, 146, 0.2)"
_CLEAR = "rgba(0, 0, 0, 0)"
_GUIDE = {"color": _GREY, "dash": "dash", "width": 1}
"""The style of a line that marks a value."""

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


class Point(NamedTuple):
    """One tokenizer on the plot against vocabulary size."""

    label: str
    size: int
    value: float
    customdata: tuple[str | int, ...]
    """What a click on the point reports."""
    recommended: bool
    loses_text: bool


@dataclass(frozen=True)
class Series:
    """One line on the plot against size: tokenizers that differ only in size, or one baseline."""

    label: str
    points: Sequence[Point]
    curve: Sequence[tuple[int, float]] = ()
    """Exact values between the points, where they are known."""
    is_baseline: bool = False


def size_plot(all_series: Sequence[Series], *, title: str, number_format: str) -> Figure:
    """Plot a metric against vocabulary size."""
    sizes = [point.size for series in all_series for point in series.points]
    sizes += [size for series in all_series for size, _ in series.curve]
    lossy = any(point.loses_text for series in all_series for point in series.points)
    axis_title = "Vocabulary size" + (_HOLLOW if lossy else "")
    figure = _new_plot(x=_size_axis(axis_title, sizes), y=_value_axis(title, number_format))
    hover = f"%{{x:,}} entries<br>{title}: %{{y:{number_format}}}<extra></extra>"
    for index, series in enumerate(all_series):
        if series.curve:
            _add_curve(figure, series, index, hover)
    # The points come last, so that a click finds them and not the curve below.
    for index, series in enumerate(all_series):
        _add_points(figure, series, index, hover)
        for point in series.points:
            if point.recommended:
                _mark_on_x(
                    figure, point.size, f"Recommended: <b>{point.size:,}</b>", _colour(index)
                )
    return figure


def group_plot(
    values: Mapping[str, Mapping[str, float]],
    lossy: Mapping[str, Collection[str]],
    *,
    title: str,
    number_format: str,
    reference: float | None = None,
) -> Figure:
    """Plot a metric with a row for each group and a symbol for each tokenizer.

    `values` is by tokenizer, then by group. `lossy` has the groups in which each loses text. The
    rows are in the order of the first tokenizer that loses none, and `reference` is marked.
    """
    first = values[min(values, key=lambda label: bool(lossy[label]))]
    groups = sorted(first, key=first.__getitem__)
    axis_title = title = _literal(title)
    if len(groups) > _MOST_GROUPS:
        half = _MOST_GROUPS // 2
        axis_title += f" (the {half} highest and {half} lowest of {len(groups):,} groups)"
        groups = groups[:half] + groups[-half:]
    axis_title += _HOLLOW if any(lossy.values()) else ""
    labels = [_literal(group) for group in groups]
    # Numbered rows keep groups apart whose labels are cut to the same text, or look like numbers.
    rows = list(range(len(groups)))
    figure = _new_plot(
        x={**_value_axis(axis_title, number_format), "showgrid": True},
        y={
            "tickvals": rows,
            "ticktext": labels,
            "range": [-0.5, len(rows) - 0.5],
            "showgrid": False,
        },
        height=140 + 38 * len(rows),
    )
    figure.layout.shapes = [_band(row - 0.5, row + 0.5) for row in rows[::-2]]
    for index, (label, by_group) in enumerate(values.items()):
        # Each tokenizer has its own height in the row, so that equal values hide nothing.
        shift = 0.6 * (0.5 - (index + 0.5) / len(values))
        figure.add_scatter(
            name=_literal(label) + (" (loses text)" if lossy[label] else ""),
            x=[by_group.get(group) for group in groups],
            y=[row + shift for row in rows],
            text=labels,
            mode="markers",
            marker=_hollow(_marker(index, size=11), [group in lossy[label] for group in groups]),
            cliponaxis=False,
            hovertemplate=(
                f"<b>%{{text}}</b><br>{_literal(label)}<br>"
                f"{title}: %{{x:{number_format}}}<extra></extra>"
            ),
        )
    if reference is not None:
        figure.add_vline(x=reference, line=_GUIDE)
    return figure


def length_plot(lengths: Mapping[str, Mapping[int, int]], *, context_length: int) -> Figure:
    """Plot the share of documents that fit in each number of tokens.

    `lengths` gives, for each tokenizer, how many documents take each number of tokens.
    """
    longest = max(context_length, *(max(counts) for counts in lengths.values()))
    figure = _new_plot(
        x=_powers_axis("Tokens in a document", 1, longest, base=2 if longest < 4096 else 4),
        y=_value_axis("Documents no longer than this", ".0%"),
    )
    for index, (label, counts) in enumerate(lengths.items()):
        steps = sorted(counts)
        documents = np.cumsum([counts[length] for length in steps])
        figure.add_scatter(
            name=_literal(label),
            x=[*steps, longest],
            y=[*(documents / documents[-1]), 1],
            mode="lines",
            line={**_line(index), "shape": "hv"},
            hovertemplate=(
                f"<b>{_literal(label)}</b><br>%{{y:.1%}} fit in %{{x:,}} tokens<extra></extra>"
            ),
        )
    figure.add_vline(x=context_length, line=_GUIDE)
    figure.add_annotation(
        text=f"Context length: {context_length:,}",
        x=math.log10(context_length),
        y=0,
        yref="paper",
        yanchor="bottom",
        xshift=4,
        xanchor="left" if context_length < longest / 4 else "right",
        showarrow=False,
    )
    return figure


def model_plot(rows: Sequence[Mapping[str, Any]], *, planned: int) -> Figure:
    """Plot the rows of `sizes_by_model`, and mark the `planned` model's size."""
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    models, shown = columns["model_size"], [*columns["vocab_size"], *columns["model_bound"]]
    x = _powers_axis("Model size, without embeddings", min(models), max(models), base=10)
    y = _powers_axis("Vocabulary size", min(shown), max(shown), base=2)
    figure = _new_plot(
        x=x | {"ticktext": list(map(short_number, x["tickvals"]))},
        # A bound far above all the others is left outside, as it decides nothing.
        y=y | {"range": [math.log10(min(shown) / 1.5), math.log10(max(shown) * 1.5)]},
    )
    for index, (key, name) in enumerate(
        [("model_bound", "The model's bound"), ("data_bound", "The data's bound")], start=1
    ):
        figure.add_scatter(
            name=name,
            x=models,
            y=columns[key],
            mode="lines",
            line=_line(index) | {"width": 2},
            hovertemplate=f"{name}: %{{y:,}}<extra></extra>",
        )
    figure.add_scatter(
        name="Recommended",
        x=models,
        y=columns["vocab_size"],
        text=[
            f"<b>{row['vocab_size']:,}</b> for {short_number(row['model_size'])}"
            f"<br>Limited by: {row['limited_by']}"
            f"<br>Embeddings: {row['embedding_share']:.1%} of the parameters"
            + (f"<br>{short_number(tokens)} tokens" if (tokens := row["training_tokens"]) else "")
            for row in rows
        ],
        mode="markers",
        marker=_marker(0),
        hovertemplate="%{text}<extra></extra>",
    )
    _mark_on_x(figure, planned, f"Planned: <b>{short_number(planned)}</b>", _colour(0))
    return figure


def learning_plot(curves: Mapping[str, Sequence[Sequence[float]]]) -> Figure:
    """Plot held-out loss against training tokens. `curves` has rows of those two, by tokenizer."""
    figure = _new_plot(
        x={"title": {"text": "Tokens trained on"}, "tickformat": "~s", "rangemode": "tozero"},
        y={"title": {"text": "Bits per byte"}},
    )
    for index, (label, curve) in enumerate(curves.items()):
        tokens, losses = zip(*curve, strict=True)
        figure.add_scatter(
            name=_literal(label),
            x=tokens,
            y=losses,
            mode="lines+markers",
            line=_line(index),
            marker=_marker(index, size=7),
            hovertemplate=(
                f"<b>{_literal(label)}</b><br>%{{y:.3f}} after %{{x:,}} tokens<extra></extra>"
            ),
        )
    return figure


def rank_plot(
    *,
    ranks: Sequence[int],
    counts: Sequence[int],
    ids: Sequence[int],
    texts: Sequence[str],
    enough: int | None,
) -> Figure:
    """Plot how often tokens occur, from the commonest down. `enough` is a count to mark."""
    figure = _new_plot(
        x=_powers_axis("Rank", 1, max(ranks, default=1), base=10),
        y=_powers_axis("Occurrences", 1, max(counts, default=1), base=10),
        height=380,
    )
    figure.add_scatter(
        x=ranks,
        y=counts,
        text=[_literal(text) for text in texts],
        customdata=[(token_id,) for token_id in ids],
        mode="markers+lines",
        marker=_marker(0, size=5),
        line={**_line(0), "width": 1.5},
        hovertemplate=(
            "<b>%{text}</b><br>id %{customdata[0]}, rank %{x:,}<br>%{y:,} times<extra></extra>"
        ),
    )
    figure.update_layout(showlegend=False, margin={"t": 24})
    if enough is not None:
        figure.add_hline(y=enough, line=_GUIDE)
        figure.add_annotation(
            text=f"{enough} times",
            x=0,
            xref="paper",
            y=math.log10(enough),
            yanchor="bottom",
            showarrow=False,
        )
    return figure


# The parts of the plot against size


def _add_curve(figure: Figure, series: Series, index: int, hover: str) -> None:
    sizes, values = zip(*series.curve, strict=True)
    figure.add_scatter(
        x=sizes,
        y=values,
        mode="lines",
        line={"color": _colour(index), "width": 2.5},
        legendgroup=str(index),
        showlegend=False,
        hovertemplate=hover,
    )


def _add_points(figure: Figure, series: Series, index: int, hover: str) -> None:
    points, marker = series.points, _marker(index)
    mode = "markers"
    if series.is_baseline:
        mode, marker = "markers+text", marker | {"symbol": "star", "size": 14}
    elif not series.curve and len(points) > 1:
        mode = "markers+lines"
    figure.add_scatter(
        name=_literal(series.label),
        x=[point.size for point in points],
        y=[point.value for point in points],
        text=[_literal(point.label) for point in points],
        textposition="top center",
        customdata=[point.customdata for point in points],
        mode=mode,
        marker=_hollow(marker, [point.loses_text for point in points]),
        # Dotted, because nothing was measured between the points.
        line={"color": _colour(index), "dash": "dot", "width": 1.5},
        legendgroup=str(index),
        cliponaxis=False,
        hovertemplate=f"<b>%{{text}}</b><br>{hover}",
    )


def _mark_on_x(figure: Figure, value: int, text: str, colour: str) -> None:
    """Mark a value on a logarithmic x axis, with a line and a label."""
    figure.add_vline(x=value, line={"color": colour, "width": 1, "dash": "dash"}, layer="below")
    figure.add_annotation(
        text=text,
        # On a logarithmic axis, Plotly places annotations by the logarithm.
        x=math.log10(value),
        y=0,
        yref="paper",
        yshift=8 + 26 * len(figure.layout.annotations),
        yanchor="bottom",
        showarrow=False,
        font={"color": "white"},
        bgcolor=colour,
        borderpad=4,
    )


# The shared style


def _new_plot(*, x: dict[str, Any], y: dict[str, Any], height: int = 440) -> Figure:
    """Make an empty plot with these axes. Importing Plotly is slow, so it waits until here."""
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


def _powers_axis(title: str, low: float, high: float, *, base: int) -> dict[str, Any]:
    """Make a logarithmic axis whose ticks are powers of `base`, written out in full."""
    ticks = [base**power for power in range(32) if low / base < base**power < high * base]
    return {
        "title": {"text": title},
        "type": "log",
        "tickvals": ticks,
        "ticktext": [f"{tick:,}" for tick in ticks],
    }


def _size_axis(title: str, sizes: Sequence[int]) -> dict[str, Any]:
    """Make the axis of vocabulary sizes. Sizes that span less than an octave are its ticks."""
    low, high = min(sizes), max(sizes)
    axis = _powers_axis(title, low, high, base=2)
    if high >= 2 * low:
        return axis
    # Left to itself, Plotly gives a lone point a range with no tick in it.
    margin = max(math.log10(high / low) / 10, 0.02)
    return axis | {
        "range": [math.log10(low) - margin, math.log10(high) + margin],
        "tickvals": sorted({low, high}),
        "ticktext": [f"{size:,}" for size in sorted({low, high})],
    }


def _value_axis(title: str, number_format: str) -> dict[str, Any]:
    """Make an axis that starts at zero, so that a small difference looks small."""
    ticks = ".3~%" if number_format.endswith("%") else ",.3~f"
    return {"title": {"text": title}, "rangemode": "tozero", "tickformat": ticks}


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _marker(index: int, size: int = 10) -> dict[str, Any]:
    return {"color": _colour(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": size}


def _hollow(marker: dict[str, Any], is_hollow: Sequence[bool]) -> dict[str, Any]:
    """Draw some of a series' symbols as outlines."""
    return marker | {
        "symbol": [marker["symbol"] + "-open" * each for each in is_hollow],
        "line": {"width": [2 * each for each in is_hollow]},
    }


def _line(index: int) -> dict[str, Any]:
    return {"color": _colour(index), "dash": _DASHES[index % len(_DASHES)], "width": 2.5}


def _band(low: float, high: float) -> dict[str, Any]:
    """Make a faint stripe across the plot, which keeps the eye on one row."""
    across = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high}
    return across | {"fillcolor": _GRID, "opacity": 0.5, "line": {"width": 0}, "layer": "below"}


def _literal(text: str) -> str:
    """Shorten and escape a label, so Plotly does not read it as HTML, a formula or a hover field.

    >>> _literal("<s>$1,$0")
    '&lt;s&gt;&#36;1,&#36;0'
    """
    if len(text) > _LONGEST_LABEL:
        text = text[: _LONGEST_LABEL - 1] + "…"
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")
