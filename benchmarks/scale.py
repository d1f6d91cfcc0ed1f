"""Run the command line on the assembly corpus and on ten times as much, and print the costs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.inputs import assembly_shards, require_data

COPIES = 10
MOST_TIMES_AS_LONG = 12
MOST_MEGABYTES = 3000
MOST_TIMES_PLAIN = 1.5
SPLIT_AND_SHUFFLE = ("--validation", "0.01", "--shuffle")

# Not a round number, so that every group of an address's digits changes.
_SHIFT = 104_729
_BEFORE_AN_ADDRESS = r"^(?:call|j[a-z]+|rel)$"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return (
            f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.peak_megabytes:,.0f} MB"
        )


def write_copies(shard: Path, one: Path, ten: Path) -> None:
    """The first copy is the shard itself. The others are as if linked at other addresses."""
    functions = pl.read_parquet(shard)
    functions.write_parquet(one / shard.name)
    word = pl.col("word")
    is_address = word.shift().str.contains(_BEFORE_AN_ADDRESS)
    words = (
        functions.select(word=pl.col("disassembly").str.split(" "))
        .with_row_index("function")
        .explode("word")
        .with_columns(address=pl.when(is_address).then(word.cast(pl.Int64, strict=False)))
    )
    for copy in range(COPIES):
        shifted = pl.coalesce((pl.col("address") + copy * _SHIFT).cast(pl.String), word)
        texts = words.with_columns(word=shifted).group_by("function", maintain_order=True).agg(word)
        functions.with_columns(
            pl.col("id", "binary") + f"-{copy}", disassembly=texts["word"].list.join(" ")
        ).write_parquet(ten / f"{shard.stem}-{copy}.parquet")


def cost_of(*arguments: str | Path) -> Cost:
    """Of one whole command, from the start of Python to its end."""
    command = [sys.executable, "-m", "tokenloom", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def costs_on(corpus: Path, *, only_encode: bool) -> dict[str, Cost]:
    tokenizer, dataset = corpus.with_suffix(".tokenizer"), corpus.with_suffix(".dataset")
    costs = {"train": cost_of("train", corpus, "--vocab-size", "32768", "-o", tokenizer)}
    if not only_encode:
        costs["compare"] = cost_of("compare", corpus)
    encode = ("encode", tokenizer, corpus, "--max-length", "512", "-o")
    return costs | {
        "encode": cost_of(*encode, dataset),
        "encode, split and shuffled": cost_of(*encode, f"{dataset}-ready", *SPLIT_AND_SHUFFLE),
    }


def report(command: str, one: Cost, ten: Cost) -> bool:
    """Print the command's row, and say whether it meets both targets."""
    ratio = ten.seconds / one.seconds
    is_quick, is_small = ratio <= MOST_TIMES_AS_LONG, ten.peak_megabytes < MOST_MEGABYTES
    cells = (
        command,
        str(one),
        str(ten),
        f"**{ratio:.1f}×**" + ("" if is_quick else ", missed"),
        f"**{ten.peak_megabytes / 1000:.2f} GB**" + ("" if is_small else ", missed"),
    )
    print(f"| {' | '.join(cells)} |")
    return is_quick and is_small


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only-encode", action="store_true", help="leave out compare")
    only_encode = parser.parse_args().only_encode
    require_data(parser)
    with tempfile.TemporaryDirectory(prefix="tokenloom-scale-") as scratch:
        one, ten = Path(scratch, "one"), Path(scratch, "ten")
        one.mkdir()
        ten.mkdir()
        # In another process, since on Linux a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as builder:
            for shard in (*assembly_shards(held_out=False), *assembly_shards(held_out=True)):
                builder.submit(write_copies, shard, one, ten).result()
        # Compiling the kernels on the clock would flatter the ratios.
        cost_of("compare", "sample/assembly")
        small, large = (costs_on(each, only_encode=only_encode) for each in (one, ten))
    print(
        f"| Command | 1× | {COPIES}× | Time, at most {MOST_TIMES_AS_LONG}× "
        f"| Memory, under {MOST_MEGABYTES / 1000:g} GB |\n" + "|---" * 5 + "|"
    )
    met = [report(command, small[command], large[command]) for command in small]
    ratio = large["encode, split and shuffled"].seconds / large["encode"].seconds
    print(
        f"\nOn {COPIES}×, a split and a shuffle take **{ratio:.2f}×** the time of plain encoding "
        f"(at most {MOST_TIMES_PLAIN}×)."
    )
    sys.exit(not (all(met) and ratio <= MOST_TIMES_PLAIN))


if __name__ == "__main__":
    main()
