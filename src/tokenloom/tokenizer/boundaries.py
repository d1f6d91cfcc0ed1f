"""Boundaries: the pre-tokenizer's regular expressions, which cut text into chunks.

No token crosses from one chunk into the next. `BOUNDARIES` lists the expressions that have a name.
"""

from dataclasses import dataclass
from enum import IntEnum

import regex

from tokenloom.errors import TokenloomError, require_unicode


class Seams(IntEnum):
    """The kinds of seam: places where an expression is known to cut, whatever text is near.

    Seams are cheap to find, so counting cuts there first, and then runs the slower expression only
    once on each distinct stretch between two seams.
    """

    NONE = 0
    LINE_ENDS = 1
    """Also where the `instruction` expression cuts a long number."""
    SPACES = 2
    SPACES_AND_LINE_STARTS = 3
    """For expressions that keep a line end in the same chunk as the text before it."""
    WHOLE_LINES = 4


@dataclass(frozen=True)
class Boundaries:
    """A named regular expression. Its matches, and the text between them, are the chunks."""

    name: str
    pattern: str
    summary: str
    seams: Seams = Seams.NONE
    numbers: tuple[str, str] | None = None
    """The part of `pattern` that takes digits, and what replaces it to take at most `%d`."""

    def with_digits(self, most: int) -> "Boundaries | None":
        r"""Rewrite the expression to cut numbers after `most` digits, if it is known how.

        >>> BOUNDARIES["cl100k"].with_digits(1).pattern == BOUNDARIES["qwen"].pattern
        True
        """
        if not self.numbers:
            return None
        old, new = self.numbers
        # tokenizers 1.0 takes cl100k's expression with {1,2} for cl100k's own, and cuts threes.
        new = new.replace("%d", str(most)).replace("{1,1}", "").replace("{1,2}", r"\p{N}?")
        pattern = self.pattern.replace(old, new)
        seams = Seams.WHOLE_LINES if self.seams is Seams.LINE_ENDS else self.seams
        return Boundaries(pattern, pattern, self.summary, seams)


MOST_DIGITS = 20
"""The largest limit on digits. Any 64-bit number fits in it."""

_NUMBER = r"\p{N}{1,%d}"
_DIGITS = r"\p{N}{0,%d}"
_INSTRUCTION = r"(?:[0-9]{0,4}[^\n0-9])+(?:[0-9]{0,4}\n)?|[0-9]{0,4}\n|[0-9]{1,3}"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s+(?!\S)|\s+"

# Keep the last four patterns exactly as written: tokenizers picks its fastest splitter by the text.
BOUNDARIES = {
    boundaries.name: boundaries
    for boundaries in (
        Boundaries(
            "instruction",
            _INSTRUCTION,
            "At line ends, and numbers of five digits or more into groups of three.",
            Seams.LINE_ENDS,
            (_INSTRUCTION, rf"(?:{_DIGITS}[^\n\p{{N}}])+(?:{_DIGITS}\n)?|{_DIGITS}\n|{_NUMBER}"),
        ),
        Boundaries(
            "word",
            r"\n| ?\S+|[^\S\n]+(?!\S)|[^\S\n]+",
            "Before each word, which keeps its leading space. A line end stands alone.",
            Seams.SPACES,
            (r" ?\S+", rf" ?{_DIGITS}(?:[^\s\p{{N}}]+{_DIGITS})+| ?{_NUMBER}"),
        ),
        Boundaries(
            "o200k",
            rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
            rf"|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n/]*|\s*[\r\n]+|{_SPACES}",
            "As OpenAI's o200k, which keeps combining marks inside words.",
            Seams.SPACES_AND_LINE_STARTS,
            (r"\p{N}{1,3}", _NUMBER),
        ),
        Boundaries(
            "gpt2",
            rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SYMBOLS}|{_SPACES}",
            "As GPT-2: runs of letters, digits or symbols, each with its leading space.",
            Seams.SPACES,
            (r"\p{N}+", _NUMBER),
        ),
        Boundaries(
            "qwen",
            rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}|{_SYMBOLS}[\r\n]*|\s*[\r\n]+|{_SPACES}",
            "As Qwen: each digit stands alone.",
            Seams.SPACES_AND_LINE_STARTS,
            (r"|\p{N}|", f"|{_NUMBER}|"),
        ),
        Boundaries(
            "cl100k",
            rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n]*|\s*[\r\n]+|{_SPACES}",
            "As OpenAI's cl100k and Llama 3: digits in groups of three.",
            Seams.SPACES_AND_LINE_STARTS,
            (r"\p{N}{1,3}", _NUMBER),
        ),
    )
}

