"""Checking what a user asks of a training, before any work is done."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

from tokenloom.corpus import Corpus
from tokenloom.domains.domain import Domain
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Facts, Tokenizer
from tokenloom.tokenizer.boundaries import BOUNDARIES, Boundaries, find_boundaries
from tokenloom.tokenizer.facts import MAX_VOCAB_SIZE
from tokenloom.tokenizer.specs import byte_level_bpe
from tokenloom.training.algorithms import Algorithm
from tokenloom.training.recipe import CONTROL_AND_UNKNOWN


def require_corpus(corpus: object) -> None:
    if not isinstance(corpus, Corpus):
        raise TokenloomError(
            f"Training needs a Corpus, not a {type(corpus).__name__}. "
            "Make one with read_corpus(path) or Corpus.from_texts(strings)."
        )


def sizes(asked: Iterable[int]) -> list[int]:
    """The distinct sizes, smallest first."""
    found: set[int] = set()
    for size in asked:
        if not isinstance(size, Integral) or int(size) > MAX_VOCAB_SIZE:
            raise TokenloomError(
                f"A vocabulary size is a whole number up to {MAX_VOCAB_SIZE:,}, not {size!r}."
            )
        found.add(int(size))
    if not found:
        raise TokenloomError("No vocabulary size was given. Name at least one.")
    return sorted(found)


def sizes_in(typed: str) -> list[int]:
    """A list of sizes as a person types it.

    >>> sizes_in("512,1024 4096")
    [512, 1024, 4096]
    """
    words = typed.replace(",", " ").split()
    # "16,384" is refused, and not read as the sizes 16 and 384.
    has_thousands = re.search(r"\b\d\d?,\d{3}\b", typed)
    if has_thousands or not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise TokenloomError(f'"{typed}" is not a list of sizes. Write them like 512,4096,16384.')
    return [int(word) for word in words]


def boundaries(asked: str | None, algorithm: Algorithm, domain: Domain) -> Boundaries:
    if algorithm.domains and domain.name not in algorithm.domains:
        raise TokenloomError(
            f"The {algorithm.name} algorithm is for {' or '.join(algorithm.domains)}, but this "
            f"corpus is {domain.name}. Choose another algorithm, or give --domain."
        )
    if asked is None:
        return algorithm.default_boundaries(domain)
    if not algorithm.takes_boundaries:
        raise TokenloomError(f"The {algorithm.name} algorithm takes no boundaries. Leave them out.")
    found = find_boundaries(asked)
    if found.name not in BOUNDARIES:
        # tokenizers reads expressions by rules of its own, so ask it now and not after training.
        Tokenizer.from_spec(byte_level_bpe((), (), (), found.pattern), Facts()).encode("a")
    return found


def special_tokens(asked: Sequence[str], corpus: Corpus) -> tuple[str, ...]:
    """Those asked for, after any that the corpus was read with."""
    tokens = (*corpus.preparation.special_tokens, *([asked] if isinstance(asked, str) else asked))
    for token in tokens:
        if not isinstance(token, str) or not token.strip() or token in CONTROL_AND_UNKNOWN:
            raise TokenloomError(
                f"{token!r} cannot be added as a special token. It must hold more than whitespace, "
                f"and be none of the control tokens ({', '.join(CONTROL_AND_UNKNOWN)})."
            )
    corpus.require_intact(tokens)
    return tuple(dict.fromkeys(tokens))


def weights(asked: Mapping[str, float] | None, corpus: Corpus) -> dict[str, int]:
    """Every group's weight, 1 by default, as whole numbers so that sums are exact in any order.

    >>> weights({"el": 2.5}, Corpus.from_texts(["a", "α"], groups=["en", "el"]))
    {'el': 5, 'en': 2}
    """
    if not asked:
        return {}
    for group, weight in asked.items():
        if group not in corpus.groups:
            some = ", ".join(sorted(corpus.groups)[:20])
            raise TokenloomError(f'There is no group "{group}" to weight. The groups are: {some}.')
        if not 0 <= weight <= 1000:
            raise TokenloomError(f'The weight of "{group}" must be from 0 to 1,000, not {weight}.')
    whole = {group: round(1000 * asked.get(group, 1)) for group in sorted(corpus.groups)}
    if not (common := math.gcd(*whole.values())):
        raise TokenloomError("Every group has the weight 0, which leaves nothing to train on.")
    return {group: weight // common for group, weight in whole.items()}
