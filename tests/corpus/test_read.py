import io
import os
import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from recorded import DATA, THIRTY_DOCUMENTS, recorded

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.corpus import shard

FILES = DATA / "cases" / "files"
EXPECTED = recorded("cases/files/expected.json")
PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
PROGRAM = "; A000027: the natural numbers\n#offset 1\n\nMOV $1, $0 ; copy\nadd $0,1\n"


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, contents in files.items():
            (path := tmp_path / "données 1" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return tmp_path / "données 1"

    return folder


def listing(name="x64/objdump-intel.txt"):
    return (DATA / "listings" / name).read_bytes()


@pytest.mark.parametrize("name", [name for name, count in EXPECTED.items() if count == 30])
def test_one_corpus_saved_in_many_ways_reads_the_same(name):
    corpus = tl.read_corpus(FILES / name, lines=True)
    texts = corpus.texts()
    if name == "quoted-newlines.csv":
        assert sum("\n" in text for text in texts) == 18
        texts = [text.replace("\n", " ") for text in texts]
    assert (texts, corpus.domain, corpus.skipped) == (THIRTY_DOCUMENTS, "text", [])


def test_two_columns_of_text_are_asked_about():
    file = FILES / "two-text-columns.csv"
    with pytest.raises(tl.TokenloomError, match=r'"left" and "right"\. Choose one with `column=`'):
        tl.read_corpus(file)
    assert tl.read_corpus(file, column="left").texts() == THIRTY_DOCUMENTS
    assert tl.read_corpus(file, column="RIGHT").texts() == THIRTY_DOCUMENTS[::-1]


def test_an_encoding_is_asked_for_and_never_guessed():
    file = FILES / "windows-1252.txt"
    with pytest.raises(tl.TokenloomError, match=r"windows-1252\.txt is not UTF-8.*`encoding="):
        tl.read_corpus(file)
    texts = tl.read_corpus(file, encoding="windows-1252", lines=True).texts()
    assert len(texts) == 23
    assert set(texts) < set(THIRTY_DOCUMENTS)


def test_a_text_file_is_one_document_with_line_feeds():
    assert tl.read_corpus(FILES / "crlf.txt").texts() == ["\n".join(THIRTY_DOCUMENTS)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_characters_and_line_ends_survive_the_edges_of_blocks(folder, encoding):
    lines = [f"{'織' * (number % 7)}é {number}" for number in range(150_000)]
    file = folder({"long.txt": "\r\n".join(lines).encode(encoding)}) / "long.txt"
    assert tl.read_corpus(file, lines=True).texts() == lines
    assert tl.read_corpus(file).texts() == ["\n".join(lines)]


def test_what_a_folder_holds_besides_text_is_listed_with_the_reason(folder):
    root = folder(
        {
            "b/two.txt": "weft",
            "a/one.txt": "warp",
            "loom.png": PICTURE,
            "latin.txt": b"caf\xe9",
            "empty.txt": "",
            ".git/config": "[core]",
            ".DS_Store": b"\0\0",
        }
    )
    (root / "gone.txt").symlink_to("nowhere")
    (root / "loop").symlink_to(".")
    (root / "same.txt").symlink_to("a/one.txt")
    corpus = tl.read_corpus(root)
    assert corpus.head().rows() == [
        ("a/one.txt", "a/one.txt", "warp"),
        ("b/two.txt", "b/two.txt", "weft"),
    ]
    reasons = dict(corpus.skipped)
    assert sorted(reasons) == ["empty.txt", "gone.txt", "latin.txt", "loom.png", "loop", "same.txt"]
    assert "`encoding=" in reasons["latin.txt"]
    assert "neither text nor machine code" in reasons["loom.png"]
    assert "same file as a/one.txt" in reasons["same.txt"]


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("loom.png", PICTURE, "loom.png is neither text"),
        ("A000045.asm", "mov $0,1\nadd $0,2\nmov $1\n", 'A000045.asm, line 3: "mov \\$1" needs'),
        ("paper.pdf", b"%PDF-1.7\n", "is a PDF"),
        ("wide.txt", "warp".encode("utf-32"), "`encoding="),
        ("book.docx", (FILES / "folder.zip").read_bytes(), "office document"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_is_an_error_if_named_and_is_listed_if_found(folder, name, contents, cause):
    root = folder({name: contents, "good.asm": PROGRAM})
    with pytest.raises(tl.TokenloomError, match=cause):
        tl.read_corpus([root / "good.asm", root / name])
    assert [entry.place for entry in tl.read_corpus(root).skipped] == [name]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("nowhere", {}, 'no file or folder "nowhere"'),
        ("", {}, "no file or folder"),
        ("*.none", {}, "No file matches"),
        ([], {}, "nothing to read"),
        (7, {}, "cannot be read from int"),
        ("sample/text", {"encoding": "klingon"}, 'no encoding "klingon"'),
        ("sample/text", {"domain": "music"}, "Choose one of: loda"),
        ("sample/text", {"domain": "loda"}, "It is text, not loda"),
        ("sample/text", {"group_column": "language"}, "is for tables"),
        ("sample/text", {"header": False}, "`header=False` is for CSV"),
        ("sample/text", {"mask_addresses": True}, "`mask_addresses=True` is for assembly"),
        ("sample/loda", {"architecture": "x86-64"}, "is for assembly. sample/loda is loda"),
        ("sample/loda", {"lines": True}, "`lines=True` is for text"),
        ("sample/text", {"group_by": "size"}, "Choose one of: file, folder, ending"),
        (FILES / "table.parquet", {"encoding": "latin-1"}, "is for text files"),
        (FILES / "commas.csv", {"group_by": "ending", "group_column": "id"}, "Leave one out"),
        (["dta", "my notes.txt"], {}, 'no file or folder "dta"'),
        (["warp", "weft"], {}, "For documents, use Corpus.from_texts"),
        (["My Dcuments"], {}, "no file or folder"),
        (["sample/text", "My Dcuments"], {}, "no file or folder"),
        ({"train": [], "test": []}, {}, '"train" and "test"'),
    ],
)
def test_a_mistake_is_named(source, options, cause):
    with pytest.raises(tl.TokenloomError, match=cause):
        tl.read_corpus(source, **options)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("cut.parquet", (FILES / "table.parquet").read_bytes()[:900], "cut.parquet is a damaged"),
        (
            "cut.txt.gz",
            (FILES / "utf8.txt.gz").read_bytes()[:500],
            "cannot be read: Compressed file ended",
        ),
        ("cut.zip", (FILES / "folder.zip").read_bytes()[:500], "zip cannot be read"),
        ("none.jsonl.gz", b"", "cut off"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c", "Unpack it"),
        ("a.ods", (FILES / "folder.zip").read_bytes(), "Save it as .xlsx"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.csv", "title,body\nwarp,weft\n", "`column=`"),
        ("a.csv", b"text\ncaf\xe9\n", "`encoding="),
        ("a.unknown", PICTURE, "holds no documents"),
    ],
    ids=range(10),
)
def test_leftovers_never_stand_in_for_data_that_cannot_be_read(folder, name, contents, cause):
    leftovers = {"README.md": "About"}
    if "unknown" not in name:
        leftovers |= {"load.py": "import os", "notes.txt": "Remember", "fetch.sh": "echo"}
    root = folder({name: contents, **leftovers})
    for source in (root, shutil.make_archive(root.parent / "all", "zip", root)):
        with pytest.raises(tl.TokenloomError, match=cause):
            tl.read_corpus(source)


SOURCE_TREE = {
    "README.md": "A loom",
    "package.json": '{"name": "loom", "files": ["src"]}',
    "src/deep/warp.py": "warp = 1\n" * 9,
    "src/weft.c": "int weft;\n",
    "tests/test_warp.py": "assert warp\n",
    "tests/rows.csv": "text\nrow\n",
}


@pytest.mark.parametrize("packed", [False, True])
def test_source_code_is_text_in_groups_of_folders_or_endings(folder, packed):
    root = folder(SOURCE_TREE)
    source = shutil.make_archive(root, "gztar", root.parent, root.name) if packed else root
    corpus = tl.read_corpus(source, group_by="folder")
    assert sorted(corpus.texts()) == sorted(list(SOURCE_TREE.values())[:-1])
    assert [place.rpartition("/")[2] for place, _ in corpus.skipped] == ["rows.csv"]
    assert corpus.groups == {".": 40, "src": 91, "tests": 12}
    assert set(corpus.to_pandas()["group"]) == {".", "src", "tests"}
    assert list(tl.read_corpus(source, group_by="ending").groups) == [".c", ".json", ".md", ".py"]


def test_a_stray_object_or_a_broken_fixture_does_not_change_a_source_tree(folder):
    sources = {f"{number}.c": f"int f{number};" for number in range(20)}
    others = {"a.o": listing("x64/sample.elf"), "fixture.json": "{", "start.s": "push rbp\nret\n"}
    corpus = tl.read_corpus(folder(sources | others))
    assert (corpus.domain, len(corpus)) == ("text", 21)
    assert sorted(place for place, _ in corpus.skipped) == ["a.o", "fixture.json"]


def test_our_own_outputs_are_not_read_back(run, tmp_path):
    mine = shutil.copytree(SAMPLE_DATA / "text", tmp_path, dirs_exist_ok=True)
    texts = tl.read_corpus(mine).texts()
    run("compare", ".", "--vocab-sizes", "300", "-o", "exp", "--report", "report.html")
    run("export", "exp", "--format", "gpt2", "-o", "deep/export")
    run("encode", "exp", ".", "-o", "ids")
    run("encode", "exp", ".", "-o", "flat", "--format", "flat")
    run("train", ".", "--vocab-size", "300", "-o", ".", "--overwrite")
    tl.read_corpus(mine).save(mine / "saved")
    archive = shutil.make_archive(tmp_path.with_suffix(".all"), "tar", mine)
    for source in (mine, f"{mine}/**", sorted(mine.rglob("*.*")), archive):
        if isinstance(source, list):
            source = [path for path in source if path.suffix != ".npy"]
        corpus = tl.read_corpus(source)
        assert sorted(corpus.texts()) == sorted(texts)
        assert "It is an output of tokenloom." in dict(corpus.skipped).values()
    with pytest.raises(tl.TokenloomError, match="output of tokenloom"):
        tl.read_corpus(f"{mine}/**/*.parquet")


def test_a_users_own_file_may_have_the_name_of_a_manifest(folder):
    assert tl.read_corpus(folder({"corpus.json": '["warp"]'})).texts() == ["warp"]


def test_a_loda_checkout_is_read_as_it_is(folder):
    root = folder(
        {
            "README.md": "# Programs\nFor integer sequences.",
            "oeis/deny.txt": "A000001: too hard",
            "oeis/000/A000027.asm": PROGRAM.replace("\n", "\r\n"),
            "oeis/000/A000028.asm": "; A000028\nmov $1,$0\nadd $1\n",
            "scripts/check.sh": "#!/bin/sh\necho hello",
        }
    )
    corpus = tl.read_corpus(root)
    assert (corpus.domain, corpus.texts()) == ("loda", ["#offset 1\nmov $1,$0\nadd $0,1\n"])
    assert len(corpus.skipped) == 4
    assert "line 3" in dict(corpus.skipped)["oeis/000/A000028.asm"]


def test_hidden_files_and_a_datasets_paperwork_are_listed_and_not_read(folder, tmp_path):
    files = {".env": "SECRET=1", ".venv/a.txt": "junk", "README.md": "About", "a.jsonl": '"warp"'}
    corpus = tl.read_corpus(root := folder(files))
    assert corpus.texts() == ["warp"]
    assert [entry.place for entry in corpus.skipped] == [".env", ".venv", "README.md"]
    assert (
        "SECRET=1" not in tl.read_corpus(shutil.make_archive(tmp_path / "a", "tar", root)).texts()
    )
    assert tl.read_corpus(root / ".env").texts() == ["SECRET=1"]


def test_a_file_that_fails_after_its_first_documents_is_an_error(folder):
    root = folder({"good.txt": "warp", "bad.txt": b"a good line\n" * 20_000 + b"\xff"})
    with pytest.raises(tl.TokenloomError, match=r"bad\.txt is not UTF-8"):
        tl.read_corpus(root, lines=True)


def test_very_many_files_read_the_same_in_child_processes(monkeypatch):
    here = tl.read_corpus("sample/loda")
    monkeypatch.setattr("tokenloom.corpus.read._MANY_FILES", 0)
    assert tl.read_corpus("sample/loda").to_pandas().equals(here.to_pandas())


def test_an_asm_file_of_x86_is_assembly(folder):
    corpus = tl.read_corpus(folder({"start.asm": "start:\n  push rbp\n  mov rbp, rsp\n  ret\n"}))
    assert (corpus.domain, corpus.texts()) == ("assembly", ["push rbp\nmov rbp rsp\nret\n"])


def test_binaries_come_with_scripts_and_a_damaged_one_spoils_no_other(folder):
    binary = listing("x64/sample.elf")
    root = folder({"good": binary, "bad": binary[:200], "run.sh": "#!/bin/sh\n./good\n"})
    corpus = tl.read_corpus(root, mask_addresses=True)
    assert list(corpus.groups) == ["good"]
    assert "call ADDR\n" in corpus.to_pandas().set_index("name").loc["main", "text"]
    assert sorted(entry.place for entry in corpus.skipped) == ["bad", "run.sh"]


def test_a_folder_that_mixes_domains_names_what_it_found(folder):
    root = folder({"a.asm": PROGRAM, "b.txt": listing(), "story.txt": "Once upon a time."})
    with pytest.raises(
        tl.TokenloomError, match=r"assembly in b\.txt; loda in a\.asm; text in story"
    ):
        tl.read_corpus(root)
    assert len(tl.read_corpus(root, domain="loda").skipped) == 2
    assert len(tl.read_corpus(root, domain="text")) == 3
    (root / "b.txt").unlink()
    with pytest.raises(tl.TokenloomError, match="more than one domain"):
        tl.read_corpus(root)


def test_globs_keep_files_of_one_name_apart_and_brackets_in_a_real_name_are_no_pattern(folder):
    root = folder({"a/x.txt": "warp", "b/x.txt": "weft", "b/y.md": "no", "[1].md": "one"})
    assert list(tl.read_corpus(f"{root}/**/*.txt").groups) == ["a/x.txt", "b/x.txt"]
    assert len(tl.read_corpus(f"{root}/**")) == 4
    assert tl.read_corpus(root / "[1].md").texts() == ["one"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_not_utf8_is_read(folder):
    assert tl.read_corpus(folder({os.fsdecode(b"caf\xe9.txt"): "warp"})).texts() == ["warp"]


def test_open_files_are_read_by_their_names():
    upload = io.BytesIO((FILES / "semicolons.csv").read_bytes())
    upload.name = "../somewhere/semicolons.csv"
    with (FILES / "table.parquet").open("rb") as opened:
        corpus = tl.read_corpus([upload, opened])
    assert corpus.texts() == THIRTY_DOCUMENTS * 2
    assert list(corpus.groups) == ["semicolons.csv", "table.parquet"]


def test_a_pandas_column_or_table_is_a_source():
    table = pd.DataFrame({"year": [2020, 2021, 2021], "review": ["NA", None, "very good"]})
    assert tl.read_corpus(table["review"]).texts() == ["NA", "very good"]
    corpus = tl.read_corpus(table, group_column="year")
    assert corpus.groups == {"2020": 2, "2021": 9}
    assert corpus.skipped == [("table, row 1", "It is empty.")]


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        np.array,
        pl.Series,
        pa.array,
        lambda texts: ({"id": 1, "text": text} for text in texts),
        lambda texts: pl.DataFrame({"id": 1, "body": texts}),
        lambda texts: pa.table({"text": texts}),
    ],
    ids=range(8),
)
def test_strings_and_tables_in_memory_are_sources(make):
    assert tl.read_corpus(make(THIRTY_DOCUMENTS * 9)).texts() == THIRTY_DOCUMENTS * 9


