"""Our own folders: a tokenizer's files, and `tokenloom.json` with what they have no place for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tokenloom.atomic import AnyPath, new_folder
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer.formats import FORMATS, huggingface, sentencepiece
from tokenloom.tokenizer.formats.format import Files, json_bytes, read_config, read_object
from tokenloom.tokenizer.metadata import Metadata
from tokenloom.tokenizer.spec import as_json
from tokenloom.tokenizer.tokenizer import Tokenizer

MANIFEST = "tokenloom.json"
CARD_FILE = "README.md"
FORMAT_VERSION = 1

_NEW_TOKENS_FILE = "new_tokens.json"


def save_tokenizer(tokenizer: Tokenizer, folder: AnyPath, *, overwrite: bool) -> None:
    if model := tokenizer.model.sentencepiece:
        format, files = "sentencepiece", {sentencepiece.FILE: model}
    else:
        format, files = "huggingface", {huggingface.FILE: as_json(tokenizer.spec)}
    with tokenizer_folder(folder, overwrite=overwrite) as draft:
        libraries = {name: version(name) for name in ("tokenloom", "tokenizers", "sentencepiece")}
        own = own_files(tokenizer, format, files, libraries=libraries)
        write_files(draft, {**tokenizer.config, **files, **own})


@contextmanager
def tokenizer_folder(folder: AnyPath, *, overwrite: bool) -> Iterator[Path]:
    """As `new_folder`, but no file of the tokenizer that it replaces stays behind.

    Another library would load such a file, and give the old tokenizer's ids.
    """
    target = Path(folder).expanduser()
    with new_folder(target, overwrite=overwrite) as draft:
        yield draft
        earlier, was_saved = _files_of_ours(target)
        stale = [path for path in earlier if not (draft / path.name).exists()]
        # An export can be made again, but a saved tokenizer may be the only copy of a training.
        if stale and was_saved and (draft / CARD_FILE).exists():
            raise TokenloomError(
                f"{target} holds a saved tokenizer, whose {stale[0].name} this export would "
                "remove. Export to another folder."
            )
        for path in stale:
            path.unlink()


def _files_of_ours(folder: Path) -> tuple[list[Path], bool]:
    """List the files that the manifest accounts for, and say if they were saved or exported."""
    try:
        manifest = read_object(folder / MANIFEST)
        was_saved = "libraries" in manifest
        names = {*manifest["files"], *(manifest["config"] if was_saved else [CARD_FILE])}
        if manifest["extended_from"]:
            names.add(_NEW_TOKENS_FILE)
    except (TokenloomError, KeyError, TypeError):
        return [], False
    return sorted(path for path in folder.iterdir() if path.name in names), was_saved


def own_files(tokenizer: Tokenizer, format: str, described: Iterable[str], **more: object) -> Files:
    """The manifest and, for an extended tokenizer, the old ids that make up each new token."""
    facts = {field.name: getattr(tokenizer.facts, field.name) for field in fields(Metadata)}
    facts |= {"preparation": vars(facts["preparation"]), "figures": _as_floats(facts["figures"])}
    manifest = {
        "format_version": FORMAT_VERSION,
        "format": format,
        "files": sorted(described),
        "config": sorted(tokenizer.config),
        "vocab_size": tokenizer.vocab_size,
        **more,
        **facts,
    }
    files = {MANIFEST: _one_key_a_line(manifest)}
    if first_new := tokenizer.facts.extended_from:
        files[_NEW_TOKENS_FILE] = _one_key_a_line(_old_ids(tokenizer, first_new))
    return files


def write_files(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).write_bytes(data)


def read_saved(folder: Path) -> Tokenizer:
    manifest = read_object(folder / MANIFEST)
    if (found := manifest["format_version"]) > FORMAT_VERSION:
        raise TokenloomError(
            f"It is in format {found}, and this tokenloom reads up to {FORMAT_VERSION}. "
            "Upgrade tokenloom to open it."
        )
    format = choose(FORMATS, manifest["format"], "format")
    model = format.read(folder).model
    # Only OpenNN's files give more ids than were exported: it puts its padding first.
    padding = model.size - manifest["vocab_size"]
    if padding not in ((0, 1) if format.name == "opennn" else (0,)):
        raise TokenloomError(
            f"It has {model.size:,} entries, and {MANIFEST} describes {manifest['vocab_size']:,}. "
            f"If it was changed on purpose, delete {MANIFEST}."
        )
    facts = _facts_of(manifest, padding)
    if facts.token_counts and len(facts.token_counts) != model.size:
        raise ValueError("the token counts are not those of this vocabulary")
    return Tokenizer(model, facts, read_config(folder, manifest["config"]))


def _facts_of(manifest: Mapping[str, Any], padding: int) -> Metadata:
    domain = domain_named(manifest["domain"])
    if manifest["form"]:
        choose(domain.forms, manifest["form"], "form")
    preparation, counts = manifest["preparation"], manifest["token_counts"]
    special_tokens = tuple(map(str, preparation["special_tokens"]))
    return Metadata(
        name=str(manifest["name"]),
        domain=domain.name,
        algorithm=str(manifest["algorithm"]),
        boundaries=manifest["boundaries"] and str(manifest["boundaries"]),
        form=manifest["form"],
        preparation=Preparation(**preparation | {"special_tokens": special_tokens}),
        requested_size=manifest["requested_size"] and int(manifest["requested_size"]),
        token_counts=counts and (*[0] * padding, *map(int, counts)),
        figures=_as_floats(manifest["figures"]),
        corpus_fingerprint=manifest["corpus_fingerprint"] and str(manifest["corpus_fingerprint"]),
        notes=tuple(map(str, manifest["notes"])),
        extended_from=manifest["extended_from"] and manifest["extended_from"] + padding,
    )


def _as_floats(figures: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items()}


def _old_ids(tokenizer: Tokenizer, first_new: int) -> dict[str, list[int]]:
    made_of: dict[int, list[int]] = {}
    for id, parts in tokenizer.merges.items():
        if id >= first_new:
            made_of[id] = [old for part in parts for old in made_of.get(part, [part])]
    return {str(id): old_ids for id, old_ids in made_of.items()}


def _one_key_a_line(entries: Mapping[str, object]) -> bytes:
    """Readable JSON that does not spend a line on each of many numbers."""
    lines = [json_bytes({key: value})[1:-2] for key, value in entries.items()]
    return b"{\n  " + b",\n  ".join(lines) + b"\n}\n"
