"""Inputs of kinds that nothing was tuned on. Each is written at a share of its full size."""

import base64
import gzip
import random
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import polars as pl

from benchmarks.inputs import corpora, documents, loda_programs

Item = TypeVar("Item", str, list[str])
Writer = Callable[[Path, float], object]


def part(whole: Item, share: float) -> Item:
    return whole[: max(1, round(len(whole) * share))]


@cache
def paragraphs() -> list[str]:
    return [one for text in documents("text") for one in text.split("\n\n") if one.strip()]


@cache
def chinese() -> str:
    """Clauses of the corpus's own CJK text, cut and shuffled so that few repeat."""
    draw = random.Random(0)
    wide = "".join(text for text in paragraphs() if len(text.encode()) > 2 * len(text))
    clauses = [clause for clause in wide.replace("\n", "").split("，") if clause]
    lines = (draw.choices(clauses, k=6) for _ in range(100_000))
    return "\n".join("，".join(one[draw.randrange(3) :][:30] for one in line) for line in lines)


TEXTS: dict[str, Callable[[], str]] = {
    "CJK text": chinese,
    "one huge line": cache(lambda: " ".join(paragraphs()).replace("\n", " ")),
    "text that never repeats": cache(
        lambda: base64.encodebytes(random.Random(0).randbytes(15_000_000)).decode()
    ),
    "one letter repeated": lambda: "z" * 20_000_000,
}


def _table(share: float) -> pl.DataFrame:
    return pl.DataFrame({"text": part(paragraphs(), share)}).with_row_index("id")


def _loda_checkout(folder: Path, share: float) -> None:
    for number, program in enumerate(part(loda_programs(), share)):
        file = folder / f"{number // 1000:03}" / f"A{number:06}.asm"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"; A{number:06}: A sequence.\n; 1,2,3,5,8\n\n{program}", encoding="utf-8")


def _zipped(file: Path, share: float) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, text in enumerate(part(documents("text"), share)):
            archive.writestr(f"{number}.txt", text)


def _programs(folder: Path, share: float) -> None:
    """The system's own, which are stripped, up to 40 MB of them."""
    folder.mkdir()
    room = 40e6 * share
    for file in sorted(Path("/usr/bin").iterdir()):
        fits = not file.is_symlink() and file.stat().st_size < min(room, 2e6)
        if fits and file.read_bytes().startswith(b"\x7fELF"):
            shutil.copy(file, folder)
            room -= file.stat().st_size


def _listing(*flags: str) -> Writer:
    def write(file: Path, share: float) -> None:
        printed = subprocess.check_output(["objdump", "-d", *flags, str(shutil.which("perl"))])
        file.write_text("".join(part(printed.decode().splitlines(keepends=True), share)))

    return write


def _source(file: Path, share: float) -> None:
    rows = pl.read_parquet(corpora() / "assembly" / "sqlite.parquet")["disassembly"].to_list()
    bodies = (row.replace(" [NEXT] ", "\n\t") for row in part(rows, share))
    file.write_text("".join(f"f{number}:\n\t{body}\n" for number, body in enumerate(bodies)))


FILES: dict[str, tuple[str, Writer]] = {
    "155,706 LODA files": ("oeis", _loda_checkout),
    "programs of the system": ("bin", _programs),
    "a listing with bytes": ("perl.txt", _listing()),
    "a listing without": ("perl.lst", _listing("-Mintel", "--no-show-raw-insn")),
    "assembly source": ("sqlite.s", _source),
    "CSV": ("text.csv", lambda file, share: _table(share).write_csv(file)),
    "JSON": ("text.json", lambda file, share: _table(share).write_json(file)),
    "JSON Lines": ("text.jsonl", lambda file, share: _table(share).write_ndjson(file)),
    "Parquet": ("text.parquet", lambda file, share: _table(share).write_parquet(file)),
    "zip": ("text.zip", _zipped),
    "gzip": (
        "text.txt.gz",
        lambda file, share: file.write_bytes(
            gzip.compress("\n".join(part(paragraphs(), share)).encode(), 1)
        ),
    ),
}
