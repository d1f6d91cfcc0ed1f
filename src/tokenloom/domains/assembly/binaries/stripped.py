"""What the code itself shows when a file says too little: function starts, and ARM's constants."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tokenloom.domains.assembly.architectures import ARM, THUMB, Architecture
from tokenloom.domains.assembly.functions import Run

_CALL, _RET, _NOP, _INT3 = 0xE8, 0xC3, 0x90, 0xCC


def likely_starts(address: int, code: bytes, architecture: Architecture) -> list[int]:
    """The addresses in a section that it calls, or that padding leads up to."""
    finder = {"X86": _x86_starts, "ARM64": _aarch64_starts}.get(architecture.family)
    if not finder or len(code) < 16:
        return []
    return [address + offset for offset in np.unique(finder(code)).tolist()]


def _x86_starts(code: bytes) -> NDArray[np.int64]:
    octets = np.frombuffer(code, np.uint8)
    after_calls = np.flatnonzero(octets[:-4] == _CALL) + 5
    distances = octets[after_calls[:, None] + np.arange(-4, 0)].view("<i4")[:, 0]
    targets = after_calls + distances
    targets = targets[(targets > 0) & (targets < len(code))]
    # Any byte may look like a call, so a target must also follow the end of a function.
    called = targets[np.isin(octets[targets - 1], (_RET, _NOP, _INT3, 0))]
    aligned = np.arange(16, len(code), 16)
    padded = aligned[(octets[aligned - 2] == _INT3) & (octets[aligned - 1] == _INT3)]
    starts = np.concatenate([called, padded])
    return starts[~np.isin(octets[starts], (_INT3, 0))]


def _aarch64_starts(code: bytes) -> NDArray[np.int64]:
    words = np.frombuffer(code, "<i4", len(code) // 4)
    calls = np.flatnonzero(words.view("<u4") >> 26 == 0b100101)
    targets: NDArray[np.int64] = calls + (words[calls] << 6 >> 6)
    return 4 * targets[(targets >= 0) & (targets < len(words))]


def arm_runs(address: int, code: bytes, architecture: Architecture | None) -> Iterator[Run]:
    """A function's code without the constants that it loads from among its instructions."""
    architecture = architecture or (ARM if _looks_like_arm(address, code) else THUMB)
    step = _arm_step if architecture == ARM else _thumb_step
    constants: set[int] = set()
    start = offset = 0
    while offset < len(code):
        if offset in constants:
            if start < offset:
                yield Run(address + start, code[start:offset], architecture)
            start = offset = offset + 4
            continue
        size, distance, width = step(int.from_bytes(code[offset : offset + 4], "little"))
        # Loads count from the program counter, which is two instructions on and word-aligned.
        counter = ((address + offset + (8 if architecture == ARM else 4)) & ~3) - address
        constants.update(range(counter + distance, counter + distance + width, 4))
        offset += size
    if start < len(code):
        yield Run(address + start, code[start:], architecture)


def _looks_like_arm(address: int, code: bytes) -> bool:
    """Most ARM instructions have the condition "always" in their top four bits."""
    tops = code[3::4]
    return address % 4 == 0 and 5 * sum(top >> 4 == 0xE for top in tops) > 2 * len(tops)


def _arm_step(word: int) -> tuple[int, int, int]:
    """The size of an instruction, and the distance and width of the constant it loads, if any."""
    if word & 0x0FFF0000 == 0x059F0000:  # ldr
        return 4, word & 0xFFF, 4
    if word & 0x0FBF0E00 == 0x0D9F0A00:  # vldr
        return 4, (word & 0xFF) * 4, 8 if word & 0x100 else 4
    return 4, 0, 0


def _thumb_step(word: int) -> tuple[int, int, int]:
    first, second = word & 0xFFFF, word >> 16
    if first & 0xF800 == 0x4800:  # ldr
        return 2, (first & 0xFF) * 4, 4
    if first == 0xF8DF:  # ldr.w
        return 4, second & 0xFFF, 4
    if first < 0xE800:
        return 2, 0, 0
    return _arm_step(first << 16 | second) if first >> 8 == 0xED else (4, 0, 0)
