"""What `encode_corpus` reports."""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Counts:
    documents: int = 0
    rows: int = 0
    tokens: int = 0
    """Those that were written, end-of-text ids included and padding not."""
    unknown_tokens: int = 0
    truncated_documents: int = 0
    truncated_tokens: int = 0
    cuts_inside_instructions: int = 0


def total(counts: Iterable[Counts]) -> Counts:
    sums = map(sum, zip(*map(astuple, counts), strict=True))
    return Counts(**dict(zip(asdict(Counts()), sums, strict=True)))


@dataclass(frozen=True, kw_only=True)
class Dataset(Counts):
    """A tokenized corpus on disk."""

    folder: Path
    format: str
    files: tuple[Path, ...]
    shards: int
    reused_shards: int
    """How many an earlier run had already encoded."""

    @property
    def notes(self) -> tuple[str, ...]:
        counted = {
            f"Truncation dropped {self.truncated_tokens:,} tokens from "
            f"{self.truncated_documents:,} of {self.documents:,} documents.": self.truncated_tokens,
            f"{self.unknown_tokens:,} tokens are unknown, so their text is lost.": (
                self.unknown_tokens
            ),
            f"{self.cuts_inside_instructions:,} windows end inside an instruction, as no line "
            "ends within --max-length tokens.": self.cuts_inside_instructions,
            f"{self.reused_shards:,} of {self.shards:,} shards were already encoded.": (
                self.reused_shards
            ),
        }
        return tuple(note for note, count in counted.items() if count)

    def summary(self) -> dict[str, object]:
        """The same facts, ready for JSON."""
        files = [file.name for file in self.files]
        return asdict(self) | {"folder": str(self.folder), "files": files, "notes": [*self.notes]}

    def __str__(self) -> str:
        return (
            f"Encoded {self.documents:,} documents as {self.tokens:,} tokens in {self.rows:,} "
            f"rows, in {self.folder}"
        )
