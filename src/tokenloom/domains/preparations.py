"""Naming a way to prepare a corpus in one word, so that several can be compared in one go.

A name is `plain`, or reading options joined by `+`, as in `labels+mask-numbers=255`.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from tokenloom.domains import DOMAINS
from tokenloom.domains.domain import Domain, DomainOption, Preparation, is_set
from tokenloom.errors import TokenloomError, choose

PLAIN = "plain"
ONLY_WHOLE_CORPORA = (
    "Several preparations are compared on a share of one whole corpus, so that each holds out the "
    "same documents. Leave out the sample and the second corpus, or name fewer files."
)


def preparing_options(domains: Sequence[Domain] = ()) -> dict[str, DomainOption]:
    """List the options that change prepared text, by their words. By default, of all domains."""
    options = (option for domain in domains or DOMAINS.values() for option in domain.options)
    return {option.keyword.replace("_", "-"): option for option in options if option.effect}


def parse_preparation(name: str) -> dict[str, Any]:
    """Turn a name into keywords of `read_corpus`. Those that it leaves out are switched off.

    >>> {k: v for k, v in parse_preparation("labels+mask-numbers=255").items() if v}
    {'labels': True, 'mask_numbers': 255}
    """
    options, plain = preparing_options(), Preparation()
    keywords = {option.keyword: getattr(plain, option.keyword) for option in options.values()}
    for part in name.split("+") if name != PLAIN else ():
        word, has_value, value = part.strip().partition("=")
        option = choose(options, word.replace("_", "-"), "way of preparing")
        if option.minimum is None and not has_value:
            keywords[option.keyword] = True
        elif option.minimum is not None and value.isdecimal() and len(value) < 20:
            keywords[option.keyword] = int(value)
        else:
            example = word if option.minimum is None else f"{word}=255"
            raise TokenloomError(f'"{part}" is no way of preparing. Write it like {example}.')
    return keywords


def preparation_name(preparation: Preparation) -> str:
    """Give the name that `parse_preparation` reads.

    >>> preparation_name(Preparation(labels=True, mask_numbers=0)), preparation_name(Preparation())
    ('labels+mask-numbers=0', 'plain')
    """
    values = {word: getattr(preparation, o.keyword) for word, o in preparing_options().items()}
    words = [
        word if value is True else f"{word}={value}"
        for word, value in values.items()
        if is_set(value)
    ]
    return "+".join(words) or PLAIN


def preparation_names(domain: Domain, own: Preparation) -> list[str]:
    """Name each combination of a domain's switches, and of the numbers that `own` has set."""
    values: dict[str, Any] = {
        option.keyword: True if option.minimum is None else getattr(own, option.keyword)
        for option in preparing_options([domain]).values()
    }
    usable = [(keyword, value) for keyword, value in values.items() if value is not None]
    chosen = (each for count in range(len(usable) + 1) for each in combinations(usable, count))
    return [preparation_name(Preparation(**dict(each))) for each in chosen]
