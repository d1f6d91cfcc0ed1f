"""Writing and reading tokenloom's own tokenizer folders.

A folder holds a library's files and a manifest, `tokenloom.json`, with the metadata that those
files have no place for. Exports have the same manifest.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tokenloom.atomic import AnyPath, new_folder
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError, choose
from tokenloom.manifests import TOKENIZER_MANIFEST, check_format_version
from tokenloom.tokenizer.config import TEMPLATES_FOLDER
from tokenloom.tokenizer.data import Metadata, TokenizerData
from tokenloom.tokenizer.formats import FORMATS, huggingface, sentencepiece
from tokenloom.tokenizer.formats.format import Files, json_bytes, read_config, read_object
from tokenloom.tokenizer.origin import ID_MAP_FILE, NEW_TOKENS_FILE, Origin
from tokenloom.tokenizer.pipeline import normalizing
from tokenloom.tokenizer.spec import as_json

CARD_FILE = "README.md"
FORMAT_VERSION = 1


def save_tokenizer(tokenizer: TokenizerData, folder: AnyPath, *, overwrite: bool) -> None:
    """Write a tokenizer's model, config and manifest. See `Tokenizer.save`."""
    if model := tokenizer.backend.sentencepiece:
        format, files = sentencepiece.FORMAT.name, {sentencepiece.FILE: model}
    else:
        format, files = huggingface.FORMAT.name, {huggingface.FILE: as_json(tokenizer.spec)}
    with tokenizer_folder(folder, overwrite=overwrite) as draft:
        libraries = {name: version(name) for name in ("tokenloom", "tokenizers", "sentencepiece")}
        manifest = manifest_files(tokenizer, format, files, libraries=libraries)
        write_files(draft, {**tokenizer.config, **files, **manifest})


def read_saved(folder: Path) -> TokenizerData:
    """Read a saved or exported folder by its manifest, and check that the two agree."""
    manifest = read_object(folder / TOKENIZER_MANIFEST)
    check_format_version(manifest, FORMAT_VERSION, "It")
    format = choose(FORMATS, manifest["format"], "format")
    backend = format.read(folder).backend
    padding = backend.size - manifest["vocab_size"]
    if not 0 <= padding <= format.most_added_ids:
        raise TokenloomError(
            f"It has {backend.size:,} entries, and {TOKENIZER_MANIFEST} "
            f"describes {manifest['vocab_size']:,}. "
            f"If it was changed on purpose, delete {TOKENIZER_MANIFEST}."
        )
    metadata = _read_metadata(manifest, padding)
    if metadata.token_counts and len(metadata.token_counts) != backend.size:
        raise ValueError("the token counts are not those of this vocabulary")
    origin = _read_origin(folder, manifest, padding)
    return TokenizerData(backend, metadata, read_config(folder, manifest["config"]), origin)


def _read_origin(folder: Path, manifest: Mapping[str, Any], padding: int) -> Origin | None:
    """Read the map of ids. A folder without one may still list what one `extend` added."""
    first_size, first_new = manifest.get("edited_from"), manifest["extended_from"]
    if first_size:
        rows = read_object(folder / ID_MAP_FILE)["id_map"]
    elif first_new and (folder / NEW_TOKENS_FILE).is_file():
        first_size = first_new
        rows = [*([id] for id in range(first_new)), *read_object(folder / NEW_TOKENS_FILE).values()]
    else:
        return None
    origin = Origin.of(first_size, [*[[]] * padding, *rows])
    ids = origin.rows.ids
    if len(rows) != manifest["vocab_size"] or not ((ids >= 0) & (ids < first_size)).all():
        raise ValueError("the map of ids is not that of this vocabulary")
    return origin


# Writing a folder, which exports do too