_WITH_DIGITS = {
    found.pattern: found
    for known in BOUNDARIES.values()
    for most in range(1, MOST_DIGITS + 1)
    if (found := known.with_digits(most))
}
"""The named expressions with each limit on digits. They keep their seams."""

BETWEEN_WHITESPACE = Boundaries("whitespace", r"\S+", "", Seams.SPACES)
"""For algorithms that keep only the words, and drop the whitespace between them."""

_ATOM = regex.compile(
    r"""(?P<atom>
        \\[pPxN]\{[^}]*\} | \\x\w\w | \\u\w{4} | \\[pP]?.
        | \[\^?\]?(?:\[:\w+:\]|\\.|[^]])*+\]
        | \((?:(?!\))(?&atom))*+\)
        | .
    )(?:(?P<count>\{(?:\d+,?\d*|,\d+)\})\+)?""",
    regex.VERBOSE | regex.DOTALL,
)
"""Matches one escape, class, group or character of an expression, and any possessive count."""


def find_boundaries(name_or_pattern: str) -> Boundaries:
    r"""Look boundaries up by name or by expression, or make new ones from any other expression.

    Args:
        name_or_pattern: A name from `BOUNDARIES`, in upper or lower case, or a regular expression.
            An expression that is not in that table serves as its own name.

    Raises:
        TokenloomError: If the argument is an unknown name, or is not a valid expression.

    >>> find_boundaries(BOUNDARIES["gpt2"].pattern).name
    'gpt2'
    >>> find_boundaries(r"\w+").pattern
    '\\w+'
    """
    for known in BOUNDARIES.values():
        if name_or_pattern.lower() == known.name or name_or_pattern == known.pattern:
            return known
    if name_or_pattern in _WITH_DIGITS:
        return _WITH_DIGITS[name_or_pattern]
    require_unicode(name_or_pattern, "expression")
    # A bare word is a valid expression, but is far more likely to be a mistyped name.
    if regex.fullmatch(r"[\w-]*", name_or_pattern):
        raise TokenloomError(
            f'There are no boundaries "{name_or_pattern}". '
            f"Choose one of: {', '.join(BOUNDARIES)}; or give a regular expression."
        )
    try:
        regex.compile(name_or_pattern)
    except regex.error as error:
        raise TokenloomError(
            f'The boundaries "{name_or_pattern}" are not a regular expression: {error}.'
        ) from error
    pattern = _ATOM.sub(_as_atomic_group, name_or_pattern)
    return Boundaries(pattern, pattern, "Your own expression.")


def _as_atomic_group(match: regex.Match[str]) -> str:
    r"""Rewrite an atom with a possessive count as an atomic group, which means the same.

    tokenizers would read the final `+` as "once or more", where tiktoken and `regex` do not.

    >>> find_boundaries(r"\p{N}{1,3}+|(?:a[)]{2}+){2}+|\p{L}+").pattern
    '(?>\\p{N}{1,3})|(?>(?:a(?>[)]{2})){2})|\\p{L}+'
    """
    atom = match["atom"]
    if atom.startswith("(") and len(atom) > 1:
        atom = f"({_ATOM.sub(_as_atomic_group, atom[1:-1])})"
    return f"(?>{atom}{match['count']})" if match["count"] else atom
