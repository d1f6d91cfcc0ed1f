"""Signs for the characters that have no shape, or that would disturb the text around them."""

import regex

from tokenloom.views.markup import escape

_NAMES = {
    "\x00": "NUL",
    "\r": "CR",
    "\x1b": "ESC",
    "\x7f": "DEL",
    "\xa0": "NBSP",
    "\xad": "SHY",
    "\u200b": "ZWSP",
    "\u200c": "ZWNJ",
    "\u200d": "ZWJ",
    "\u200e": "LRM",
    "\u200f": "RLM",
    "\u202a": "LRE",
    "\u202b": "RLE",
    "\u202c": "PDF",
    "\u202d": "LRO",
    "\u202e": "RLO",
    "\u2066": "LRI",
    "\u2067": "RLI",
    "\u2068": "FSI",
    "\u2069": "PDI",
    "\ufeff": "BOM",
}
_BLANKS = {" ": "tl-space", "\t": "tl-tab", "\n": "tl-newline"}

# Joiners and tags after a letter or an emoji are part of its shape, so they are left alone.
_CONTROL = r"(?![\t\n]|(?<=\S)[\u200c\u200d\U000e0020-\U000e007f])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]"
_CONTROLS = regex.compile(f"({_CONTROL})")
_CONTROLS_AND_WHITESPACE = regex.compile(rf"({_CONTROL}|\s)")


def _name(character: str) -> str:
    return _NAMES.get(character) or f"U+{ord(character):04X}"


def _sign(character: str) -> str:
    if character in _BLANKS:
        return f'<span class="{_BLANKS[character]}">{character}</span>'
    # HTML has no way to hold a NUL, nor UTF-8 a surrogate.
    held = "" if character == "\0" or "\ud800" <= character <= "\udfff" else escape(character)
    return f'<span class="tl-sign" data-sign="{_name(character)}"><span>{held}</span></span>'


def text_html(text: str, *, whitespace: bool = False) -> str:
    r"""Text as HTML, with a sign on each control character and, if asked, on whitespace.

    The style draws the signs, so they cannot be mistaken for text and are not copied with it.

    >>> text_html("a <b>", whitespace=True)
    'a<span class="tl-space"> </span>&lt;b&gt;'
    """
    parts = (_CONTROLS_AND_WHITESPACE if whitespace else _CONTROLS).split(text)
    return "".join(_sign(part) if at % 2 else escape(part) for at, part in enumerate(parts))


def harmless(text: str) -> str:
    r"""Text that cannot command a terminal or turn the rest of its line round.

    >>> harmless("\x1b[31mred")
    '‹ESC›[31mred'
    """
    return _CONTROLS.sub(lambda match: f"‹{_name(match[0])}›", text)
