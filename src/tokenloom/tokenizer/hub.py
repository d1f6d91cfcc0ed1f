"""Fetching a tokenizer's files, and nothing else, from the Hugging Face Hub."""

import warnings
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from tokenloom.errors import TokenloomError
from tokenloom.manifests import TOKENIZER_MANIFEST
from tokenloom.tokenizer.data import CONFIG_FILES
from tokenloom.tokenizer.formats.format import ENCODING_FILE

_HUB_FILES = (
    ("tokenizer.json",),
    ("vocab.json", "merges.txt"),
    ("vocab.txt",),
    ("tokenizer.model",),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
)
"""The sets of files that can make a tokenizer, best first."""

_HUB_TIMEOUT_SECONDS = 8


def download_from_hub(name: str) -> Path:
    """Download a model's tokenizer files, and give their folder in the Hub's cache.

    Files that were fetched once are found with no network.
    """
    with warnings.catch_warnings():
        # In a notebook without widgets, the progress bar falls back to text. That needs no warning.
        warnings.filterwarnings("ignore", "IProgress not found")
        online = _is_reachable(name)
    for files in _HUB_FILES:
        if (first := _fetch(name, files[0], online)) is not None:
            for file in (*files[1:], *CONFIG_FILES, TOKENIZER_MANIFEST, ENCODING_FILE):
                _fetch(name, file, online)
            return first.parent
    if online:
        raise TokenloomError(f'"{name}" is on the Hugging Face Hub, but has no tokenizer files.')
    raise TokenloomError(
        f'There is no file or folder "{name}", and the Hugging Face Hub cannot be reached to look '
        "for a model of that name. Connect to the network, or give the path of its tokenizer.json."
    )


def _is_reachable(name: str) -> bool:
    """Say whether the Hub answers, or raise if it has no such model.

    It tries only once, since a download would retry for half a minute before giving up.
    """
    try:
        url = huggingface_hub.hf_hub_url(name, _HUB_FILES[0][0])
        huggingface_hub.get_hf_file_metadata(url, timeout=_HUB_TIMEOUT_SECONDS)
    except errors.EntryNotFoundError:
        return True
    except (errors.HFValidationError, errors.HfHubHTTPError) as error:
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code > 404:
            return False
        raise TokenloomError(
            f'There is no file or folder "{name}", and the Hugging Face Hub has no public model '
            'of that name. Check the spelling; for a private or gated model, run "hf auth login".'
        ) from error
    except Exception:  # Which errors mean "no network" depends on the Hub's HTTP library.
        return False
    return True


def _fetch(name: str, file: str, online: bool) -> Path | None:
    """Download one file or find it in the cache. Give `None` if there is no such file."""
    try:
        return Path(huggingface_hub.hf_hub_download(name, file, local_files_only=not online))
    except errors.EntryNotFoundError:
        return None
    except Exception as error:
        raise TokenloomError(f"of {name} could not be downloaded: {error}", place=file) from error
