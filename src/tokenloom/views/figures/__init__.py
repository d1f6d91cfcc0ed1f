"""Plotly figures from plain data: one drawing for the app, notebooks and the report."""

from tokenloom.views.figures.distributions import group_figure, length_figure, rank_figure
from tokenloom.views.figures.sizes import Family, Point, size_figure

__all__ = ["Family", "Point", "group_figure", "length_figure", "rank_figure", "size_figure"]
