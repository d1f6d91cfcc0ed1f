"""`mix`, which joins corpora into one with a group for each."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real

from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.shares import TOLERANCE
from tokenloom.domains import DEFAULT_DOMAIN, domain_named
from tokenloom.domains.domain import Preparation
from tokenloom.errors import Message, Option, TokenloomError, choose, require_unicode
from tokenloom.views.text import counted

_SHARES = Option("shares")


def mix(corpora: Mapping[str, Corpus], *, shares: Mapping[str, float] | None = None) -> Corpus:
    """Join corpora into one, in which each is a group with its share of the bytes.

    No document is repeated: the source that is smallest for its share is taken whole, and the
    others give a stable sample. Sources of different domains make a corpus of text.

    Args:
        corpora: Each group's name, and its corpus.
        shares: Each group's share of the bytes. If all have one, only their ratios count. Groups
            without one divide what is left of 1 by their sizes. By default everything is kept.

    Returns:
        The mix. Its `shares` are those that were reached, and its `notes` say what was left out.

    Raises:
        TokenloomError: If a source is empty, a share is not above 0 or has no source, or sources of
            one domain were prepared differently.

    >>> prose = Corpus.from_texts([f"Thread {number}." for number in range(100, 200)])
    >>> code = Corpus.from_texts([f"x = {number:07}" for number in range(10)])
    >>> mix({"prose": prose, "code": code}, shares={"code": 0.25}).groups
    {'code': 110, 'prose': 330}
    """
    _check_sources(corpora)
    domains = {name: corpus.domain for name, corpus in corpora.items()}
    domain = DEFAULT_DOMAIN.name if len({*domains.values()}) > 1 else next(iter(domains.values()))
    whole = Corpus(
        name=" + ".join(corpora),
        domain=domain,
        shards=tuple(
            shard.regrouped(groups)
            for name, corpus in corpora.items()
            for groups in [dict.fromkeys(corpus.groups, name)]
            for shard in corpus.shards
        ),
        preparation=_common_preparation(corpora, domain),
        skipped=[entry for corpus in corpora.values() for entry in corpus.skipped],
        duplicates=sum(corpus.duplicates for corpus in corpora.values()),
        domains=domains,
        target_shares=_completed(shares, corpora) if shares else {},
    )
    mixed = whole.in_shares()
    inherited = (Message(f"{name}: ", note) for name in corpora for note in corpora[name].notes)
    return replace(mixed, notes=(*_notes(whole, mixed), *inherited))


def _check_sources(corpora: Mapping[str, Corpus]) -> None:
    if not (isinstance(corpora, Mapping) and corpora):
        raise TokenloomError('mix takes names and corpora, as in {"code": read_corpus("src")}.')
    for name, corpus in corpora.items():
        if not (isinstance(name, str) and name.strip()):
            raise TokenloomError(f'A source needs a name, such as "code", and {name!r} is none.')
        require_unicode(name, "name")
        if not isinstance(corpus, Corpus):
            kind = type(corpus).__name__
            raise TokenloomError(f"is a {kind}, not a corpus. Use read_corpus.", place=name)
        if not corpus.bytes:
            raise TokenloomError("holds no text. Leave it out of the mix.", place=name)


def _common_preparation(corpora: Mapping[str, Corpus], domain: str) -> Preparation:
    """Give the preparation that a tokenizer of the mix is to apply, or raise if there is none."""
    tokens = (token for corpus in corpora.values() for token in corpus.preparation.special_tokens)
    special = tuple(dict.fromkeys(tokens))
    first_name, first = next(iter(corpora.items()))
    for name, corpus in corpora.items():
        corpus.check_special_tokens(special)
        if options := domain_named(domain).differing_options(first.preparation, corpus.preparation):
            raise TokenloomError(
                f"{first_name} and {name} were prepared differently. Read both with the same ",
                Option(options[0].keyword),
                ".",
            )
    if not domain_named(domain).prepares:
        return Preparation(special_tokens=special)
    architectures = {corpus.preparation.architecture for corpus in corpora.values()}
    architecture = architectures.pop() if len(architectures) == 1 else None
    return replace(first.preparation, special_tokens=special, architecture=architecture)


def _completed(shares: Mapping[str, float], corpora: Mapping[str, Corpus]) -> dict[str, float]:
    """Check the shares, and give one for every source, so that they add up to 1."""
    if not isinstance(shares, Mapping):
        raise TokenloomError(_SHARES, ' takes names and numbers, as in {"code": 0.3}.')
    for name, share in shares.items():
        choose(corpora, name, "source")
        if not (isinstance(share, Real) and 0 < float(share) < math.inf):
            raise TokenloomError(f"The share of {name} must be a number above 0, not {share!r}.")
    given = math.fsum(shares.values())
    others = {name: corpus.bytes for name, corpus in corpora.items() if name not in shares}
    if not others:
        return {name: float(shares[name]) / given for name in corpora}
    if given >= 1:
        raise TokenloomError(
            f"The shares add up to {given:g}, which leaves nothing for {', '.join(others)}. "
            "Give every source a share, or keep their sum below 1."
        )
    for_a_byte = (1 - given) / sum(others.values())
    return {name: float(shares.get(name) or others[name] * for_a_byte) for name in corpora}


def _notes(whole: Corpus, mixed: Corpus) -> Iterator[str]:
    """Say which source limits the mix, which shares were missed, and what was prepared."""
    targets = whole.target_shares
    taken = {name: mixed.groups[name] / size for name, size in whole.groups.items()}
    if sampled := [f"{part:.1%} of {name}" for name, part in taken.items() if part < 1]:
        totals = {name: whole.groups[name] / share for name, share in targets.items()}
        small = min(totals, key=totals.__getitem__)
        yield (
            f"{small} is too small for a share of {targets[small]:.1%} beside all of the rest: it "
            f"has {counted(whole.groups[small], 'byte')}, and would need "
            f"{max(totals.values()) * targets[small]:,.0f}. So the mix takes {', '.join(sampled)}."
        )
    for name, target in targets.items():
        if abs(mixed.shares[name] / target - 1) > 5 * TOLERANCE:
            yield (
                f"{name} has {mixed.shares[name]:.1%} of the bytes and not {target:.1%}, as the "
                "mix is small and programs and conversations are not cut."
            )
    for name, domain in whole.domains.items():
        if domain != whole.domain:
            yield (
                f"{name} is prepared {domain}. A tokenizer of this mix is for text and prepares "
                "nothing, so prepare your model's input in the same way."
            )
