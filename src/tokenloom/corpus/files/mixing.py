"""Which files belong together. Data comes with READMEs and scripts; more is a mixture."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tokenloom.corpus.files.finding import File
from tokenloom.corpus.files.parts import Seen
from tokenloom.domains import LODA, TEXT
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_PROSE = re.compile(r"\.(?:txt|text|md|rst)$", re.IGNORECASE)
_PAPERWORK = re.compile(
    r"(?:^|/)(?:readme|licen[cs]e|copying|notice|changelog|contributing|authors|cmakelists"
    r"|dataset_infos?\.json)(?:\.(?!csv|tsv|json|ndjson|parquet)\w+)?$",
    re.IGNORECASE,
)
_TABLE = re.compile(r"\.(?:csv|tsv|jsonl?|ndjson|parquet)(?:\.gz)?$", re.IGNORECASE)
_IN_A_LODA_CHECKOUT = re.compile(r"(?:^|/)\d{3}/A\d{6}\.asm$")
_RARE = 10
"""Files that are outnumbered this many times do not make a mixture."""
_OTHER_FILES_FOR_EACH_OF_CODE = 5


def without_paperwork(files: list[File]) -> tuple[list[File], list[Skipped]]:
    """A folder of tables is a dataset, and its README is none of its documents."""
    papers = {file.name for file in files if not file.outright and _PAPERWORK.search(file.name)}
    others = [file for file in files if file.name not in papers]
    if not papers or not any(_TABLE.search(file.name) for file in others):
        return files, []
    return others, [Skipped(name, "It describes the data beside it.") for name in sorted(papers)]


def require_the_same_columns(files: Sequence[Seen]) -> None:
    first: dict[tuple[str, ...], tuple[str, str]] = {}
    for file in files:
        if file.columns:
            name, text = first.setdefault(file.columns.header, (file.name, file.columns.text))
            if text != file.columns.text:
                raise TokenloomError(
                    f'The text seems to be in "{text}" in {name}, but in "{file.columns.text}" in '
                    f"{file.name}. Choose one with --column."
                )


def one_domain(files: Sequence[Seen]) -> str:
    found: dict[str, list[Seen]] = defaultdict(list)
    for file in files:
        found[file.domain].append(file)
    code = [domain for domain in found if domain != TEXT.name]
    texts = found.get(TEXT.name, [])
    if _only_quote_code([file for domain in code for file in found[domain]], texts):
        return TEXT.name
    if len(code) == 1 and _only_accompany(texts, found[code[0]]):
        return code[0]
    kinds = "; ".join(
        f"{domain} in {same[0].name}" + (f" and {len(same) - 1:,} more" if len(same) > 1 else "")
        for domain, same in sorted(found.items())
    )
    raise TokenloomError(
        f"The files are of more than one domain: {kinds}. Name only those of one domain, "
        "or choose it with --domain."
    )


def _only_quote_code(code: Sequence[Seen], texts: Sequence[Seen]) -> bool:
    """Among many pages of prose, the odd one may hold nothing but an example."""
    are_pages = all(_PROSE.search(file.name) and not file.outright for file in code)
    return are_pages and len(code) * _RARE <= len(texts)


def _only_accompany(texts: Sequence[Seen], code: Sequence[Seen]) -> bool:
    if any(file.outright for file in texts):
        return False
    if code[0].domain == LODA.name and any(_IN_A_LODA_CHECKOUT.search(one.name) for one in code):
        return True
    others = [file for file in texts if not _PAPERWORK.search(file.name)]
    prose = [file for file in others if file.columns or _PROSE.search(file.name)]
    return (
        len(prose) * _RARE <= len(code) and len(others) <= len(code) * _OTHER_FILES_FOR_EACH_OF_CODE
    )
