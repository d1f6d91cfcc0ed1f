"""Tokens in a terminal."""

from collections.abc import Iterable
from itertools import cycle

from tokenloom.views.characters import harmless
from tokenloom.views.tokens import Chip

# Black on pale backgrounds of the 256-colour palette reads on light and dark terminals alike.
_TONES = [f"\x1b[38;5;16;48;5;{background}m" for background in (153, 223, 158, 225, 229)]
_FAULT = "\x1b[38;5;231;48;5;160m"
_RESET = "\x1b[0m"
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def chips_ansi(chips: Iterable[Chip], *, colour: bool = True) -> str:
    r"""Each token on a colour of its own or, without colour, followed by a bar.

    >>> chips_ansi([Chip("織", [163, 117, 242]), Chip("る\n", [9])], colour=False)
    '織³│る↵│\n'
    """
    drawn = []
    for chip, tone in zip(chips, cycle(_TONES)):
        start, end = (_FAULT if chip.fault else tone, _RESET) if colour else ("", "")
        *lines, last = harmless(chip.text).replace("\n", "↵\n").split("\n")
        ends_line = bool(lines) and not last
        if ends_line:
            last = lines.pop()
        last += str(len(chip.ids)).translate(_RAISED) if len(chip.ids) > 1 else ""
        last += f"‹{chip.fault}›" if chip.fault else "" if chip.text else "∅"
        last += "" if colour else "│"
        # A colour that is still on at a line feed would fill the rest of the row.
        drawn.append("\n".join(start + line + end for line in [*lines, last]) + "\n" * ends_line)
    return "".join(drawn)
