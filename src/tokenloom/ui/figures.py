"""Plots and tables of figures, as the app draws them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from tokenloom.experiments.metrics import Metric
from tokenloom.ui.messages import as_text
from tokenloom.views.characters import harmless

# Plotly's own bar offers to upload the plot, and its logo links out.
_PLOT_CONFIG = {"displaylogo": False, "modeBarButtons": [["toImage", "resetScale2d"]]}
_MARKED = "background-color: rgba(99, 112, 230, 0.18); font-weight: 600"
_ROW_HEIGHT = 33
_MOST_ROWS = 16


def show_plot(figure: Figure, description: str) -> None:
    st.plotly_chart(figure, config=_PLOT_CONFIG, alt=description)


def clicked_in_plot(figure: Figure, description: str, key: str) -> list[Any] | None:
    """Draw it, and give the custom data of the point that was clicked."""
    # A curve's dense samples would catch every click that is not on a point's very centre.
    figure.update_traces(hoverinfo="skip", hovertemplate=None, selector={"mode": "lines"})
    event = st.plotly_chart(
        figure,
        config=_PLOT_CONFIG,
        alt=description,
        key=key,
        on_select="rerun",
        selection_mode="points",
    )
    for point in event.selection.points:
        if data := point.get("customdata"):
            # Streamlit sends a row of a typed array as a dictionary.
            return list(data.values() if isinstance(data, dict) else data)
    return None


def pick_metric(metrics: Mapping[str, Metric], usual: str, key: str) -> str:
    names = list(metrics)
    return st.selectbox(
        "Figure",
        names,
        index=names.index(usual) if usual in names else 0,
        format_func=lambda name: metrics[name].title,
        key=key,
        label_visibility="collapsed",
    )


def visible(texts: pd.Series) -> list[str]:
    """A table's cell would swallow blanks and control characters."""
    signs = str.maketrans(" \n\t", "␣↵⇥")
    return [text if text.isalnum() else harmless(text.translate(signs)) for text in texts.tolist()]


def _width(column: pd.Series) -> int:
    """Streamlit sizes a column by its first rows, which cuts the longer names further down."""
    return min(7 * max([8, *(len(str(value)) for value in column)]) + 22, 280)


def show_figures(
    table: pd.DataFrame,
    titles: Mapping[str, str],
    metrics: Mapping[str, Metric],
    marked: str | None = None,
) -> None:
    """The columns in `titles`, then the figures. The row with the name `marked` stands out."""
    metrics = {name: metric for name, metric in metrics.items() if name in table}
    columns = {
        name: st.column_config.Column(title, width=_width(table[name]), pinned=at == 0)
        for at, (name, title) in enumerate(titles.items())
    } | {
        name: st.column_config.Column(metric.title, help=as_text(metric.explanation))
        for name, metric in metrics.items()
    }
    # Styled values sort as numbers, and a share that is nearly all is not shown as 100%.
    styled = table.style.format(thousands=",", na_rep="–", precision=0)
    shows: dict[Any, Any] = {name: metric.show for name, metric in metrics.items()}
    styled = styled.format(shows, subset=list(metrics))
    styled = styled.apply(lambda row: [_MARKED * (row["name"] == marked)] * len(row), axis=1)
    st.dataframe(
        styled,
        column_order=list(columns),
        column_config=columns,
        hide_index=True,
        placeholder="–",
        row_height=_ROW_HEIGHT,
        height=_ROW_HEIGHT * (min(len(table), _MOST_ROWS) + 1) + 3,
    )
