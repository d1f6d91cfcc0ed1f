"""The algorithms that can be trained. Menus, choices and docs come from this table."""

from dataclasses import dataclass

from tokenloom.domains import Domain
from tokenloom.tokenizer.boundaries import BOUNDARIES, Boundaries, Seams
from tokenloom.training.bpe import learn_bpe
from tokenloom.training.most_common import learn_characters, learn_triples, learn_words
from tokenloom.training.sentencepiece import learn_sentencepiece_bpe, learn_unigram
from tokenloom.training.trainer import Trainer
from tokenloom.training.undertale import learn_undertale
from tokenloom.training.wordpiece import learn_wordpiece


@dataclass(frozen=True)
class Algorithm:
    name: str
    summary: str
    recipe: Trainer
    boundaries: Boundaries | None = None
    """Those it uses instead of the domain's."""
    takes_boundaries: bool = True
    domains: tuple[str, ...] = ()
    """Empty if it suits every domain."""
    form: str | None = None

    def default_boundaries(self, domain: Domain) -> Boundaries:
        return self.boundaries or BOUNDARIES[domain.boundaries]


_BETWEEN_WHITESPACE = Boundaries("whitespace", r"\S+", "", Seams.SPACES)

ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm("bpe", "Byte-level BPE, which never loses text.", learn_bpe),
        Algorithm("unigram", "SentencePiece's Unigram, with byte fallback.", learn_unigram),
        Algorithm(
            "sentencepiece-bpe", "SentencePiece's BPE, with byte fallback.", learn_sentencepiece_bpe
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
            _BETWEEN_WHITESPACE,
            takes_boundaries=False,
            domains=("assembly",),
            form="undertale",
        ),
        Algorithm(
            "triples",
            "LODA's own: three tokens for each operation.",
            learn_triples,
            _BETWEEN_WHITESPACE,
            takes_boundaries=False,
            domains=("loda",),
            form="triples",
        ),
    )
}
