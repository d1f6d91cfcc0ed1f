import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS, THIRTY_DOCUMENTS

import tokenloom as tl
from tokenloom.corpus import first_rows

HARD_TEXTS = [text for text in HARD_STRINGS.values() if text.strip() and "\r" not in text]


def upload(name, contents):
    file = io.BytesIO(contents if isinstance(contents, bytes) else contents.encode())
    file.name = name
    return file


def read(name, contents, **options):
    return tl.read_corpus(upload(name, contents), **options)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("header", ["text", " TEXT ", "Customer review"])
@pytest.mark.parametrize(
    "above", [[], [["Spring export"]], [["Notes, 2024", "", ""], ["", "", ""], []], [["sep=;"]]]
)
def test_a_csv_reads_the_same_however_it_was_saved(separator, header, above):
    rows = [[number, text, "2024-01-02 10:00"] for number, text in enumerate(HARD_TEXTS)]
    rows[5:5] = [[], ["", "", ""]]
    saved = as_csv([*above, ["id", header, "date"], *rows, []], delimiter=separator)
    corpus = read("NOTES.CSV", saved, column=header if "review" in header else None)
    assert (corpus.texts(), corpus.skipped) == (HARD_TEXTS, [])


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        (as_csv([[text] for text in ["text", *THIRTY_DOCUMENTS]]), THIRTY_DOCUMENTS),
        (pd.DataFrame({"Content": THIRTY_DOCUMENTS}).to_csv(), THIRTY_DOCUMENTS),
        ("text\nred, gold\nblue, grey\n", ["red, gold", "blue, grey"]),
        ("id;text\n1;red, gold\n2;blue, grey\n", ["red, gold", "blue, grey"]),
        ('id\ttext\n1\t"Keep" the warp\n2\tsay "weft\n', ['"Keep" the warp', 'say "weft']),
        ('id\ttext\n1\t"Hello\n2\tplain\n3\tbye"\n', ['"Hello', "plain", 'bye"']),
        ('id,text\n1,"' + "a line\n" * 6000 + '"\n', ["a line\n" * 6000]),
        ('id, text\n1, "Hello, world"\n2, plain\n', ["Hello, world", "plain"]),
        ("id,,text\r1,x,warp\r2,y,weft", ["warp", "weft"]),
        ("text,label,note\nIt came.,pos\nIt ran.,neg,,\n", ["It came.", "It ran."]),
        ("Reviews 2024\n\ntext\nIt came.\nIt ran.\n", ["It came.", "It ran."]),
        ("sep=;\ntext\nIt came.\nIt ran.\n", ["It came.", "It ran."]),
    ],
    ids=range(12),
)
def test_a_usual_name_shows_the_header_and_the_separator(saved, texts):
    corpus = read("a.csv", saved)
    assert (corpus.texts(), corpus.skipped) == (texts, [])


def test_titles_are_mentioned():
    [note] = read("a.csv", "Spring\nid,text\n1,warp\n").notes
    assert note == "The header is in line 2, and what is above it is left out."


def test_rows_that_cannot_be_used_are_listed_by_line():
    corpus = read("a.csv", "id,text\n1,warp\n2,\n3,red, gold\n4,weft\n5,silk\n")
    assert corpus.texts() == ["warp", "weft", "silk"]
    assert sorted(corpus.skipped) == [
        ("a.csv, line 3", "It is empty."),
        ("a.csv, line 4", "It has 3 cells, but the table has 2."),
    ]


def test_an_unclosed_quote_swallows_no_rows():
    with pytest.raises(tl.TokenloomError, match=r"a\.csv, line 3: a quotation mark"):
        read("a.csv", 'id,text\n1,warp\n2,"weft\n3,silk\n')


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps({"version": 1, "data": [{"TEXT": text} for text in HARD_TEXTS]}),
        json.dumps({"id": list(range(len(HARD_TEXTS))), "text": HARD_TEXTS}),
        "\n".join(json.dumps({"text": text}, ensure_ascii=False) for text in HARD_TEXTS),
    ],
    ids=["wrapped", "columns", "lines"],
)
def test_json_in_its_usual_shapes(saved):
    assert read("a.json", saved).texts() == HARD_TEXTS


def test_a_broken_json_line_is_listed_and_half_a_character_is_named():
    corpus = read("a.jsonl", '{"text": "warp"}\n{"text": "we\n[1]\n{"text": 7}\n')
    assert corpus.texts() == ["warp", "7"]
    assert [entry.place for entry in corpus.skipped] == ["a.jsonl, line 2", "a.jsonl, line 3"]
    [(place, reason)] = read("a.jsonl", '"warp"\n"\\ud83e"\n').skipped
    assert (place, reason[:13]) == ("a.jsonl, line 2", "It holds half")


