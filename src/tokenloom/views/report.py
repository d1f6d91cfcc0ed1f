"""A report as one HTML file, which holds its own scripts and so opens offline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tokenloom.views.cards import Table
from tokenloom.views.characters import text_html
from tokenloom.views.markup import asset

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Plot(NamedTuple):
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True, kw_only=True)
class Report:
    """All of it is shown as text, except `examples`, which are HTML."""

    title: str
    subtitle: str
    recommended: tuple[str, str] | None
    """A name and the reason."""
    headline: Mapping[str, str]
    notes: Sequence[str]
    plots: Sequence[Plot]
    table: Table
    examples: Sequence[str]
    method: Sequence[str]
    explanations: Mapping[str, str]
    made_by: str

    def to_html(self) -> str:
        from jinja2 import Environment, StrictUndefined
        from markupsafe import Markup
        from plotly.offline import get_plotlyjs

        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.filters["text"] = lambda text: Markup(text_html(text))
        return environment.from_string(asset("report.html")).render(
            **vars(self),
            style=asset("cards.css") + asset("report.css"),
            figures=[plot.figure.to_dict() for plot in self.plots],
            plotly=get_plotlyjs(),
        )