@contextmanager
def tokenizer_folder(
    folder: AnyPath, *, overwrite: bool, replaces: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a draft folder as `new_folder` does, and remove the replaced tokenizer's other files.

    Another library would load such a leftover file, and give the old tokenizer's ids. Files that
    match a pattern in `replaces` go too.
    """
    target = Path(folder).expanduser()

    def old_files() -> list[Path]:
        others = (path for pattern in replaces for path in target.glob(pattern))
        return [*_files_in_manifest(target)[0], *others]

    with new_folder(target, overwrite=overwrite, replaces=old_files) as draft:
        yield draft
        earlier, was_saved = _files_in_manifest(target)
        stale = [path for path in earlier if not (draft / path.relative_to(target)).exists()]
        # An export can be made again, but a saved tokenizer may be the only copy of a training.
        if stale and was_saved and (draft / CARD_FILE).exists():
            raise TokenloomError(
                f"holds a saved tokenizer, whose {stale[0].name} this export would "
                "remove. Export to another folder.",
                place=target,
            )


def _files_in_manifest(folder: Path) -> tuple[list[Path], bool]:
    """List the files that a folder's manifest accounts for, and say if `save` wrote them."""
    try:
        manifest = read_object(folder / TOKENIZER_MANIFEST)
        was_saved = "libraries" in manifest
        names = {*manifest["files"], *(manifest["config"] if was_saved else [CARD_FILE])}
        if manifest["extended_from"]:
            names.add(NEW_TOKENS_FILE)
        if manifest.get("edited_from"):
            names.add(ID_MAP_FILE)
    except (TokenloomError, KeyError, TypeError):
        return [], False
    # Only what is really there is matched, so a name in a manifest cannot lead outside the folder.
    present = [*folder.iterdir(), *(folder / TEMPLATES_FOLDER).glob("*")]
    return sorted(p for p in present if p.relative_to(folder).as_posix() in names), was_saved


def write_files(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)


# The manifest


def manifest_files(
    tokenizer: TokenizerData, format: str, described: Iterable[str], **more: object
) -> Files:
    """Make the manifest and, for an edited tokenizer, the files that map its ids.

    Args:
        tokenizer: The tokenizer that is being saved or exported.
        format: The name of the format that its files are in.
        described: The names of those files.
        **more: Further entries for the manifest.
    """
    manifest = {
        "format_version": FORMAT_VERSION,
        "format": format,
        "files": sorted(described),
        "config": sorted(tokenizer.config),
        "vocab_size": tokenizer.vocab_size,
        "edited_from": tokenizer.origin and tokenizer.origin.vocab_size,
        **more,
        **_stored_metadata(tokenizer.facts),
    }
    files = {TOKENIZER_MANIFEST: _one_key_a_line(manifest)}
    if id_map := tokenizer.id_map:
        files[ID_MAP_FILE] = as_json({"id_map": id_map})
        if first_new := tokenizer.facts.extended_from:
            new = {str(id): id_map[id] for id in range(first_new, len(id_map))}
            files[NEW_TOKENS_FILE] = _one_key_a_line(new)
    return files


def _stored_metadata(metadata: Metadata) -> dict[str, object]:
    """Give the metadata under the keys of the stored format, which outlive our field names."""
    return {
        "name": metadata.name,
        "domain": metadata.domain,
        "algorithm": metadata.algorithm,
        "boundaries": metadata.boundaries,
        **{key: value for key in ("digits", "normalizer") if (value := getattr(metadata, key))},
        "form": metadata.form,
        "preparation": asdict(metadata.preparation),
        "notations": metadata.notations,
        "requested_size": metadata.requested_size,
        "token_counts": metadata.token_counts,
        "figures": _as_floats(metadata.metrics),
        "corpus_fingerprint": metadata.corpus_fingerprint,
        "notes": metadata.notes,
        "extended_from": metadata.extended_from,
        "lacks_special_tokens": metadata.lacks_special_tokens,
    }


def _read_metadata(manifest: Mapping[str, Any], padding: int) -> Metadata:
    """Read a manifest's metadata. `padding` is how many ids the format put before the others."""
    domain = domain_named(manifest["domain"])
    if manifest["form"]:
        domain.form_named(manifest["form"])
    normalizing(manifest.get("normalizer"))
    counts = manifest["token_counts"]
    return Metadata(
        name=str(manifest["name"]),
        domain=domain.name,
        algorithm=str(manifest["algorithm"]),
        boundaries=manifest["boundaries"] and str(manifest["boundaries"]),
        digits=manifest.get("digits") and int(manifest["digits"]),
        normalizer=manifest.get("normalizer"),
        form=manifest["form"],
        preparation=Preparation.from_stored(manifest["preparation"]),
        # The format has no key for this. Only our own trainings record a corpus.
        knows_preparation=bool(manifest["corpus_fingerprint"]),
        notations=tuple(map(str, manifest.get("notations", ()))),
        requested_size=manifest["requested_size"] and int(manifest["requested_size"]),
        token_counts=counts and (*[0] * padding, *map(int, counts)),
        metrics=_as_floats(manifest["figures"]),
        corpus_fingerprint=manifest["corpus_fingerprint"] and str(manifest["corpus_fingerprint"]),
        notes=tuple(map(str, manifest["notes"])),
        extended_from=manifest["extended_from"] and manifest["extended_from"] + padding,
        lacks_special_tokens=bool(manifest.get("lacks_special_tokens")),
    )


def _as_floats(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items()}


def _one_key_a_line(entries: Mapping[str, object]) -> bytes:
    """Write JSON with a line for each key, so that a long list of numbers takes only one."""
    lines = [json_bytes({key: value})[1:-2] for key, value in entries.items()]
    return b"{\n  " + b",\n  ".join(lines) + b"\n}\n"
