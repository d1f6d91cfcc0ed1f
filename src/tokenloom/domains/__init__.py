"""The kinds of data that tokenloom knows. A new one is one entry in `DOMAINS`."""

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Domain, Preparation
from tokenloom.domains.loda import LODA
from tokenloom.domains.text import TEXT
from tokenloom.errors import Option, TokenloomError, choose

__all__ = [
    "DEFAULT_DOMAIN",
    "DOMAINS",
    "Domain",
    "InapplicableError",
    "domain_named",
    "recognise",
    "refuse_options_of_other_domains",
]

# Recognition tries them in this order. LODA comes first because it looks like assembly.
DOMAINS = {domain.name: domain for domain in (LODA, ASSEMBLY, TEXT)}
DEFAULT_DOMAIN = TEXT
"""The domain of any input that no other domain recognises. Any file can be read as text."""


def domain_named(name: str) -> Domain:
    """Look up a domain, or raise an error that lists the domains."""
    return choose(DOMAINS, name, "domain")


def recognise(text: str) -> Domain:
    """Find the domain of a file that starts with `text`.

    >>> [recognise(text).name for text in ("mov $1,$0", "mov rax, rbx", "Move along.")]
    ['loda', 'assembly', 'text']
    """
    return next((domain for domain in DOMAINS.values() if domain.recognises(text)), DEFAULT_DOMAIN)


class InapplicableError(TokenloomError):
    """An option was given that means nothing for this input. It is the error's `option`."""


def refuse_options_of_other_domains(domain: Domain, preparation: Preparation, what: str) -> None:
    """Raise if an option is set that `domain` would ignore. `what` is like "a.txt is"."""
    own = {option.keyword for option in domain.options}
    for other in DOMAINS.values():
        for keyword in (option.keyword for option in other.options if option.keyword not in own):
            if (value := getattr(preparation, keyword)) != getattr(Preparation(), keyword):
                raise InapplicableError(
                    Option(keyword, value),
                    f" is for {other.name}. {what} {domain.name}, so leave it out.",
                )
