"""Undertale's four steps. It is not packaged, so the peer is a plain version of what it does."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.inputs import assembly_shards
from benchmarks.job import Check, Job, Work

_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[SEP]", "[CLS]", "[MASK]", "[NEXT]"]


def _count(shard: Path, output: Path) -> None:
    counts: dict[str, dict[str, int]] = {"tokens": {}, "immediates": {}}
    for row in pd.read_parquet(shard)["disassembly"]:
        for word in row.split():
            try:
                int(word)
                table = counts["immediates"]
            except ValueError:
                table = counts["tokens"]
            table[word] = table.get(word, 0) + 1
    output.write_text(json.dumps(counts))


def _merge(inputs: Sequence[Path], output: Path) -> None:
    totals: dict[str, Counter[str]] = {"tokens": Counter(), "immediates": Counter()}
    for file in inputs:
        for kind, counts in json.loads(file.read_text()).items():
            totals[kind].update(counts)
    output.write_text(json.dumps(totals))


def _train(merged: Path, output: Path) -> None:
    library: Any = __import__("tokenizers")
    counts = json.loads(merged.read_text())
    tokenizer = library.Tokenizer(library.models.BPE(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = library.pre_tokenizers.Whitespace()
    trainer = library.trainers.BpeTrainer(
        vocab_size=4096,
        special_tokens=_SPECIAL_TOKENS,
        continuing_subword_prefix="__",
        show_progress=False,
    )
    immediates = (word for word, count in counts["immediates"].items() for _ in range(count))
    tokenizer.train_from_iterator(immediates, trainer)
    tokenizer.add_tokens(list(counts["tokens"]))
    tokenizer.enable_padding(length=512)
    tokenizer.enable_truncation(512)
    tokenizer.save(str(output))


def _tokenize(shard: Path, output: Path, tokenizer_file: Path) -> None:
    library: Any = __import__("tokenizers")
    tokenizer = library.Tokenizer.from_file(str(tokenizer_file))

    def encode(row: str) -> "pd.Series[Any]":
        encoding = tokenizer.encode(row)
        return pd.Series({"tokens": encoding.ids, "mask": encoding.attention_mask})

    table = pd.read_parquet(shard)
    table[["tokens", "mask"]] = table["disassembly"].apply(encode)
    table.to_parquet(output, compression=None)


def _four_steps(*steps: Callable[..., object]) -> Check:
    count, merge, train, tokenize = steps
    training = assembly_shards(held_out=False)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        counts = [folder / f"{number}.json" for number in range(len(training))]
        for shard, output in zip(training, counts, strict=True):
            count(shard, output)
        merge(counts, folder / "merged.json")
        train(folder / "merged.json", folder / "tokenizer.json")
        for shard in (*training, *assembly_shards(held_out=True)):
            tokenize(shard, folder / shard.name, folder / "tokenizer.json")
        merged = (folder / "merged.json").read_text()
    return lambda: sum(
        count * len(word) for table in json.loads(merged).values() for word, count in table.items()
    )


def _ours() -> Work:
    from tokenloom.compat import undertale

    return partial(
        _four_steps,
        undertale.preprocess_tokens,
        undertale.merge_preprocessed_tokens,
        undertale.train_tokenizer,
        undertale.tokenize,
    )


def _plain() -> Work:
    return partial(_four_steps, _count, _merge, _train, _tokenize)


JOBS = [
    Job("undertale", _ours, {"plain version": _plain}, must=20, peers_need_old_tokenizers=True),
]
