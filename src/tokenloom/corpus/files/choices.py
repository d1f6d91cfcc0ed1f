"""What the user chose about reading."""

from dataclasses import dataclass

from tokenloom.domains.domain import Preparation


@dataclass(frozen=True)
class Choices:
    domain: str | None
    column: str | None
    group_column: str | None
    encoding: str
    lines: bool
    preparation: Preparation
