"""Running sentencepiece's trainer, in a child process: it cannot be cancelled, and it logs."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from tokenloom.processes import run_alone


def train_model(sentences: Sequence[str] | None, options: Mapping[str, object]) -> bytes:
    """The serialised model. Without `sentences`, the option `input` names the files to read.

    sentencepiece's own errors come through as they are.
    """
    return run_alone(_train, sentences, options)


def _train(sentences: Sequence[str] | None, options: Mapping[str, object]) -> bytes:
    import sentencepiece

    model = io.BytesIO()
    arguments: dict[str, Any] = {"minloglevel": 2, **options, "model_writer": model}
    if sentences is not None:
        arguments["sentence_iterator"] = iter(sentences)
    sentencepiece.SentencePieceTrainer.train(**arguments)
    return model.getvalue()
