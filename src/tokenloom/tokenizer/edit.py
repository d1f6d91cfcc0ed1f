"""Editing a spec's vocabulary: appending tokens, or keeping only some.

Ids stand in five places of a spec, and all must agree: the vocabulary, the added tokens, the
unknown token, the post-processor and the padding.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tokenloom.tokenizer.pipeline import AddedToken, Pipeline
from tokenloom.tokenizer.spec import Spec, Step, steps_of, vocabulary_of


@dataclass(frozen=True)
class NewTokens:
    """Tokens to append to a vocabulary. They get their ids in the order of these fields."""

    control: Sequence[str] = ()
    special: Sequence[str] = ()
    stored: Sequence[str] = ()
    """The model's own tokens, as its file writes them."""
    merges: Sequence[tuple[str, str]] = ()
    """For a BPE, the merges that make the last of `stored`, best first."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """For Unigram, the logarithm of each stored token's probability."""


def with_new_tokens(spec: Spec, size: int, new: NewTokens) -> Spec:
    """Append tokens to a spec that has `size` ids. Every old id stays in place."""
    model, pipeline = spec["model"], Pipeline.read(spec)
    # tokenizers numbers an added token after the model's entries unless the model holds it too.
    ids = {**vocabulary_of(model), **pipeline.added_ids}
    appended = [token for token in (*new.control, *new.special) if token not in ids]
    appended += new.stored
    ids.update(zip(appended, range(size, size + len(appended)), strict=True))
    if model["type"] == "Unigram":
        # The score of an unknown character follows the lowest, which therefore must not fall.
        lowest = min(score for _, score in model["vocab"])
        later = sorted((id, token) for token, id in ids.items() if id >= len(model["vocab"]))
        entries = [[token, max(new.scores.get(token, lowest), lowest)] for _, token in later]
        model = model | {"vocab": [*model["vocab"], *entries]}
    else:
        model = model | {"vocab": ids}
    if new.merges:
        model["merges"] = [*model["merges"], *new.merges]
    added = [AddedToken(ids[token], token, special=True) for token in new.control]
    added += [AddedToken(ids[token], token) for token in new.special]
    pipeline = pipeline.with_added_tokens([*pipeline.added_tokens, *added])
    return pipeline.write_added_tokens(spec) | {"model": model}


def with_only(spec: Spec, kept: Sequence[int]) -> Spec:
    """Keep only some ids of a spec, numbered anew in order. They include every added token's."""
    new_ids = {old: new for new, old in enumerate(kept)}
    model, pipeline = dict(spec["model"]), Pipeline.read(spec)
    if model["type"] == "Unigram":
        model["vocab"] = [model["vocab"][id] for id in kept if id < len(model["vocab"])]
        model["unk_id"] = new_ids.get(model.get("unk_id", -1))
    else:
        vocab = {token: new_ids[id] for token, id in model["vocab"].items() if id in new_ids}
        model["vocab"] = vocab
        if "merges" in model:
            skip = len(model.get("continuing_subword_prefix") or "")
            model["merges"] = [
                (left, right)
                for left, right in model["merges"]
                if left + right[skip:] in vocab and left in vocab and right in vocab
            ]
    added = (token._replace(id=new_ids[token.id or 0]) for token in pipeline.added_tokens)
    return pipeline.with_added_tokens(added).write_added_tokens(spec) | {
        "model": model,
        "post_processor": _with_ids(spec.get("post_processor"), new_ids.__getitem__),
        "padding": None,
    }


def ids_round_a_text(spec: Spec) -> set[int]:
    """List the ids that a spec's post-processor puts round a text."""
    found: set[int] = set()

    def note(id: int) -> int:
        found.add(id)
        return id

    _with_ids(spec.get("post_processor"), note)
    return found


def ends_of_a_text(spec: Spec) -> tuple[list[int], list[int]]:
    """List the ids that a spec's post-processor puts before one text, and those after it."""
    before: list[int] = []
    after: list[int] = []
    for step in steps_of(spec.get("post_processor")):
        if step["type"] in ("BertProcessing", "RobertaProcessing"):
            before, after = [step["cls"][1], *before], [*after, step["sep"][1]]
        elif step["type"] == "TemplateProcessing":
            ends: tuple[list[int], list[int]] = [], []
            side = 0
            for item in step["single"]:
                if "Sequence" in item:
                    side = 1
                else:
                    ends[side].extend(step["special_tokens"][item["SpecialToken"]["id"]]["ids"])
            before, after = ends[0] + before, after + ends[1]
    return before, after


def starting_with(token: str, id: int) -> Step:
    """Make the post-processor that puts a token before a text, and before each of a pair."""
    start = {"SpecialToken": {"id": token, "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    return {
        "type": "TemplateProcessing",
        "single": [start, first],
        "pair": [start, first, start, second],
        "special_tokens": {token: {"id": token, "ids": [id], "tokens": [token]}},
    }


def _with_ids(step: Any, change: Callable[[int], int]) -> Any:
    """Copy a post-processor, with `change` applied to each of its ids."""
    match step:
        case {"type": "Sequence"}:
            return step | {"processors": [_with_ids(each, change) for each in step["processors"]]}
        case {"type": "BertProcessing" | "RobertaProcessing"}:
            return step | {end: [step[end][0], change(step[end][1])] for end in ("cls", "sep")}
        case {"type": "TemplateProcessing", "special_tokens": tokens}:
            changed = {
                name: each | {"ids": list(map(change, each["ids"]))}
                for name, each in tokens.items()
            }
            return step | {"special_tokens": changed}
    return step
