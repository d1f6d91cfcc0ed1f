"""Finding out what a user named, and reading the tokenizer from it."""

import os
import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from tokenloom.atomic import AnyPath
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer.boundaries import find_boundaries
from tokenloom.tokenizer.formats import gpt2, opennn, sentencepiece, tiktoken, undertale, wordpiece
from tokenloom.tokenizer.formats.format import (
    read_bytes,
    read_config,
    read_object,
    unzipped,
)
from tokenloom.tokenizer.formats.huggingface import read_spec, tokenizer_of
from tokenloom.tokenizer.save import MANIFEST, read_saved
from tokenloom.tokenizer.tokenizer import Tokenizer

STARTERS = ("starter/assembly", "starter/loda", "starter/text")

_EXPERIMENT = "experiment.json"
HUB_NAME = re.compile(
    r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.json)(?<!\.gz)(?<!\.model)(?<!\.tiktoken)(?<!\.txt)(?<!\.zip)"
)
# In the order in which a folder that holds several is read.
_MAIN_FILES = (
    _EXPERIMENT,
    MANIFEST,
    "tokenizer.json",
    "tokenizer.json.gz",
    opennn.SPECIAL_FILE,
    f"*{gpt2.VOCAB_FILE}",
    f"*{wordpiece.FILE}",
    "*.model",
    "*.tiktoken",
    "*.json",
)
_OPENNN_FILES = (gpt2.VOCAB_FILE, gpt2.MERGES_FILE, opennn.SPECIAL_FILE)
_USUAL_NAMES = ("tokenizer", "vocab", "merges", "qwen3_special")


def load_tokenizer(source: AnyPath, *, boundaries: str | None = None) -> Tokenizer:
    """Read one of our folders, another library's files, or a model on the Hugging Face Hub.

    `boundaries` is for files that hold no expression of their own, such as a `.tiktoken` file.
    No code is run from any source.

    >>> load_tokenizer("starter/loda").domain
    'loda'
    """
    if not isinstance(source, str | os.PathLike):
        raise TokenloomError(f"load_tokenizer takes a path or a name, not {source!r:.60}.")
    tokenizer = _found(source, boundaries)
    if boundaries and find_boundaries(boundaries).name != tokenizer.facts.boundaries:
        raise TokenloomError(
            f"{tokenizer.name} cuts text in its own way, which its ids depend on. "
            "Leave the boundaries out."
        )
    return tokenizer


def _found(source: AnyPath, boundaries: str | None) -> Tokenizer:
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib raises for an unknown user)
    if name in STARTERS:
        return _read(SAMPLE_DATA / name, name, boundaries).with_facts(name=name)
    if name and os.path.exists(path):  # noqa: PTH110 (pathlib raises for an impossible name)
        return _read(path, name, boundaries)
    if name.startswith("starter/"):
        choose(dict.fromkeys(STARTERS), name, "starter tokenizer")
    # What looks like a mistyped path is not sent to the network.
    in_a_folder = "/" in name and os.path.isdir(path.parent)  # noqa: PTH112
    if not isinstance(source, str) or not HUB_NAME.fullmatch(name) or in_a_folder:
        raise TokenloomError(
            f'There is no file or folder "{name}". Name a tokenizer\'s file or folder, '
            f"a model on the Hugging Face Hub, or one of: {', '.join(STARTERS)}.{_hint(path)}"
        )

    from tokenloom.tokenizer.hub import download_from_hub

    try:
        folder = download_from_hub(name)
    except TokenloomError as error:
        raise TokenloomError(f"{error}{_hint(path)}") from error
    return _read(folder, name, boundaries).with_facts(name=name)


def _hint(missing: Path) -> str:
    """A sentence that names the neighbour or starter which was probably meant, if there is one."""
    meant = {name.partition("/")[2]: name for name in STARTERS} | {name: name for name in STARTERS}
    with suppress(OSError, ValueError):
        meant |= {path.name: str(path) for path in missing.parent.iterdir()}
    close = get_close_matches(missing.name, meant, n=1, cutoff=0.8)
    return f' Did you mean "{meant[close[0]]}"?' if close else ""


