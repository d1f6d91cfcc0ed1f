"""The text domain: ordinary text, which is tokenized as it is."""

import polars as pl
import regex

from tokenloom.bundle import SAMPLE_DATA
from tokenloom.domains.domain import Domain, Preparation, Prepared, Role, Span

_ROLES: dict[str | None, Role] = {"word": "word", "number": "number", None: "punctuation"}
_SPAN = regex.compile(r"(?P<word>[\p{L}\p{M}]+)|(?P<number>\p{N}+)|[^\s\p{L}\p{M}\p{N}]+")

# Examples for the Explore page.
_PROSE = """\
The town lies where two rivers meet, and for most of its history it lived by weaving. Today only \
one mill is still at work. The others have become flats, a school and a library with unusually \
tall windows.

The first ferry leaves at 6:45 in the morning. It carries twelve cars, any number of bicycles \
and, on market days, a few puzzled goats 🐐.
"""

_LANGUAGES = """\
The first ferry leaves at 6:45 in the morning.
Die erste Fähre legt morgens um 6:45 Uhr ab.
Первый паром отходит в 6:45 утра.
पहली नौका सुबह 6:45 पर छूटती है।
始発のフェリーは朝6時45分に出る。
تغادر العبّارة الأولى في الساعة 6:45 صباحًا.
"""

_PYTHON = '''\
def mean(values: list[float]) -> float:
    """The average, or 0.0 of nothing."""
    if not values:
        return 0.0
    return sum(values) / len(values)
'''

_CHAT = """\
<|im_start|>system
You are a helpful assistant.<|im_end|>
<|im_start|>user
How many threads are in a warp of 1,200 ends?<|im_end|>
<|im_start|>assistant
<think>

</think>

"""

_HARD = """\
A family is one emoji: 👩‍👩‍👧‍👦
Composed caf\u00e9, decomposed cafe\u0301
A zero\u200bwidth space, a no-break\u00a0space and a\ttab
An override \u202eturns text\u202c round
A control token: <|endoftext|>
"""


def _prepare_documents(texts: pl.Series, _: Preparation) -> pl.DataFrame:
    return texts.to_frame("text").with_columns(problem=pl.lit(None, pl.String))


def _roles(text: str) -> list[Span]:
    return [Span(*match.span(), _ROLES[match.lastgroup]) for match in _SPAN.finditer(text)]


TEXT = Domain(
    name="text",
    title="Text",
    unit="word",
    boundaries="o200k",
    description="Text goes in as it is.",
    sample=SAMPLE_DATA / "text",
    sample_summary="One short text in ten languages.",
    starter=SAMPLE_DATA / "starter" / "text",
    examples={
        "Prose": _PROSE,
        "Six languages": _LANGUAGES,
        "Python": _PYTHON,
        "A Qwen3 chat prompt": _CHAT,
        "Hard characters": _HARD,
    },
    card_example="The shuttle carries the weft.",
    # Text is never recognised. It is the default, for input that no other domain claims.
    recognises=lambda _: False,
    prepare=lambda text, _: Prepared(text, {}),
    prepare_documents=_prepare_documents,
    count_units=lambda texts: texts.str.count_matches(r"\S+"),
    roles=_roles,
    prepares=False,
    is_prose=True,
    text_column="text",
)
