"""`decode_programs`: what a model sampled, as LODA programs."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from operator import index
from typing import Any, NamedTuple

import numpy as np

from tokenloom.domains import DOMAINS, domain_named
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer


class Reject(NamedTuple):
    sample: int
    """The row of `ids` that it came from."""
    text: str
    reason: str


class Programs(NamedTuple):
    valid: list[str]
    """As LODA prints them, ready to save as `.asm` files."""
    rejected: list[Reject]


def decode_programs(tokenizer: Tokenizer, ids: Iterable[int] | Iterable[Iterable[int]]) -> Programs:
    r"""The programs in one sample of ids, or in a batch. An end-of-text id ends a program.

    In triples so does `nop 0 0`, which LODA's own generators put between programs.

    >>> from tokenloom import load_tokenizer
    >>> tokenizer = load_tokenizer("starter/loda")
    >>> ids = tokenizer.encode("lpb $0\nsub $0,1\nlpe\n<|endoftext|>lpe\n<|endoftext|>")
    >>> valid, rejected = decode_programs(tokenizer, ids)
    >>> valid
    ['lpb $0\n  sub $0,1\nlpe\n']
    >>> rejected[0].reason
    'line 1: "lpe" ends a loop that no lpb began.'
    """
    if not isinstance(tokenizer, Tokenizer):
        raise TokenloomError("decode_programs takes a tokenizer from load_tokenizer, and then ids.")
    own = domain_named(tokenizer.domain)
    printers = (each.print_program for each in DOMAINS.values() if own.accepts(each.name))
    if not (print_program := next(filter(None, printers), None)):
        raise TokenloomError(
            f"is for {own.name}, not LODA. Use its decode method.", place=tokenizer.name
        )
    programs = Programs([], [])
    for number, text, problem in _candidates(tokenizer, _samples(ids)):
        if not problem:
            try:
                programs.valid.append(print_program(text))
            except TokenloomError as error:
                problem = str(error)
        if problem:
            programs.rejected.append(Reject(number, text, problem))
    return programs


def _samples(ids: Any) -> list[list[int]]:
    try:
        items = _plain(ids)
        is_batch = bool(items) and isinstance(items[0], Iterable)
        return [list(map(index, _plain(sample))) for sample in (items if is_batch else [items])]
    except TypeError as error:
        raise TokenloomError(
            "decode_programs takes a list of ids, or a list of such lists."
        ) from error


def _plain(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _candidates(
    tokenizer: Tokenizer, samples: list[list[int]]
) -> Iterator[tuple[int, str, str | None]]:
    """Each program's sample and text, and what is wrong with its ids, if anything."""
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
        if (odd := next(filterfalse(ordinary.__contains__, ids), None)) is not None:
            problem = (
                f"It holds {tokenizer.tokens[odd].text}, which is not LODA."
                if odd in known
                else f"It holds the id {odd}, which {tokenizer.name} does not have."
            )
        elif not (is_ended or form.tokens_per_line or decoded.endswith("\n")):
            # "add $0,1" may be the start of "add $0,12".
            problem = "The sample stops in the middle of a line."
        yield number, decoded, problem


def _runs(sample: list[int], end: int | None, pad: int | None) -> Iterator[tuple[list[int], bool]]:
    """The ids between end-of-text ids, without padding, and whether such an id follows."""
    run: list[int] = []
    for id in sample:
        if id == end and run:
            yield run, True
            run = []
        elif id not in (end, pad):
            run.append(id)
    if run:
        yield run, False
