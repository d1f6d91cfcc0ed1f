"""What tokenizers 1.0 does not tell: how it normalises text, and what an unknown token covers.

Both are found by running the tokenizer's own steps over a vocabulary that has no merges.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from tokenloom.tokenizer.byte_alphabet import ALPHABET
from tokenloom.tokenizer.engine import Engine
from tokenloom.tokenizer.models.spelling import Spelling
from tokenloom.tokenizer.specs import BYTE_LEVEL, Spec, bpe_model, classic_spec, steps_of
from tokenloom.tokenizer.tokens import Token

# These act on the ends of a whole text or on its spelling, not on what a character is.
_NOT_BY_CHARACTER = ("Prepend", "Strip", "ByteLevel")
_CONTINUES = "##"
_UNSEEN = "\U0010ffff"


def normalizer_probe(spec: Spec) -> Engine:
    """An engine whose ids are the bytes of the normalised text."""
    steps = [s for s in steps_of(spec.get("normalizer")) if s["type"] not in _NOT_BY_CHARACTER]
    return Engine(
        classic_spec(
            model=bpe_model({stored: byte for byte, stored in enumerate(ALPHABET)}, []),
            normalizer={"type": "Sequence", "normalizers": steps} if steps else None,
            pre_tokenizer=BYTE_LEVEL,
        )
    )


def chunks_of(spec: Spec, text: str, alphabet: Iterable[str], plain: bool) -> list[bytes]:
    """The normalised chunks that the model is handed. An added token is a chunk of its own."""
    spelling = Spelling.of(spec)
    added = [token["content"] for token in spec["added_tokens"]]
    symbols = {*alphabet, *ALPHABET, " ", spelling.space, _UNSEEN}
    stored = list({*added, *symbols, *(_CONTINUES + symbol for symbol in symbols)})
    vocab = {token: id for id, token in enumerate(stored)}
    model = bpe_model(vocab, [], continuing_subword_prefix=_CONTINUES, unk_token=_UNSEEN)
    chunks: list[list[str]] = []
    for id in Engine(spec | {"model": model}).encode(text, plain=plain):
        if stored[id][:-1] == _CONTINUES and chunks:
            chunks[-1].append(stored[id][-1])
        else:
            chunks.append([stored[id]])
    return [spelling.unmarked("".join(chunk)) for chunk in chunks]


def unknown_texts(model: Spec, chunks: Sequence[bytes], tokens: Sequence[Token]) -> list[bytes]:
    """Lay `tokens` along `chunks`, and give what falls to each unknown one."""
    stream = b"".join(chunks)
    ends = [0]
    for chunk in chunks:
        ends.append(ends[-1] + len(chunk))
    whole_chunks = model["type"] in ("WordPiece", "WordLevel")
    fuses = model["type"] == "Unigram" or model.get("fuse_unk")
    texts, at = [], 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.kind != "unknown":
            at += len(token.bytes)
            continue
        end = ends[min(bisect_right(ends, at), len(chunks))]
        is_literal = end - at == len(token.bytes) and stream.startswith(token.bytes, at)
        if not (whole_chunks or is_literal):
            if not fuses:
                end = at + len(stream[at : at + 4].decode(errors="ignore")[:1].encode() or b"?")
            elif following and (found := stream.find(following.bytes, at + 1, end)) >= 0:
                end = found
        texts.append(stream[at:end])
        at = end
    return texts
