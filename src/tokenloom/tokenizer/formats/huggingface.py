"""Hugging Face's `tokenizer.json`, as any version saved it, and the config beside it.

Most other readers turn their files into such a spec, and finish with `tokenizer_of`.
"""

import re
from collections.abc import Mapping
from functools import cache
from math import fsum, isclose
from pathlib import Path
from typing import Any

import numpy as np

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.backends.huggingface import (
    Engine,
    HuggingFaceBackend,
    compile_json,
    library_errors,
)
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.tokenizer.config import (
    CLASSES,
    GENERIC_CLASS,
    OUR_KEY,
    ROLES,
    Config,
    class_of,
    content_of,
    role_token,
    settings_of,
    with_settings,
)
from tokenloom.tokenizer.data import CONTROL_TOKENS, Metadata, TokenizerData
from tokenloom.tokenizer.edit import ids_round_a_text, starting_with
from tokenloom.tokenizer.formats.format import (
    Files,
    Format,
    Reader,
    as_lists,
    check_file_ids,
    difference,
    plain_name,
    read_config,
    read_object,
    read_text,
    require_same_ids,
)
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import Spec, as_classic_step, as_json, vocabulary_of

FILE = "tokenizer.json"

_ALGORITHMS = {"BPE": "bpe", "WordPiece": "wordpiece", "WordLevel": "word", "Unigram": "unigram"}
_BOUNDARY_NAMES = {known.pattern: known.name for known in BOUNDARIES.values()}

_TRANSFORMERS_SNIPPET = """\
from transformers import PreTrainedTokenizerFast

tokenizer = PreTrainedTokenizerFast.from_pretrained(".")
ids = tokenizer(text, add_special_tokens=False)["input_ids"]"""

TOKENIZERS_SNIPPET = """\
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file("tokenizer.json")
if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
    tokenizer = tokenizer.compile()
ids = tokenizer.encode(text, add_special_tokens=False).ids"""

_LITERAL_TOKENS_LIMIT = (
    "Text that spells a control token or a byte token, such as `<0x41>`, may be read as that "
    "token here, where sentencepiece reads it as text."
)
_AUTO_LIMIT = (
    "`AutoTokenizer` gives the same ids from this folder. Beside the `config.json` of some models, "
    "such as `qwen2` and `qwen3_5`, it cuts text as that model does instead, so load it as above."
)
_IN_THE_SPEC = re.compile(r"add_[be]os_token|added_tokens_decoder|extra_ids|legacy|vocab_size")
_NOT_FOR_OTHERS = re.compile(r"auto_map|sp_model_kwargs|\w*name_or_path|\w+_file")
"""Settings that an export leaves out: what its spec now says, custom code, and others' paths."""
_TIES_LIMIT = "Where two ways to cut a text score the same, tokenizers may take the other one."


# Reading


def read_spec(path: Path) -> Spec:
    """Read a `tokenizer.json` as a classic spec, filling in what early versions left out."""
    spec = read_object(path)
    model = spec.get("model")
    if not isinstance(model, dict) or "vocab" not in model:
        raise TokenloomError("is JSON, but holds no tokenizer's model.", place=path.name)
    if spec.get("version") == "2.0":
        spec = as_classic(spec)
        model = spec["model"]
    model.setdefault("type", _type_of(model))
    if model.get("dropout"):
        raise TokenloomError(
            'has BPE dropout, which gives other ids every time. Set "dropout" to null.',
            place=path.name,
        )
    if "merges" in model:
        model["merges"] = [
            tuple(m.split(" ") if isinstance(m, str) else m) for m in model["merges"]
        ]
    pipeline = Pipeline.read(spec)
    added_ids = (token.id for token in pipeline.added_tokens)
    check_file_ids([*vocabulary_of(model).values(), *added_ids], path)
    return pipeline.write_added_tokens(spec)


def tokenizer_of(spec: Spec, config: Config | None = None) -> TokenizerData:
    """Make a tokenizer from a spec that was read from files, compiling it now to show any fault."""
    if not spec["model"]["vocab"]:
        raise TokenloomError("It has no tokens.")
    engine = Engine(spec)
    real_ids = engine.added_ids()
    pipeline = Pipeline.read(spec)
    added = (
        token._replace(id=real_ids[token.content])
        for token in pipeline.added_tokens
        if token.content in real_ids
    )
    backend = HuggingFaceBackend(pipeline.with_added_tokens(added).write_added_tokens(spec))
    backend.engine = engine
    pattern = pipeline.pattern
    metadata = Metadata(
        algorithm=_ALGORITHMS[spec["model"]["type"]],
        boundaries=pattern and _BOUNDARY_NAMES.get(pattern, pattern),
    )
    return TokenizerData(backend, metadata, config or {})


