"""The parts of the Vocabulary page: the table of tokens, their occurrences and health checks."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import pandas as pd
import streamlit as st

from tokenloom.atomic import safe_name
from tokenloom.corpus.samples import samples
from tokenloom.experiments import survey
from tokenloom.experiments.health import check
from tokenloom.experiments.vocabulary import Survey
from tokenloom.ui.loaders import documents_for, open_part_of, open_tokenizer
from tokenloom.ui.messages import as_text
from tokenloom.ui.widgets import show_plot, with_visible_blanks
from tokenloom.views.html import escape, escape_controls
from tokenloom.workspace import Workspace
from tokenloom.workspace.plans import Source

_OCCURRENCES = 6
_MOST_ROWS = 5000
_COLUMNS = {
    "id": st.column_config.NumberColumn("Id", width=60),
    "text": st.column_config.TextColumn("Text", width=200, help="␣ is a space, and ↵ a line end."),
    "stored": st.column_config.TextColumn("Stored form", width=170, help="As its file spells it."),
    "length": st.column_config.NumberColumn("Bytes", width=50),
    "count": st.column_config.NumberColumn("Count", width=80, format="localized"),
    "kind": st.column_config.TextColumn("Kind", width=65),
}
_VIEWS: dict[str, Callable[[Survey], pd.DataFrame]] = {
    "Commonest": lambda survey: survey.table.sort_values("count", ascending=False, kind="stable"),
    "Rarest": lambda survey: survey.rarest(len(survey.table)),
    "Longest": lambda survey: survey.longest(len(survey.table)),
    "Unused": Survey.unused,
    "By id": lambda survey: survey.table,
}

# Tokenizers and corpora hash by identity, and opening one again gives the same object.
_survey = lru_cache(maxsize=4)(survey)
_check = lru_cache(maxsize=8)(check)


def pick_survey(reference: str) -> Survey:
    """Ask which documents to look in, and give the tokenizer's survey with those."""
    with st.spinner("Opening the tokenizer"):
        tokenizer = open_tokenizer(reference)
        default_corpus, phrase = documents_for(reference)
    others = {entry.name: Source.of(entry) for entry in Workspace().corpora.entries()}
    for sample in (sample for sample in samples().values() if sample.is_small):
        title = sample.title
        others[f"{title} (built in)" if title in others else title] = Source(
            [f"sample/{sample.name}"]
        )
    label = st.selectbox(
        "Documents to look in",
        others,
        index=None,
        placeholder=phrase[0].upper() + phrase[1:],
        help="For occurrences and health checks. Of a large corpus, a part is used.",
    )
    with st.spinner("Reading the vocabulary"):
        return _survey(tokenizer, open_part_of(others[label]) if label else default_corpus)


def pick_token(survey: Survey) -> int | None:
    """Show the searchable table, and give the id in the chosen row, or else in the first."""
    with st.container(horizontal=True, vertical_alignment="center"):
        query = st.text_input(
            "Search",
            placeholder="Text or id",
            icon=":material/search:",
            label_visibility="collapsed",
        )
        view = st.segmented_control(
            "Which tokens",
            list(_VIEWS),
            default="Commonest",
            required=True,
            label_visibility="collapsed",
        )
    found = replace(survey, table=_VIEWS[view](survey)).search(query)
    rows = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        counted = as_text(survey.counted_on or "nothing")
        st.caption(f"{len(found):,} tokens. Counts are from {counted}.", width="stretch")
        pages = -(-len(found) // _MOST_ROWS)
        page = st.pagination(pages, max_visible_pages=5) - 1 if pages > 1 else 0
        name = f"{safe_name(survey.tokenizer.name)}-vocabulary.csv"
        st.download_button(
            "CSV", survey.to_csv, name, on_click="ignore", icon=":material/download:", size="small"
        )
    shown = found.iloc[page * _MOST_ROWS : (page + 1) * _MOST_ROWS]
    chosen = rows.dataframe(
        shown.assign(
            text=with_visible_blanks(shown["text"]), stored=with_visible_blanks(shown["stored"])
        ),
        column_config=_COLUMNS,
        hide_index=True,
        height=400,
        on_select="rerun",
        selection_mode="single-cell",
    ).selection.cells
    return int(shown["id"].iloc[chosen[0][0] if chosen else 0]) if len(shown) else None


def show_token(survey: Survey, id: int) -> None:
    """Show a token, its count, and some places where it occurs."""
    row = survey.table.iloc[id]
    st.html(f'<div class="document token"><mark>{_line_html(row["text"])}</mark></div>')
    st.caption(
        f"Id {id} · {row['kind']} · counted {row['count']:,} times. Click a row for another."
    )
    places = survey.occurrences(id, _OCCURRENCES).to_dict("records")
    if not places:
        st.caption("It does not occur in the documents that are being looked in.")
        return
    lines = (
        f"<p><small>{_line_html(place['document'])}</small>{_line_html(place['before'][-40:])}"
        f"<mark>{_line_html(place['token'])}</mark>{_line_html(place['after'][:40])}</p>"
        for place in places
    )
    st.html(f'<div class="document occurrences" tabindex="0">{"".join(lines)}</div>')


def _line_html(text: str) -> str:
    """Escape text for one line of HTML, with signs for line ends and control characters."""
    return '<span class="line-end">↵</span>'.join(map(escape, escape_controls(text).split("\n")))


def show_ranks(survey: Survey) -> None:
    show_plot(survey.plot(), "How often each token occurs, against its rank")


def show_health(survey: Survey) -> None:
    """Run the health checks on the documents or on hard strings, and show the findings."""
    texts = {"These documents": survey.corpus, "Hard strings": None}
    chosen = st.segmented_control(
        "Check on",
        list(texts),
        default="These documents",
        required=True,
        label_visibility="collapsed",
    )
    with st.spinner("Checking"):
        findings = _check(survey.tokenizer, texts[chosen])
    st.markdown(as_text(findings.summary))
    for finding in findings:
        show = st.error if finding.loses_text else st.warning
        show(
            f"{as_text(finding.message)}\n\nFor example: {as_text(finding.example)}",
            title=finding.title,
            icon=":material/error:" if finding.loses_text else ":material/warning:",
        )
    st.caption("Checks that found nothing:")
    with st.container(horizontal=True, gap="xsmall"):
        for title in findings.passed:
            st.badge(title, icon=":material/check:", color="green")
