"""`extend`: adding tokens for a corpus to a model's tokenizer, with every old id in place."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
import polars as pl

from tokenloom.adapting.chunks import Chunks, count_tokens, encodings, kind_of
from tokenloom.adapting.new_tokens import Kept, Learned, learn_characters, learn_longer_tokens
from tokenloom.corpus import Corpus, hold_out
from tokenloom.domains import domain_named
from tokenloom.errors import Option, TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.data import Metadata
from tokenloom.tokenizer.edit import NewTokens
from tokenloom.tokenizer.formats.format import ENCODING_FILE
from tokenloom.tokenizer.merges import Integers
from tokenloom.tokenizer.origin import Origin
from tokenloom.training.bpe import refuse_ambiguous_special_tokens
from tokenloom.training.train import checked_sizes, require_corpus, warm_up
from tokenloom.views.text import counted, format_metric

_RARE_USES = 2
_ENOUGH_USES = 100


def extend(
    tokenizer: Tokenizer,
    corpus: Corpus,
    *,
    new_tokens: int,
    keep: Corpus | None = None,
    special_tokens: Sequence[str] = (),
    control_tokens: Sequence[str] = (),
    held_out: float | Corpus = 0.1,
    executor: Executor | None = None,
) -> Tokenizer:
    """Add tokens to a model's tokenizer, learned from a corpus under the model's own boundaries.

    Every old id keeps its meaning, and the config is carried along. Characters that the model lacks
    are added first, which ends its unknown tokens for the corpus's script.

    Args:
        tokenizer: A byte-level BPE, a SentencePiece BPE or Unigram, or a WordPiece.
        corpus: The text to learn from.
        new_tokens: The most tokens to learn. There are fewer if nothing is left to merge.
        keep: A corpus whose ids must not change at all, such as text that the model knows well.
        special_tokens: More tokens, each found wherever its text occurs. They come after any that
            the corpus was read with.
        control_tokens: More tokens, which your code inserts and a corpus's text never produces.
        held_out: The share of the corpus to hold out for measuring the saving, or a second corpus
            to measure on. With 0, the whole corpus is learned from and nothing is measured.
        executor: Where the corpus is counted and measured. The default is threads.

    Returns:
        The larger tokenizer, with an `id_map`. The notes and metrics in its `facts` say how many
        tokens were added, how often they occur, and what they save on the held-out text.

    Raises:
        TokenloomError: If the tokenizer is of another kind, or for another kind of code than the
            corpus, or if a special or control token occurs in `keep`.

    >>> from tokenloom import train
    >>> base = train(Corpus.from_texts(["the warp"] * 2), vocab_size=262)
    >>> extend(base, Corpus.from_texts(["weft"] * 2), new_tokens=3, held_out=0).encode("weft")
    [264]
    """
    _require_extendable(tokenizer)
    for each in (corpus, *([] if keep is None else [keep])):
        require_corpus(each)
    named = _named_tokens(tokenizer, corpus, special_tokens or (), control_tokens or ())
    if not isinstance(new_tokens, Integral) or new_tokens < (0 if named.parts else 1):
        raise TokenloomError(f"Ask for at least one new token, not {new_tokens!r}.")
    checked_sizes([tokenizer.vocab_size + new_tokens])
    if not corpus.bytes:
        raise TokenloomError(f"There is nothing to learn from: {corpus.name} holds no text.")
    metadata = _extended_metadata(tokenizer, corpus, named.tokens.special)
    division = hold_out(corpus, held_out, executor=executor) if held_out != 0 else None

    warm_up()
    extended = _appended(tokenizer, named)
    first_learned, keep = extended.vocab_size, keep or None
    kept = Kept.of(extended, keep, executor)
    chunks = Chunks.of(extended, division.training if division else corpus, executor)
    # A character that only the held-out text has would otherwise stay unknown for good.
    takes_all = division and extended.unknown_id is not None and not isinstance(held_out, Corpus)
    alphabet = Chunks.of(extended, corpus, executor) if takes_all else chunks
    extended = _appended(extended, learn_characters(extended, alphabet, kept, new_tokens))
    room = new_tokens - (extended.vocab_size - first_learned)
    extended = _appended(extended, learn_longer_tokens(extended, chunks, kept, room))
    if keep:
        _require_same_ids(tokenizer, extended, keep, executor)

    every_use = chunks.uses(extended.spec["model"], extended.vocab_size)
    uses = every_use[first_learned:]
    metrics = {"added_tokens": float(extended.vocab_size - tokenizer.vocab_size)}
    notes = [f"Added {len(uses):,} of the {new_tokens:,} tokens asked for."]
    if len(uses) < new_tokens:
        notes[0] += " Under this tokenizer's boundaries, the corpus leaves nothing more to merge"
        notes[0] += " that the text to keep does not hold too." if keep else "."
    if division:
        metrics["held_out_saving"], saving = _saving(
            tokenizer, extended, division.held_out, executor
        )
        notes[0] += f" {saving}"
    if len(uses):
        metrics["rare_new_tokens"] = float(np.mean(uses <= _RARE_USES))
        notes.append(_describe_uses(uses))
    if keep:
        notes.append(f"The ids of the {counted(len(keep), 'document')} to keep are unchanged.")
        if extended.unknown_id is not None and every_use[extended.unknown_id]:
            notes[-1] += " So a character that is unknown in them stays unknown."
    notes += _other_notes(metadata, corpus, division.near_copies if division else None)
    return replace(extended, facts=metadata).with_facts(
        name=f"{tokenizer.name}+{extended.vocab_size - tokenizer.vocab_size}",
        extended_from=tokenizer.facts.extended_from or tokenizer.vocab_size,
        requested_size=first_learned + new_tokens,
        corpus_fingerprint=corpus.fingerprint,
        knows_preparation=True,
        token_counts=None,
        metrics=metrics,
        notes=tuple(notes),
    )


def _appended(tokenizer: Tokenizer, learned: Learned) -> Tokenizer:
    origin = tokenizer.origin or Origin.unedited(tokenizer.vocab_size)
    new = learned.tokens
    is_empty = not (new.control or new.special or new.stored)
    backend = tokenizer.backend if is_empty else tokenizer.backend.with_new_tokens(new)
    return replace(tokenizer, backend=backend, origin=origin.appending(learned.parts))


# Checking the arguments


def _require_extendable(tokenizer: Tokenizer) -> None:
    kind_of(tokenizer, "extended")
    if tokenizer.facts.lacks_special_tokens:
        raise TokenloomError(
            "is from a file of ranks, which does not list its model's special tokens. Their ids "
            "usually follow the ranks, where the new tokens would go. Load the model's "
            f"tokenizer.json, or list them beside the ranks in an {ENCODING_FILE}, as in "
            '{"special_tokens": {"<|endoftext|>": 100257}}. If it has none, leave that list empty.',
            place=tokenizer.name,
        )


def _named_tokens(
    tokenizer: Tokenizer, corpus: Corpus, special: Sequence[str], control: Sequence[str]
) -> Learned:
    """Check the special and control tokens, and keep those that the tokenizer does not have."""
    special = [
        *corpus.preparation.special_tokens,
        *([special] if isinstance(special, str) else special),
    ]
    control = [control] if isinstance(control, str) else list(control)
    for token in (*special, *control):
        if (
            not isinstance(token, str)
            or not token.strip()
            or (token in special and token in control)
        ):
            raise TokenloomError(
                f"{token!r} cannot be added as a token. It must hold more than whitespace, and be "
                "either a special or a control token."
            )
    corpus.check_special_tokens(special)
    control, special = (
        [token for token in dict.fromkeys(tokens) if token not in tokenizer.pipeline.added_ids]
        for tokens in (control, special)
    )
    if tokenizer.is_byte_level_bpe:
        refuse_ambiguous_special_tokens((*control, *special))
    known = {token.stored for token in tokenizer.tokens} if control or special else set()
    if ordinary := known.intersection(control):
        raise TokenloomError(
            f'"{min(ordinary)}" is already an ordinary token, which any text can produce. '
            "Spell the control token in another way, such as between <| and |>."
        )
    parts: list[list[int]] = [[] for _ in control]
    # A special token that the vocabulary has keeps its id.
    parts += [tokenizer.encode(token, plain=True) for token in special if token not in known]
    return Learned(NewTokens(control, special), parts)


def _extended_metadata(tokenizer: Tokenizer, corpus: Corpus, special: Sequence[str]) -> Metadata:
    """Give the tokenizer's metadata, with the corpus's preparation if that is code.

    The domain stays, since a model of text still reads text after it has learned some code.
    """
    preparation = tokenizer.facts.preparation
    special_tokens = (*preparation.special_tokens, *special)
    if domain_named(corpus.domain).prepares:
        if not domain_named(tokenizer.domain).accepts(corpus.domain):
            raise TokenloomError(
                f"is for {tokenizer.domain}, but {corpus.name} is {corpus.domain}. "
                "Extend another tokenizer, or train a new one.",
                place=tokenizer.name,
            )
        preparation = corpus.preparation
    own = tokenizer.facts.notations
    return replace(
        tokenizer.facts,
        preparation=replace(preparation, special_tokens=special_tokens),
        notations=own and tuple(sorted({*own, *corpus.notations})),
    )


def _require_same_ids(
    old: Tokenizer, new: Tokenizer, keep: Corpus, executor: Executor | None
) -> None:
    """Check the promise of `keep` on its whole documents, which a named token can break."""
    for changed in keep.map(partial(_first_change, old, new), stage="Checking", executor=executor):
        if changed is not None:
            raise TokenloomError(
                f'holds the new token "{changed}", so its ids would change. Leave that token out, '
                "or give other text as ",
                Option("keep"),
                ".",
                place=keep.name,
            )


def _first_change(old: Tokenizer, new: Tokenizer, documents: pl.DataFrame) -> str | None:
    """Name a new token that changes the ids of some documents, if any does."""
    texts = documents["text"]
    for before, after in zip(encodings(old, texts, like=new), encodings(new, texts), strict=True):
        if not np.array_equal(before.ids, after.ids):
            added = new.special_ids - old.special_ids
            named = [id for id in after.ids.tolist() if id in added]
            return new.tokens[named[0] if named else int(after.ids.max())].text
    return None


# Saying what it did


def _saving(
    old: Tokenizer, new: Tokenizer, held_out: Corpus, executor: Executor | None
) -> tuple[float, str]:
    """Measure the share of held-out tokens that is saved, and word it with the unknown tokens."""
    before, after = (count_tokens(each, held_out, executor) for each in (old, new))
    saving = float(1 - after.sum() / max(before.sum(), 1))
    change = f"{abs(saving):.1%} {'fewer' if saving >= 0 else 'more'}"
    sentence = f"Held-out text takes {after.sum():,} tokens instead of {before.sum():,}: {change}."
    if old.unknown_id is not None and (unknown := before[old.unknown_id]):
        sentence += f" Of them {after[old.unknown_id]:,} are unknown, instead of {unknown:,}."
    return saving, sentence


def _describe_uses(uses: Integers) -> str:
    rare, enough = float(np.mean(uses <= _RARE_USES)), float(np.mean(uses >= _ENOUGH_USES))
    sentence = (
        f"Of the {counted(len(uses), 'new token')}, {format_metric(enough, '.1%')} occur "
        f"{_ENOUGH_USES} times or more in the corpus, and "
        f"{format_metric(rare, '.1%')} twice or less."
    )
    advice = " A model learns little of such rare tokens: ask for fewer, or read more text."
    return sentence + (advice if rare > 0.25 else "")


def _other_notes(metadata: Metadata, corpus: Corpus, near_copies: str | None) -> Iterator[str]:
    if domain_named(corpus.domain).prepares and corpus.domain != metadata.domain:
        yield (
            f"The new tokens are for prepared {corpus.domain}. This tokenizer still takes text as "
            "it is, so prepare such code before you encode it."
        )
    if near_copies:
        yield near_copies
