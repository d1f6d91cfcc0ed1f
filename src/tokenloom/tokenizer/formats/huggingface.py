"""Reading `tokenizer.json`, as any version of tokenizers saved it."""

import re
from math import fsum, isclose
from pathlib import Path
from typing import Any

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.backends.huggingface import (
    Engine,
    HuggingFaceBackend,
    compile_json,
    library_errors,
)
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.tokenizer.formats.format import (
    Files,
    Format,
    as_lists,
    check_ids,
    difference,
    json_bytes,
    read_config,
    read_object,
    read_text,
)
from tokenloom.tokenizer.metadata import (
    ROLES,
    SETTINGS_FILE,
    Config,
    Metadata,
    role_token,
    settings_of,
)
from tokenloom.tokenizer.spec import (
    BYTE_LEVEL,
    Spec,
    added_token,
    as_json,
    pattern_of,
    steps_of,
    vocabulary_of,
)
from tokenloom.tokenizer.tokenizer import Tokenizer

_ALGORITHMS = {"BPE": "bpe", "WordPiece": "wordpiece", "WordLevel": "word", "Unigram": "unigram"}
_BOUNDARY_NAMES = {known.pattern: known.name for known in BOUNDARIES.values()}


def read_spec(path: Path) -> Spec:
    """The file as a classic spec, with all that early versions left out filled in."""
    spec = read_object(path)
    model = spec.get("model")
    if not isinstance(model, dict) or "vocab" not in model:
        raise TokenloomError(f"{path.name} is JSON, but holds no tokenizer's model.")
    if spec.get("version") == "2.0":
        spec = as_classic(spec)
        model = spec["model"]
    model.setdefault("type", _type_of(model))
    if model.get("dropout"):
        raise TokenloomError(
            f'{path.name} has BPE dropout, which gives other ids every time. Set "dropout" to null.'
        )
    if "merges" in model:
        model["merges"] = [
            tuple(m.split(" ") if isinstance(m, str) else m) for m in model["merges"]
        ]
    spec["added_tokens"] = [
        added_token(token["content"], token["id"], False) | token
        for token in spec.get("added_tokens") or ()
    ]
    check_ids([*vocabulary_of(model).values(), *(t["id"] for t in spec["added_tokens"])], path)
    return spec


def tokenizer_of(spec: Spec, config: Config | None = None) -> Tokenizer:
    """A spec that was read from files. It is compiled now, so that a fault in them shows now."""
    if not spec["model"]["vocab"]:
        raise TokenloomError("It has no tokens.")
    engine = Engine(spec)
    real_ids = engine.added_ids()
    spec["added_tokens"] = [
        token | {"id": real_ids[token["content"]]}
        for token in spec["added_tokens"]
        if token["content"] in real_ids
    ]
    model = HuggingFaceBackend(spec)
    model.engine = engine
    pattern = pattern_of(spec)
    facts = Metadata(
        algorithm=_ALGORITHMS[spec["model"]["type"]],
        boundaries=pattern and _BOUNDARY_NAMES.get(pattern, pattern),
    )
    return Tokenizer(model, facts, config or {})


def _type_of(model: Spec) -> str:
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "continuing_subword_prefix" in model else "WordLevel"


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


FILE = "tokenizer.json"

_TRANSFORMERS = """\
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(".")
ids = tokenizer(text, add_special_tokens=False)["input_ids"]"""

TOKENIZERS_SNIPPET = """\
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file("tokenizer.json")
if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
    tokenizer = tokenizer.compile()
ids = tokenizer.encode(text, add_special_tokens=False).ids"""

_SPELLINGS = (
    "Text that spells a control token or a byte token, such as `<0x41>`, may be read as that "
    "token here, where sentencepiece reads it as text."
)
_TIES = "Where two ways to cut a text score the same, tokenizers may take the other one."


def ids_from_file(path: Path, texts: list[str]) -> list[list[int]]:
    """What tokenizers makes of the file exactly as it was written."""
    encoder = compile_json(read_text(path))
    with library_errors("tokenizers cannot encode with the file"):
        return [found.ids for found in encoder.encode_batch(texts, add_special_tokens=False)]


def _refusal(tokenizer: Tokenizer) -> str | None:
    try:
        _ = tokenizer.spec
    except TokenloomError as error:
        return str(error)
    return None


def _files(tokenizer: Tokenizer) -> Files:
    spec = tokenizer.spec | {"padding": None, "truncation": None}
    return {**tokenizer.config, FILE: as_json(spec), SETTINGS_FILE: _settings(tokenizer)}


def _settings(tokenizer: Tokenizer) -> bytes:
    """The source's own settings if they are whole, or else ours beneath them."""
    own = settings_of(tokenizer.config)
    if "tokenizer_class" in own and "auto_map" not in own:
        return tokenizer.config[SETTINGS_FILE]
    # transformers would start to match a token that it is told of, so only added ones are named.
    added = {token["content"] for token in tokenizer.spec["added_tokens"]}
    roles = {key: role_token(role, added, tokenizer.config) for role, (key, _) in ROLES.items()}
    roles["pad_token"] = roles["pad_token"] or roles["eos_token"]
    if tokenizer.unknown_id is not None:
        roles["unk_token"] = tokenizer.tokens[tokenizer.unknown_id].stored
    settings = {
        "clean_up_tokenization_spaces": False,
        **{key: token for key, token in roles.items() if token in added},
        **{key: value for key, value in own.items() if key != "auto_map"},
        "tokenizer_class": "PreTrainedTokenizerFast",
    }
    return json_bytes(settings, indent=2)


def _verify(tokenizer: Tokenizer, folder: Path, texts: list[str]) -> list[str]:
    ours, theirs = as_lists(tokenizer.encode_batch(texts)), ids_from_file(folder / FILE, texts)
    differing = [case for case in zip(texts, ours, theirs, strict=True) if case[1] != case[2]]
    if not tokenizer.model.sentencepiece:
        if differing:
            raise difference(*differing[0])
        return []
    spelled = re.compile("|".join(["<0x[0-9A-F]{2}>", *map(re.escape, _control(tokenizer))]))
    unspelled = [case for case in differing if not spelled.search(case[0])]
    for case in unspelled:
        if not _is_tie(tokenizer, *case[1:]):
            raise difference(*case)
    limits = [f"{_SPELLINGS} {len(differing) - len(unspelled):,} of the texts differed so."]
    if tokenizer.spec["model"]["type"] == "Unigram":
        limits.append(f"{_TIES} {len(unspelled):,} of the texts differed so.")
    return limits


def _control(tokenizer: Tokenizer) -> list[str]:
    return [token["content"] for token in tokenizer.spec["added_tokens"] if token["special"]]


def _is_tie(tokenizer: Tokenizer, ours: list[int], theirs: list[int]) -> bool:
    model = tokenizer.spec["model"]
    if model["type"] != "Unigram" or tokenizer.decode(ours) != tokenizer.decode(theirs):
        return False
    our_score, their_score = (fsum(model["vocab"][id][1] for id in ids) for ids in (ours, theirs))
    # sentencepiece adds its scores up in single precision.
    return isclose(our_score, their_score, rel_tol=1e-5)


HUGGINGFACE = Format(
    name="huggingface",
    summary="tokenizer.json and its config, for transformers and tokenizers.",
    refusal=_refusal,
    files=_files,
    verify=_verify,
    proof="Loaded in tokenizers and compared id for id on {texts}.",
    snippets=lambda _: [_TRANSFORMERS, TOKENIZERS_SNIPPET],
    read=lambda folder: tokenizer_of(read_spec(folder / FILE), read_config(folder)),
)
