import hashlib
import pickle
import random
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import recorded

from tokenloom import TokenloomError
from tokenloom.compat import loda
from tokenloom.compat.loda import Operand, Operation, Program, ProgramCache
from tokenloom.domains.loda.syntax import LodaSyntaxError

UTIL = recorded("expected/loda/util.json")
SYNTAX = recorded("expected/loda/syntax.json")
CORPUS = recorded("expected/loda/corpus.json")

WRONGLY_ACCEPTED = {"mov $1", "mov", "lpb", "mov $1,2,3", "mov $-1,2"}
BAD_DIRECTIVES = {"#colour 1", "#offset x\nadd $0,1"}


def tokens_of(program):
    return loda.program_to_tokens(program)[0]


def parts_of(operation):
    return [operation.type.name.lower(), str(operation.target), str(operation.source)]


def as_now_printed(printed):
    return printed.replace("dbg 0,0", "dbg")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oeis")
    (folder / "README.md").write_text("Not a program.", encoding="utf-8")
    for case in UTIL["programs"]:
        path = folder / UTIL["cache"]["relative_paths"][str(case["id"])]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(case["text"].encode())
    return ProgramCache(folder)


@pytest.mark.parametrize("case", UTIL["programs"], ids=lambda case: case["name"])
def test_programs(case, cache):
    lazy, opened = Program(case["text"]), Program(case["text"])
    assert len(opened.operations) == case["num_operations"]
    assert [operation.comment for operation in opened.operations] == case["comments"]
    for program in (lazy, opened, cache.get(case["id"])):
        assert str(program) == as_now_printed(case["printed"])
        assert loda.program_to_tokens(program) == (case["tokens"], case["vocabulary"])
        rebuilt = loda.tokens_to_program(case["tokens"])
        assert str(rebuilt) == as_now_printed(case["printed_from_tokens"])
        assert (rebuilt == program) == case["round_trip_equal"]
        if case["validate"] == "ok":
            program.validate()
        else:
            with pytest.raises(ValueError, match=f"^{case['validate']['message']}$"):
                program.validate()


@pytest.mark.parametrize(
    "case", SYNTAX["cases"] + UTIL["directive_programs"], ids=lambda case: repr(case["text"])
)
def test_syntax(case):
    text, python, cpp = case["text"], case["loda_python"], case["loda_cpp"]
    if "#" in text and text not in BAD_DIRECTIVES:
        program = Program(text)
        assert program.directives == cpp["directives"]
        # loda-cpp moves a directive's comment to the heading; here it is not kept.
        assert str(program) == cpp["printed"].removeprefix("; note\n\n")
        program.operations = [op for op in program.operations if op.type != Operation.Type.NOP]
        assert tokens_of(program) == cpp["tokens"]
    elif "error" in python or text in WRONGLY_ACCEPTED:
        with pytest.raises(LodaSyntaxError, match=r'^line 1: ".+" '):
            Program(text)
    else:
        assert tokens_of(Program(text)) == python["tokens"]
        assert str(Program(text)) == as_now_printed(python["printed"])


@pytest.mark.parametrize("case", SYNTAX["long_constants"], ids=lambda case: case["digits"])
def test_long_constants(case):
    text = "mov $0," + "9" * case["digits"]
    if case["loda_python"] == "exact":
        assert Program(text).operations[0].source.value == 10 ** case["digits"] - 1
    else:
        with pytest.raises(ValueError, match="4,300 digits"):
            Program(text)


def test_enums():
    assert {kind.name: kind.value for kind in Operation.Type} == SYNTAX["operation_types"]
    assert {kind.name: kind.value for kind in Operand.Type} == SYNTAX["operand_types"]


def test_constructors():
    one, five = Operand(Operand.Type.DIRECT, 1), Operand(" +05 ")
    assert Operation(Operation.Type.ADD, one, five, "a") == Operation("add $1,5 ; b")
    assert parts_of(Operation()) == ["nop", "0", "0"]
    assert (one == None) is False  # noqa: E711
    assert len({one, Operand("$1"), five, Operand()}) == 3
    for bad in ("$-1", "x", "$$$1", ""):
        with pytest.raises(LodaSyntaxError):
            Operand(bad)
    with pytest.raises(LodaSyntaxError, match="directive"):
        Operation("#offset 1")


def test_a_change_to_one_program_reaches_no_other():
    text = "add $0,1\nadd $0,1\n"
    changed, other = Program(text), Program(text)
    changed.operations[0].source.value = 7
    changed.operations[0].type = Operation.Type.MUL
    tokens_of(other).clear()
    assert tokens_of(changed) == ["mul", "$0", "7", "add", "$0", "1"]
    assert [str(operation) for operation in other.operations] == ["add $0,1"] * 2
    assert str(other) == str(Program(text)) == text


def test_read_replaces_everything():
    program = Program("#offset 1\nadd $0,1 ; one\n")
    assert (len(program.operations), program.directives) == (1, {"offset": 1})
    program.read("mul $0,2\nlpe\n")
    assert str(program) == "mul $0,2\nlpe\n"


def test_programs_pickle():
    program = Program("#offset 1\n\nadd $0,1\n")
    program.operations.append(Operation("mul $0,2"))
    assert str(pickle.loads(pickle.dumps(program))) == "#offset 1\n\nadd $0,1\nmul $0,2\n"


