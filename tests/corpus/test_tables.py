import csv
import io
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS, THIRTY_DOCUMENTS

import tokenloom as tl

HARD_TEXTS = [text for text in HARD_STRINGS.values() if text.strip() and "\r" not in text]


def read(name, contents, **options):
    file = io.BytesIO(contents if isinstance(contents, bytes) else contents.encode())
    file.name = name
    return tl.read_corpus(file, **options)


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
    corpus = read("NOTES.CSV", saved)
    assert (corpus.texts(), corpus.skipped) == (HARD_TEXTS, [])


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        (as_csv([[text] for text in ["text", *THIRTY_DOCUMENTS]]), THIRTY_DOCUMENTS),
        (as_csv([[text] for text in THIRTY_DOCUMENTS]), THIRTY_DOCUMENTS),
        (as_csv(enumerate(THIRTY_DOCUMENTS)), THIRTY_DOCUMENTS),
        (pd.DataFrame({"review": THIRTY_DOCUMENTS}).to_csv(), THIRTY_DOCUMENTS),
        ("text\nred, gold\nblue, grey\n", ["red, gold", "blue, grey"]),
        ("id;note\n1;red, gold\n2;blue, grey\n", ["red, gold", "blue, grey"]),
        ('id\ttext\n1\t"Keep" the warp\n2\tsay "weft\n', ['"Keep" the warp', 'say "weft']),
    ],
    ids=["one column", "no header", "numbered", "index", "bare commas", "semicolons", "no quoting"],
)
def test_no_row_is_lost_to_the_header_or_the_separator(saved, texts):
    assert read("a.csv", saved).texts() == texts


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
    rows = [["id", "code"], ["A1", "mov $1,$0"], ["A2", "add $0,1\nmov $1"], ["A3", "pow $0,2"]]
    corpus = read("a.csv", as_csv(rows))
    assert (corpus.domain, corpus.texts()) == ("loda", ["mov $1,$0\n", "pow $0,2\n"])
    assert [entry.place for entry in corpus.skipped] == ["A2"]


def test_numbered_rows_of_two_files_are_not_taken_for_translations(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,text\n1,{name} warp\n2,{name} weft\n")
    assert not tl.read_corpus(tmp_path).is_parallel


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        ("kind,body\nimage,A cat.\ntext,Hello there.\n", ["A cat.", "Hello there."]),
        ("sentence\nthe first\nprogram\nthe last\n", ["the first", "program", "the last"]),
        ("pos,great film\nneg,bad film\npos,liked it\n", ["great film", "bad film", "liked it"]),
        ("review\nYes, it was good\nNo, it was bad\n", ["Yes, it was good", "No, it was bad"]),
        ("program,review\nMBA,A good course\n", ["A good course"]),
        ('id\ttext\n1\t"Hello\n2\tplain\n3\tbye"\n', ['"Hello', "plain", 'bye"']),
        ('id,text\n1,"' + "a line\n" * 6000 + '"\n', ["a line\n" * 6000]),
        ("Timestamp,What did you like about it?\n2024/01/02 10:00,All of it\n", ["All of it"]),
        ("Exported by,The mill,\nid,year,body\n1,2020,the warp\n", ["the warp"]),
        ("Text\nid,body\n1,the warp\n2,the weft\n", ["the warp", "the weft"]),
        ('id, text\n1, "Hello, world"\n2, plain\n', ["Hello, world", "plain"]),
        ('day,note\n2 January 2024,the warp\n"Jan 3, 2024",the weft\n', ["the warp", "the weft"]),
        ("id,,text\n1,x,warp\n2,y,weft\n", ["warp", "weft"]),
        ("1,the warp,\n2,the weft,x\n", ["the warp", "the weft"]),
        (
            "It came.,\nIt ran.,\nIt wears.,pos\nIt tore.,neg\n",
            ["It came.", "It ran.", "It wears.", "It tore."],
        ),
        ("text,It came.\nimage,It ran.\ntext,It tore.\n", ["It came.", "It ran.", "It tore."]),
        ("good cloth\nbad fit\nfine weave\n", ["good cloth", "bad fit", "fine weave"]),
        ("布料准时到了\n染料掉色严重\n很耐穿\n", ["布料准时到了", "染料掉色严重", "很耐穿"]),
        ('A000001,"add $0,1"\nA000002,"mul $0,2"\n', ["add $0,1\n", "mul $0,2\n"]),
        ("review,label\nIt came.,pos,\nIt ran.,neg,\n", ["It came.", "It ran."]),
        ("Reviews 2024\n\ntext\nIt came.\nIt ran.\n", ["It came.", "It ran."]),
        ("# From the mill\n# 2024\ntext\nIt came.\n", ["It came."]),
        ("sep=;\ntext\nIt came.\nIt ran.\n", ["It came.", "It ran."]),
        (pd.DataFrame(["It came.", "It ran."]).to_csv(), ["It came.", "It ran."]),
        (pd.DataFrame(["It came.", "It ran."]).to_csv(index=False), ["It came.", "It ran."]),
    ],
    ids=range(25),
)
def test_data_and_header_are_not_taken_for_each_other(saved, texts):
    corpus = read("a.csv", saved)
    assert (corpus.texts(), corpus.skipped) == (texts, [])


