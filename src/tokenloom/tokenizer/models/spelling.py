"""How a vocabulary writes text: the byte alphabet, `▁` for a space, `##`, `</w>` and `<0x41>`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tokenloom.tokenizer.byte_alphabet import to_bytes
from tokenloom.tokenizer.specs import Spec, steps_of

SPACE_MARK = "▁"

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass(frozen=True)
class Spelling:
    """
    >>> Spelling(space="▁").bytes_of("▁a"), Spelling(prefix="##").bytes_of("##a")
    (b' a', b'a')
    """

    byte_level: bool = False
    byte_fallback: bool = False
    space: str = " "
    prefix: str = ""
    suffix: str = ""

    @classmethod
    def of(cls, spec: Spec) -> Spelling:
        model = spec["model"]
        steps = [*steps_of(spec.get("normalizer")), *steps_of(spec.get("pre_tokenizer"))]
        marks = [step["replacement"] for step in steps if step["type"] == "Metaspace"]
        marks += [SPACE_MARK for step in steps if step.get("content") == SPACE_MARK]
        return cls(
            byte_level=any(step["type"] == "ByteLevel" for step in steps),
            byte_fallback=bool(model.get("byte_fallback")),
            space=marks[0] if marks else " ",
            prefix=model.get("continuing_subword_prefix") or "",
            suffix=model.get("end_of_word_suffix") or "",
        )

    def bytes_of(self, stored: str) -> bytes:
        if self.byte_fallback and (byte := _BYTE_TOKEN.fullmatch(stored)):
            return bytes.fromhex(byte[1])
        return self.unmarked(stored.removeprefix(self.prefix).removesuffix(self.suffix) or stored)

    def unmarked(self, symbols: str) -> bytes:
        """The text behind symbols that have no prefix or suffix."""
        return to_bytes(symbols) if self.byte_level else symbols.replace(self.space, " ").encode()