def test_a_column_that_is_not_there_is_named_with_those_that_are():
    with pytest.raises(tl.TokenloomError, match=r'no column "body".*"id" and "text"'):
        read("a.csv", "id,text\n1,warp\n", column="body")


def test_parquet_rows_keep_their_order_across_row_groups():
    texts = [f"thread {number} " * 40 for number in range(30_000)]
    table = pd.DataFrame(
        {"*": texts, "tags": [[1]] * len(texts), "kind": pd.Categorical(["a"] * len(texts))}
    )
    corpus = read("a.parquet", table.to_parquet(row_group_size=700), group_column="kind")
    assert len(corpus.shards) > 1
    assert corpus.texts() == texts
    assert corpus.to_pandas().iloc[-1, :2].tolist() == ["a.parquet, row 30000", "a"]


def test_a_table_of_programs_is_loda_and_a_broken_one_is_listed():
    rows = [["id", "program"], ["A1", "mov $1,$0"], ["A2", "add $0,1\nmov $1"], ["A3", "pow $0,2"]]
    corpus = read("a.csv", as_csv(rows))
    assert (corpus.domain, corpus.texts()) == ("loda", ["mov $1,$0\n", "pow $0,2\n"])
    assert [entry.place for entry in corpus.skipped] == ["A2"]


