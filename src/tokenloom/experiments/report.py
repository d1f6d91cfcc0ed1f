"""An experiment's report: one HTML file, filled in from the template `views/report.html`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

from tokenloom.domains import domain_named
from tokenloom.experiments import plots
from tokenloom.experiments.languages import NOT_PARALLEL, RELATIVE_ONLY, mixes_scripts, worst_off
from tokenloom.experiments.metrics import MetricInput
from tokenloom.experiments.plots import BY_MODEL, LEARNING_CURVES
from tokenloom.experiments.results import ExperimentData, display_table
from tokenloom.experiments.summary import advice, table_by_model
from tokenloom.tokenizer import side_by_side
from tokenloom.views.html import DisplayTable, asset, text_html

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


_MOST_SIDE_BY_SIDE = 4
"""The most tokenizers that an example is shown with."""


class Plot(NamedTuple):
    title: str
    caption: str
    figure: Figure
    table: DisplayTable | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """The values that the template shows. All are escaped, except `examples`, which are HTML."""

    title: str
    subtitle: str
    recommended: tuple[str, str] | None
    """The recommended tokenizer's name, and the reason."""
    advice: Sequence[str]
    headline: Mapping[str, str]
    """The recommended tokenizer's main metrics: each title with its formatted value."""
    notes: Sequence[str]
    plots: Sequence[Plot]
    table: DisplayTable
    examples: Sequence[str]
    method: Sequence[str]
    explanations: Mapping[str, str]
    """What each metric means, by its title."""
    made_by: str

    def to_html(self) -> str:
        """Fill in the template. Styles and Plotly are inlined, so the page opens offline."""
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


def report_html(experiment: ExperimentData, examples: Sequence[str]) -> str:
    """Build an experiment's report, with each of `examples` split into tokens."""
    chosen, metrics = experiment.recommendation, experiment.metrics
    # Only the names: a failure's reason can quote a document or a path, which a report must not.
    failed = ", ".join(experiment.failures)
    return Report(
        title=experiment.name,
        subtitle=f"{experiment.corpus_name} · {experiment.domain} · {experiment.created[:10]}",
        recommended=(chosen.name, chosen.reason) if chosen else None,
        advice=advice(experiment),
        headline=_headline(experiment),
        notes=[*experiment.notes, *([f"These failed: {failed}."] if failed else [])],
        plots=list(_plots(experiment)),
        table=display_table(experiment, list(metrics.values())),
        examples=[_example(experiment, text) for text in examples],
        method=list(_method(experiment)),
        explanations={metric.title: metric.explanation for metric in metrics.values()},
        made_by=f"tokenloom {version('tokenloom')}",
    ).to_html()


def _headline(experiment: ExperimentData) -> dict[str, str]:
    """Format the recommended tokenizer's main metrics, by title."""
    if experiment.recommendation is None:
        return {}
    chosen = experiment.measurement(experiment.recommendation.name)
    data = MetricInput(chosen, chosen.total, experiment.settings)
    lead = ["relative_tokens"] if worst_off(experiment) else ["tokens_per_unit", "bytes_per_token"]
    wanted = [*lead, "bits_per_byte", "fits_context", "round_trip"]
    shown = [metric for name, metric in experiment.metrics.items() if name in wanted]
    return {metric.title: metric.show(metric.value(data)) for metric in shown}


def _plots(experiment: ExperimentData) -> Iterator[Plot]:
    """Yield the report's plots in order. Several languages lead with those of the groups."""
    metrics, worst = experiment.metrics, worst_off(experiment)
    if worst:
        caption = f"{worst} {RELATIVE_ONLY}"
        yield Plot("The same content in each group", caption, plots.groups(experiment))
        caption = "How many tokens that content takes, for comparing the tokenizers."
        yield Plot("Tokens in each group", caption, plots.groups(experiment, "shared_tokens"))
    elif mixes_scripts(experiment):
        yield Plot("By group", NOT_PARALLEL, plots.groups(experiment))
    yield Plot(
        "Tokens against size",
        metrics["tokens"].explanation,
        plots.against_size([experiment], metrics["tokens"]),
    )
    if experiment.recommendation:
        by_model = plots.by_model(experiment)
        yield Plot("Size by model", BY_MODEL, by_model, table_by_model(experiment))
    if experiment.budget:
        yield Plot("Learning curves", LEARNING_CURVES, plots.learning(experiment))
    caption = "The share of held-out documents that fit in a given number of tokens."
    yield Plot("Document lengths", caption, plots.lengths(experiment))
    if len(experiment.groups) > 1 and not worst and not mixes_scripts(experiment):
        yield Plot("By group", metrics["bytes_per_token"].explanation, plots.groups(experiment))


def _example(experiment: ExperimentData, text: str) -> str:
    """Draw a text side by side, as the featured tokenizers split it."""
    names = [each.info.name for each in plots.featured(experiment)[:_MOST_SIDE_BY_SIDE]]
    splits = [experiment.tokenizer(name).split(text, domain=experiment.domain) for name in names]
    return side_by_side(*splits).to_html()


def _method(experiment: ExperimentData) -> Iterator[str]:
    """Yield the sentences of the report's Method section."""
    yield experiment.method
    tokenizers = [each.info for each in experiment.measurements.values()]
    by_family = {each.family: each.boundaries for each in tokenizers if not each.is_baseline}
    if named := [
        f"{family}: {boundaries}" for family, boundaries in by_family.items() if boundaries
    ]:
        yield f"Boundaries, which no token crosses, were {'; '.join(named)}."
    if limits := {each.family: each.digits for each in tokenizers if each.digits}:
        listed = "; ".join(f"{family}: {digits}" for family, digits in limits.items())
        yield f"The most digits in a row in a token were {listed}."
    for option in domain_named(experiment.domain).options_in_effect(
        experiment.held_out.preparation
    ):
        yield f"In this text, {option.effect}."
    if weights := experiment.options["group_weights"]:
        listed = ", ".join(f"{group} × {weight:g}" for group, weight in weights.items())
        yield f"In training, groups were weighted: {listed}."
    yield f"Embedding parameters are for a model width of {experiment.model_width:,}."
    yield str(
        experiment.budget
        or "No model was trained here, and the fewest tokens need not give the best one."
    )
