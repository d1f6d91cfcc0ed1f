"""Setting up a comparison: afresh, or from the settings of an earlier one."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from tokenloom.corpus import SAMPLES, Corpus
from tokenloom.experiments import DEFAULT_SIZES, Experiment, default_algorithms
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.training.options import sizes_in
from tokenloom.ui import settings
from tokenloom.ui.corpora import Chosen
from tokenloom.ui.opening import source_of, tokenizer_choices
from tokenloom.ui.places import remember
from tokenloom.ui.tokenizer_menu import add_tokenizer
from tokenloom.workspace import Entry, Workspace, reference_to
from tokenloom.workspace.plans import Plan, Source

_USUAL_SHARE = 0.1


def start_afresh() -> None:
    _open_form({})


def start_from(entry: Entry, experiment: Experiment) -> None:
    """Fill the form as this experiment had it. The user may change anything before starting."""
    table = experiment.table
    before = {
        **experiment.options,
        "baselines": [
            reference_to(entry, name) for name in table.name[table.algorithm == "baseline"]
        ],
    }
    if entry.origin:
        plan = Plan.from_dict(entry.origin)
        before["sample"] = plan.sample
        if plan.held_out:
            before["second_corpus"] = plan.held_out.saved
        samples = {f"sample/{name}": name for name in SAMPLES}
        st.session_state["corpus-origin"] = "Saved" if plan.corpus.saved else "Samples"
        if plan.corpus.saved:
            remember("corpus", plan.corpus.saved)
        else:
            remember("sample", samples[plan.corpus.paths[0]])
    _open_form(before)


def _open_form(before: Mapping[str, Any]) -> None:
    st.session_state["comparison-before"] = before
    st.session_state.pop("baselines", None)
    st.query_params.from_dict({"new": "1"})


def plan_comparison(chosen: Chosen) -> Plan:
    corpus = chosen.corpus
    before = st.session_state.get("comparison-before", {})
    offered = settings.algorithms_for(corpus.domain)
    wanted = before.get("algorithms", default_algorithms(corpus.domain))
    algorithms = st.multiselect(
        "Algorithms",
        offered,
        [name for name in wanted if name in offered],
        placeholder="None: only measure the baselines",
        help="The size is recommended for the first.\n\n" + settings.ALGORITHM_HELP,
    )
    sizes = st.text_input(
        "Vocabulary sizes",
        " ".join(map(str, before.get("vocab_sizes") or ())),
        placeholder=f"Powers of two, {DEFAULT_SIZES[0]} to {DEFAULT_SIZES[-1]}",
        help="For example 1000 4000 16000. All the sizes of a BPE come from one training run.",
        disabled=not algorithms,
    )
    baselines = _pick_baselines(before)
    name = st.text_input("Name", placeholder=chosen.name, key="experiment-name") or chosen.name
    sample = settings.pick_sample_size(corpus, before.get("sample"))
    with st.expander("More options", icon=":material/tune:"):
        more = _pick_more(corpus, before)
        share, second_corpus = _pick_held_out(chosen, before, trains=bool(algorithms))
    options = {"algorithms": algorithms} | settings.given(
        vocab_sizes=sizes_in(sizes),
        baselines=baselines,
        held_out=share != _USUAL_SHARE and share,
        **more,
    )
    return Plan("compare", name, chosen.source, options, sample, second_corpus)


def _pick_baselines(before: Mapping[str, Any]) -> list[str]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        menu = st.container()
        added = add_tokenizer()
    choices = tokenizer_choices()
    wanted = [*st.session_state.get("baselines", before.get("baselines", ())), added]
    st.session_state["baselines"] = [each for each in dict.fromkeys(wanted) if each in choices]
    references = menu.multiselect(
        "Baselines",
        choices,
        format_func=choices.__getitem__,
        key="baselines",
        placeholder="Existing tokenizers to measure too",
        select_all=False,
        # A box that shrinks on losing the focus would move Compare from under the pointer.
        wrap=False,
    )
    return [source_of(reference) for reference in references]


def _pick_more(corpus: Corpus, before: Mapping[str, Any]) -> dict[str, Any]:
    earlier = before.get("boundaries", [])
    return {
        "boundaries": st.multiselect(
            "Boundaries",
            dict.fromkeys([*BOUNDARIES, *earlier]),
            earlier,
            placeholder=f"The usual: {settings.default_boundaries('bpe', corpus.domain)}",
            accept_new_options=True,
            help=settings.BOUNDARIES_HELP,
        ),
        "special_tokens": settings.pick_special_tokens(before.get("special_tokens", ())),
        "group_weights": settings.pick_group_weights(corpus, before.get("group_weights", {})),
    }


def _pick_held_out(
    chosen: Chosen, before: Mapping[str, Any], *, trains: bool
) -> tuple[float | None, Source | None]:
    """A share of the corpus, or else a second corpus."""
    others = {e.id: e for e in Workspace().corpora.entries() if e.id != chosen.source.saved}
    left, right = st.columns(2)
    earlier = before.get("second_corpus")
    second = right.selectbox(
        "Or measure on",
        others,
        index=list(others).index(earlier) if earlier in others else None,
        format_func=lambda id: others[id].name,
        placeholder="Another saved corpus",
    )
    share = before.get("held_out")
    most = 90.0 if trains else 100.0
    percent = left.number_input(
        "Held out, in percent",
        0.01,
        most,
        min(100 * share, most) if isinstance(share, float) else 10.0 if trains else most,
        step=5.0,
        format="%g",
        help="Every figure is measured on this part, which no tokenizer is trained on.",
        disabled=second is not None,
    )
    return (None, Source.of(others[second])) if second else (round(percent / 100, 6), None)
