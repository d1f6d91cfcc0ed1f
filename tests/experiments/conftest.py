import random

import pytest
from recorded import byte_level_bpe

from tokenloom import Corpus, Tokenizer, compare
from tokenloom.tokenizer.data import CONTROL_TOKENS, Metadata
from tokenloom.tokenizer.spec import to_stored

WORDS = "warp weft loom shuttle heddle reed thread spindle bobbin twill café 織る".split()  # noqa: SIM905


@pytest.fixture(scope="session")
def prose():
    pick = random.Random(0)
    texts = [" ".join(pick.choices(WORDS, k=pick.randint(5, 60))) for _ in range(400)]
    return Corpus.from_texts(texts, groups=["mill", "studio"] * 200)


@pytest.fixture(scope="session")
def functions():
    pick = random.Random(0)

    def instruction():
        register = pick.choice(["rax", "rbx", "rdi", "esi"])
        return pick.choice(
            [
                f"mov {register} qword [ rbp - {8 * pick.randint(1, 9)} ]\n",
                f"push {register}\n",
                f"call {pick.randint(4000000, 4100000)}\n",
            ]
        )

    texts = ["".join(instruction() for _ in range(pick.randint(3, 30))) for _ in range(200)]
    return Corpus.from_texts(texts, domain="assembly")


@pytest.fixture(scope="session")
def bpe_with():
    """A byte-level BPE with just these merges, whose counts can be worked out on paper."""

    def build(*merges, name="given", **changes):
        known = [b""] * len(CONTROL_TOKENS) + [bytes([byte]) for byte in range(256)]
        pairs = []
        for merge in merges:
            parts = [part if isinstance(part, bytes) else part.encode() for part in merge]
            pairs.append([known.index(part) for part in parts])
            known.append(b"".join(parts))
        spec = byte_level_bpe(CONTROL_TOKENS, pairs, r"[^\n]+|\n")
        for byte in changes.pop("without", b""):
            spec["model"]["vocab"][f"gone{byte}"] = spec["model"]["vocab"].pop(
                to_stored(bytes([byte]))
            )
        return Tokenizer.from_spec(spec | changes, Metadata(name=name))

    return build


@pytest.fixture(scope="session")
def experiment(prose, bpe_with):
    return compare(
        prose,
        vocab_sizes=[270, 290, 310],
        algorithms=["bpe", "char"],
        baselines=[bpe_with(name="only/bytes")],
        name="weaving",
    )
