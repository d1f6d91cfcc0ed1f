"""Ordinary text, which is tokenized as it is."""

import polars as pl
import regex

from tokenloom.domains.domain import Domain, Preparation, Prepared, Role, Span

_ROLES: dict[str | None, Role] = {"word": "word", "number": "number", None: "punctuation"}
_SPAN = regex.compile(r"(?P<word>[\p{L}\p{M}]+)|(?P<number>\p{N}+)|[^\s\p{L}\p{M}\p{N}]+")


def _prepare_documents(texts: pl.Series, _: Preparation) -> pl.DataFrame:
    return texts.to_frame("text").with_columns(problem=pl.lit(None, pl.String))


def _roles(text: str) -> list[Span]:
    return [Span(*match.span(), _ROLES[match.lastgroup]) for match in _SPAN.finditer(text)]


TEXT = Domain(
    name="text",
    title="Text",
    unit="word",
    boundaries="o200k",
    is_code=False,
    description="Text goes in as it is.",
    example="The shuttle carries the weft.",
    recognises=lambda _: True,
    prepare=lambda text, _: Prepared(text, {}),
    prepare_documents=_prepare_documents,
    count_units=lambda texts: texts.str.count_matches(r"\S+"),
    roles=_roles,
)