def test_numbered_rows_of_two_files_are_not_taken_for_translations(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,text\n1,{name} warp\n2,{name} weft\n")
    assert not tl.read_corpus(tmp_path).is_parallel


CAME_AND_RAN = ["It came.", "It ran."]


@pytest.mark.parametrize(
    ("saved", "options", "texts"),
    [
        ("kind,body\nimage,It came.\ntext,It ran.\n", {"column": "body"}, CAME_AND_RAN),
        ("word\nloom\nprogram\nweft\n", {"column": "word"}, ["loom", "program", "weft"]),
        ('"a\nb",image\nc,text\nd,image\n', {"header": False, "column": "1"}, ["a\nb", "c", "d"]),
        ("text,It came.\nimage,It ran.\n", {"header": False, "column": "2"}, CAME_AND_RAN),
        ("review\nYes, good\nNo, bad\n", {"column": "review"}, ["Yes, good", "No, bad"]),
        ("program,review\nMBA,A good course\n", {"column": "review"}, ["A good course"]),
        ("text,content\na,It came.\nb,It ran.\n", {"column": "content"}, CAME_AND_RAN),
        ("Exported by,The mill,\nid,year,body\n1,2020,warp\n", {"column": "body"}, ["warp"]),
        ("# From the mill\ntext\nIt came.\nIt ran.\n", {"column": "text"}, CAME_AND_RAN),
        ("1;It came.;\n2;It ran.;x\n", {"header": False, "column": "2"}, CAME_AND_RAN),
        ("It came.,\nIt ran.,\n", {"header": False}, CAME_AND_RAN),
        ("布料准时到了\n很耐穿\n", {"header": False}, ["布料准时到了", "很耐穿"]),
        ('A1,"add $0,1"\n', {"header": False, "column": "2"}, ["add $0,1\n"]),
        (pd.DataFrame(CAME_AND_RAN).to_csv(), {"column": "0"}, CAME_AND_RAN),
        (as_csv([[text] for text in THIRTY_DOCUMENTS]), {"header": False}, THIRTY_DOCUMENTS),
        (as_csv(enumerate(THIRTY_DOCUMENTS)), {"header": False, "column": "2"}, THIRTY_DOCUMENTS),
    ],
    ids=range(16),
)
def test_any_other_csv_is_asked_about_and_read_as_told(saved, options, texts):
    with pytest.raises(tl.TokenloomError) as asked:
        read("a.csv", saved)
    assert asked.value.option == "column"
    offered = first_rows(upload("a.csv", saved), header=options.get("header", True)).columns
    assert options.get("column", "1") in offered
    corpus = read("a.csv", saved, **options)
    assert (corpus.texts(), corpus.skipped) == (texts, [])


@pytest.mark.parametrize(
    ("name", "saved", "cause"),
    [
        ("a.csv", "text,Text\nwarp,weft\n", "two columns"),
        ("a.csv", "id,text,label\n1,warp,a\n2,we", "line 3: the file ends in the middle"),
        ("a.jsonl", '{"text": "warp"}\n{"text": "we', "line 2: the file ends in the middle"),
        ("a.jsonl", "{'text': 'warp'}\n", "no readable row"),
        ("a.tsv", 'id\ttext\n1\t"a ""b"" c"\n2\t"d" e\n', "line 3: a quotation mark"),
        ("a.csv", "id,text\n1,warp\n".encode("utf-16-le"), "`encoding=`"),
        ("a.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}', '"train" and "test"'),
    ],
    ids=range(7),
)
def test_a_table_that_cannot_be_read_exactly_says_why(name, saved, cause):
    with pytest.raises(tl.TokenloomError, match=cause):
        read(name, saved)


@pytest.mark.parametrize(
    "above", ["Exported by,The mill\nreview,label\n", "review,label,note\n", "review,2023\n"]
)
def test_the_row_with_the_column_that_was_asked_for_is_the_header(above):
    corpus = read("a.csv", f"{above}It came.,pos\nIt ran.,neg\n", column="review")
    assert (corpus.texts(), corpus.skipped) == (["It came.", "It ran."], [])


def test_a_usual_name_in_a_sentence_is_no_header():
    texts = ["It came", "form, content, style", "It ran", "It tore"]
    saved = "\n".join(["review", *texts])
    with pytest.raises(tl.TokenloomError, match="`column=`"):
        read("a.csv", saved + "\n")
    assert read("a.csv", saved, column="review").texts() == texts


def test_a_columns_number_is_not_looked_for_among_the_data():
    with pytest.raises(tl.TokenloomError, match="`header=False`"):
        read("a.csv", "1,warp\n2,weft\n3,silk\n", column="2")


def test_a_stray_quote_late_in_a_tsv_joins_no_rows():
    start = "id\ttext\n" + f"1\t{'plain' * 40}\n" * 6000
    with pytest.raises(tl.TokenloomError, match=r"line 6002: a quotation mark.*joins several rows"):
        read("a.tsv", start + '2\t"Hello\n3\tagain\n4\tfive"\n')
    assert read("a.tsv", start + '2\t"two\nlines"\n').texts()[-1] == "two\nlines"


SENTENCE = "The weaver sat at the loom from morning until night."


@pytest.mark.parametrize(
    ("saved", "column", "texts"),
    [
        ({"title": "x", "body": SENTENCE, "tags": ["news", "weaving"]}, "body", [SENTENCE]),
        ({"text": SENTENCE, "entities": [{"text": "weaver"}]}, "text", [SENTENCE]),
        ({"about": "Some sentences", "sentences": [SENTENCE] * 2}, "sentences", [SENTENCE] * 2),
    ],
)
def test_a_json_object_with_text_in_two_places_is_asked_about(saved, column, texts):
    with pytest.raises(tl.TokenloomError, match="`column=`"):
        read("a.json", json.dumps(saved))
    assert read("a.json", json.dumps(saved), column=column).texts() == texts


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_in_a_typed_format_the_only_strings_are_the_text(name):
    table = pd.DataFrame({"id": [1, 2], "review": CAME_AND_RAN, "scores": [[1], [2]]})
    saved = table.to_parquet() if "parquet" in name else table.to_json(orient="records", lines=True)
    corpus = read(name, saved)
    assert corpus.texts() == CAME_AND_RAN
    assert corpus.notes == ('The documents are those of the column "review".',)


@pytest.mark.parametrize("first", ["title", "content"])
def test_a_key_that_first_appears_late_is_asked_about(first):
    saved = f'{{"{first}": "A b"}}\n' * 500 + '{"text": "the warp"}\n'
    with pytest.raises(tl.TokenloomError, match=f'"{first}" and "text"'):
        read("a.jsonl", saved)
    corpus = read("a.jsonl", saved, column=first)
    assert corpus.skipped == [("a.jsonl, line 501", f'It has no "{first}".')]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_conversation_is_a_document(name):
    turns = [{"role": "user", "content": "Warp?"}, {"role": "assistant", "content": "Weft."}]
    table = pd.DataFrame({"source": ["mill"], "messages": [turns]})
    saved = table.to_parquet() if "parquet" in name else table.to_json(orient="records", lines=True)
    for corpus in (read(name, saved), tl.read_corpus(table)):
        assert corpus.texts() == ["Warp?\n\nWeft."]
        assert corpus.messages() == [turns]
        assert "chat template" in corpus.notes[0]


def test_indented_records_are_not_read_a_line_at_a_time():
    with pytest.raises(tl.TokenloomError, match="not JSON"):
        read("a.jsonl", f"{json.dumps({'text': 'warp', 'tags': ['a']}, indent=1)}\n" * 2)


def test_a_table_is_never_taken_for_paperwork(tmp_path):
    for name in ("authors", "books"):
        (tmp_path / f"{name}.csv").write_text(f"text\n{name}\n")
    assert tl.read_corpus(tmp_path).texts() == ["authors", "books"]


def test_months_are_not_jumps():
    assert read("a.txt", "Jan 2024\nJun 2024\nJul 2024\n").domain == "text"


def test_a_column_that_could_name_groups_is_pointed_out():
    saved = "language,text\n" + "en,warp\nfr,chaîne\n" * 10
    assert 'by "language"' in read("a.csv", saved).notes[0]
    assert read("a.csv", saved, group_column="language").notes == ()


def test_a_repeated_header_is_listed():
    corpus = read("a.csv", "id,text\n1,warp\n" * 2)
    assert (len(corpus), corpus.skipped) == (2, [("a.csv, line 3", "It repeats the header.")])


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.json", '{"data": [{"title": "The loom", "paragraphs": [{"context": "a b"}]}]}'),
        ("a.parquet", pd.DataFrame({"source": ["wiki"], "messages": [["a b"]]}).to_parquet()),
        ("a.parquet", pd.DataFrame({"url": ["a.example"], "content": [b"a b"]}).to_parquet()),
        ("a.parquet", pd.DataFrame({"title": "A b", "body": [None] * 300 + ["c d"]}).to_parquet()),
        ("a.jsonl", json.dumps({"title": SENTENCE, "text": ["the warp"]})),
    ],
    ids=range(5),
)
def test_a_label_does_not_pass_for_text_that_cannot_be_seen(name, saved):
    with pytest.raises(tl.TokenloomError, match="`column=`"):
        read(name, saved)


