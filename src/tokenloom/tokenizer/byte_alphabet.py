"""GPT-2's alphabet, in which byte-level vocabularies store each byte as a printable character."""

import codecs

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_MOVED = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_STORED = {byte: 256 + place for place, byte in enumerate(_MOVED)}

ALPHABET = "".join(chr(_TO_STORED.get(byte, byte)) for byte in range(256))
_TO_BYTE = codecs.charmap_build(ALPHABET)


def to_stored(data: bytes) -> str:
    """
    >>> to_stored(" café".encode())
    'ĠcafÃ©'
    """
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def to_bytes(stored: str) -> bytes:
    r"""The way back. As in tokenizers, a token that is not in the alphabet stands for itself.

    >>> to_bytes("ĠaĊ"), to_bytes("é 1")
    (b' a\n', b'\xc3\xa9 1')
    """
    try:
        return codecs.charmap_encode(stored, "strict", _TO_BYTE)[0]
    except UnicodeEncodeError:
        return stored.encode()
