"""Adding tokens to a byte-level BPE by going on with its training, with every old id in place."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from tokenloom.corpus import Corpus, hold_out
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Metadata, Tokenizer
from tokenloom.tokenizer.boundaries import BOUNDARIES, Boundaries, find_boundaries
from tokenloom.tokenizer.spec import BYTE_LEVEL, Spec, steps_of, to_stored
from tokenloom.training.bpe import learn_merges
from tokenloom.training.counting import Cutting, count_chunks
from tokenloom.training.train import checked_sizes, require_corpus, warm_up

_NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_UNCUT = find_boundaries(r"[\s\S]+")


def extend(
    tokenizer: Tokenizer,
    corpus: Corpus,
    *,
    new_tokens: int,
    held_out: float | Corpus = 0.1,
    executor: Executor | None = None,
) -> Tokenizer:
    """The tokenizer with up to `new_tokens` more, learned under its own boundaries.

    Its facts say how many were added, and what they save on the held-out text. With
    `held_out=0` the whole corpus is learned from and nothing is measured.

    >>> from tokenloom import train
    >>> base = train(Corpus.from_texts(["the warp"]), vocab_size=262)
    >>> extend(base, Corpus.from_texts(["weft"]), new_tokens=3, held_out=0).encode("weft")
    [264]
    """
    require_corpus(corpus)
    checked_sizes([tokenizer.vocab_size + new_tokens])
    if new_tokens < 1:
        raise TokenloomError(f"Ask for at least one new token, not {new_tokens}.")
    cutting = _cutting_of(tokenizer)
    facts = _facts_for(tokenizer, corpus)
    parts = hold_out(corpus, held_out) if held_out != 0 else None

    warm_up()
    chunks = count_chunks(parts.training if parts else corpus, cutting, executor=executor).chunks
    uncut: Spec = {"pre_tokenizer": BYTE_LEVEL, "normalizer": None, "added_tokens": []}
    encoded = Tokenizer.from_spec({**tokenizer.spec, **uncut}, Metadata()).encode_batch(
        chunks["text"].to_list()
    )
    spellings = tokenizer.tokens.bytes
    merges = learn_merges(
        spellings,
        encoded.ids,
        encoded.offsets,
        chunks.select("weight").to_numpy(),
        limit=new_tokens,
        reserved=spellings,
    ).pairs.tolist()

    extended = Tokenizer.from_spec(
        _with_merges(tokenizer.spec, spellings, merges), facts, config=tokenizer.config
    )
    figures = {"added_tokens": float(len(merges))}
    note = f"Added {len(merges):,} of the {new_tokens:,} tokens asked for."
    if len(merges) < new_tokens:
        note += " Under this tokenizer's boundaries, the corpus leaves nothing more to merge."
    if parts:
        before, after = (_tokens(one, parts.held_out, executor) for one in (tokenizer, extended))
        figures["held_out_saving"] = saving = 1 - after / max(before, 1)
        note += f" Held-out text takes {after:,} tokens instead of {before:,}: {saving:.1%} fewer."
    return extended.with_facts(
        name=f"{tokenizer.name}+{len(merges)}",
        extended_from=tokenizer.vocab_size,
        requested_size=tokenizer.vocab_size + new_tokens,
        corpus_fingerprint=corpus.fingerprint,
        token_counts=None,
        figures=figures,
        notes=(note,),
    )


def _facts_for(tokenizer: Tokenizer, corpus: Corpus) -> Metadata:
    """Tokens that are learned from prepared code are of use only on code prepared alike."""
    if not domain_named(corpus.domain).is_code:
        return tokenizer.facts
    if domain_named(tokenizer.domain).is_code and tokenizer.domain != corpus.domain:
        raise TokenloomError(
            f"{tokenizer.name} is for {tokenizer.domain}, but {corpus.name} is {corpus.domain}. "
            "Extend another tokenizer, or train a new one."
        )
    special = tokenizer.facts.preparation.special_tokens
    preparation = replace(corpus.preparation, special_tokens=special)
    return replace(tokenizer.facts, domain=corpus.domain, preparation=preparation)


def _cutting_of(tokenizer: Tokenizer) -> Cutting:
    """Read from the tokenizer's own steps how it cuts text, or refuse it."""
    if not tokenizer.is_byte_level_bpe:
        raise TokenloomError(
            f"{tokenizer.name} is not a byte-level BPE, and only those can be extended. "
            "Train a new tokenizer instead."
        )
    spec = tokenizer.spec
    steps = steps_of(spec.get("pre_tokenizer"))
    forms = [step["type"] for step in steps_of(spec.get("normalizer"))]
    if len(forms) > 1 or not set(forms) <= set(_NORMAL_FORMS):
        raise _unknown_step(tokenizer, " and ".join(forms))
    cuts = [cut for step in steps for cut in _cuts_of(step, tokenizer)] or [_UNCUT]
    return Cutting(
        cuts[0],
        tuple(token["content"] for token in spec["added_tokens"] if not token["special"]),
        partial(_normalise, forms[0]) if forms else None,
        then=tuple(cuts[1:]),
    )


def _cuts_of(step: Spec, tokenizer: Tokenizer) -> list[Boundaries]:
    match step:
        case {"type": "ByteLevel"}:
            return [BOUNDARIES["gpt2"]] if step.get("use_regex", True) else []
        case {"type": "Digits", "individual_digits": individual}:
            return [find_boundaries(r"\p{N}" if individual else r"\p{N}+")]
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
            return [find_boundaries(pattern)]
        case {
            "type": "Split",
            "pattern": {"Regex": pattern},
            "behavior": "Removed",
            "invert": True,
        }:
            return [find_boundaries(pattern)]
    raise _unknown_step(tokenizer, step["type"])


def _unknown_step(tokenizer: Tokenizer, step: str) -> TokenloomError:
    return TokenloomError(
        f"{tokenizer.name} cannot be extended: training cannot follow its {step} step, "
        "so some new tokens might never be produced."
    )


def _normalise(form: Any, texts: pl.Series) -> pl.Series:
    return texts.str.normalize(form)


def _with_merges(spec: Spec, spellings: list[bytes], merges: list[list[int]]) -> Spec:
    model = spec["model"]
    # tokenizers numbers an added token after the model's entries unless the model holds it too.
    vocabulary = model["vocab"] | {token["content"]: token["id"] for token in spec["added_tokens"]}
    pairs = list(model["merges"])
    stored = [to_stored(spelling) for spelling in spellings]
    for left, right in merges:
        pairs.append((stored[left], stored[right]))
        vocabulary[stored[left] + stored[right]] = len(stored)
        stored.append(stored[left] + stored[right])
    return {**spec, "model": {**model, "vocab": vocabulary, "merges": pairs}}


def _tokens(tokenizer: Tokenizer, corpus: Corpus, executor: Executor | None) -> int:
    return sum(corpus.map(partial(_tokens_in, tokenizer), stage="Measuring", executor=executor))


def _tokens_in(tokenizer: Tokenizer, documents: pl.DataFrame) -> int:
    return len(tokenizer.encode_documents(documents["text"]).ids)
