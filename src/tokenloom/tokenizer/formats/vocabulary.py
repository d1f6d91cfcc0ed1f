"""The vocabulary alone: a CSV for people, and a word-to-id JSON for a look-up such as zerfoo's."""

from pathlib import Path
from typing import NoReturn

import polars as pl

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.formats.format import Files, Format, json_bytes, read_bytes, read_object
from tokenloom.views.text import to_csv

_TABLE = "vocabulary.csv"
_WORDS = "words.json"

_SNIPPET = """\
import json
from pathlib import Path

words = json.loads(Path("words.json").read_bytes())
ids = [words.get(word, {unknown}) for word in text.lower().split()]"""

_LIMITS = [
    "These files list the tokens and cannot encode as the tokenizer does. "
    f"`{_WORDS}` has the tokens that are single words, without the whitespace round them.",
    f"In `{_TABLE}`, an apostrophe goes before each cell that a spreadsheet would run as a "
    "formula, and before each that starts with one. Drop one leading apostrophe to read it back.",
]


def _ids_by_word(tokenizer: TokenizerData) -> dict[str, int]:
    """Map each word that is a single token to its id.

    Where several tokens are the same word, the one that starts a word in running text is taken.
    """
    words: dict[str, int] = {}
    candidates = sorted(
        (token for token in tokenizer.tokens if token.text.encode() == token.bytes),
        key=lambda token: (token.text != f" {token.text.strip()}", token.stored != token.text),
    )
    for token in candidates:
        if len(token.text.split()) == 1:
            words.setdefault(token.text.strip(), token.id)
    return dict(sorted(words.items(), key=lambda entry: entry[1]))


def _files(tokenizer: TokenizerData) -> Files:
    return {
        _TABLE: to_csv(tokenizer.vocabulary()),
        _WORDS: json_bytes(_ids_by_word(tokenizer), indent=0),
    }


def _verify(tokenizer: TokenizerData, folder: Path, _: list[str]) -> list[str]:
    # Python's csv module refuses a cell of over 128 kB, which one word of a data file can be.
    table = pl.read_csv(read_bytes(folder / _TABLE), infer_schema=False)
    texts = pl.col("text", "stored").fill_null("").str.strip_prefix("'")
    listed = table.select(pl.col("id").cast(pl.Int64), texts).rows()
    if listed != [(token.id, token.text, token.stored) for token in tokenizer.tokens]:
        raise TokenloomError(f"{_TABLE} does not read back as it was written.")
    if any(
        tokenizer.tokens[id].text.strip() != word
        for word, id in read_object(folder / _WORDS).items()
    ):
        raise TokenloomError(f"{_WORDS} does not read back as it was written.")
    return _LIMITS


def _read(_: Path) -> NoReturn:
    raise TokenloomError(
        "A vocabulary export lists tokens but cannot encode. Load the tokenizer that it came from."
    )


FORMAT = Format(
    name="vocabulary",
    summary="A CSV of the tokens for people, and the word-to-id JSON that zerfoo takes.",
    refusal=lambda _: None,
    files=_files,
    verify=_verify,
    proof="Both files were read back and compared with the vocabulary, entry for entry.",
    snippets=lambda t: [_SNIPPET.format(unknown=-1 if t.unknown_id is None else t.unknown_id)],
    read=_read,
)
