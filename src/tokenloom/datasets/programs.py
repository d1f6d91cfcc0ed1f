"""`decode_programs`: what a model sampled, as LODA programs."""

from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, groupby
from operator import index
from typing import Any, NamedTuple

import numpy as np

from tokenloom.domains import ASSEMBLY, LODA
from tokenloom.domains.domain import Preparation
from tokenloom.domains.loda import indented, why_invalid
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.ids import Encoded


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
    if tokenizer.domain == ASSEMBLY.name:
        raise TokenloomError(f"{tokenizer.name} is for assembly, not LODA. Use its decode method.")
    programs = Programs([], [])
    as_printed = Preparation()
    for number, text, problem in _candidates(tokenizer, _samples(ids)):
        if reason := problem or why_invalid(text):
            programs.rejected.append(Reject(number, text, reason))
        elif prepared := LODA.prepare(text, as_printed).text:
            programs.valid.append(indented(prepared))
        else:
            programs.rejected.append(Reject(number, text, "It holds no operation."))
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
    in_triples = tokenizer.facts.form == "triples"
    nop = _nop_ids(tokenizer) if in_triples else None
    end, pad = tokenizer.role_id("end"), tokenizer.role_id("pad")
    runs = [
        (number, ids, is_ended)
        for number, sample in enumerate(samples)
        for run, is_ended in _runs(sample, end, pad)
        for ids in (_between_nops(run, nop) if nop else [run])
    ]
    readable = Encoded([np.fromiter(filter(known.__contains__, ids), int) for _, ids, _ in runs])
    for (number, ids, is_ended), decoded in zip(
        runs, tokenizer.decode_batch(readable), strict=True
    ):
        problem = None
        if (odd := next(filterfalse(ordinary.__contains__, ids), None)) is not None:
            problem = (
                f"It holds {tokenizer.tokens[odd].text}, which is not LODA."
                if odd in known
                else f"It holds the id {odd}, which {tokenizer.name} does not have."
            )
        elif not (is_ended or in_triples or decoded.endswith("\n")):
            # "add $0,1" may be the start of "add $0,12".
            problem = "The sample stops in the middle of a line."
        yield number, tokenizer.restore(decoded), problem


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


def _nop_ids(tokenizer: Tokenizer) -> list[int] | None:
    """Prepared programs hold no nops, so a vocabulary usually spells one as unknown, 0, 0.

    Of the operations that matter only lpe takes 0 as its target, so that is safe if lpe is known.
    """
    nop, lpe = tokenizer.encode("nop 0 0"), tokenizer.encode("lpe 0 0")
    return None if tokenizer.unknown_id in nop and tokenizer.unknown_id in lpe else nop


def _between_nops(ids: list[int], nop: list[int]) -> list[list[int]]:
    """Nothing but nops is one empty program, so that such a sample does not vanish.

    >>> _between_nops([3, 0, 0, 5, 6, 7, 3, 0, 0, 3, 0, 0, 5, 6], nop=[3, 0, 0])
    [[5, 6, 7], [5, 6]]
    """
    triples = (ids[start : start + 3] for start in range(0, len(ids), 3))
    stretches = groupby(triples, key=lambda triple: triple == nop)
    return [list(chain(*stretch)) for is_nop, stretch in stretches if not is_nop] or [[]]
