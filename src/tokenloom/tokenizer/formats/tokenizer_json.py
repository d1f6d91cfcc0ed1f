"""Reading `tokenizer.json`, as any version of tokenizers saved it."""

from pathlib import Path

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.tokenizer.config import Config
from tokenloom.tokenizer.engine import Engine
from tokenloom.tokenizer.facts import Facts
from tokenloom.tokenizer.formats.files import check_ids, read_object
from tokenloom.tokenizer.formats.version_two import as_classic
from tokenloom.tokenizer.models.spec_model import SpecModel
from tokenloom.tokenizer.specs import Spec, added_token, pattern_of, vocabulary_of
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
    model = SpecModel(spec)
    model.engine = engine
    pattern = pattern_of(spec)
    facts = Facts(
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
