"""SentencePiece's `.model`, and the `.vocab` that lists it."""

from pathlib import Path

from tokenloom.tokenizer.formats.format import (
    Files,
    Format,
    as_lists,
    check_ids,
    read_bytes,
    require_same_ids,
)
from tokenloom.tokenizer.metadata import Metadata
from tokenloom.tokenizer.tokenizer import Tokenizer

FILE = "tokenizer.model"

_SNIPPET = """\
from sentencepiece import SentencePieceProcessor

tokenizer = SentencePieceProcessor(model_file="tokenizer.model")
ids = tokenizer.encode(text)"""

_LIMITS = [
    "sentencepiece reads the spelling of a control token as plain text. Add control ids yourself.",
    "A literal `▁` (U+2581) in the text is decoded as a space.",
    r"In `tokenizer.vocab`, tabs and line ends within a token are written `\t`, `\r` and `\n`.",
]
_ONE_LINE = str.maketrans({"\t": r"\t", "\r": r"\r", "\n": r"\n"})


def read(path: Path) -> Tokenizer:
    # Imported here, so that other kinds of tokenizer do not wait for protobuf.
    from tokenloom.tokenizer.backends.sentencepiece import SentencePieceBackend

    model = SentencePieceBackend(read_bytes(path))
    check_ids([model.size - 1], path)
    return Tokenizer(model, Metadata(algorithm=model.algorithm))


def _refusal(tokenizer: Tokenizer) -> str | None:
    if tokenizer.model.sentencepiece:
        return None
    return "It holds only models that sentencepiece trained: unigram and sentencepiece-bpe."


def _files(tokenizer: Tokenizer) -> Files:
    from sentencepiece import SentencePieceProcessor

    model = tokenizer.model.sentencepiece or b""
    score = SentencePieceProcessor(model_proto=model).GetScore
    lines = [f"{t.stored.translate(_ONE_LINE)}\t{score(t.id):g}\n" for t in tokenizer.tokens]
    return {FILE: model, "tokenizer.vocab": "".join(lines).encode()}


def _verify(tokenizer: Tokenizer, folder: Path, texts: list[str]) -> list[str]:
    from sentencepiece import SentencePieceProcessor

    theirs = SentencePieceProcessor(model_proto=read_bytes(folder / FILE)).Encode(texts)
    require_same_ids(texts, as_lists(tokenizer.encode_batch(texts, plain=True)), theirs)
    return _LIMITS


SENTENCEPIECE = Format(
    name="sentencepiece",
    summary="A .model and .vocab, for sentencepiece, MindSpore and torchtext.",
    refusal=_refusal,
    files=_files,
    verify=_verify,
    proof="Loaded in sentencepiece and compared id for id on {texts}.",
    snippets=lambda _: [_SNIPPET],
    read=lambda folder: read(folder / FILE),
)