def test_an_array_is_read_whatever_its_ending():
    assert read("a.jsonl", "\ufeff" + json.dumps(HARD_TEXTS, indent=1)).texts() == HARD_TEXTS


def test_one_json_object_and_pandas_own_json_are_read():
    assert read("a.json", '{"text": "the warp", "tags": ["news"]}').texts() == ["the warp"]
    assert (
        read("a.json", pd.DataFrame({"n": 1, "text": HARD_TEXTS}).to_json()).texts() == HARD_TEXTS
    )


def test_a_table_of_labels_does_not_join_those_of_text(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 1, "text": "the warp"}\n')
    (tmp_path / "b.jsonl").write_text('{"id": 1, "url": "a.example"}\n')
    with pytest.raises(tl.TokenloomError, match=r'"text" in a\.jsonl, but in "url"'):
        tl.read_corpus(tmp_path)


def workbook(sheets):
    """Writes with XlsxWriter, which shares no code with the reader."""
    saved = io.BytesIO()
    with xlsxwriter.Workbook(
        saved, {"strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if title == "Old":
                sheet.hide()
    return saved.getvalue()


def test_a_workbook_gives_each_sheet_that_has_the_column():
    texts = [*THIRTY_DOCUMENTS, "two\r\nlines", "=1+1", "bell\x07", "_x000D_"]
    sheets = {
        "Notes": [["Made in spring"]],
        "Warp": [["Title"], [], ["id", "Text"], *enumerate(texts)],
        "Weft": [["text"], [7]],
        "Old": [["text"], ["a secret"]],
    }
    corpus = read("a.xlsx", workbook(sheets))
    assert corpus.texts() == [*texts, "7"]
    assert list(corpus.groups) == ["a.xlsx/Warp", "a.xlsx/Weft"]
    assert sorted(place for place, _ in corpus.skipped) == ["a.xlsx/Notes", "a.xlsx/Old"]
    bare = workbook({"Sheet": [[text] for text in CAME_AND_RAN]})
    with pytest.raises(tl.TokenloomError, match=r'"It came\.".*`header=False`'):
        read("a.xlsx", bare)
    assert read("a.xlsx", bare, header=False).texts() == CAME_AND_RAN


def arrow(new_writer):
    saved, table = io.BytesIO(), pa.table({"text": THIRTY_DOCUMENTS})
    with new_writer(saved, table.schema) as writer:
        writer.write_table(table, max_chunksize=7)
    return saved.getvalue()


@pytest.mark.parametrize("new_writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_arrow_is_known_by_its_content(new_writer):
    corpus = read("data", arrow(new_writer))
    assert corpus.texts() == THIRTY_DOCUMENTS
    assert corpus.to_pandas()["name"].iloc[-1] == "data, row 30"


@pytest.mark.parametrize("name", ["title-row.csv", "table.parquet", "array-of-objects.json"])
def test_the_first_rows_of_the_first_table_are_shown(name):
    files = DATA / "cases" / "files"
    first = first_rows([files / "utf8.txt", files / name, files / "commas.csv"], rows=4)
    assert (first.name, len(first.rows)) == (name, 4)
    assert ["1", THIRTY_DOCUMENTS[0]] in first.rows
    assert "text" in first.columns
    assert first_rows(files / "utf8.txt") is None


FRAGMENTS = [*',;\t"\n\r\0{}[]:*', "text", "id", "^a$", '"text"', "é", "1", " ", "\\ud800", "null"]


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl", "a.txt"])
@settings(max_examples=200)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join) | st.binary(max_size=30))
def test_any_file_is_read_or_refused_with_a_message(name, contents):
    with suppress(tl.TokenloomError):
        assert len(read(name, contents).texts()) > 0


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(max_size=5),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FRAGMENTS), inner),
        max_leaves=12,
    )
)
def test_any_json_is_read_or_refused_with_a_message(value):
    with suppress(tl.TokenloomError):
        assert len(read("a.json", json.dumps(value)).texts()) > 0


