"""The kinds of data that tokenloom knows."""

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Domain
from tokenloom.domains.loda import LODA
from tokenloom.domains.text import TEXT
from tokenloom.errors import choose

# Recognition tries them in this order: LODA looks like assembly, and anything is text.
DOMAINS = {domain.name: domain for domain in (LODA, ASSEMBLY, TEXT)}


def domain_named(name: str) -> Domain:
    return choose(DOMAINS, name, "domain")
