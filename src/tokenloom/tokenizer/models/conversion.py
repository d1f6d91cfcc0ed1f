"""A SentencePiece model as a spec, for Hugging Face's libraries."""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.models.spelling import SPACE_MARK
from tokenloom.tokenizer.specs import Spec, bpe_model, classic_spec

if TYPE_CHECKING:
    from tokenloom.tokenizer.models.sentencepiece_model import SentencePieceModel


def converted(source: SentencePieceModel) -> Spec:
    reserved = [source.token(id) for id in source.reserved.values()]
    decoders = [_replace({"String": SPACE_MARK}, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    if source.proto.normalizer_spec.add_dummy_prefix:
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    spec = classic_spec(
        model=_model(source),
        control=[token.stored for token in reserved if token.kind != "special"],
        special=[token.stored for token in reserved if token.kind == "special"],
        normalizer={"type": "Sequence", "normalizers": _normalizers(source)},
        decoder={"type": "Sequence", "decoders": decoders},
    )
    for token in spec["added_tokens"]:
        # A special token that holds a space is only found once spaces are marked.
        token["normalized"] = SPACE_MARK in token["content"] and not token["special"]
    return spec


def _model(source: SentencePieceModel) -> Spec:
    stored = [piece.piece for piece in source.proto.pieces]
    byte_fallback = source.proto.trainer_spec.byte_fallback
    if source.algorithm == "unigram":
        return {
            "type": "Unigram",
            "unk_id": source.unknown_id,
            "vocab": [[piece.piece, piece.score] for piece in source.proto.pieces],
            "byte_fallback": byte_fallback,
        }
    if source.algorithm == "word":
        raise TokenloomError("A SentencePiece word model has no equal in tokenizers.")
    return bpe_model(
        {token: id for id, token in enumerate(stored)},
        [(stored[left], stored[right]) for left, right in source.merges.values()],
        unk_token=stored[source.unknown_id],
        fuse_unk=True,
        byte_fallback=byte_fallback,
    )


def _normalizers(source: SentencePieceModel) -> list[Spec]:
    rules = source.proto.normalizer_spec
    steps: list[Spec] = []
    if rules.precompiled_charsmap:
        table = b64encode(rules.precompiled_charsmap).decode()
        steps.append({"type": "Precompiled", "precompiled_charsmap": table})
    if rules.remove_extra_whitespaces:
        steps.append(_replace({"Regex": " {2,}"}, " "))
        steps.append(_replace({"Regex": r"\A | \z"}, ""))
    if rules.add_dummy_prefix:
        steps.append({"type": "Prepend", "prepend": SPACE_MARK})
    return [*steps, _replace({"String": " "}, SPACE_MARK)]


def _replace(pattern: Spec, content: str) -> Spec:
    return {"type": "Replace", "pattern": pattern, "content": content}