def checksummed():
    """The thirty documents in each format that lets a reader notice any damage."""
    lines = "".join(json.dumps({"text": text}) + "\n" for text in THIRTY_DOCUMENTS).encode()
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        for number, text in enumerate(THIRTY_DOCUMENTS):
            entry = tarfile.TarInfo(f"{number:02}.txt")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    table = pd.DataFrame({"text": THIRTY_DOCUMENTS})
    packed = {
        "a.jsonl.gz": gzip.compress(lines, mtime=0),
        "a.jsonl.xz": lzma.compress(lines),
        "a.jsonl.bz2": bz2.compress(lines),
        "a.tar.gz": gzip.compress(tar.getvalue(), mtime=0),
        "a.zip": (DATA / "cases/files/folder.zip").read_bytes(),
        "a.xlsx": workbook({"Sheet": [["text"], *([text] for text in THIRTY_DOCUMENTS)]}),
        "a.parquet": table.to_parquet(write_page_checksum=True),
    }
    # In these a changed byte is just other text, but a cut can be noticed.
    return packed, {
        "a.tar": tar.getvalue().rstrip(b"\0"),
        "a.jsonl.zst": pa.compress(lines, "zstd", asbytes=True),
        "stream.arrow": arrow(pa.ipc.new_stream),
        "file.arrow": arrow(pa.ipc.new_file),
        "a.json": json.dumps(THIRTY_DOCUMENTS).encode(),
    }


CHECKSUMMED, FRAMED = checksummed()
PLACES = st.integers(0, 9999).map(lambda share: share / 10_000)


def texts_or_none(name, contents):
    with suppress(tl.TokenloomError):
        return read(name, bytes(contents), lines=True).texts()


@pytest.mark.parametrize("name", [*CHECKSUMMED, *FRAMED])
@settings(max_examples=60)
@given(st.lists(st.tuples(PLACES, st.integers(0, 255)), max_size=3))
def test_a_damaged_file_gives_only_text_that_the_whole_file_held(name, damage):
    contents = bytearray((CHECKSUMMED | FRAMED)[name])
    for place, byte in damage:
        contents[int(place * len(contents))] = byte
    texts = texts_or_none(name, contents)
    if name in CHECKSUMMED:
        assert set(texts or ()) <= set(THIRTY_DOCUMENTS)
        assert damage or texts == THIRTY_DOCUMENTS


@pytest.mark.parametrize("name", [*CHECKSUMMED, *FRAMED])
@settings(max_examples=40)
@given(PLACES)
def test_a_cut_off_file_is_an_error(name, place):
    whole = (CHECKSUMMED | FRAMED)[name]
    assert texts_or_none(name, whole[: int(place * len(whole))]) is None


@settings(max_examples=60)
@given(PLACES)
def test_cut_off_lines_give_only_whole_documents(place):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in THIRTY_DOCUMENTS)
    labelled = as_csv([["text", "label"], *([text, "a"] for text in THIRTY_DOCUMENTS)])
    for name, whole in (("a.jsonl", lines), ("a.csv", labelled)):
        texts = texts_or_none(name, whole[: int(place * len(whole))].encode()) or []
        assert texts == THIRTY_DOCUMENTS[: len(texts)]
