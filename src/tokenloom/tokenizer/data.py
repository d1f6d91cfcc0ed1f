"""What a tokenizer consists of: its backend, its metadata, and any config that came with it.

The modules that save, export, split and draw a tokenizer all take a `TokenizerData`. Its subclass
`Tokenizer` adds the methods that call those modules, so that no imports go in a circle.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import polars as pl

from tokenloom.domains import domain_named
from tokenloom.domains.domain import PREPARED_FORM, Form, Preparation
from tokenloom.tokenizer.backends import Backend, Tokens
from tokenloom.tokenizer.backends.resized import ResizedBackend
from tokenloom.tokenizer.config import (
    CHAT_TEMPLATES,
    Config,
    chat_template_of,
    role_token,
    settings_of,
)
from tokenloom.tokenizer.edit import ends_of_a_text, ids_round_a_text
from tokenloom.tokenizer.ids import Ids
from tokenloom.tokenizer.merges import Merges
from tokenloom.tokenizer.origin import Origin
from tokenloom.tokenizer.pipeline import Pipeline, normalizing
from tokenloom.tokenizer.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

CONTROL_TOKENS = ("<|pad|>", "<|endoftext|>", "<|mask|>")
UNKNOWN_TOKEN = "<|unk|>"
DEFAULT_ALGORITHM = "bpe"
MAX_VOCAB_SIZE = 2_000_000


@dataclass(frozen=True)
class Metadata:
    """What is known about a tokenizer beyond its vocabulary. It is saved as `tokenloom.json`."""

    name: str = "tokenizer"
    domain: str = "text"
    algorithm: str = DEFAULT_ALGORITHM
    boundaries: str | None = None
    """The name of its boundaries, or their regular expression if they have no name."""
    digits: int | None = None
    """The most digits in a row that a token may hold, if training was given a limit."""
    normalizer: str | None = None
    """The name of the normalizer that training was asked for. What it changes is not lost."""
    form: str | None = None
    """The name of the form that it was trained on, if that is not plain prepared text."""
    preparation: Preparation = field(default_factory=Preparation)
    knows_preparation: bool = False
    """Whether `preparation` is known to be that of the training text. Others' files do not say."""
    notations: tuple[str, ...] = ()
    """The training text's architectures and syntaxes, such as "x86-64, AT&T syntax", if known."""
    requested_size: int | None = None
    """The vocabulary size that was asked for, which the corpus may not have filled."""
    token_counts: tuple[int, ...] | None = field(default=None, repr=False)
    """How often each id occurs in the training text, as encoded at this vocabulary size."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """The metrics that were measured on held-out text, by name."""
    corpus_fingerprint: str | None = None
    notes: tuple[str, ...] = ()
    extended_from: int | None = None
    """The first id that `extend` added."""
    lacks_special_tokens: bool = False
    """Whether it is from a bare file of ranks, whose model may use the ids that follow them."""

    def preparing(self) -> dict[str, Any] | None:
        """Say in plain values how input is prepared, or give `None` if it is taken as it is."""
        if not domain_named(self.domain).prepares:
            return None
        return {
            "domain": self.domain,
            "form": self.form,
            "preparation": asdict(self.preparation),
            "notations": self.notations,
        }

    def with_preparing(self, stored: Mapping[str, Any]) -> Metadata:
        """Copy the metadata with what `preparing` gave."""
        domain = domain_named(stored["domain"])
        return replace(
            self,
            domain=domain.name,
            form=stored["form"] and domain.form_named(stored["form"]).name,
            preparation=Preparation.from_stored(stored["preparation"]),
            knows_preparation=True,
            notations=tuple(map(str, stored.get("notations", ()))),
        )


@dataclass(frozen=True, eq=False, repr=False)
class TokenizerData:
    """A tokenizer's backend, metadata and config, and the properties that follow from them."""

    backend: Backend
    facts: Metadata = field(default_factory=Metadata)
    config: Config = field(default_factory=dict)
    """The files beside the tokenizer that transformers reads too, such as its chat template."""
    origin: Origin | None = None
    """Set once the tokenizer has been extended, pruned or resized."""

    def with_facts(self, **changes: Any) -> Self:
        """Copy the tokenizer with some of its metadata changed.

        Args:
            **changes: New values for fields of `Metadata`, such as `name="small"`.
        """
        return replace(self, facts=replace(self.facts, **changes))

    @property
    def pipeline(self) -> Pipeline:
        """The tokenizer's normalizers, pre-tokenizers and added tokens."""
        return self.backend.pipeline

    @property
    def form(self) -> Form:
        """The notation that prepared text is converted to before it is encoded."""
        form = self.facts.form
        return domain_named(self.domain).form_named(form) if form else PREPARED_FORM

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def domain(self) -> str:
        return self.facts.domain

    @property
    def vocab_size(self) -> int:
        return self.backend.size

    @property
    def spec(self) -> Spec:
        """The `tokenizer.json` as a dict; do not change it. A SentencePiece model is converted."""
        return self.backend.spec

    @property
    def tokens(self) -> Tokens:
        """The vocabulary, as a sequence of `Token` by id."""
        return Tokens(self.backend)

    @property
    def is_byte_level_bpe(self) -> bool:
        return self.backend.is_byte_level_bpe

    @property
    def merges(self) -> Merges:
        """The two parts of each merged token, best merge first. Only a BPE has any."""
        return self.backend.merges

    @property
    def unknown_id(self) -> int | None:
        """The id that stands for text outside the vocabulary, if there is one."""
        return self.backend.unknown_id

    @property
    def special_ids(self) -> frozenset[int]:
        """The ids of the control, special and unknown tokens."""
        return frozenset(self.backend.reserved.values())

    @property
    def added_round_a_text(self) -> list[str]:
        """The tokens that transformers puts round each text, such as `[CLS]`. `encode` does not."""
        whole = self.backend.whole if isinstance(self.backend, ResizedBackend) else self.backend
        ids = () if whole.sentencepiece else ids_round_a_text(whole.spec)
        return [whole.token(id).text for id in sorted(ids)]

    @property
    def document_ends(self) -> tuple[list[int], list[int]]:
        """The ids that go before a document in a dataset, and those that go after it.

        They are what transformers puts round a text, if anything, or else the start token. A
        document always ends with an end token, if there is one, so that a model learns to stop.
        """
        before, after = ([], []) if self.backend.sentencepiece else ends_of_a_text(self.spec)
        start, end = self.role_id("start"), self.role_id("end")
        if not (before or after) and start is not None and start != end:
            # Some chat models name the opener of every turn as their start token.
            opens_turns = self.tokens[start].stored in CHAT_TEMPLATES["chatml"]
            if not opens_turns and settings_of(self.config).get("add_bos_token") is not False:
                before = [start]
        return before, after or ([] if end is None else [end])

    @property
    def chat_template(self) -> str | None:
        """The Jinja template that turns a conversation into text, if the tokenizer has one."""
        return chat_template_of(self.config)

    @property
    def id_map(self) -> list[list[int]] | None:
        """For each id, the ids that make it up in the tokenizer from before any edit.

        The edits are `extend`, `prune` and `resize`; with none, this is `None`. A new control token
        is made of no ids.
        """
        return self.origin.to_lists() if self.origin else None

    @property
    def resizable_range(self) -> range | None:
        """The sizes that `resize` can give, if any."""
        droppable = len(self.backend.droppable)
        if not droppable and not isinstance(self.backend, ResizedBackend):
            return None
        return range(self.vocab_size - droppable, self.vocab_size + 1)

    def role_id(self, role: Literal["pad", "start", "end", "mask"]) -> int | None:
        """Find the id of the token with a role, or `None` if no token has it.

        Args:
            role: `"pad"` for padding, `"start"` or `"end"` for those of a text, or `"mask"`.
        """
        reserved = self.backend.reserved
        token = role_token(role, reserved, self.config)
        # A special token may be named `<s>` too, but any document can spell it.
        if token is None or (role == "start" and self.tokens[reserved[token]].kind == "special"):
            return None
        return reserved[token]

    def unfamiliar(self, notations: Iterable[str | None]) -> str | None:
        """Say if some input is in a notation that the training text was not, and so splits badly.

        Args:
            notations: Those of the input, such as a corpus's `notations`.
        """
        own = self.facts.notations
        others = [name for name in notations if name and name not in own]
        if not (own and others):
            return None
        return (
            f"{self.name} was trained on {'; '.join(own)}. The input has {'; '.join(others)}, "
            "which takes many more tokens."
        )

    def vocabulary(self) -> pd.DataFrame:
        """List the vocabulary as a pandas table, with a row for each token.

        Returns:
            The columns `id`, `text`, `stored`, `length` in bytes, training `count` and `kind`.
            The counts are missing unless tokenloom trained the tokenizer.
        """
        import pandas as pd  # Slow to import, and encoding does not need it.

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

    def decode_documents(self, encoded: Iterable[Ids]) -> list[str]:
        """Turn ids back into prepared documents, undoing the tokenizer's `form`.

        Args:
            encoded: An array of ids for each document. The ids must be valid, and are not checked.
        """
        # Decoding lets go of the interpreter lock. Taking turns with the Python step for every
        # document would make threads hand that lock to and fro.
        decoded = list(map(self.backend.decode, encoded))
        return list(map(self.form.from_form, decoded))

    def round_trips(self, documents: Iterable[str], encoded: Iterable[Ids]) -> list[bool]:
        """Say for each document whether its ids decode to exactly that document.

        What the normalizer that training was asked for changes is no difference.

        Args:
            documents: Prepared documents.
            encoded: An array of valid ids for each document, in the same order.
        """
        decoded = self.decode_documents(encoded)
        if self.facts.normalizer:
            normalize = normalizing(self.facts.normalizer).normalize
            decoded = normalize(pl.Series(decoded, dtype=pl.String)).to_list()
            documents = normalize(pl.Series(list(documents), dtype=pl.String))
        return [back == document for back, document in zip(decoded, documents, strict=True)]