def _type_of(model: Spec) -> str:
    """Infer the type of a model whose file does not state one."""
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "continuing_subword_prefix" in model else "WordLevel"


def as_classic(file: Spec) -> Spec:
    """Convert a `"version": "2.0"` file, which tokenizers 1.0 saves and nothing older reads."""
    pipeline = Pipeline.read_version_two(file)
    model = {key: value for key, value in file["model"].items() if key != "byte_level"}
    stored = {id: token for token, id in {**vocabulary_of(model), **pipeline.added_ids}.items()}
    spec = pipeline.write(
        model,
        decoder=as_classic_step(file.get("decoder")),
        post_processor=file.get("post_processor")
        and _classic_post_processor(file["post_processor"], stored),
    )
    truncation = file.get("truncation") and {"stride": 0, **file["truncation"]}
    return spec | {"truncation": truncation, "padding": file.get("padding")}


def _classic_post_processor(processor: Spec, stored: dict[int, str]) -> Spec:
    """Convert a version 2.0 post-processor into a classic `TemplateProcessing`."""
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


READER = Reader(
    ("*.json",),
    recognises=lambda _: True,
    read=lambda path, _: tokenizer_of(read_spec(path)),
    takes_config=lambda path: plain_name(path) == FILE,
    has_every_step=True,
)


# Exporting


def _refusal(tokenizer: TokenizerData) -> str | None:
    """Refuse only a tokenizer that has no spec, as a SentencePiece word model has none."""
    try:
        _ = tokenizer.spec
    except TokenloomError as error:
        return str(error)
    return None


def _files(tokenizer: TokenizerData) -> Files:
    spec = tokenizer.spec | {"padding": None, "truncation": None}
    if _is_trained_here(tokenizer) and (start := tokenizer.role_id("start")) is not None:
        # A model that was trained after a start token needs it before every prompt too.
        spec["post_processor"] = starting_with(tokenizer.tokens[start].stored, start)
    return {**with_settings(tokenizer.config, _settings(tokenizer)), FILE: as_json(spec)}


def _is_trained_here(tokenizer: TokenizerData) -> bool:
    """Say whether a tokenizer's tokens and their roles are ours, and not another model's."""
    first = [token.stored for token in tokenizer.tokens[: len(CONTROL_TOKENS)]]
    return tuple(first) == CONTROL_TOKENS


def _settings(tokenizer: TokenizerData) -> dict[str, Any]:
    """Make the settings for the generic class, stating all that the model's own class assumed.

    A named class would replace the pre-tokenizer by its own, and so give other ids.
    """
    stated = settings_of(tokenizer.config)
    known = class_of(stated)
    settings = (known.defaults if known else _usual_settings(tokenizer, stated)) | stated
    # transformers would add, or start to match, a token that it is told of.
    added = tokenizer.pipeline.added_ids
    kept = {
        key: _without_flags(value) if "token" in key else value
        for key, value in settings.items()
        if not (_IN_THE_SPEC.fullmatch(key) or _NOT_FOR_OTHERS.fullmatch(key))
        and not (key.endswith("_token") and content_of(value) not in added)
    }
    # With this list, transformers ignores any older files of added tokens beside the export.
    listed = {
        str(t.id): {k: v for k, v in t._asdict().items() if k != "id"}
        for t in tokenizer.pipeline.added_tokens
    }
    ours: dict[str, Any] = {
        "added_tokens_decoder": listed,
        "tokenizer_class": stated["tokenizer_class"]
        if known and known.is_needed
        else GENERIC_CLASS,
    }
    kept.pop(OUR_KEY, None)
    ours |= {OUR_KEY: preparing} if (preparing := tokenizer.facts.preparing()) else {}
    return {"clean_up_tokenization_spaces": False, **kept, **ours}


def _without_flags(setting: Any) -> Any:
    """Write a token, or a list of them, as plain text. Its flags are in the spec."""
    if isinstance(setting, list):
        return list(map(_without_flags, setting))
    return content_of(setting) or setting


