"""Running sentencepiece's trainer, in a child process: it cannot be cancelled, and it logs."""

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tokenloom.processes import run_alone


def train_model(
    sentences: Sequence[str] | None, options: Mapping[str, object], folder: str = "."
) -> bytes:
    """The serialised model. Without `sentences`, the option `input` names the files to read.

    sentencepiece's own errors come through as they are. It opens only names in UTF-8, so files
    can be named from a `folder`.
    """
    return run_alone(_train, sentences, options, folder)


def _train(sentences: Sequence[str] | None, options: Mapping[str, object], folder: str) -> bytes:
    import sentencepiece

    os.chdir(folder)
    model = io.BytesIO()
    arguments: dict[str, Any] = {"minloglevel": 2, **options, "model_writer": model}
    if sentences is not None:
        arguments["sentence_iterator"] = iter(sentences)
    sentencepiece.SentencePieceTrainer.train(**arguments)
    return model.getvalue()
