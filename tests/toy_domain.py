"""A fourth domain, added as anyone would add one: a `Domain`, and its entry in `DOMAINS`."""

import re

import polars as pl

from tokenloom.domains import Domain
from tokenloom.domains.domain import Prepared, Span


def _prepare_documents(texts, _):
    is_dna = texts.str.contains(r"(?i)\A[acgt\s]*\z")
    problem = pl.when(~is_dna).then(pl.lit("It holds a letter that is no base."))
    return pl.select(text=texts.str.to_uppercase(), problem=problem)


def dna(folder):
    """`folder` holds its `sample` and its `starter`."""
    return Domain(
        name="dna",
        title="DNA",
        unit="base",
        boundaries="word",
        description="It was trained on bases in upper case.",
        sample=folder / "sample",
        sample_summary="Made-up genes.",
        starter=folder / "starter",
        examples={"A gene": "atggattaca"},
        card_example="GATTACA",
        recognises=lambda text: bool(re.match(r"(?i)[acgt]{20}", text)),
        prepare=lambda text, _: Prepared(text.upper(), {}),
        prepare_documents=_prepare_documents,
        count_units=lambda texts: texts.str.count_matches("[ACGT]"),
        roles=lambda text: [Span(*word.span(), "word") for word in re.finditer(r"\S+", text)],
    )
