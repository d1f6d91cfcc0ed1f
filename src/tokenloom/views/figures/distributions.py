"""How a figure spreads over groups, lengths over documents, and counts over tokens."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tokenloom.views.figures import style

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_MOST_GROUPS = 40


def group_figure(
    values: Mapping[str, Mapping[str, float]],
    *,
    title: str,
    number_format: str,
    reference: float | None = None,
) -> Figure:
    """A row for each group, a symbol for each tokenizer. `values` is by tokenizer, then group."""
    leading = next(iter(values.values()))
    groups = sorted(leading, key=leading.__getitem__)
    axis_title = title = style.literal(title)
    if len(groups) > _MOST_GROUPS:
        half = _MOST_GROUPS // 2
        axis_title += f" (the {half} highest and {half} lowest of {len(groups):,} groups)"
        groups = groups[:half] + groups[-half:]
    labels = [style.literal(group) for group in groups]
    # Numbered rows keep groups apart whose labels are cut to the same text, or look like numbers.
    rows = list(range(len(groups)))
    figure = style.new_figure(
        x={**style.value_axis(axis_title, number_format), "showgrid": True},
        y={
            "tickvals": rows,
            "ticktext": labels,
            "range": [-0.5, len(rows) - 0.5],
            "showgrid": False,
        },
        height=140 + 38 * len(rows),
    )
    figure.layout.shapes = [style.band(row - 0.5, row + 0.5) for row in rows[::-2]]
    for index, (label, by_group) in enumerate(values.items()):
        # Each tokenizer has its own height in the row, so that equal values hide nothing.
        shift = 0.6 * (0.5 - (index + 0.5) / len(values))
        figure.add_scatter(
            name=style.literal(label),
            x=[by_group.get(group) for group in groups],
            y=[row + shift for row in rows],
            text=labels,
            mode="markers",
            marker=style.marker(index, size=11),
            cliponaxis=False,
            hovertemplate=(
                f"<b>%{{text}}</b><br>{style.literal(label)}<br>"
                f"{title}: %{{x:{number_format}}}<extra></extra>"
            ),
        )
    if reference is not None:
        figure.add_vline(x=reference, line=style.GUIDE)
    return figure


def length_figure(lengths: Mapping[str, Mapping[int, int]], *, context_length: int) -> Figure:
    """The share of documents up to each length. `lengths` counts documents by their tokens."""
    longest = max(context_length, *(max(counts) for counts in lengths.values()))
    figure = style.new_figure(
        x=style.powers_axis("Tokens in a document", 1, longest, base=2 if longest < 4096 else 4),
        y=style.value_axis("Documents no longer than this", ".0%"),
    )
    for index, (label, counts) in enumerate(lengths.items()):
        steps = sorted(counts)
        documents = np.cumsum([counts[length] for length in steps])
        figure.add_scatter(
            name=style.literal(label),
            x=[*steps, longest],
            y=[*(documents / documents[-1]), 1],
            mode="lines",
            line={**style.line(index), "shape": "hv"},
            hovertemplate=(
                f"<b>{style.literal(label)}</b><br>%{{y:.1%}} fit in %{{x:,}} tokens<extra></extra>"
            ),
        )
    figure.add_vline(x=context_length, line=style.GUIDE)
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


def rank_figure(
    *,
    ranks: Sequence[int],
    counts: Sequence[int],
    ids: Sequence[int],
    texts: Sequence[str],
    enough: int | None,
) -> Figure:
    """How often tokens occur, from the commonest down. `enough` is a count to mark."""
    figure = style.new_figure(
        x=style.powers_axis("Rank", 1, max(ranks, default=1), base=10),
        y=style.powers_axis("Occurrences", 1, max(counts, default=1), base=10),
        height=380,
    )
    figure.add_scatter(
        x=ranks,
        y=counts,
        text=[style.literal(text) for text in texts],
        customdata=[(token_id,) for token_id in ids],
        mode="markers+lines",
        marker=style.marker(0, size=5),
        line={**style.line(0), "width": 1.5},
        hovertemplate=(
            "<b>%{text}</b><br>id %{customdata[0]}, rank %{x:,}<br>%{y:,} times<extra></extra>"
        ),
    )
    figure.update_layout(showlegend=False, margin={"t": 24})
    if enough is not None:
        figure.add_hline(y=enough, line=style.GUIDE)
        figure.add_annotation(
            text=f"{enough} times",
            x=0,
            xref="paper",
            y=math.log10(enough),
            yanchor="bottom",
            showarrow=False,
        )
    return figure
