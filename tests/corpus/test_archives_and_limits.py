import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from recorded import DATA, THIRTY_DOCUMENTS

import tokenloom as tl
from tokenloom.corpus import limits

FILES = DATA / "cases" / "files"


def tar_of(members, mode="w:gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            if contents is None:
                member.type, member.linkname = tarfile.SYMTYPE, "elsewhere"
            else:
                member.size = len(contents)
            tar.addfile(member, contents and io.BytesIO(contents))
    return packed.getvalue()


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_archives_are_read_through_each_other_and_nothing_is_extracted(tmp_path, mode):
    names = ("folder.zip", "utf8.txt.gz", "table.parquet", "title-row.csv")
    members = {f"../{name}": (FILES / name).read_bytes() for name in names} | {"link": None}
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "all.tgz").write_bytes(tar_of(members, mode))
    corpus = tl.read_corpus(tmp_path / "in" / "all.tgz", lines=True)
    assert corpus.texts() == THIRTY_DOCUMENTS * 4
    assert [entry.place for entry in corpus.skipped] == ["all.tgz/link"]
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "all.tgz"]


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst", "lz4"])
def test_every_stream_of_a_compressed_file_is_read(tmp_path, ending):
    modules = {"gz": gzip, "bz2": bz2, "xz": lzma}
    whole = (FILES / "commas.csv").read_bytes()
    streams = [
        modules[ending].compress(part)
        if ending in modules
        else pa.compress(part, ending.replace("zst", "zstd"), asbytes=True)
        for part in (whole[:900], whole[900:])
    ]
    (file := tmp_path / f"a.csv.{ending}").write_bytes(b"".join(streams))
    assert tl.read_corpus(file).texts() == THIRTY_DOCUMENTS
    file.write_bytes(streams[0] + b"?" + streams[1][1:])
    with pytest.raises(tl.TokenloomError, match="cannot be read"):
        tl.read_corpus(file)


def test_binaries_in_an_archive_read_as_they_do_outside(tmp_path):
    binary = DATA / "listings" / "aarch64" / "sample.elf"
    (tmp_path / "firmware.tar.gz").write_bytes(tar_of({"bin/sample": binary.read_bytes()}))
    assert tl.read_corpus(tmp_path / "firmware.tar.gz").texts() == tl.read_corpus(binary).texts()


def test_packing_is_followed_only_to_the_limit(tmp_path):
    contents = b"warp"
    for _ in range(limits.NESTING):
        contents = gzip.compress(contents)
    (tmp_path / "deep").write_bytes(contents)
    assert tl.read_corpus(tmp_path).texts() == ["warp"]
    (tmp_path / "deep").write_bytes(gzip.compress(contents))
    with pytest.raises(tl.TokenloomError, match="4 layers deep"):
        tl.read_corpus(tmp_path)


def gzip_bomb(path):
    path.write_bytes(gzip.compress(b"a" * 50_000_000) * 200)


def zstd_bomb(path):
    path.write_bytes(pa.compress((b'"' + b"a" * 999_997 + b'"\n') * 50, "zstd", asbytes=True) * 200)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(6):
            archive.writestr(f"{number}.txt", b"a" * 50_000_000)


def parquet_bomb(path):
    pd.DataFrame({"text": pd.Categorical(["a b" * 300_000]).repeat(10_000)}).to_parquet(path)


def huge_document(path):
    with path.open("wb") as file:
        file.write(b"warp " * 20_000)
        file.truncate(10_000_000_000)


def deep_json(path):
    path.write_text("[" * 1_000_000)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize(
    ("make", "name", "cause"),
    [
        (gzip_bomb, "a.txt.gz", "256 MB"),
        (zstd_bomb, "a.jsonl.zst", "200 times"),
        (zip_bomb, "a.zip", "200 times"),
        (parquet_bomb, "a.parquet", "200 times"),
        (huge_document, "a.txt", "--lines"),
        (deep_json, "a.json", "nested too deeply"),
    ],
)
def test_input_past_a_limit_is_refused_within_a_memory_cap(tmp_path, make, name, cause):
    make(tmp_path / name)
    capped = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30));"
        "from tokenloom.cli import main; main()"
    )
    command = [sys.executable, "-c", capped, "prepare", tmp_path / name]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert cause in done.stderr
