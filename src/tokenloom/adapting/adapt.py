"""`adapt_model`: saving a transformers model with embeddings that fit an edited tokenizer.

This file checks the arguments and rewrites the configs. `weights.py` does all that needs PyTorch.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tokenloom.atomic import AnyPath, check_writable
from tokenloom.corpus import Corpus
from tokenloom.errors import Option, TokenloomError
from tokenloom.progress import stage
from tokenloom.tokenizer import Tokenizer, load_tokenizer
from tokenloom.tokenizer.config import MODEL_FILE
from tokenloom.tokenizer.load import HUB_NAME
from tokenloom.tokenizer.save import tokenizer_folder
from tokenloom.training.train import require_corpus

_MEASURED_BYTES = 50_000
_CONFIGS = (MODEL_FILE, "generation_config.json")
_ONE_ID = ("_token_id", "_token_index")
_MANY_IDS = ("_token_ids", "suppress_tokens", "_to_id")
"""How the names of a config's settings end, if they hold an id, or a list or mapping of ids."""


@dataclass(frozen=True)
class AdaptedModel:
    """The result of `adapt_model`."""

    folder: Path
    notes: tuple[str, ...]
    """What was changed, and the loss if it was measured, in sentences."""
    bits_per_byte_before: float | None = None
    bits_per_byte_after: float | None = None

    def __str__(self) -> str:
        return "\n".join(self.notes)


def adapt_model(
    model: AnyPath,
    tokenizer: Tokenizer,
    output: AnyPath,
    *,
    corpus: Corpus | None = None,
    revision: str | None = None,
    overwrite: bool = False,
) -> AdaptedModel:
    """Save a model and its edited tokenizer in one folder, which `from_pretrained` loads.

    A token that stays keeps its rows in the input and output embeddings, and a new one starts from
    the mean of the old tokens that make it up. The model still needs training to use new tokens
    well. No code of the model's own is run.

    Args:
        model: A transformers model's folder, or its name on the Hugging Face Hub.
        tokenizer: That model's tokenizer after `extend`, `prune` or `resize`.
        output: The folder to write.
        corpus: For a causal model, text on which to measure bits per byte before and after. About
            50 kB of it is used.
        revision: A branch, tag or commit of a model on the Hub.
        overwrite: Allow a folder that is not empty.

    Raises:
        TokenloomError: If the `adapt` extra is not installed, the model cannot be loaded, or the
            tokenizer was not made from that model's.
    """
    require_transformers()
    if not isinstance(tokenizer, Tokenizer) or tokenizer.origin is None:
        raise TokenloomError(
            "A model can be adapted only to its own tokenizer after extending, pruning or resizing "
            "it, since that says which old ids each new one is made of."
        )
    if corpus is not None:
        require_corpus(corpus)
        if not corpus.bytes:
            raise TokenloomError(f"There is nothing to measure: {corpus.name} holds no text.")
    source, target = _checked_source(model), Path(output).expanduser()
    if target.resolve() == Path(source).resolve():
        raise TokenloomError("is the model's own folder. Write to another.", place=target)
    check_writable(target, overwrite=overwrite)
    original = load_tokenizer(source, revision=revision)
    id_map = tokenizer.origin.to_lists()
    kept = _kept_ids(original, tokenizer, id_map)
    for old, new in kept.items():
        id_map[new] = [old]

    from tokenloom.adapting import weights

    with stage("Loading the model"):
        loaded = weights.load(source, revision)
    if corpus is not None and not loaded.is_causal:
        raise TokenloomError(
            "is not a causal language model, so it has no bits per byte. Leave out ",
            Option("corpus"),
            ".",
            place=model,
        )
    if loaded.ends_in_times and tokenizer.facts.extended_from:
        raise TokenloomError(
            "takes every id after its last word for a timestamp, so it would misread the new "
            "tokens. It can be pruned, but not extended.",
            place=model,
        )
    sample = corpus.sample(_MEASURED_BYTES) if corpus else None
    before = sample and loaded.bits_per_byte(original, sample)
    # transformers could prefer the weights of an overwritten model that was sharded otherwise.
    with tokenizer_folder(target, overwrite=overwrite, replaces=["model*.safetensors*"]) as draft:
        # From here on it is this model's own tokenizer, so a later edit starts a new map.
        own = Tokenizer(tokenizer.backend, tokenizer.facts, tokenizer.config)
        own.with_facts(extended_from=None).export(draft, format="huggingface", overwrite=True)
        with stage("Writing the model"):
            old_rows, new_rows = loaded.save_with_rows(draft, id_map, original.vocab_size)
            _rewrite_configs(draft, kept, old_rows, new_rows, loaded.architectures)
        after = sample and weights.load(str(draft), None).bits_per_byte(own, sample)

    notes = [
        f"The embeddings have {new_rows:,} rows instead of {old_rows:,}: {len(kept):,} tokens are "
        f"kept, and {len(id_map) - len(kept):,} are new.",
        *loaded.notes,
    ]
    if sample:
        notes.append(
            f"On {sample.bytes:,} bytes of {sample.name}, the loss goes from {before:.4f} to "
            f"{after:.4f} bits per byte."
        )
    return AdaptedModel(target, tuple(notes), before or None, after or None)


