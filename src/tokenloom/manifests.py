"""The manifest files that mark tokenloom's saved folders, and the check of their format version.

A saved corpus, tokenizer or experiment is a folder with one JSON manifest. Each package reads and
writes its own manifest. This module holds only what several packages must agree on.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenloom.errors import TokenloomError, choose

CORPUS_MANIFEST = "corpus.json"
TOKENIZER_MANIFEST = "tokenloom.json"
EXPERIMENT_MANIFEST = "experiment.json"
EXPERIMENT_TOKENIZERS = "tokenizers"
"""The subfolder of an experiment that holds one folder for each tokenizer."""
MANIFESTS = (CORPUS_MANIFEST, TOKENIZER_MANIFEST, EXPERIMENT_MANIFEST)
DATASET_FOOTER = b"tokenloom"
"""The key that marks a dataset's Parquet files, which have no manifest."""
DATASET_INDEX_ENDING = ".tokenloom.parquet"
DATASET_INDEXES = tuple(stem + DATASET_INDEX_ENDING for stem in ("train", "val", "validation"))
"""The Parquet files that mark the bare ids beside them, such as `train.bin`, as a dataset's."""

_SAVED_WITH = {
    CORPUS_MANIFEST: ["ledger.parquet", "shard-[0-9][0-9][0-9][0-9][0-9]*.parquet"],
    TOKENIZER_MANIFEST: ["id_map.json", "new_tokens.json", "config.json", "generation_config.json"],
    EXPERIMENT_MANIFEST: ["measurements.json", EXPERIMENT_TOKENIZERS, "held_out", "standouts"],
}
_LISTED_FILES = re.compile(rb'"(?:files|config)": (\[[^]]*\])')


def saved_with(manifest: str, start: bytes) -> list[str]:
    """Give patterns for the files and folders that were saved with a manifest, itself included.

    `start` is the manifest's first bytes. A user's own file of that name gives no patterns.
    """
    if manifest in DATASET_INDEXES:
        stem = manifest.removesuffix(DATASET_INDEX_ENDING)
        return [manifest, f"{stem}.bin", f"{stem}.idx", f"{stem}.mask.npy"]
    if manifest not in MANIFESTS or not re.match(rb'\{\s*"format_version": \d', start):
        return []
    patterns = [manifest, "workspace.json", *_SAVED_WITH[manifest]]
    if manifest == TOKENIZER_MANIFEST:
        for listed in _LISTED_FILES.findall(start):
            patterns += re.findall(r'"([^"/]+)', listed.decode(errors="replace"))
        # Only an export has a card, and only `save` records the libraries.
        patterns += ["model*.safetensors*", "README.md"] * (b'"libraries"' not in start)
    return patterns


def check_format_version(manifest: Mapping[str, Any], newest: int, place: object) -> None:
    """Refuse a manifest whose format version is later than `newest`."""
    if (found := manifest["format_version"]) > newest:
        raise TokenloomError(
            f"was saved by a newer tokenloom: it is in format {found}, and this one reads up to "
            f"{newest}. Upgrade tokenloom to open it.",
            place=place,
        )


def tokenizer_folders(experiment: Path) -> dict[str, Path]:
    """List the tokenizers in an experiment's folder by name, with bpe-512 before bpe-1024."""
    folders = (experiment / EXPERIMENT_TOKENIZERS).glob("[!.]*")
    return {path.name: path for path in sorted(folders, key=lambda p: (len(p.name), p.name))}


def recommended_folder(experiment: Path) -> Path:
    """Find the folder of the tokenizer that a saved experiment recommends."""
    name = json.loads((experiment / EXPERIMENT_MANIFEST).read_bytes())["recommended"]
    folders = tokenizer_folders(experiment)
    if name is None:
        choices = ", ".join(f"{EXPERIMENT_TOKENIZERS}/{name}" for name in folders)
        raise TokenloomError(f"This experiment recommends no tokenizer. Name one in it: {choices}.")
    return choose(folders, name, "tokenizer")
