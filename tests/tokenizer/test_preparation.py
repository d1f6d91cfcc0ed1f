"""What a tokenizer remembers of its training text: the preparation, architecture and syntax."""

import json

import pytest

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA

LOOP = "ffc9 75fc e800010000 c3"
LISTING = (
    "0000 <f>:\n   0:\tff c9\tdec %ecx\n   2:\t75 fc\tjne 0 <f>\n   4:\t48 89 e5\tmov %rsp,%rbp\n"
)
OTHERS = {
    "AArch64": "stp x29, x30, [sp, #-64]!\nmov x29, sp\nret\n",
    "x86-64, AT&T syntax": "pushq %rbp\nmovq %rsp, %rbp\nretq\n",
}


@pytest.fixture(scope="module")
def tokenizer():
    files = SAMPLE_DATA / "assembly" / "*-x86_64-*"
    return tl.train(tl.read_corpus(files, mask_addresses=True, labels=True), vocab_size=600)


def test_it_remembers_its_architecture_and_syntax_when_saved(tokenizer, tmp_path):
    tokenizer.save(tmp_path)
    assert tl.load_tokenizer(tmp_path).facts.notations == ("x86-64, Intel syntax",)
    assert tl.load_tokenizer(tmp_path).facts.preparation == tokenizer.facts.preparation
    assert tokenizer.split(LISTING).caveats == []


@pytest.mark.parametrize("notation", OTHERS)
def test_split_encode_and_check_say_when_the_input_is_of_another(
    tokenizer, notation, run, tmp_path
):
    tokenizer.save(tmp_path / "ours")
    (tmp_path / "other.s").write_text(OTHERS[notation])
    said = f"was trained on x86-64, Intel syntax. The input has {notation}"
    assert said in run("split", "ours", OTHERS[notation]).err
    assert said in run("encode", "ours", "other.s", "-o", "dataset").err
    assert said in run("check", "ours", "other.s").out
    assert "was trained on" in tokenizer.split(OTHERS[notation]).to_html()


def test_machine_code_is_prepared_as_the_training_text_was(tokenizer):
    assert tokenizer.prepare(bytes.fromhex(LOOP)) == "L0 :\ndec ecx\njne L0\ncall ADDR\nret\n"
    assert tokenizer.prepare(bytes.fromhex("c0035fd6"), architecture="aarch64") == "ret\n"
    plain = tl.load_tokenizer("starter/assembly")
    assert "jne 4096\n" in plain.prepare(bytes.fromhex(LOOP), address=4096)


def test_machine_code_needs_one_architecture_and_names_no_import():
    both = tl.train(tl.read_corpus("sample/assembly", import_names=True), vocab_size=300)
    with pytest.raises(tl.TokenloomError) as caught:
        both.prepare(bytes.fromhex(LOOP))
    assert caught.value.option == "architecture"
    with pytest.warns(UserWarning, match="not prepared in full"):
        both.prepare(bytes.fromhex(LOOP), architecture="x86-64")
    with pytest.raises(tl.TokenloomError, match="not a string"):
        tl.load_tokenizer("starter/text").prepare(b"warp")


def test_the_config_alone_carries_the_preparation(tokenizer, tmp_path):
    tokenizer.export(tmp_path, format="huggingface")
    (tmp_path / "tokenloom.json").unlink()
    assert tl.load_tokenizer(tmp_path).split(LISTING).ids == tokenizer.split(LISTING).ids
    tl.load_tokenizer("starter/text").export(tmp_path / "text", format="huggingface")
    assert "tokenloom" not in json.loads((tmp_path / "text/tokenizer_config.json").read_text())


@pytest.mark.transformers
def test_the_preparation_outlasts_save_pretrained(tokenizer, tmp_path):
    from transformers import AutoTokenizer

    tokenizer.export(tmp_path / "ours", format="huggingface")
    AutoTokenizer.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "theirs")
    back = tl.load_tokenizer(tmp_path / "theirs")
    assert back.facts.preparing() == tokenizer.facts.preparing()
    assert back.split(LISTING).ids == tokenizer.split(LISTING).ids
