"""What `encode_corpus` reports."""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from tokenloom.views.cards import card
from tokenloom.views.wording import counted

_NOTES = {
    "prepared_as": "The tokenizer is for text and prepares nothing, but the documents were encoded "
    "as prepared {prepared_as}. Prepare your model's input in the same way, or encode the files "
    "as they are with --domain text.",
    "truncated_tokens": "Truncation dropped {truncated_tokens:,} tokens from "
    "{truncated_documents:,} of {documents:,} documents.",
    "unknown_tokens": "{unknown_tokens:,} tokens are unknown, so their text is lost.",
    "lost_directives": "{lost_directives:,} directives such as #offset are lost, as triples "
    "have no tokens for them.",
    "cuts_inside_instructions": "{cuts_inside_instructions:,} windows end inside an instruction, "
    "as no line ends within --max-length tokens.",
    "reused_shards": "{reused_shards:,} of {shards:,} shards were already encoded.",
}
"""What to say when that field is not zero or empty."""


@dataclass(frozen=True, kw_only=True)
class RowCounts:
    documents: int = 0
    rows: int = 0
    tokens: int = 0
    """Those that were written, end-of-text ids included and padding not."""
    unknown_tokens: int = 0
    truncated_documents: int = 0
    truncated_tokens: int = 0
    cuts_inside_instructions: int = 0
    lost_directives: int = 0
    """LODA's `#offset` and the like, for which triples have no tokens."""


def total(counts: Iterable[RowCounts]) -> RowCounts:
    sums = map(sum, zip(*map(astuple, counts), strict=True))
    return RowCounts(**dict(zip(asdict(RowCounts()), sums, strict=True)))


@dataclass(frozen=True, kw_only=True)
class Dataset(RowCounts):
    """A tokenized corpus on disk."""

    folder: Path
    format: str
    files: tuple[Path, ...]
    shards: int
    reused_shards: int
    """How many an earlier run had already encoded."""
    prepared_as: str | None
    """The corpus's domain, if that is code and the tokenizer is for text."""

    @property
    def notes(self) -> tuple[str, ...]:
        facts = asdict(self)
        return tuple(note.format(**facts) for field, note in _NOTES.items() if facts[field])

    def summary(self) -> dict[str, object]:
        """The same facts, ready for JSON."""
        files = [file.name for file in self.files]
        return asdict(self) | {"folder": str(self.folder), "files": files, "notes": [*self.notes]}

    def __str__(self) -> str:
        return (
            f"Encoded {counted(self.documents, 'document')} as {counted(self.tokens, 'token')} "
            f"in {counted(self.rows, 'row')}, in {self.folder}"
        )

    def _repr_html_(self) -> str:
        facts = {"documents": self.documents, "rows": self.rows, "tokens": self.tokens}
        return card(self.folder.name, facts, kind=f"Dataset, {self.format}", notes=self.notes)
