"""The algorithms that can be trained. Menus, choices and docs come from this table."""

from dataclasses import dataclass

from tokenloom.domains import Domain
from tokenloom.domains.assembly import UNDERTALE_FORM
from tokenloom.domains.domain import Form
from tokenloom.domains.loda.prepare import TRIPLES
from tokenloom.tokenizer.boundaries import BETWEEN_WHITESPACE, BOUNDARIES, Boundaries
from tokenloom.training.bpe import learn_bpe
from tokenloom.training.most_common import learn_characters, learn_triples, learn_words
from tokenloom.training.sentencepiece import learn_sentencepiece_bpe, learn_unigram
from tokenloom.training.trainer import Trainer
from tokenloom.training.undertale import learn_undertale
from tokenloom.training.wordpiece import learn_wordpiece


@dataclass(frozen=True)
class Algorithm:
    """A way to train a tokenizer."""

    name: str
    summary: str
    trainer: Trainer
    boundaries: Boundaries | None = None
    """The algorithm's own default boundaries, in place of the domain's."""
    takes_boundaries: bool = True
    """Whether the user may choose other boundaries."""
    takes_normalizer: bool = True
    """Whether its file can hold a normalizer that every library applies alike."""
    form: Form | None = None
    """The notation that the algorithm trains on. It then suits only the domain with that form."""

    def suits(self, domain: Domain) -> bool:
        return self.form is None or self.form in domain.forms

    def default_boundaries(self, domain: Domain) -> Boundaries:
        return self.boundaries or BOUNDARIES[domain.boundaries]


ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm("bpe", "Byte-level BPE, which never loses text.", learn_bpe),
        Algorithm(
            "unigram",
            "SentencePiece's Unigram, with byte fallback.",
            learn_unigram,
            takes_normalizer=False,
        ),
        Algorithm(
            "sentencepiece-bpe",
            "SentencePiece's BPE, with byte fallback.",
            learn_sentencepiece_bpe,
            takes_normalizer=False,
        ),
        Algorithm("wordpiece", "Longest match first, as in BERT.", learn_wordpiece),
        Algorithm("word", "The most common whole words.", learn_words, BOUNDARIES["word"]),
        Algorithm(
            "char",
            "The most common characters.",
            learn_characters,
            BOUNDARIES["word"],
            takes_boundaries=False,
        ),
        Algorithm(
            "undertale",
            "Undertale's: whole mnemonics and registers, and BPE for the numbers.",
            learn_undertale,
            BETWEEN_WHITESPACE,
            takes_boundaries=False,
            takes_normalizer=False,
            form=UNDERTALE_FORM,
        ),
        Algorithm(
            "triples",
            "LODA's own: three tokens for each operation.",
            learn_triples,
            BETWEEN_WHITESPACE,
            takes_boundaries=False,
            takes_normalizer=False,
            form=TRIPLES,
        ),
    )
}
