import json
import pickle
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS, recorded

from tokenloom import TokenloomError
from tokenloom.compat import undertale
from tokenloom.compat.undertale import (
    PathDoesNotExist,
    SchemaError,
    load,
    merge_preprocessed_tokens,
    preprocess_tokens,
    save,
    tokenize,
    train_tokenizer,
)

FOLDER = DATA / "expected/undertale"
THEIRS, MERGED = FOLDER / "tokenizer.json", FOLDER / "merged.json"
SHARDS = [FOLDER / f"shard{number}.parquet" for number in (0, 1)]
FACTS = recorded("expected/undertale/tokenizer_facts.json")
EDGES = {case["case"]: case for case in recorded("expected/undertale/edge_cases.json")["cases"]}
ROW = {"id": ["a"], "name": ["f"], "disassembly": ["ret"]}
TEXTS = [text for shard in SHARDS for text in pq.read_table(shard)["disassembly"].to_pylist()]

DATASET_STEPS = {
    "preprocess_tokens": lambda source: preprocess_tokens(source, "out.json"),
    "tokenize": lambda source: tokenize(source, "out.json", THEIRS),
}
COUNTS_STEPS = {
    "merge_preprocessed_tokens": lambda source: merge_preprocessed_tokens([source], "out.json"),
    "train_tokenizer": lambda source: train_tokenizer(source, "out.json"),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """Long enough that no recorded row is cut."""
    return load(train_tokenizer(MERGED, tmp_path_factory.mktemp("ours") / "t", 4096))


def dataset(columns):
    pd.DataFrame(columns).to_parquet("in.parquet")
    return "in.parquet"


def counts_file(text):
    Path("in.json").write_text(text, encoding="utf-8")
    return "in.json"


def read(path):
    return json.loads(Path(path).read_bytes())


def in_order(path):
    return json.loads(Path(path).read_bytes(), object_pairs_hook=list)


def real_ids(tokenizer, text):
    encoding = tokenizer.encode(text)
    return encoding.ids[: sum(encoding.attention_mask)]


def assert_fails_cleanly(case, step, *arguments):
    before = set(Path().iterdir())
    with pytest.raises(TokenloomError) as raised:
        step(*arguments)
    assert EDGES[case]["error"] in [kind.__name__ for kind in type(raised.value).__mro__]
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert set(Path().iterdir()) == before


def test_constants():
    assert list(FACTS["special_ids"]) == undertale.SPECIAL_TOKENS
    names = ("PAD", "UNKNOWN", "SEPARATOR", "CLASSIFY", "MASK", "NEXT")
    assert [getattr(undertale, f"TOKEN_{name}") for name in names] == undertale.SPECIAL_TOKENS


def test_counts_match_in_order():
    files = [preprocess_tokens(shard, shard.stem) for shard in SHARDS]
    assert list(map(in_order, files)) == [in_order(FOLDER / f"counts{n}.json") for n in (0, 1)]
    assert in_order(merge_preprocessed_tokens(files, "merged")) == in_order(MERGED)


def test_immediates_are_what_int_takes():
    (case,) = (case for case in EDGES if case.startswith("preprocess_tokens, one row: "))
    source = dataset(ROW | {"disassembly": [case.partition(": ")[2]]})
    assert read(preprocess_tokens(source, "out")) == EDGES[case]["result"]


@pytest.mark.parametrize("name", ["plain", "x.txt", "v1.2", "up.JSON", "ok.json"])
def test_output_names(name, tmp_path):
    expected = EDGES[f"preprocess_tokens, output named {name}: name returned"]["result"]
    assert preprocess_tokens(Path(dataset(ROW)), Path(name)) == str(tmp_path / expected)


def test_home_is_expanded_and_tokenize_keeps_its_name(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert tokenize(f"~/{dataset(ROW)}", "~/out.bin", THEIRS) == str(tmp_path / "out.bin")


@pytest.mark.parametrize("number", [0, 1])
def test_tokenize_matches_and_reports_cut_rows(number, caplog):
    result = pq.ParquetFile(tokenize(SHARDS[number], "out", THEIRS))
    assert result.read().equals(pq.read_table(FOLDER / f"tokenized{number}.parquet"))
    assert {f.name: str(f.type) for f in result.schema_arrow} == FACTS["tokenized_schema"]
    assert result.metadata.row_group(0).column(3).compression == FACTS["tokenized_compression"]
    cut = [row["truncated"] for row in FACTS["rows"] if row["shard"] == number]
    report = f"shard{number}.parquet: {sum(cut)} of {len(cut)} rows were cut to 512 tokens."
    assert caplog.messages == [report] * any(cut)


@pytest.mark.parametrize("length", [1, 7, 139, 140])
def test_tokenize_gives_what_the_loaded_file_gives(length, caplog, ours):
    texts = [*TEXTS, "a\x1cb \u3000 [NEXT][NEXT]x " * 40, " " * 5000 + "ret", "é" * 200]
    file = train_tokenizer(MERGED, "t", length)
    source = dataset({"id": "a", "name": "f", "disassembly": texts})
    result = pq.read_table(tokenize(source, "out", file))
    encodings = load(file).encode_batch(texts)
    assert result["tokens"].to_pylist() == [encoding.ids for encoding in encodings]
    assert result["mask"].to_pylist() == [encoding.attention_mask for encoding in encodings]
    assert f": {sum(len(real_ids(ours, text)) > length for text in texts)} of " in caplog.text


@pytest.mark.parametrize(
    ("case", "columns"),
    [
        ("duplicate ids", {name: values * 2 for name, values in ROW.items()}),
        ("extra columns source, tokens", ROW | {"source": ["c"], "tokens": ["old"]}),
    ],
)
def test_allowed_datasets(case, columns):
    source = dataset(columns)
    assert read(preprocess_tokens(source, "out")) == EDGES[f"preprocess_tokens, {case}"]["result"]
    frame = pd.read_parquet(tokenize(source, "out", THEIRS))
    assert {"rows": len(frame), "columns": list(frame)} == EDGES[f"tokenize, {case}"]["result"]
    assert len(frame["tokens"][0]) == 512


def test_zero_rows():
    source = dataset({name: [] for name in ROW})
    assert read(preprocess_tokens(source, "out")) == EDGES["preprocess_tokens, zero rows"]["result"]
    assert pq.read_table(tokenize(source, "out", THEIRS)).shape == (0, 5)


def test_a_folder_is_one_dataset():
    Path("both").mkdir()
    for shard in SHARDS:
        Path("both", shard.name).write_bytes(shard.read_bytes())
    assert in_order(preprocess_tokens("both", "out")) == in_order(MERGED)
    expected = pa.concat_tables(pq.read_table(FOLDER / f"tokenized{n}.parquet") for n in (0, 1))
    assert pq.read_table(tokenize("both", "out", THEIRS)).equals(expected)
    with pytest.raises(TokenloomError, match="part of the input"):
        tokenize("both", "both/out.parquet", THEIRS)


@pytest.mark.parametrize("step", DATASET_STEPS)
@pytest.mark.parametrize(
    ("case", "columns"),
    [
        *((f"no {name} column", {n: v for n, v in ROW.items() if n != name}) for name in ROW),
        ("integer id", ROW | {"id": [1]}),
        ("null disassembly", {"id": "a", "name": "f", "disassembly": ["ret", None]}),
    ],
)
def test_bad_columns(step, case, columns):
    assert EDGES[f"{step}, {case}"]["error"] == SchemaError.__name__
    assert_fails_cleanly(f"{step}, {case}", DATASET_STEPS[step], dataset(columns))


@pytest.mark.parametrize("step", DATASET_STEPS)
def test_not_parquet(step):
    assert_fails_cleanly(f"{step}, input is not Parquet", DATASET_STEPS[step], MERGED)


@pytest.mark.parametrize("step", DATASET_STEPS | COUNTS_STEPS)
def test_missing_input(step):
    assert_fails_cleanly(f"{step}, missing input", (DATASET_STEPS | COUNTS_STEPS)[step], "none")
    assert not issubclass(PathDoesNotExist, OSError)


@pytest.mark.parametrize("step", COUNTS_STEPS)
@pytest.mark.parametrize(
    ("case", "text"), [("input is not JSON", "ret"), ("no immediates key", '{"tokens": {}}')]
)
def test_bad_counts(step, case, text):
    assert_fails_cleanly(f"{step}, {case}", COUNTS_STEPS[step], counts_file(text))


@pytest.mark.parametrize(
    ("case", "step", "arguments"),
    [
        ("preprocess_tokens, output folder missing", preprocess_tokens, (SHARDS[0], "none/out")),
        ("train_tokenizer, vocabulary_size -1", train_tokenizer, (MERGED, "out", 8, -1)),
        ("train_tokenizer, sequence_length -1", train_tokenizer, (MERGED, "out", -1)),
        ("tokenize, missing tokenizer", tokenize, (SHARDS[0], "out", "none")),
        ("load, missing file", load, ("none",)),
        ("load, not JSON", load, (SHARDS[0],)),
    ],
)
def test_bad_arguments(case, step, arguments):
    assert_fails_cleanly(case, step, *arguments)


@pytest.mark.parametrize(
    "counts", ['{"1": -1}', '{"1": "2"}', '{"1": null}', '{"1": 1.5}', '{"": 1}']
)
def test_counts_must_be_counts(counts):
    with pytest.raises(TokenloomError, match="words and counts"):
        train_tokenizer(counts_file(f'{{"tokens": {{}}, "immediates": {counts}}}'), "out")


def test_any_text_is_counted_as_python_splits_it():
    texts = list(HARD_STRINGS.values())
    counts = read(preprocess_tokens(dataset({"id": "a", "name": "f", "disassembly": texts}), "out"))
    assert counts["tokens"] | counts["immediates"] == Counter(" ".join(texts).split())


def test_a_length_of_zero_is_refused():
    with pytest.raises(ValueError, match="1 or more"):
        train_tokenizer(MERGED, "out", sequence_length=0)


def test_a_file_without_a_fixed_length_is_refused():
    file = counts_file(json.dumps(read(THEIRS) | {"padding": None}))
    with pytest.raises(TokenloomError, match="to one length"):
        tokenize(SHARDS[0], "out", file)


@pytest.mark.parametrize("older", [b"", (FOLDER / "counts0.json").read_bytes()], ids=len)
def test_an_older_output_is_recomputed_but_survives_a_failure(older):
    Path("out.json").write_bytes(older)
    with pytest.raises(SchemaError):
        tokenize(dataset({"id": "a", "name": "f", "disassembly": ["a", None]}), "out.json", THEIRS)
    assert Path("out.json").read_bytes() == older
    assert read(preprocess_tokens(SHARDS[1], "out")) == read(FOLDER / "counts1.json")


def test_no_step_overwrites_its_input():
    source = counts_file(MERGED.read_text(encoding="utf-8"))
    with pytest.raises(TokenloomError, match="part of the input"):
        train_tokenizer(source, "in")
    assert read(source) == read(MERGED)


def test_merging_lists():
    counts = '{"tokens":{"ret":2},"immediates":{"4":1}}'
    inputs = [counts_file(counts)] * 2
    expected = EDGES[f"merge_preprocessed_tokens, {counts} listed twice"]["result"]
    assert read(merge_preprocessed_tokens(inputs, "out")) == expected
    assert read(merge_preprocessed_tokens(tuple(inputs), "out")) == expected
    assert inputs == ["in.json"] * 2
    nothing = EDGES["merge_preprocessed_tokens, no inputs"]["result"]
    assert read(merge_preprocessed_tokens([], "out")) == nothing


def test_undertales_own_file_loads_with_its_own_ids():
    tokenizer = pickle.loads(pickle.dumps(load(THEIRS)))
    assert tokenizer.get_vocab_size() == FACTS["vocab_size"]
    for token, id in FACTS["special_ids"].items():
        assert tokenizer.token_to_id(token) == id
    for probe in FACTS["probes"]:
        ids = real_ids(tokenizer, probe["text"])
        assert (ids, list(map(tokenizer.id_to_token, ids))) == (probe["ids"], probe["tokens"])
        assert tokenizer.decode(ids) == probe["decoded"]
        assert tokenizer.decode(ids, skip_special_tokens=False) == probe["decoded_keeping_special"]
    for encoding, row in zip(tokenizer.encode_batch(TEXTS), FACTS["rows"], strict=True):
        assert (len(encoding.ids), sum(encoding.attention_mask)) == (row["length"], row["mask_sum"])
        assert encoding.ids.count(1) == row["unknown"]


def test_save_writes_the_same_bytes_under_exactly_that_name():
    Path("copy.txt").write_bytes(b"older")
    assert save(load(str(THEIRS)), Path("copy.txt")) is None
    assert Path("copy.txt").read_bytes() == THEIRS.read_bytes()


def test_the_librarys_own_tokenizer_is_saved_in_the_format_undertale_reads():
    save(tokenizers.Tokenizer.from_file(str(THEIRS)), "copy.json")
    assert read("copy.json")["version"] == "1.0"
    result = pq.read_table(tokenize(SHARDS[1], "out", "copy.json"))
    assert result.equals(pq.read_table(FOLDER / "tokenized1.parquet"))


def test_our_file_meets_the_drop_in_rules():
    file = train_tokenizer(MERGED, "out")
    tokenizer = load(file)
    assert read(file)["version"] == "1.0"
    assert sorted(tokenizer.get_vocab().values()) == list(range(tokenizer.get_vocab_size()))
    assert list(map(tokenizer.token_to_id, undertale.SPECIAL_TOKENS)) == list(range(6))
    assert real_ids(tokenizer, "xor rax [MASK] [NEXT] ret")[2:4] == [4, 5]
    assert {len(encoding.ids) for encoding in tokenizer.encode_batch(TEXTS)} == {512}
    decoded = tokenizer.decode(tokenizer.encode("ret").ids, skip_special_tokens=False)
    assert decoded.replace("[PAD]", "").strip() == "ret"


def test_our_file_returns_the_text(ours):
    probes = [probe["text"] for probe in FACTS["probes"] if probe["text"].isascii()]
    for text in (*TEXTS, *probes, "orr zmm26 0x10 -20 - 20"):
        ids = real_ids(ours, text)
        assert ours.decode(ids, skip_special_tokens=False).split() == text.split()
    assert ours.decode(ours.encode("nop [NEXT] ret").ids) == "nop [NEXT] ret"
    assert all(len(real_ids(ours, word)) == 1 for word in read(MERGED)["tokens"])


@given(st.integers())
def test_any_integer_is_known(ours, number):
    assert ours.decode(real_ids(ours, str(number))) == str(number)


@pytest.mark.parametrize("counts", ['{}, "immediates": {}', '{"add": 1}, "immediates": {"42": 1}'])
def test_tiny_counts_still_spell_everything(counts):
    tokenizer = load(train_tokenizer(counts_file(f'{{"tokens": {counts}}}'), "out", 8))
    for text in ("add 42", "24", "44", "300", "-42"):
        assert tokenizer.decode(tokenizer.encode(text).ids) == text
    assert len(real_ids(tokenizer, "add " * 9)) == 8


@pytest.mark.parametrize(
    "size", [run["vocabulary_size"] for run in FACTS["five_trainings_per_size"]]
)
def test_the_same_counts_give_the_same_bytes(size):
    backwards = {key: dict(reversed(counts.items())) for key, counts in read(MERGED).items()}
    first = train_tokenizer(MERGED, "first", vocabulary_size=size)
    second = train_tokenizer(counts_file(json.dumps(backwards)), "second", vocabulary_size=size)
    assert Path(first).read_bytes() == Path(second).read_bytes()


def test_words_come_on_top_of_the_size():
    words = {word for word in read(MERGED)["tokens"] if len(word) > 1} - {"[NEXT]"}
    tokenizer = load(train_tokenizer(MERGED, "out", vocabulary_size=256))
    assert tokenizer.get_vocab_size() == 256 + len(words)


def test_a_counts_file_saved_with_a_byte_order_mark_is_read(tmp_path):
    counts = {"tokens": {"ret": 2}, "immediates": {"7": 1}}
    (tmp_path / "a.json").write_text(json.dumps(counts), encoding="utf-8-sig")
    undertale.merge_preprocessed_tokens([tmp_path / "a.json"], tmp_path / "b.json")
    assert json.loads((tmp_path / "b.json").read_bytes()) == counts
