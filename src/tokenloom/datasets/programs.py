"""`decode_programs`: turning the ids that a model sampled into LODA programs."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from operator import index
from typing import Any, NamedTuple

import numpy as np

from tokenloom.domains import DOMAINS, domain_named
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer


class Reject(NamedTuple):
    """Decoded text that is not a valid program, and the reason."""

    sample: int
    """The row of the batch that the text came from, counted from 0."""
    text: str
    reason: str


class Programs(NamedTuple):
    """The result of `decode_programs`."""

    valid: list[str]
    """The valid programs as LODA prints them, ready to save as `.asm` files."""
    rejected: list[Reject]


def decode_programs(tokenizer: Tokenizer, ids: Iterable[int] | Iterable[Iterable[int]]) -> Programs:
    r"""Decode sampled ids into LODA programs, and sort the valid ones from the rest.

    An end-of-text id ends a program. With `triples` so does `nop 0 0`, which LODA's own generators
    put between programs. Programs are not run, so a valid one may still never end.

    Args:
        tokenizer: The tokenizer that the ids belong to, for LODA or for text.
        ids: One sample or a batch of samples, as lists, arrays or tensors. Padding is ignored.

    Returns:
        The `valid` programs, and the `rejected` ones with their reasons.

    >>> from tokenloom import load_tokenizer
    >>> tokenizer = load_tokenizer("starter/loda")
    >>> ids = tokenizer.encode("lpb $0\nsub $0,1\nlpe\n<|endoftext|>lpe\n<|endoftext|>")
    >>> valid, rejected = decode_programs(tokenizer, ids)
    >>> valid
    ['lpb $0\n  sub $0,1\nlpe\n']
    >>> rejected[0].reason
    'line 1: "lpe" ends a loop that no lpb began.'
    """
    programs = Programs([], [])
    for number, text, problem in judge_programs(tokenizer, ids):
        if problem:
            programs.rejected.append(Reject(number, text, problem))
        else:
            programs.valid.append(text)
    return programs


def judge_programs(
    tokenizer: Tokenizer, ids: Iterable[int] | Iterable[Iterable[int]]
) -> Iterator[tuple[int, str, str | None]]:
    """Yield each program in order: its sample's number, its text, and any reason to reject it."""
    if not isinstance(tokenizer, Tokenizer):
        raise TokenloomError("decode_programs takes a tokenizer from load_tokenizer, and then ids.")
    domain = domain_named(tokenizer.domain)
    printers = (each.format_program for each in DOMAINS.values() if domain.accepts(each.name))
    if not (format_program := next(filter(None, printers), None)):
        raise TokenloomError(
            f"is for {domain.name}, not LODA. Use its decode method.", place=tokenizer.name
        )
    for number, text, problem in _decoded_programs(tokenizer, _as_samples(ids)):
        if not problem:
            try:
                text = format_program(text)
            except TokenloomError as error:
                problem = str(error)
        yield number, text, problem


def _as_samples(ids: Any) -> list[list[int]]:
    """Turn one sample or a batch into a list of samples, each a list of Python integers."""
    try:
        items = _as_list(ids)
        is_batch = bool(items) and isinstance(items[0], Iterable)
        return [list(map(index, _as_list(sample))) for sample in (items if is_batch else [items])]
    except TypeError as error:
        raise TokenloomError(
            "decode_programs takes a list of ids, or a list of such lists."
        ) from error


def _as_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _decoded_programs(
    tokenizer: Tokenizer, samples: list[list[int]]
) -> Iterator[tuple[int, str, str | None]]:
    """Yield each program's sample number, its text, and what is wrong with its ids, if anything."""
    known = range(tokenizer.vocab_size)
    ordinary = set(known) - tokenizer.special_ids
    form = tokenizer.form
    split = form.program_splitter and form.program_splitter(tokenizer.encode, tokenizer.unknown_id)
    end, pad = tokenizer.role_id("end"), tokenizer.role_id("pad")
    runs = [
        (number, ids, is_ended)
        for number, sample in enumerate(samples)
        for run, is_ended in _runs(sample, end, pad)
        for ids in (split(run) if split else [run])
    ]
    readable = [np.fromiter(filter(known.__contains__, ids), int) for _, ids, _ in runs]
    for (number, ids, is_ended), decoded in zip(
        runs, tokenizer.decode_documents(readable), strict=True
    ):
        problem = None
        if (bad_id := next(filterfalse(ordinary.__contains__, ids), None)) is not None:
            problem = (
                f"It holds {tokenizer.tokens[bad_id].text}, which is not LODA."
                if bad_id in known
                else f"It holds the id {bad_id}, which {tokenizer.name} does not have."
            )
        elif not (is_ended or form.tokens_per_line or decoded.endswith("\n")):
            # "add $0,1" may be the start of "add $0,12".
            problem = "The sample stops in the middle of a line."
        yield number, decoded, problem


def _runs(sample: list[int], end: int | None, pad: int | None) -> Iterator[tuple[list[int], bool]]:
    """Yield each run of ids between end-of-text ids, unpadded, and whether such an id ends it."""
    run: list[int] = []
    for id in sample:
        if id == end and run:
            yield run, True
            run = []
        elif id not in (end, pad):
            run.append(id)
    if run:
        yield run, False
