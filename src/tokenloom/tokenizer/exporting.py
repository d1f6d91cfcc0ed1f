"""Exports: files for another library, handed over only once they have given the same ids."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tokenloom.atomic import AnyPath
from tokenloom.corpus import Corpus
from tokenloom.errors import TokenloomError, choose
from tokenloom.progress import stage
from tokenloom.tokenizer.card import write_card
from tokenloom.tokenizer.formats import FORMATS, formats_for
from tokenloom.tokenizer.hard_strings import HARD_STRINGS
from tokenloom.tokenizer.storage import CARD_FILE, own_files, tokenizer_folder, write_files
from tokenloom.tokenizer.tokenizer import Tokenizer
from tokenloom.tokenizer.wrong_input import refuse_bad_texts
from tokenloom.views.wording import counted


@dataclass(frozen=True)
class Export:
    folder: Path
    files: tuple[str, ...]
    """The names of the files in it."""
    card: str = field(repr=False)
    """The Markdown of its `README.md`."""
    verified: str
    """A sentence on how it was tried."""
    limits: tuple[str, ...]
    """What its users should know about the format, as the card lists it."""


def export(
    tokenizer: Tokenizer,
    folder: AnyPath,
    *,
    format: str,
    verify_on: Iterable[str] | Corpus,
    overwrite: bool,
) -> Export:
    chosen = choose(FORMATS, format, "format")
    if reason := chosen.refusal(tokenizer):
        raise _refusal(tokenizer, format, reason)
    if isinstance(verify_on, Corpus):
        verify_on = verify_on.texts()
    documents = [verify_on] if isinstance(verify_on, str) else list(verify_on)
    refuse_bad_texts(documents)
    # A token's own text finds a fault in any merge, however rare it is in documents.
    texts = [
        *HARD_STRINGS,
        *tokenizer.respell(pl.Series(documents, dtype=pl.String)),
        *(token.bytes.decode(errors="ignore") for token in tokenizer.tokens),
    ]
    tried = counted(len(HARD_STRINGS), "hard string")
    if documents:
        tried += f", {counted(len(documents), 'document')}"
    verified = chosen.proof.format(texts=f"{tried} and the text of every token")

    with tokenizer_folder(folder, overwrite=overwrite) as draft, stage("Verifying the export"):
        files = chosen.files(tokenizer)
        write_files(draft, files)
        try:
            limits = chosen.verify(tokenizer, draft, texts)
        except TokenloomError as error:
            raise _refusal(tokenizer, format, str(error)) from error
        card = write_card(tokenizer, chosen, verified, limits)
        rest = own_files(tokenizer, format, files) | {CARD_FILE: card.encode()}
        write_files(draft, rest)
    return Export(Path(folder).expanduser(), (*sorted(files | rest),), card, verified, (*limits,))


def _refusal(tokenizer: Tokenizer, format: str, reason: str) -> TokenloomError:
    others = [name for name in formats_for(tokenizer) if name != format]
    return TokenloomError(
        f"{tokenizer.name} cannot be exported as {format}. {reason} "
        f"Formats that can hold it: {', '.join(others)}."
    )
