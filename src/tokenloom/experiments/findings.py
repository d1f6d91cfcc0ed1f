"""The result of the health checks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tokenloom.views.cards import Table, card
from tokenloom.views.characters import harmless


@dataclass(frozen=True)
class Finding:
    check: str
    title: str
    message: str
    example: str
    loses_text: bool
    """Whether some of the text that was checked is lost in this way."""


@dataclass(frozen=True)
class Findings:
    tokenizer_name: str
    checked_on: str
    found: tuple[Finding, ...]
    passed: tuple[str, ...]
    """The titles of the checks that found nothing."""

    @property
    def loses_text(self) -> bool:
        return any(finding.loses_text for finding in self.found)

    @property
    def summary(self) -> str:
        verdict = "loses text" if self.loses_text else "loses no text"
        return f"{self.tokenizer_name} {verdict} on {self.checked_on}."

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    def __str__(self) -> str:
        lines = [self.summary, ""]
        for finding in self.found:
            lines.append(f"{_verdict(finding):<6}{finding.title}: {finding.message}")
            lines.append(f"{'':<6}Example: {finding.example}")
        lines += [f"{'ok':<6}{title}" for title in self.passed]
        return harmless("\n".join(lines))

    def _repr_html_(self) -> str:
        rows = [(_verdict(each), each.title, each.message, each.example) for each in self.found]
        rows += [("ok", title, "", "") for title in self.passed]
        table = Table(("Result", "Check", "Finding", "Example"), rows)
        return card(
            self.tokenizer_name, {}, kind="Health checks", notes=[self.summary], table=table
        )


def _verdict(finding: Finding) -> str:
    return "LOSS" if finding.loses_text else "note"