def test_an_iterator_is_of_documents_or_of_paths():
    assert tl.read_corpus(iter(["warp", ".", "weft"])).texts() == ["warp", ".", "weft"]
    with pytest.raises(tl.TokenloomError, match="no file or folder"):
        tl.read_corpus(f"{number}.txt" for number in range(3))
    assert len(tl.read_corpus(map(str, (SAMPLE_DATA / "text").iterdir())).groups) == 10


@pytest.mark.transformers
def test_a_dataset_is_read_as_it_stands_and_as_it_is_saved(tmp_path):
    import datasets

    dataset = datasets.Dataset.from_dict({"text": THIRTY_DOCUMENTS}).select(range(29, 9, -1))
    texts = THIRTY_DOCUMENTS[29:9:-1]
    assert tl.read_corpus(dataset).texts() == texts
    assert tl.read_corpus(dataset.to_iterable_dataset()).texts() == texts
    upper = dataset.with_transform(lambda rows: {"text": [text.upper() for text in rows["text"]]})
    assert tl.read_corpus(upper).texts() == [text.upper() for text in texts]
    datasets.DatasetDict(train=dataset).save_to_disk(tmp_path, num_shards={"train": 2})
    # This leaves a cache of rows in the saved folder.
    datasets.load_from_disk(tmp_path).map(lambda row: {"text": "cached"})
    assert tl.read_corpus(tmp_path).texts() == texts
    (tmp_path / "train" / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(tl.TokenloomError, match="lacks its file data-00001"):
        tl.read_corpus(tmp_path)


def test_undertales_columns_give_functions_with_line_feeds():
    file = DATA / "expected" / "undertale" / "shard0.parquet"
    rows, corpus = pd.read_parquet(file), tl.read_corpus(file)
    assert corpus.domain == "assembly"
    assert corpus.to_pandas()["name"].tolist() == rows["id"].tolist()
    assert corpus.texts() == [row.replace(" [NEXT] ", "\n") + "\n" for row in rows["disassembly"]]


def test_duplicates_are_removed_on_request_and_counted_apart(folder):
    root = folder({"a.txt": "warp", "b.txt": "warp", "c.txt": "weft"})
    corpus = tl.read_corpus(root, deduplicate=True)
    assert (corpus.texts(), corpus.skipped, corpus.duplicates) == (["warp", "weft"], [], 1)
    corpus.save(root / "saved")
    assert str(tl.Corpus.load(root / "saved")).endswith("8 bytes, 1 duplicate removed")


def test_past_the_memory_budget_documents_go_to_disk_and_stay_the_same(monkeypatch):
    whole = tl.read_corpus(SAMPLE_DATA / "assembly")
    monkeypatch.setattr(shard, "MEMORY_BUDGET", 0)
    spilled = tl.read_corpus(SAMPLE_DATA / "assembly")
    assert not any(one.in_memory for one in spilled.shards)
    assert spilled.texts() == whole.texts()


def test_another_process_reads_a_parquet_shard_itself_and_notices_a_change(tmp_path):
    file = shutil.copy(FILES / "table.parquet", tmp_path)
    sent = pickle.dumps(tl.read_corpus(file).shards[0])
    assert THIRTY_DOCUMENTS[0].encode() not in sent
    assert pickle.loads(sent).load()["text"].to_list() == THIRTY_DOCUMENTS
    pd.DataFrame({"text": THIRTY_DOCUMENTS[::-1]}).to_parquet(file)
    with pytest.raises(tl.TokenloomError, match="has changed"):
        pickle.loads(sent).load()


@pytest.mark.parametrize(
    ("name", "domain", "least_bytes"),
    [
        ("assembly", "assembly", 300_000),
        ("loda", "loda", 5000),
        ("text", "text", 30_000),
        ("pydoc", "text", 300_000),
        ("numpy", "assembly", 10_000_000),
    ],
)
def test_samples_need_no_download(name, domain, least_bytes):
    corpus = tl.read_corpus(f"sample/{name}")
    assert (corpus.name, corpus.domain) == (f"sample/{name}", domain)
    assert corpus.bytes > least_bytes
    assert len(corpus.skipped) < 0.05 * len(corpus)


def test_the_sample_data_is_under_3_mb():
    assert sum(file.stat().st_size for file in SAMPLE_DATA.rglob("*") if file.is_file()) < 3e6


@pytest.mark.parametrize("option", ["encoding", "architecture", "special_tokens"])
def test_an_option_that_is_not_unicode_is_a_message(option):
    with pytest.raises(tl.TokenloomError):
        tl.read_corpus("sample/loda", **{option: "\udce9"})