def test_cache(cache):
    assert cache.all_ids() == UTIL["cache"]["all_ids"]
    for id, relative in UTIL["cache"]["relative_paths"].items():
        assert Path(cache.path(int(id))).as_posix().endswith(relative)
    first = cache.get(45)
    assert cache.get(45) is first
    cache.clear()
    assert cache.get(45) is not first


def test_cache_errors_name_the_file(tmp_path):
    (tmp_path / "000").mkdir()
    (tmp_path / "000/A000045.asm").write_text("\nmov $1\n", encoding="utf-8-sig")
    with pytest.raises(TokenloomError, match=r'A000045.asm, line 2: "mov \$1" needs a source'):
        ProgramCache(tmp_path).get(45)
    with pytest.raises(FileNotFoundError):
        ProgramCache(tmp_path / "none").all_ids()


@pytest.mark.parametrize("case", UTIL["merge_programs"])
def test_merge_programs(case, cache):
    arguments = case["program_ids"], case["num_ops_per_sample"], case["num_nops_separator"]
    if "error" in case:
        with pytest.raises(FileNotFoundError):
            loda.merge_programs(cache, *arguments)
        return
    merged, *sizes = loda.merge_programs(cache, *arguments)
    assert sizes == [case["num_samples"], case["sample_size"]]
    assert " ".join(tokens_of(merged)) == case["tokens_joined"]
    assert len(merged.operations) == case["num_operations"]


def test_merging_prints_nothing_and_refuses_a_negative_size(cache, capsys):
    loda.merge_programs(cache, [1] * 2000, 1, 1)
    assert not capsys.readouterr().out
    with pytest.raises(ValueError, match="0 or more"):
        loda.merge_programs(cache, [1], -1, 0)


@pytest.mark.parametrize("case", UTIL["tokens_to_program"], ids=lambda case: str(case["tokens"]))
def test_tokens_to_program(case):
    tokens, operations = case["tokens"], case["operations"]
    kept = loda.tokens_to_program(tokens, skip_invalid=True)
    assert list(map(parts_of, kept.operations)) == list(filter(None, operations))
    if None in operations:
        with pytest.raises(LodaSyntaxError, match=f"^token {3 * operations.index(None)}: "):
            loda.tokens_to_program(tokens)
    else:
        assert str(loda.tokens_to_program(tokens)) == case["printed"]


def test_leftover_tokens_can_be_found_out():
    with pytest.raises(LodaSyntaxError, match=r"token 3: \['add'\]"):
        loda.tokens_to_program(["mov", "$1", "5", "add"], allow_leftover=False)


def test_a_generated_negative_cell_fails_validation():
    with pytest.raises(ValueError, match="negative"):
        loda.tokens_to_program(["mov", "$1", "$-2"]).validate()


@pytest.mark.parametrize("case", UTIL["tokens_to_operation"])
def test_tokens_to_operation(case):
    operation = loda.tokens_to_operation(case["tokens"], case["start"])
    assert (operation and parts_of(operation)) == case["operation"]


@pytest.mark.parametrize("case", UTIL["split_sample"])
def test_split_sample(case):
    assert loda.split_sample(case["sample"]) == tuple(case["result"])


@pytest.mark.parametrize("case", UTIL["append_nops"])
def test_append_nops(case):
    program = Program(case["text"])
    assert loda.append_nops(program, case["num_nops"]) is None
    assert (tokens_of(program), str(program)) == (case["tokens"], case["printed"])


@pytest.mark.parametrize("case", UTIL["get_random_program_ids"])
def test_get_random_program_ids(case, cache):
    random.seed(case["seed"])
    assert loda.get_random_program_ids(cache, case["num_programs"]) == case["ids"]


@given(st.lists(st.sampled_from([*"$1-, ;\n#", "mov ", "lpb ", "lpe", "offset "])).map("".join))
def test_text_is_refused_or_prints_as_itself(text):
    try:
        printed = str(Program(text))
    except TokenloomError:
        return
    assert str(Program(printed)).split() == printed.split()


def test_the_real_corpus(test_data):
    texts = pl.read_parquet(test_data / "corpora/loda/programs.parquet")["program"]
    stream, counts, with_offset = hashlib.sha256(), Counter(), 0
    for row, text in enumerate(texts, start=1):
        program = Program(text)
        program.validate()
        with_offset += "offset" in program.directives
        tokens = tokens_of(program)
        counts.update(tokens)
        stream.update(f"{' '.join(tokens)}\n".encode())
        if first := CORPUS["first_rows"].get(str(row)):
            assert stream.hexdigest() == first["token_stream_sha256"]
            assert (counts.total(), len(counts)) == (first["tokens"], first["vocabulary_size"])
        if row % 20 == 0:
            assert str(program).replace("\n\n", "\n") == text
    vocabulary = "".join(f"{token}\n" for token in sorted(counts))
    assert stream.hexdigest() == CORPUS["token_stream_sha256"]
    assert hashlib.sha256(vocabulary.encode()).hexdigest() == CORPUS["vocabulary_sha256"]
    assert (len(texts), with_offset) == (CORPUS["programs"], CORPUS["programs_with_offset"])
    assert counts.items() >= (CORPUS["operation_counts"] | CORPUS["most_common_tokens"]).items()
