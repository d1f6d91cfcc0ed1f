"""The tokenizer: one immutable class, whatever trained it and whichever library encodes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from tokenloom.atomic import AnyPath
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Form, Prepared
from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer.backends import Backend, Tokens
from tokenloom.tokenizer.backends.huggingface import HuggingFaceBackend
from tokenloom.tokenizer.backends.resized import ResizedBackend
from tokenloom.tokenizer.ids import Encoded, Ids, checked_ids, naming_bad_texts, refuse_bad_texts
from tokenloom.tokenizer.merges import Merges
from tokenloom.tokenizer.metadata import Config, Metadata, role_token, without_ids
from tokenloom.tokenizer.spans import find_pieces
from tokenloom.tokenizer.spec import Spec
from tokenloom.tokenizer.split import Split

if TYPE_CHECKING:
    import pandas as pd

    from tokenloom.corpus import Corpus
    from tokenloom.tokenizer.export import Export


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer:
    """Get one from `train`, `compare` or `load_tokenizer`. Threads can share it."""

    model: Backend
    facts: Metadata = field(default_factory=Metadata)
    config: Config = field(default_factory=dict)
    """The files that came with another model's tokenizer, such as its chat template."""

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

    def with_facts(self, **changes: Any) -> Tokenizer:
        return replace(self, facts=replace(self.facts, **changes))

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def domain(self) -> str:
        return self.facts.domain

    @property
    def vocab_size(self) -> int:
        return self.model.size

    @property
    def spec(self) -> Spec:
        """Its `tokenizer.json`, not to be changed. A SentencePiece model is converted."""
        return self.model.spec

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.model)

    @property
    def is_byte_level_bpe(self) -> bool:
        return self.model.is_byte_level_bpe

    @property
    def merges(self) -> Merges:
        """The two parts of each merged token, best merge first. Empty unless it is a BPE."""
        return self.model.merges

    @property
    def unknown_id(self) -> int | None:
        return self.model.unknown_id

    @property
    def special_ids(self) -> frozenset[int]:
        """The ids of its control, special and unknown tokens."""
        return frozenset(self.model.reserved.values())

    def role_id(self, role: Literal["pad", "end", "mask"]) -> int | None:
        token = role_token(role, self.model.reserved, self.config)
        return None if token is None else self.model.reserved[token]

    def encode(self, text: str, *, plain: bool = False) -> list[int]:
        """The ids of `text` as it is. With `plain`, control tokens in it are ordinary text."""
        with naming_bad_texts([text]):
            return self.model.encode(text, plain)

    def encode_batch(self, texts: Iterable[str], *, plain: bool = False) -> Encoded:
        if isinstance(texts, str):
            raise TokenloomError("encode_batch takes a list of texts. For one text, use encode.")
        batch = list(texts)
        with naming_bad_texts(batch):
            return Encoded(self.model.encode_batch(batch, plain))

    def encode_documents(self, texts: pl.Series) -> Encoded:
        """The ids of prepared documents: respelled to this tokenizer's form, and read plain."""
        return Encoded(self.model.encode_batch(self.respell(texts).to_list(), True))

    def decode(self, ids: Iterable[int] | Ids) -> str:
        """The text of `ids`, special tokens included."""
        return self.model.decode(checked_ids(ids, self.name, self.vocab_size))

    def decode_batch(self, encoded: Encoded) -> list[str]:
        checked_ids(encoded.ids, self.name, self.vocab_size)
        return list(map(self.model.decode, encoded))

    def prepare(self, text: str) -> str:
        """Text as a person or tool wrote it, in the form this tokenizer was trained on."""
        return self._prepared(text, self.domain).text

    def respell(self, prepared: pl.Series) -> pl.Series:
        """Prepared documents in this tokenizer's own form, if it has one."""
        return self._form.respell(prepared) if self._form else prepared

    def restore(self, decoded: str) -> str:
        """Decoded text out of this tokenizer's own form, as its domain prepares it."""
        return self._form.restore(decoded) if self._form else decoded

    def count_dropped(self, texts: pl.Series) -> int:
        """How many directives of these texts this tokenizer's own form leaves out."""
        return self._form.count_dropped(texts) if self._form else 0

    def split(self, text: str, *, plain: bool = False, domain: str | None = None) -> Split:
        """Prepare and encode `text`, and find the stretch that each token stands for.

        `domain` prepares it for another domain than the tokenizer's own.
        """
        domain = domain or self.domain
        prepared, unread = self._prepared(text, domain)
        ids = self.encode(prepared, plain=plain)
        keeps_layout = self._form is not None and domain == self.domain
        pieces = find_pieces(self.model, prepared, ids, plain=plain, keeps_layout=keeps_layout)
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

    def vocabulary(self) -> pd.DataFrame:
        """A row for each token. `length` is in bytes; `count` is missing unless we trained it."""
        import pandas as pd

        tokens = list(self.tokens)
        columns = {
            "id": range(len(tokens)),
            "text": [token.text for token in tokens],
            "stored": [token.stored for token in tokens],
            "length": [len(token.bytes) for token in tokens],
            "count": pd.Series(self.facts.token_counts, range(len(tokens)), dtype="Int64"),
            "kind": [token.kind for token in tokens],
        }
        return pd.DataFrame(columns)

    @property
    def resizable_range(self) -> range | None:
        """The sizes that `resize` can give, if any."""
        droppable = len(self.model.droppable)
        if not droppable and not isinstance(self.model, ResizedBackend):
            return None
        return range(self.vocab_size - droppable, self.vocab_size + 1)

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
        model, counts = ResizedBackend.of(self.model, int(vocab_size)), self.facts.token_counts
        first_new = self.facts.extended_from
        facts = replace(
            self.facts,
            name=re.sub(rf"(?<!\d){self.vocab_size}(?!\d)", str(model.size), self.name),
            requested_size=model.size,
            token_counts=counts and model.unmerged(counts),
            figures={},
            notes=(),
            extended_from=first_new if first_new and first_new < model.size else None,
        )
        return Tokenizer(model, facts, without_ids(self.config))

    def save(self, folder: AnyPath, *, overwrite: bool = False) -> None:
        """Write a folder that `load_tokenizer` reads."""
        from tokenloom.tokenizer.save import save_tokenizer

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
        from tokenloom.tokenizer.export import export_tokenizer

        return export_tokenizer(
            self, folder, format=format, verify_on=verify_on, overwrite=overwrite
        )

    def __repr__(self) -> str:
        kind = f"{self.facts.algorithm}, {self.vocab_size:,} entries, for {self.domain}"
        return f"<Tokenizer {self.name}: {kind}>"

    def _repr_html_(self) -> str:
        from tokenloom.tokenizer.drawing import tokenizer_html

        return tokenizer_html(self)

    @property
    def _form(self) -> Form | None:
        forms: Mapping[str, Form] = domain_named(self.domain).forms
        return choose(forms, self.facts.form, "form") if self.facts.form else None

    def _prepared(self, text: str, domain: str) -> Prepared:
        refuse_bad_texts([text])
        form = self._form if domain == self.domain else None
        typed = form.restore(text) if form else text
        prepared = domain_named(domain).prepare(typed, self.facts.preparation)
        return _respelled(prepared, form) if form else prepared


def _respelled(prepared: Prepared, form: Form) -> Prepared:
    """Where a form keeps lines apart, unread ones stay as typed, and are numbered anew."""
    text = form.respell(pl.Series([prepared.text])).item()
    if not prepared.unread or "\n" not in text:
        return prepared._replace(text=text)
    lines = [f"{line}\n" for line in prepared.text.removesuffix("\n").split("\n")]
    kept: list[str] = []
    unread = {}
    for number, (typed, spelled) in enumerate(
        zip(lines, form.respell(pl.Series(lines)), strict=True)
    ):
        if number in prepared.unread:
            unread[len(kept)] = prepared.unread[number]
            kept.append(typed)
        elif spelled:
            kept.append(spelled)
    return Prepared("".join(kept), unread)
