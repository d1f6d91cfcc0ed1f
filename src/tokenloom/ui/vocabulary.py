"""The parts of the Vocabulary page: the table of tokens, their occurrences and health checks."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import pandas as pd
import polars as pl
import streamlit as st

from tokenloom.experiments import survey
from tokenloom.experiments.health import check
from tokenloom.experiments.vocabulary import Survey
from tokenloom.ui.corpus_picker import pick_another_corpus
from tokenloom.ui.downloads import offer_download
from tokenloom.ui.fields import Form
from tokenloom.ui.loaders import documents_for, open_part_of, open_tokenizer
from tokenloom.ui.messages import as_text
from tokenloom.ui.widgets import show_plot, with_visible_blanks
from tokenloom.views.html import escape, escape_controls
from tokenloom.views.text import counted

_OCCURRENCES = 6
_EXCEL_HELP = "These rows, for any spreadsheet. Every token stays text."
_CSV_HELP = "These rows, for a program. A spreadsheet would turn a token such as 007 into a number."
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
    form = Form()
    other = pick_another_corpus(
        form,
        "documents",
        "Documents to look in",
        phrase[0].upper() + phrase[1:],
        help="For occurrences and health checks. Of a large corpus, a part is used.",
    )
    form.check()
    with st.spinner("Reading the vocabulary"):
        return _survey(tokenizer, open_part_of(other) if other else default_corpus)


def pick_token(survey: Survey, reference: str) -> int | None:
    """Show the searchable table, and give the id of the chosen token, or else the first row's."""
    form = Form()
    with st.container(horizontal=True, vertical_alignment="center"):
        query = form.exact_text(
            "search",
            "Search",
            placeholder="Text or id",
            icon=":material/search:",
            label_visibility="collapsed",
        )
        view = form.segments("view", "Which tokens", list(_VIEWS))
    found, shown = _rows(survey, view, query)
    # All the rows go to the browser, so that a click on a heading sorts the whole vocabulary.
    cells = st.dataframe(
        shown,
        column_config=_COLUMNS,
        height=400,
        key=f"tokens-{reference}-{view}-{query}",
        on_select="rerun",
        selection_mode="single-cell",
        lazy=False,
    ).selection.cells
    with st.container(horizontal=True, vertical_alignment="center"):
        source = as_text(survey.counted_on or "nothing")
        st.caption(f"{counted(len(shown), 'token')}. Counts are from {source}.", width="stretch")
        name = f"{survey.tokenizer.name}-vocabulary"
        offer_download("Excel", name, ".xlsx", found.to_xlsx, size="small", help=_EXCEL_HELP)
        offer_download("CSV", name, ".csv", found.to_csv, size="small", help=_CSV_HELP)
    ids, own = shown["id"], form.part(reference)
    if cells and cells[0][0] < len(ids):
        own.set(token=ids[cells[0][0]])
    chosen: int = own.get("token", -1)
    return chosen if chosen in ids else ids[0] if len(ids) else None


@lru_cache(maxsize=4)
def _rows(survey: Survey, view: str, query: str) -> tuple[Survey, pl.DataFrame]:
    """Find the rows of a view and a search. Give them as a survey, and as the table shows them."""
    found = replace(survey, table=_VIEWS[view](survey)).search(query)
    shown = found.assign(
        text=with_visible_blanks(found["text"]), stored=with_visible_blanks(found["stored"])
    )
    # Narrow columns cut what a large vocabulary sends to the browser.
    narrow = {"id": pl.Int32, "length": pl.Int32, "kind": pl.Categorical}
    return replace(survey, table=found), pl.from_pandas(shown, schema_overrides=narrow)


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
    chosen = Form().segments("check on", "Check on", list(texts))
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
