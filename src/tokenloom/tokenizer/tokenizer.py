"""The `Tokenizer` class: one interface for every algorithm and every encoding library.

Its fields and read-only properties come from `TokenizerData`. The methods here encode, decode,
split, resize, save and export.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tokenloom.atomic import AnyPath
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Form, Preparation, Prepared
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.backends.huggingface import HuggingFaceBackend
from tokenloom.tokenizer.backends.resized import ResizedBackend
from tokenloom.tokenizer.chat import Mask, encode_chats
from tokenloom.tokenizer.chat_split import ChatSplit, split_chat
from tokenloom.tokenizer.config import Config, without_ids
from tokenloom.tokenizer.data import Metadata, TokenizerData
from tokenloom.tokenizer.drawing import tokenizer_html
from tokenloom.tokenizer.ids import Encoded, Ids, checked_ids, naming_bad_texts, refuse_bad_texts
from tokenloom.tokenizer.origin import Origin
from tokenloom.tokenizer.save import save_tokenizer
from tokenloom.tokenizer.spans import find_pieces
from tokenloom.tokenizer.spec import Spec
from tokenloom.tokenizer.split import Split

if TYPE_CHECKING:
    from tokenloom.conversations import Messages
    from tokenloom.corpus import Corpus
    from tokenloom.tokenizer.export import Export


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer(TokenizerData):
    """An immutable tokenizer, which threads can share.

    Get one from `train`, `compare` or `load_tokenizer`.
    """

    @classmethod
    def from_spec(cls, spec: Spec, facts: Metadata, config: Config | None = None) -> Tokenizer:
        """Make a tokenizer that encodes with Hugging Face's tokenizers. It compiles on first use.

        Args:
            spec: A classic `tokenizer.json` as a dict, with its merges as pairs.
            facts: The tokenizer's metadata, such as its name and domain.
            config: The contents of files that belong with it, such as a chat template, by name.
        """
        return cls(HuggingFaceBackend(spec), facts, config or {})

    @classmethod
    def from_sentencepiece(
        cls, model: bytes, facts: Metadata, config: Config | None = None
    ) -> Tokenizer:
        """Make a tokenizer that encodes with sentencepiece.

        Args:
            model: The contents of a `.model` file.
            facts: The tokenizer's metadata, such as its name and domain.
            config: The contents of files that belong with it, such as a chat template, by name.

        Raises:
            TokenloomError: If `model` is damaged, or is not a SentencePiece model.
        """
        # Imported here, so that other kinds of tokenizer do not wait for protobuf.
        from tokenloom.tokenizer.backends.sentencepiece import SentencePieceBackend

        return cls(SentencePieceBackend(model), facts, config or {})

    def encode(self, text: str, *, plain: bool = False) -> list[int]:
        """Turn a text into ids, with no start token, end token, padding or truncation.

        Args:
            text: The text, which is encoded as it is. Call `prepare` first on raw code.
            plain: Read control tokens in the text, such as `<|endoftext|>`, as ordinary text.

        Raises:
            TokenloomError: If `text` is not a string, or holds a lone surrogate.
        """
        with naming_bad_texts([text]):
            return self.backend.encode(text, plain)

    def encode_batch(self, texts: Iterable[str], *, plain: bool = False) -> Encoded:
        """Encode many texts at once, each as `encode` would.

        Args:
            texts: The texts, which are encoded as they are.
            plain: Read control tokens in the texts as ordinary text.

        Returns:
            An integer array for each text. The result also has all the `ids` end to end, and
            their `offsets`.
        """
        if isinstance(texts, str):
            raise TokenloomError("encode_batch takes a list of texts. For one text, use encode.")
        batch = list(texts)
        with naming_bad_texts(batch):
            return Encoded(self.backend.encode_batch(batch, plain))

    def encode_documents(self, texts: pl.Series) -> Encoded:
        """Encode a corpus's documents, reading any control tokens in them as ordinary text.

        Args:
            texts: Prepared documents. They are converted to this tokenizer's `form` first.
        """
        return Encoded(self.backend.encode_batch(self.form.to_form(texts).to_list(), True))

    def encode_chat(
        self,
        messages: Messages,
        *,
        template: str | None = None,
        add_generation_prompt: bool = False,
    ) -> tuple[list[int], list[int]]:
        """Turn a conversation into ids, as transformers' `apply_chat_template` does.

        Only the template can write a control token. In a message, its spelling is ordinary text.

        Args:
            messages: Each with a `"role"` and its `"content"`, which is encoded as it is.
            template: A name from `CHAT_TEMPLATES`, or Jinja, in place of the tokenizer's own.
            add_generation_prompt: End with the opening of the assistant's turn, for a model to
                continue.

        Returns:
            The ids, and a mask that is 1 on what the assistant says, its end of turn included.

        Raises:
            TokenloomError: If there is no template, a message is invalid, or the template fails
                or exceeds its limits on time and size.
        """
        encoded, mask = encode_chats(self, [messages], template, add_generation_prompt)
        return encoded.ids.tolist(), mask.tolist()

    def encode_chats(
        self, conversations: Iterable[Messages], *, template: str | None = None
    ) -> tuple[Encoded, Mask]:
        """Encode many conversations at once, each as `encode_chat` would.

        Args:
            conversations: A list of messages for each.
            template: A name from `CHAT_TEMPLATES`, or Jinja, in place of the tokenizer's own.

        Returns:
            An integer array for each conversation, and one mask for all their `ids` end to end.
        """
        return encode_chats(self, conversations, template, add_generation_prompt=False)

    def decode(self, ids: Iterable[int] | Ids) -> str:
        """Turn ids back into text, special tokens included.

        Args:
            ids: One flat sequence of whole numbers, such as a list or a NumPy array.

        Raises:
            TokenloomError: If `ids` is not such a sequence, or an id is out of range.
        """
        return self.backend.decode(checked_ids(ids, self.name, self.vocab_size))

    def decode_batch(self, encoded: Encoded) -> list[str]:
        """Decode many texts, each as `decode` would.

        Args:
            encoded: The result of `encode_batch` or `encode_documents`.
        """
        checked_ids(encoded.ids, self.name, self.vocab_size)
        return list(map(self.backend.decode, encoded))

    def prepare(
        self, text: str | bytes, *, architecture: str | None = None, address: int = 0
    ) -> str:
        r"""Rewrite a text in the form that this tokenizer was trained on, ready for `encode`.

        It warns if the input cannot support all of that form, as bytes name no imports.

        Args:
            text: Text as a person or a tool wrote it, where a line that cannot be parsed stays as
                typed. Or one function's machine code, as bytes.
            architecture: That of the machine code. By default the tokenizer's own, if it has one.
            address: Where the machine code starts, which its branches' targets follow from.

        Raises:
            TokenloomError: If machine code cannot be decoded, or its architecture is not known.

        >>> from tokenloom import load_tokenizer
        >>> load_tokenizer("starter/assembly").prepare(bytes.fromhex("55 4889e5 c3"))
        'push rbp\nmov rbp rsp\nret\n'
        """
        domain, preparation = domain_named(self.domain), self.facts.preparation
        if architecture:
            preparation = replace(preparation, architecture=architecture)
        if isinstance(text, bytes | bytearray | memoryview) and domain.prepare_code:
            text = bytes(text)
            own = preparation.architecture or domain.architecture_of(self.facts.notations)
            preparation = replace(preparation, architecture=own)
            code = domain.prepare_code(text, preparation, address)
            prepared: str = self.form.to_form(pl.Series([code])).item()
        else:
            prepared = self._prepare(text, self.domain, preparation).text
        if caveat := domain.caveat(text, preparation):
            warnings.warn(caveat, stacklevel=2)
        return prepared

    def split(self, text: str, *, plain: bool = False, domain: str | None = None) -> Split:
        """Prepare and encode a text, and find the part of it that each token stands for.

        Args:
            text: Text as a person or a tool wrote it.
            plain: Read control tokens in the text as ordinary text.
            domain: The domain to prepare the text for. The default is the tokenizer's own.
        """
        domain = domain or self.domain
        prepared, unread = self._prepare(text, domain, self.facts.preparation)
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

    def split_chat(
        self,
        messages: Messages,
        *,
        template: str | None = None,
        add_generation_prompt: bool = False,
    ) -> ChatSplit:
        """Encode a conversation, and find which tokens are the template's and which are trained.

        Args:
            messages: Each with a `"role"` and its `"content"`.
            template: A name from `CHAT_TEMPLATES`, or Jinja, in place of the tokenizer's own.
            add_generation_prompt: End with the opening of the assistant's turn.
        """
        return split_chat(self, messages, template, add_generation_prompt)

    def resize(self, vocab_size: int) -> Tokenizer:
        """Make a smaller BPE by keeping only the first merges, as if training had stopped there.

        Tokens that come after the merges move down. Metrics and notes are dropped, since they
        describe the old size.

        Args:
            vocab_size: The new size, which must be in `resizable_range`.

        Raises:
            TokenloomError: If this tokenizer cannot be resized, or not to that size.
        """
        if vocab_size == self.vocab_size:
            return self
        if not (sizes := self.resizable_range):
            raise TokenloomError(
                "cannot be resized, as its tokens are not one ordered list of "
                "merges. Train at the size that you want.",
                place=self.name,
            )
        if vocab_size not in sizes:
            raise TokenloomError(
                f"can be resized to between {sizes[0]:,} and {sizes[-1]:,} entries, "
                f"not to {vocab_size}.",
                place=self.name,
            )
        backend, counts = ResizedBackend.of(self.backend, int(vocab_size)), self.facts.token_counts
        first_new = self.facts.extended_from
        metadata = replace(
            self.facts,
            name=re.sub(rf"(?<!\d){self.vocab_size}(?!\d)", str(backend.size), self.name),
            requested_size=backend.size,
            token_counts=counts and backend.token_counts(counts),
            metrics={},
            notes=(),
            extended_from=first_new if first_new and first_new < backend.size else None,
        )
        after = backend.droppable.stop + self.vocab_size - backend.size
        kept = np.r_[: backend.droppable.stop, after : self.vocab_size]
        origin = (self.origin or Origin.unedited(self.vocab_size)).keeping(kept)
        return Tokenizer(backend, metadata, without_ids(self.config), origin)

    def save(self, folder: AnyPath, *, overwrite: bool = False) -> None:
        """Write a folder that `load_tokenizer` reads.

        Args:
            folder: The folder to write.
            overwrite: Allow a folder that is not empty. All the files of a tokenizer that is
                already there are removed.
        """
        save_tokenizer(self, folder, overwrite=overwrite)

    def export(
        self,
        folder: AnyPath,
        *,
        format: str,
        verify_on: Iterable[str] | Corpus = (),
        overwrite: bool = False,
    ) -> Export:
        """Write files for another library, after verifying that they give the same ids there.

        Args:
            folder: The folder to write.
            format: A name from `FORMATS`, such as `"huggingface"` or `"tiktoken"`.
            verify_on: A corpus, or prepared texts, to verify the files on. They are always
                verified on a set of hard strings and on the text of every token.
            overwrite: Allow a folder that is not empty. All the files of an earlier export there
                are removed.

        Returns:
            The folder, the names of its files, its card, and what was verified.

        Raises:
            TokenloomError: If the format cannot hold this tokenizer, the files give other ids, or
                the export would remove a file of a saved tokenizer.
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

    def _prepare(self, text: Any, domain: str, preparation: Preparation) -> Prepared:
        """Prepare text for a domain. The tokenizer's form applies only to its own domain."""
        refuse_bad_texts([text])
        form = self.form if self.facts.form and domain == self.domain else None
        typed = form.from_form(text) if form else text
        prepared = domain_named(domain).prepare(typed, preparation)
        return _convert_to_form(prepared, form) if form else prepared


def _convert_to_form(prepared: Prepared, form: Form) -> Prepared:
    """Convert prepared text to a form.

    If the form keeps lines apart, lines that could not be prepared stay as typed. They are
    numbered anew, since the form may drop other lines.
    """
    text = form.to_form(pl.Series([prepared.text])).item()
    if not prepared.unread or "\n" not in text:
        return prepared._replace(text=text)
    lines = [f"{line}\n" for line in prepared.text.removesuffix("\n").split("\n")]
    kept: list[str] = []
    unread = {}
    for number, (typed, converted) in enumerate(
        zip(lines, form.to_form(pl.Series(lines)), strict=True)
    ):
        if number in prepared.unread:
            unread[len(kept)] = prepared.unread[number]
            kept.append(typed)
        elif converted:
            kept.append(converted)
    return Prepared("".join(kept), unread)