def _usual_settings(tokenizer: TokenizerData, stated: Mapping[str, Any]) -> dict[str, Any]:
    """Work out the roles and inputs of a tokenizer whose class is not known, from its spec."""
    if stated.get("tokenizer_class") in (GENERIC_CLASS, "TokenizersBackend"):
        return {}
    added = tokenizer.pipeline.added_ids
    usual: dict[str, Any] = {key: role_token(role, added, {}) for role, (key, _) in ROLES.items()}
    usual["bos_token"] = role_token("start", tokenizer.pipeline.control_tokens, {})
    usual["pad_token"] = usual["pad_token"] or usual["eos_token"]
    if tokenizer.unknown_id is not None:
        usual["unk_token"] = tokenizer.tokens[tokenizer.unknown_id].stored
    others = [token for token in tokenizer.pipeline.control_tokens if token not in usual.values()]
    if others and _is_trained_here(tokenizer):
        usual["additional_special_tokens"] = others
    # The tokens that go round a text show which family of models it is for.
    ends = [tokenizer.tokens[id].stored for id in ids_round_a_text(tokenizer.spec)]
    for family in (CLASSES["Bert"], CLASSES["Roberta"]):
        if set(ends) == {family.roles["cls"], family.roles["sep"]}:
            return family.defaults | {
                key: token for key, token in usual.items() if key == "unk_token"
            }
    return usual


def _verify(tokenizer: TokenizerData, folder: Path, texts: list[str]) -> list[str]:
    """Compare ids, allowing two kinds of difference for a converted SentencePiece model.

    Those are texts that hold a literal control or byte token, and ties in Unigram's scores.
    """
    ours, theirs = (
        as_lists(tokenizer.backend.encode_batch(texts, plain=False)),
        ids_from_file(folder / FILE, texts),
    )
    if generic := _generic_class():
        _require_same_in_transformers(generic, folder, texts, theirs)
    differing = [case for case in zip(texts, ours, theirs, strict=True) if case[1] != case[2]]
    if not tokenizer.backend.sentencepiece:
        if differing:
            raise difference(*differing[0])
        return [_AUTO_LIMIT]
    literal_token = re.compile(
        "|".join(["<0x[0-9A-F]{2}>", *map(re.escape, tokenizer.pipeline.control_tokens)])
    )
    unexplained = [case for case in differing if not literal_token.search(case[0])]
    for case in unexplained:
        if not _is_tie(tokenizer, *case[1:]):
            raise difference(*case)
    limits = [
        _AUTO_LIMIT,
        f"{_LITERAL_TOKENS_LIMIT} {len(differing) - len(unexplained):,} of the texts differed so.",
    ]
    if tokenizer.spec["model"]["type"] == "Unigram":
        limits.append(f"{_TIES_LIMIT} {len(unexplained):,} of the texts differed so.")
    return limits


@cache
def _generic_class() -> Any:
    """Import the class that the card's snippet uses, or give `None` without transformers."""
    try:
        from transformers import PreTrainedTokenizerFast
    except ImportError:
        return None
    return PreTrainedTokenizerFast


def _require_same_in_transformers(
    generic: Any, folder: Path, texts: list[str], ids: list[list[int]]
) -> None:
    with library_errors("transformers cannot use the files"):
        loaded = generic.from_pretrained(folder, local_files_only=True)
        # Calling it would also work out every token's offsets, and take several times as long.
        encoded = loaded.backend_tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    require_same_ids(texts, ids, (each.ids for each in encoded))


def ids_from_file(path: Path, texts: list[str]) -> list[list[int]]:
    """Encode texts with tokenizers, from the file exactly as it was written."""
    encoder = compile_json(read_text(path))
    with library_errors("tokenizers cannot encode with the file"):
        return [found.ids for found in encoder.encode_batch(texts, add_special_tokens=False)]


def _is_tie(tokenizer: TokenizerData, ours: list[int], theirs: list[int]) -> bool:
    """Say whether two Unigram encodings decode to the same text and have the same score."""
    model, decode = tokenizer.spec["model"], tokenizer.backend.decode
    if model["type"] != "Unigram" or decode(np.array(ours)) != decode(np.array(theirs)):
        return False
    our_score, their_score = (fsum(model["vocab"][id][1] for id in ids) for ids in (ours, theirs))
    # sentencepiece adds its scores up in single precision.
    return isclose(our_score, their_score, rel_tol=1e-5)


FORMAT = Format(
    name="huggingface",
    summary="tokenizer.json and its config, for transformers and tokenizers.",
    refusal=_refusal,
    files=_files,
    verify=_verify,
    proof="Loaded in {libraries} and compared id for id on {texts}.",
    holds_chat_template=True,
    libraries=lambda: "tokenizers and in transformers," if _generic_class() else "tokenizers",
    snippets=lambda _: [_TRANSFORMERS_SNIPPET, TOKENIZERS_SNIPPET],
    read=lambda folder: tokenizer_of(read_spec(folder / FILE), read_config(folder)),
)
