"""The tokenizer: one immutable class, whatever trained it and whichever library encodes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from tokenloom.atomic import AnyPath
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Form, Prepared
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.backends.huggingface import HuggingFaceBackend
from tokenloom.tokenizer.backends.resized import ResizedBackend
from tokenloom.tokenizer.data import Config, Metadata, TokenizerData, without_ids
from tokenloom.tokenizer.drawing import tokenizer_html
from tokenloom.tokenizer.ids import Encoded, Ids, checked_ids, naming_bad_texts, refuse_bad_texts
from tokenloom.tokenizer.save import save_tokenizer
from tokenloom.tokenizer.spans import find_pieces
from tokenloom.tokenizer.spec import Spec
from tokenloom.tokenizer.split import Split

if TYPE_CHECKING:
    from tokenloom.corpus import Corpus
    from tokenloom.tokenizer.export import Export


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer(TokenizerData):
    """Get one from `train`, `compare` or `load_tokenizer`. Threads can share it."""

    @classmethod
    def from_spec(cls, spec: Spec, facts: Metadata, config: Config | None = None) -> Tokenizer:
        """From a classic `tokenizer.json` with its merges as pairs. It compiles on first use."""
        return cls(HuggingFaceBackend(spec), facts, config or {})

    @classmethod
    def from_sentencepiece(
        cls, model: bytes, facts: Metadata, config: Config | None = None
    ) -> Tokenizer:
        from tokenloom.tokenizer.backends.sentencepiece import SentencePieceBackend

        return cls(SentencePieceBackend(model), facts, config or {})

    def encode(self, text: str, *, plain: bool = False) -> list[int]:
        """The ids of `text` as it is. With `plain`, control tokens in it are ordinary text."""
        with naming_bad_texts([text]):
            return self.backend.encode(text, plain)

    def encode_batch(self, texts: Iterable[str], *, plain: bool = False) -> Encoded:
        if isinstance(texts, str):
            raise TokenloomError("encode_batch takes a list of texts. For one text, use encode.")
        batch = list(texts)
        with naming_bad_texts(batch):
            return Encoded(self.backend.encode_batch(batch, plain))

    def encode_documents(self, texts: pl.Series) -> Encoded:
        """The ids of prepared documents: respelled to this tokenizer's form, and read plain."""
        return Encoded(self.backend.encode_batch(self.form.to_form(texts).to_list(), True))

    def decode(self, ids: Iterable[int] | Ids) -> str:
        """The text of `ids`, special tokens included."""
        return self.backend.decode(checked_ids(ids, self.name, self.vocab_size))

    def decode_batch(self, encoded: Encoded) -> list[str]:
        checked_ids(encoded.ids, self.name, self.vocab_size)
        return list(map(self.backend.decode, encoded))

    def prepare(self, text: str) -> str:
        """Text as a person or tool wrote it, in the form this tokenizer was trained on."""
        return self._prepared(text, self.domain).text

    def split(self, text: str, *, plain: bool = False, domain: str | None = None) -> Split:
        """Prepare and encode `text`, and find the stretch that each token stands for.

        `domain` prepares it for another domain than the tokenizer's own.
        """
        domain = domain or self.domain
        prepared, unread = self._prepared(text, domain)
        ids = self.encode(prepared, plain=plain)
        keeps_layout = self.facts.form is not None and domain == self.domain
        pieces = find_pieces(self.backend, prepared, ids, plain=plain, keeps_layout=keeps_layout)
        return Split(
            self,
            typed=text,
            text=prepared,
            ids=ids,
            pieces=pieces,
            domain=domain,
            unread=unread,
            plain=plain,
        )

    def resize(self, vocab_size: int) -> Tokenizer:
        """Keep only the first merges, as if training had stopped there."""
        if vocab_size == self.vocab_size:
            return self
        if not (sizes := self.resizable_range):
            raise TokenloomError(
                f"{self.name} cannot be resized, as its tokens are not one ordered list of "
                "merges. Train at the size that you want."
            )
        if vocab_size not in sizes:
            raise TokenloomError(
                f"{self.name} can be resized to between {sizes[0]:,} and {sizes[-1]:,} entries, "
                f"not to {vocab_size}."
            )
        backend, counts = ResizedBackend.of(self.backend, int(vocab_size)), self.facts.token_counts
        first_new = self.facts.extended_from
        facts = replace(
            self.facts,
            name=re.sub(rf"(?<!\d){self.vocab_size}(?!\d)", str(backend.size), self.name),
            requested_size=backend.size,
            token_counts=counts and backend.token_counts(counts),
            metrics={},
            notes=(),
            extended_from=first_new if first_new and first_new < backend.size else None,
        )
        return Tokenizer(backend, facts, without_ids(self.config))

    def save(self, folder: AnyPath, *, overwrite: bool = False) -> None:
        """Write a folder that `load_tokenizer` reads."""

        save_tokenizer(self, folder, overwrite=overwrite)

    def export(
        self,
        folder: AnyPath,
        *,
        format: str,
        verify_on: Iterable[str] | Corpus = (),
        overwrite: bool = False,
    ) -> Export:
        """Write files for another library, once they have given the same ids there.

        They are tried on hard strings, and on `verify_on`: a corpus, or prepared texts.
        """

        # Imported here, since it brings the corpus readers, which encoding does not need.
        from tokenloom.tokenizer.export import export_tokenizer

        return export_tokenizer(
            self, folder, format=format, verify_on=verify_on, overwrite=overwrite
        )

    def __repr__(self) -> str:
        kind = f"{self.facts.algorithm}, {self.vocab_size:,} entries, for {self.domain}"
        return f"<Tokenizer {self.name}: {kind}>"

    def _repr_html_(self) -> str:

        return tokenizer_html(self)

    def _prepared(self, text: str, domain: str) -> Prepared:
        refuse_bad_texts([text])
        form = self.form if self.facts.form and domain == self.domain else None
        typed = form.from_form(text) if form else text
        prepared = domain_named(domain).prepare(typed, self.facts.preparation)
        return _in_form(prepared, form) if form else prepared


def _in_form(prepared: Prepared, form: Form) -> Prepared:
    """Where a form keeps lines apart, unread ones stay as typed, and are numbered anew."""
    text = form.to_form(pl.Series([prepared.text])).item()
    if not prepared.unread or "\n" not in text:
        return prepared._replace(text=text)
    lines = [f"{line}\n" for line in prepared.text.removesuffix("\n").split("\n")]
    kept: list[str] = []
    unread = {}
    for number, (typed, spelled) in enumerate(
        zip(lines, form.to_form(pl.Series(lines)), strict=True)
    ):
        if number in prepared.unread:
            unread[len(kept)] = prepared.unread[number]
            kept.append(typed)
        elif spelled:
            kept.append(spelled)
    return Prepared("".join(kept), unread)
