"""The real corpora, read without tokenloom so that every side starts from the same strings."""

import os
from argparse import ArgumentParser
from pathlib import Path

import pyarrow.parquet as pq

HELD_OUT_BINARIES = ("bash", "curl", "sqlite")
BOUNDARIES = {"assembly": "instruction", "text": "gpt2", "loda": "instruction"}


def require_data(parser: ArgumentParser) -> None:
    if "TOKENLOOM_TEST_DATA" not in os.environ:
        parser.error("set TOKENLOOM_TEST_DATA to the folder that holds corpora/")


def corpora() -> Path:
    return Path(os.environ["TOKENLOOM_TEST_DATA"], "corpora")


def assembly_shards(*, held_out: bool) -> list[Path]:
    files = sorted((corpora() / "assembly").glob("*.parquet"))
    return [file for file in files if (file.stem in HELD_OUT_BINARIES) == held_out]


def column(file: Path, name: str) -> list[str]:
    values: list[str] = pq.read_table(file, columns=[name])[name].to_pylist()
    return values


def documents(domain: str, *, held_out: bool = False) -> list[str]:
    """Prepared documents. Of text and LODA, every tenth is held out."""
    if domain == "assembly":
        shards = assembly_shards(held_out=held_out)
        rows = (row for shard in shards for row in column(shard, "disassembly"))
        return [row.replace(" [NEXT] ", "\n") + "\n" for row in rows]
    if domain == "text":
        texts = column(corpora() / "text" / "docs.parquet", "text")
    else:
        texts = ["".join(map(str.lstrip, one.splitlines(keepends=True))) for one in loda_programs()]
    return [text for number, text in enumerate(texts) if (number % 10 == 0) == held_out]


def loda_programs() -> list[str]:
    return column(corpora() / "loda" / "programs.parquet", "program")