def require_transformers() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise TokenloomError(
            "Adapting a model needs PyTorch and transformers, which are in the adapt extra. "
            'In tokenloom\'s folder, run: pip install -e ".[adapt]"'
        )


def _checked_source(model: AnyPath) -> str:
    """Give a model's folder or Hub name, so that nothing else is sent to the network."""
    if isinstance(model, str | os.PathLike):
        if (folder := Path(model).expanduser()).joinpath(MODEL_FILE).is_file():
            return str(folder)
        if isinstance(model, str) and HUB_NAME.fullmatch(model) and not folder.exists():
            return model
    raise TokenloomError(
        f"is neither a model's folder, which has a {MODEL_FILE}, nor an owner/name on the Hub.",
        place=f"{model}"[:80],
    )


def _kept_ids(
    original: Tokenizer, edited: Tokenizer, id_map: Sequence[Sequence[int]]
) -> dict[int, int]:
    """Map the old id of each token that stays to its new one, or raise if they are not the same."""
    old = {token.stored: token.id for token in original.tokens}
    staying = edited.tokens[: edited.facts.extended_from or edited.vocab_size]
    is_its_own = edited.origin and edited.origin.vocab_size == original.vocab_size
    if not is_its_own or any(t.stored and [old.get(t.stored)] != id_map[t.id] for t in staying):
        raise TokenloomError(
            f"was not made from the tokenizer of {original.name}, so its ids mean nothing to that "
            "model. Extend or prune that model's own.",
            place=edited.name,
        )
    # A token that was pruned and then learned again has its old rows too.
    return {old[t.stored]: t.id for t in edited.tokens if t.stored and t.stored in old}


def _rewrite_configs(
    folder: Path, kept: Mapping[int, int], old_rows: int, new_rows: int, architectures: list[str]
) -> None:
    """Give a saved model's configs the new size, and the new id of each token that they name."""

    def moved(value: Any) -> Any:
        """Move the ids in a setting. Those of dropped tokens are left out of lists."""
        if isinstance(value, dict):
            return {name: kept[id] for name, id in value.items() if id in kept}
        if isinstance(value, list):
            return [new for each in value if (new := moved(each)) is not None]
        return kept.get(value) if isinstance(value, int) and value >= 0 else value

    def rewritten(key: str, value: Any) -> Any:
        if key == "vocab_size" and value == old_rows:
            return new_rows
        if key == "forced_decoder_ids" and value:
            return [[place, moved(id)] for place, id in value]
        # A sequence that has lost a token can no longer occur, and a part of it means another.
        if key == "bad_words_ids" and value:
            return [moved(ids) for ids in value if kept.keys() >= set(ids)] or None
        if key == "sequence_bias" and value:
            return [[moved(ids), bias] for ids, bias in value if kept.keys() >= set(ids)] or None
        if key.endswith(_ONE_ID + _MANY_IDS):
            return moved(value)
        if isinstance(value, dict):
            return {name: rewritten(name, inner) for name, inner in value.items()}
        return architectures if key == "architectures" else value

    for path in filter(Path.is_file, map(folder.joinpath, _CONFIGS)):
        config = rewritten("", json.loads(path.read_bytes()))
        path.write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