def _read(path: Path, place: str, boundaries: str | None) -> Tokenizer:
    try:
        return _read_file(_main_file(path) if path.is_dir() else path, boundaries)
    except (TokenloomError, OSError) as error:
        raise TokenloomError(f"{place} cannot be loaded. {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise TokenloomError(
            f"{place} cannot be loaded. It is damaged, or is no tokenizer ({error!r}). "
            "Save or download it again."
        ) from error


def _main_file(folder: Path) -> Path:
    if (folder / _EXPERIMENT).is_file() and (folder / MANIFEST).is_file():
        raise TokenloomError(
            f"It holds both an experiment and a tokenizer. Name {_EXPERIMENT} or {MANIFEST} in it."
        )
    for pattern in _MAIN_FILES:
        if len(found := sorted(folder.glob(pattern))) == 1:
            return found[0]
        if found:
            raise TokenloomError(f"Name one of its files: {', '.join(p.name for p in found)}.")
    raise TokenloomError(f"It holds none of: {', '.join(_MAIN_FILES)}.")


def _read_file(path: Path, boundaries: str | None) -> Tokenizer:
    folder = path.parent
    if path.suffix.lower() == ".zip":
        with unzipped(path) as inside:
            return _read_file(_main_file(inside), boundaries)
    if path.name == _EXPERIMENT:
        return read_saved(_recommended_in(folder))
    if path.name == MANIFEST or _is_ours(path):
        return read_saved(folder)
    name = path.name.lower().removesuffix(".gz")
    tokenizer = _read_foreign(path, name, boundaries)
    stem = path.name[: len(name)].rpartition(".")[0] or path.name
    return tokenizer.with_facts(name=folder.resolve().name if stem in _USUAL_NAMES else stem)


def _read_foreign(path: Path, name: str, boundaries: str | None) -> Tokenizer:
    folder = path.parent
    if name in _OPENNN_FILES and (folder / opennn.SPECIAL_FILE).is_file():
        return opennn.read(folder, boundaries)
    # Trainers put a name of the user's before both of these.
    prefix = path.name.removesuffix(gpt2.VOCAB_FILE).removesuffix(gpt2.MERGES_FILE)
    vocab, merges = (folder / (prefix + file) for file in (gpt2.VOCAB_FILE, gpt2.MERGES_FILE))
    if not prefix or merges.is_file():
        return gpt2.read(vocab, merges, boundaries)
    # Llama 3 keeps tiktoken's ranks in a file called tokenizer.model.
    if name.endswith(".tiktoken") or (name.endswith(".model") and read_bytes(path)[:5] == b"IQ== "):
        return tiktoken.read(path, boundaries)
    if name.endswith((".model", ".spm")):
        return sentencepiece.read(path)
    if name.endswith(".txt"):
        return wordpiece.read(path)
    spec = read_spec(path)
    if undertale.recognises(spec):
        return undertale.from_spec(spec)
    return tokenizer_of(spec, read_config(folder) if name == "tokenizer.json" else None)


def _is_ours(path: Path) -> bool:
    """Whether this is the file that a manifest beside it describes."""
    manifest = path.with_name(MANIFEST)
    return manifest.is_file() and path.name in read_object(manifest).get("files", [path.name])


def _recommended_in(experiment: Path) -> Path:
    name = read_object(experiment / _EXPERIMENT)["recommended"]
    folders = {folder.name: folder for folder in sorted((experiment / "tokenizers").iterdir())}
    if name is None:
        choices = ", ".join(f"tokenizers/{name}" for name in folders)
        raise TokenloomError(f"This experiment recommends no tokenizer. Name one in it: {choices}.")
    return choose(folders, name, "tokenizer")
