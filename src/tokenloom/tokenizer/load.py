"""`load_tokenizer`: finding the files that a path or name refers to, and choosing their reader.

The readers themselves are in `formats`, and `save` reads tokenloom's own folders.
"""

import os
import re
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from tokenloom.atomic import AnyPath
from tokenloom.domains import DOMAINS
from tokenloom.errors import Option, TokenloomError, choose
from tokenloom.manifests import EXPERIMENT_MANIFEST, TOKENIZER_MANIFEST, recommended_folder
from tokenloom.tokenizer.boundaries import find_boundaries
from tokenloom.tokenizer.config import OUR_KEY, settings_of
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.formats import READERS, huggingface
from tokenloom.tokenizer.formats.format import plain_name, read_object, unzipped
from tokenloom.tokenizer.formats.pretrained import with_files_beside
from tokenloom.tokenizer.save import read_saved
from tokenloom.tokenizer.tokenizer import Tokenizer

_WELL_KNOWN = (
    r"(distil)?gpt2(-medium|-large|-xl)?|t5-(small|base|large|3b|11b)|albert-(base|large)-v2"
    r"|(xlm-|distil)?roberta-(base|large)"
    r"|(distil)?bert-(base|large)-(multilingual-)?(un)?cased|bert-base-chinese"
)
HUB_NAME = re.compile(
    r"\w[\w.-]*/\w[\w.-]*(?<!\.json)(?<!\.gz)(?<!\.model)(?<!\.tiktoken)(?<!\.txt)(?<!\.zip)"
    rf"|{_WELL_KNOWN}"
)
"""Matches `owner/name`, unless it ends like a file, and the models from before names had owners.

Any other bare word is more likely a mistyped folder, whose name should not leave the machine.
"""
_USUAL_NAMES = ("tokenizer", "vocab", "merges", "qwen3_special")
"""File names that say nothing about a tokenizer, which is then named after its folder."""


def load_tokenizer(
    source: AnyPath,
    *,
    boundaries: str | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
) -> Tokenizer:
    """Load a tokenizer from tokenloom's files, another library's, or the Hugging Face Hub.

    No code is run from any source.

    Args:
        source: A tokenizer's file, folder or `.zip`; an experiment's folder, which gives its
            recommended tokenizer; a starter such as `"starter/loda"`; or a model's `owner/name` on
            the Hub. A `Path` is never looked up on the Hub.
        boundaries: A name or a regular expression for the pre-tokenizer. It is only for files
            that hold none of their own, such as a `.tiktoken` file.
        revision: A branch, tag or commit of a model on the Hub. By default its main branch.
        subfolder: The folder within the model's own that holds the tokenizer.

    Raises:
        TokenloomError: If `source` cannot be found or read, or has other boundaries of its own.

    >>> load_tokenizer("starter/loda").domain
    'loda'
    """
    if not isinstance(source, str | os.PathLike):
        raise TokenloomError(f"load_tokenizer takes a path or a name, not {source!r:.60}.")
    tokenizer = _find_and_read(source, boundaries, revision, subfolder)
    if boundaries and find_boundaries(boundaries).name != tokenizer.facts.boundaries:
        raise TokenloomError(
            "cuts text in its own way, which its ids depend on. Leave the boundaries out.",
            place=tokenizer.name,
        )
    return tokenizer


def starters() -> dict[str, Path]:
    """List the tokenizers that come with tokenloom, one for each domain, with their folders."""
    return {f"starter/{name}": DOMAINS[name].starter for name in sorted(DOMAINS)}


def _find_and_read(
    source: AnyPath, boundaries: str | None, revision: str | None, subfolder: str | None
) -> Tokenizer:
    """Read `source` as a starter's name, or else as a path, or else as a name on the Hub."""
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib raises for an unknown user)
    is_starter = name in starters()
    if is_starter or (name and os.path.exists(path)):  # noqa: PTH110 (pathlib raises for some names)
        if revision:
            raise TokenloomError(
                "is on this machine, and only a model on the Hub has a ",
                Option("revision"),
                ".",
                place=name,
            )
        found = _read(
            (starters()[name] if is_starter else path) / (subfolder or ""), name, boundaries
        )
        return found.with_facts(name=name) if is_starter else found
    if name.startswith("starter/"):
        choose(starters(), name, "starter tokenizer")
    # What looks like a mistyped path is not sent to the network.
    in_a_folder = "/" in name and os.path.isdir(path.parent)  # noqa: PTH112
    if not isinstance(source, str) or not HUB_NAME.fullmatch(name) or in_a_folder:
        raise TokenloomError(
            f'There is no file or folder "{name}". Name a tokenizer\'s file or folder, '
            f"a model on the Hugging Face Hub as owner/name, or one of: "
            f"{', '.join(starters())}.{_hint(path)}"
        )

    # Imported here, so that loading local files does not wait for huggingface_hub.
    from tokenloom.tokenizer.hub import download_from_hub

    try:
        folder = download_from_hub(name, revision, subfolder)
    except TokenloomError as error:
        raise TokenloomError(error, _hint(path)) from error
    return _read(folder, name, boundaries).with_facts(name=name)


