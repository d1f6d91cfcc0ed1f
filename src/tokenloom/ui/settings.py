"""The settings that training and comparing share."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.training import ALGORITHMS
from tokenloom.ui.corpora import size_in_words
from tokenloom.ui.jobs import is_busy, start_job
from tokenloom.ui.messages import as_text
from tokenloom.ui.saved import show_code
from tokenloom.workspace.plans import Plan

LARGE_BYTES = 200_000_000
_SAMPLE_MEGABYTES = 50
_MOST_WEIGHTED_GROUPS = 1000

ALGORITHM_HELP = "\n".join(f"- **{a.name}**: {as_text(a.summary)}" for a in ALGORITHMS.values())
BOUNDARIES_HELP = "No token crosses these cuts. You can type a regular expression.\n\n" + "\n".join(
    f"- **{each.name}**: {as_text(each.summary)}" for each in BOUNDARIES.values()
)


def algorithms_for(domain: str) -> list[str]:
    return [name for name, each in ALGORITHMS.items() if domain in (each.domains or [domain])]


def default_boundaries(algorithm: str, domain: str) -> str:
    return ALGORITHMS[algorithm].default_boundaries(domain_named(domain)).name


def pick_sample_size(corpus: Corpus, before: int | None = None) -> int | None:
    """For a very large corpus, offer to try a part of it first."""
    if corpus.bytes < LARGE_BYTES and not before:
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = st.toggle(f"Try a sample of the {size_in_words(corpus.bytes)} first", value=True)
        megabytes = st.number_input(
            "Megabytes",
            min_value=1,
            value=max(1, before // 10**6) if before else _SAMPLE_MEGABYTES,
            step=10,
            disabled=not wanted,
            width=130,
        )
    return megabytes * 10**6 if wanted else None


def pick_special_tokens(before: Sequence[str] = ()) -> list[str]:
    typed = st.text_area(
        "Special tokens, one a line",
        "\n".join(before),
        placeholder="<FUNC>",
        help="Each is always one token. Pad, end-of-text and mask tokens are there already.",
        height=68,
    )
    return [line.strip() for line in typed.split("\n") if line.strip()]


def pick_group_weights(corpus: Corpus, before: Mapping[str, float]) -> dict[str, float]:
    if not 1 < len(corpus.groups) <= _MOST_WEIGHTED_GROUPS:
        return {}
    st.caption("Group weights: how many times each group counts in training.")
    groups = list(corpus.groups)
    edited = st.data_editor(
        pd.DataFrame({"Group": groups, "Weight": [float(before.get(g, 1)) for g in groups]}),
        column_config={"Weight": st.column_config.NumberColumn(min_value=0, required=True)},
        disabled=["Group"],
        hide_index=True,
        height=min(len(groups), 4) * 33 + 36,
    )
    weights = zip(groups, edited["Weight"].tolist(), strict=True)
    return {group: weight for group, weight in weights if weight != 1}


def offer_to_start(plan: Plan) -> None:
    """The button that starts the job, and the code that would do the same."""
    label, busy = plan.command.capitalize(), is_busy(plan.command)
    if st.button(label, type="primary", width="stretch", disabled=busy, key="start"):
        start_job(plan)
    show_code(plan)


def given(**options: object) -> dict[str, Any]:
    """Without those that were left empty, so that the code shown is as short as it can be."""
    return {keyword: value for keyword, value in options.items() if value}
