"""The `"version": "2.0"` files that tokenizers 1.0 saves, which nothing older reads."""

from typing import Any

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.specs import BYTE_LEVEL, Spec, pattern_of, steps_of, vocabulary_of

_DEFAULTS: dict[str, Spec] = {
    "Split": {"behavior": "Isolated", "invert": False},
    "ByteLevel": {"add_prefix_space": False, "trim_offsets": False},
}


def as_classic(spec: Spec) -> Spec:
    model = dict(spec["model"])
    byte_level = model.pop("byte_level", False)
    steps = _pre_tokenizers(spec.get("piece_normalizer"), _plain(spec.get("pre_tokenizer")))
    if byte_level and not any(step["type"] == "ByteLevel" for step in steps):
        steps.append(BYTE_LEVEL)
    added = [
        {key: value for key, value in token.items() if key != "control"}
        for token in spec.get("added_tokens") or ()
    ]
    stored = {id: token for token, id in vocabulary_of(model).items()}
    stored |= {token["id"]: token["content"] for token in added}
    return {
        "version": "1.0",
        "truncation": spec.get("truncation") and {"stride": 0, **spec["truncation"]},
        "padding": spec.get("padding"),
        "added_tokens": added,
        "normalizer": _plain(spec.get("normalizer")),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps} if steps else None,
        "post_processor": spec.get("post_processor") and _template(spec["post_processor"], stored),
        "decoder": _plain(spec.get("decoder")),
        "model": model,
    }


def _plain(part: Any) -> Any:
    """A step with its expressions as bare strings, and the settings that 2.0 may leave out."""
    if isinstance(part, list):
        return [_plain(item) for item in part]
    if not isinstance(part, dict):
        return part
    if isinstance(part.get("Regex"), dict):
        return {"Regex": part["Regex"]["pattern"]}
    return _DEFAULTS.get(part.get("type", ""), {}) | {k: _plain(v) for k, v in part.items()}


def _pre_tokenizers(marking: Spec | None, cutting: Spec | None) -> list[Spec]:
    """2.0 marks spaces in a step of its own; classic files do it while they cut."""
    steps = list(steps_of(cutting))
    if not marking:
        return steps
    with_regex = BYTE_LEVEL | {"use_regex": True}
    if marking["type"] == "PrefixSpace":
        if pattern_of({"pre_tokenizer": cutting}) == pattern_of({"pre_tokenizer": with_regex}):
            return [with_regex | {"add_prefix_space": True}]
    elif all(step.get("pattern") == {"String": marking["replacement"]} for step in steps):
        metaspace = {
            "type": "Metaspace",
            "replacement": marking["replacement"],
            "prepend_scheme": marking["prepend"],
            "split": bool(steps),
        }
        at_any_space = marking["whitespace_match"] == "any_unicode"
        return [{"type": "WhitespaceSplit"}, metaspace] if at_any_space else [metaspace]
    raise TokenloomError(
        "Its steps have no equal in the classic tokenizer.json that transformers reads. "
        "Use the file that it was made from."
    )


def _template(processor: Spec, stored: dict[int, str]) -> Spec:
    special: Spec = {}

    def item(part: Spec) -> Spec:
        place = {"type_id": part.get("type_id", 0)}
        if "seq" in part:
            return {"Sequence": {"id": part["seq"], **place}}
        tokens = [stored[id] for id in part["ids"]]
        name = "".join(tokens)
        special[name] = {"id": name, "ids": part["ids"], "tokens": tokens}
        return {"SpecialToken": {"id": name, **place}}

    templates = {key: [item(part) for part in processor[key]] for key in ("single", "pair")}
    return {"type": "TemplateProcessing", **templates, "special_tokens": special}