def _hint(missing: Path) -> str:
    """Suggest the neighbouring file or the starter that was probably meant, if there is one."""
    meant = {name.partition("/")[2]: name for name in starters()} | {
        name: name for name in starters()
    }
    with suppress(OSError, ValueError):
        meant |= {path.name: str(path) for path in missing.parent.iterdir()}
    close = get_close_matches(missing.name, meant, n=1, cutoff=0.8)
    return f' Did you mean "{meant[close[0]]}"?' if close else ""


def _read(path: Path, place: str, boundaries: str | None) -> Tokenizer:
    """Read a file or folder. Errors call it `place`, which is what the user typed."""
    try:
        found = _read_file(
            _main_file(path) if path.is_dir() else path, boundaries, is_named=not path.is_dir()
        )
    except (TokenloomError, OSError) as error:
        raise TokenloomError("cannot be loaded. ", error, place=place) from error
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise TokenloomError(
            f"cannot be loaded. It is damaged, or is no tokenizer ({error!r}). "
            "Save or download it again.",
            place=place,
        ) from error
    return Tokenizer(found.backend, found.facts, found.config, found.origin)


def _main_file(folder: Path) -> Path:
    """Choose the file that decides how a folder is read."""
    if (folder / EXPERIMENT_MANIFEST).is_file() and (folder / TOKENIZER_MANIFEST).is_file():
        raise TokenloomError(
            "It holds both an experiment and a tokenizer. "
            f"Name {EXPERIMENT_MANIFEST} or {TOKENIZER_MANIFEST} in it."
        )
    # Our manifests say the most about a folder, and then tokenizer.json.
    first = (EXPERIMENT_MANIFEST, TOKENIZER_MANIFEST, huggingface.FILE, f"{huggingface.FILE}.gz")
    patterns = dict.fromkeys([*first, *(name for reader in READERS for name in reader.main_files)])
    for pattern in patterns:
        if len(found := sorted(folder.glob(pattern))) == 1:
            return found[0]
        if found:
            raise TokenloomError(f"Name one of its files: {', '.join(p.name for p in found)}.")
    raise TokenloomError(f"It holds none of: {', '.join(patterns)}.")


def _read_file(path: Path, boundaries: str | None, *, is_named: bool = False) -> TokenizerData:
    """Read a file by its manifest, or else with the first reader that recognises it.

    `is_named` says that the user named this very file, and not its folder.
    """
    folder = path.parent
    if path.suffix.lower() == ".zip":
        with unzipped(path) as inside:
            return _read_file(_main_file(inside), boundaries)
    if path.name == EXPERIMENT_MANIFEST:
        return read_saved(recommended_folder(folder))
    if path.name == TOKENIZER_MANIFEST or _is_in_manifest(path):
        return read_saved(folder)
    reader = next(reader for reader in READERS if reader.recognises(path))
    tokenizer = reader.read(path, boundaries)
    # A SentencePiece model is whole by itself, and its own ids may be just what is wanted.
    if reader.takes_config(path) and not (is_named and tokenizer.backend.sentencepiece):
        tokenizer = with_files_beside(tokenizer, folder, is_whole=reader.has_every_step)
        if preparing := settings_of(tokenizer.config).get(OUR_KEY):
            tokenizer = replace(tokenizer, facts=tokenizer.facts.with_preparing(preparing))
    stem = path.name[: len(plain_name(path))].rpartition(".")[0] or path.name
    is_usual = stem.removesuffix(".model") in _USUAL_NAMES
    return tokenizer.with_facts(name=folder.resolve().name if is_usual else stem)


def _is_in_manifest(path: Path) -> bool:
    """Say whether a manifest beside this file describes it."""
    manifest = path.with_name(TOKENIZER_MANIFEST)
    return manifest.is_file() and path.name in read_object(manifest).get("files", [path.name])