@pytest.mark.parametrize(
    "above", ["Exported by,The mill\nreview,label\n", "review,label,note\n", "review,2023\n"]
)
def test_the_row_with_the_column_that_was_asked_for_is_the_header(above):
    corpus = read("a.csv", f"{above}It came.,pos\nIt ran.,neg\n", column="review")
    assert (corpus.texts(), corpus.skipped) == (["It came.", "It ran."], [])


def test_a_header_may_be_wider_than_its_rows():
    rows = [[text, "pos"] for text in THIRTY_DOCUMENTS if "," not in text and '"' not in text]
    corpus = read("a.csv", as_csv([["review", "label", "note"], *rows]))
    assert corpus.texts() == [text for text, _ in rows]


def test_a_stray_quote_late_in_a_tsv_joins_no_rows():
    start = "id\ttext\n" + "1\tplain\n" * 6000
    with pytest.raises(tl.TokenloomError, match=r"line 6002: a quotation mark.*joins several rows"):
        read("a.tsv", start + '2\t"Hello\n3\tagain\n4\tfive"\n')
    assert read("a.tsv", start + '2\t"two\nlines"\n').texts()[-1] == "two\nlines"


SENTENCE = "The weaver sat at the loom from morning until night."


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        ({"title": "x", "body": SENTENCE, "tags": ["news", "weaving"]}, [SENTENCE]),
        ({"text": "About this", "data": [{"text": SENTENCE}] * 2}, [SENTENCE] * 2),
        ({"text": SENTENCE, "entities": [{"text": "weaver"}, {"text": "loom"}]}, [SENTENCE]),
        ({"about": "Some sentences", "sentences": [SENTENCE] * 2}, [SENTENCE] * 2),
    ],
)
def test_a_json_object_is_read_where_its_text_is(saved, texts):
    assert read("a.json", json.dumps(saved)).texts() == texts


def test_a_key_that_first_appears_late_is_a_column():
    saved = '{"title": "A b"}\n' * 150 + '{"title": "A b", "text": "the warp"}\n' * 150
    assert read("a.jsonl", saved).texts() == ["the warp"] * 150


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
        ("a.jsonl", '{"id": "conv0", "messages": [{"content": "hello there"}]}'),
        ("a.json", '{"data": [{"title": "The loom", "paragraphs": [{"context": "a b"}]}]}'),
        ("a.parquet", pd.DataFrame({"source": ["wiki"], "messages": [["a b"]]}).to_parquet()),
        ("a.parquet", pd.DataFrame({"url": ["a.example"], "content": [b"a b"]}).to_parquet()),
        ("a.parquet", pd.DataFrame({"title": "A b", "body": [None] * 300 + ["c d"]}).to_parquet()),
        ("a.jsonl", json.dumps({"system": SENTENCE, "messages": [{"content": "hello there"}]})),
        ("a.jsonl", json.dumps({"title": SENTENCE, "text": ["the warp"]})),
    ],
    ids=range(7),
)
def test_a_label_does_not_pass_for_text_that_cannot_be_seen(name, saved):
    with pytest.raises(tl.TokenloomError, match=r"may have its text in .*`column=`"):
        read(name, saved)


def test_an_array_is_read_whatever_its_ending():
    assert read("a.jsonl", "\ufeff" + json.dumps(HARD_TEXTS, indent=1)).texts() == HARD_TEXTS


def test_one_json_object_and_pandas_own_json_are_read():
    assert read("a.json", '{"text": "the warp", "tags": ["news"]}').texts() == ["the warp"]
    assert (
        read("a.json", pd.DataFrame({"n": 1, "text": HARD_TEXTS}).to_json()).texts() == HARD_TEXTS
    )


def test_tables_with_one_header_must_agree_on_the_column(tmp_path):
    (tmp_path / "a.csv").write_text("title,body\nwarp,the long one\n")
    (tmp_path / "b.csv").write_text("title,body\nthe long one,weft\n")
    with pytest.raises(tl.TokenloomError, match=r'"body" in a\.csv, but in "title"'):
        tl.read_corpus(tmp_path)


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


@pytest.mark.parametrize("name", ["table.parquet", "folder.zip", "utf8.txt.gz"])
@settings(max_examples=150)
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), max_size=4))
def test_a_damaged_file_is_read_or_refused_with_a_message(name, damage):
    contents = bytearray((DATA / "cases" / "files" / name).read_bytes())
    for place, byte in damage:
        contents[int(place * len(contents))] = byte
    with suppress(tl.TokenloomError):
        assert len(read(name, bytes(contents)).texts()) > 0
