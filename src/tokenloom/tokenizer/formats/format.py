"""What an export format must provide, and how its files are shown to give the same ids."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.encoded import Ids
from tokenloom.tokenizer.tokenizer import Tokenizer

Files = dict[str, bytes]

_EXCERPT = 60


@dataclass(frozen=True)
class Format:
    name: str
    summary: str
    refusal: Callable[[Tokenizer], str | None]
    """Why it cannot hold a tokenizer, as a sentence."""
    files: Callable[[Tokenizer], Files]
    verify: Callable[[Tokenizer, Path, list[str]], list[str]]
    """Tries a written folder on texts. Raises on a difference, or gives the limits for the card."""
    proof: str
    """What `verify` shows, with a place for the `{texts}`."""
    snippets: Callable[[Tokenizer], list[str]]
    """Python that, run in the folder, turns `text` into `ids`."""
    read: Callable[[Path], Tokenizer]
    """Reads a folder that `files` filled."""


def as_lists(arrays: Iterable[Ids]) -> Iterable[list[int]]:
    return (array.tolist() for array in arrays)


def require_same_ids(
    texts: Sequence[str], ours: Iterable[list[int]], theirs: Iterable[list[int]]
) -> None:
    for text, expected, found in zip(texts, ours, theirs, strict=True):
        if expected != found:
            raise difference(text, expected, found)


def difference(text: str, ours: list[int], theirs: list[int]) -> TokenloomError:
    """
    >>> print(difference("abc", [1, 2, 3], [1, 9]))
    From token 2 of 'abc', the files give ids [9] where the tokenizer gives [2, 3].
    """
    unequal = (
        at for at, (our, their) in enumerate(zip(ours, theirs, strict=False)) if our != their
    )
    at = next(unequal, min(len(ours), len(theirs)))
    excerpt = repr(text[:_EXCERPT]) + ("..." if len(text) > _EXCERPT else "")
    return TokenloomError(
        f"From token {at + 1:,} of {excerpt}, the files give ids {theirs[at : at + 5]} "
        f"where the tokenizer gives {ours[at : at + 5]}."
    )
