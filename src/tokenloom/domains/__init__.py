"""The kinds of data that tokenloom knows."""

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Domain
from tokenloom.domains.loda import LODA
from tokenloom.domains.text import TEXT
from tokenloom.errors import choose

__all__ = ["ASSEMBLY", "DOMAINS", "LODA", "TEXT", "Domain", "domain_named", "recognise"]

# Recognition tries them in this order: LODA looks like assembly, and anything is text.
DOMAINS = {domain.name: domain for domain in (LODA, ASSEMBLY, TEXT)}


def domain_named(name: str) -> Domain:
    return choose(DOMAINS, name, "domain")


def recognise(text: str) -> Domain:
    """The domain of a file that starts with `text`.

    >>> [recognise(text).name for text in ("mov $1,$0", "mov rax, rbx", "Move along.")]
    ['loda', 'assembly', 'text']
    """
    return next(domain for domain in DOMAINS.values() if domain.recognises(text))
