import json
import re
import subprocess
import sys
import unicodedata
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import HARD_STRINGS

from tokenloom import TokenloomError, load_tokenizer, side_by_side
from tokenloom.tokenizer.drawing import COLOURS, draw_token
from tokenloom.tokenizer.split import page_count, panels_of

DIFFERENT = "These ids decode to a different text."
FUNCTION = "push rbp\nmov rbp, rsp\nmov qword ptr [rbp - 8], rdi\nret\n"


class Drawn(HTMLParser):
    """The elements of a drawing that have one class, each as its attributes and its text."""

    def __init__(self, html, wanted):
        super().__init__()
        self.wanted, self.depth, self.found = wanted, 0, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        if self.depth:
            self.depth += 1
        elif self.wanted in dict(attributes).get("class", "").split():
            self.depth = 1
            self.found.append(dict(attributes, text=""))

    def handle_endtag(self, tag):
        self.depth = max(0, self.depth - 1)

    def handle_data(self, data):
        if self.depth:
            self.found[-1]["text"] += data


def drawn(html, wanted, attribute="text"):
    return [element.get(attribute) for element in Drawn(html, wanted).found]


def panels(*splits, page=1):
    return panels_of(splits, colour="token", whitespace=False, page=page)


@pytest.mark.parametrize("algorithm", ["bpe", "wordpiece", "word", "char"])
@given(
    text=st.text("ab é織\n\r\t<&$\u0301\u200d👩\u202e", max_size=30),
    colour=st.sampled_from(list(COLOURS)),
    whitespace=st.booleans(),
)
def test_every_character_and_id_is_drawn_once(trained, algorithm, text, colour, whitespace):
    split = trained(algorithm).split(text)
    html = split.to_html(colour=colour, whitespace=whitespace)
    assert "".join(drawn(html, "tl-chip")) == text
    assert list(map(int, drawn(html, "tl-id"))) == split.ids


def test_a_character_of_several_tokens_is_drawn_once_with_their_count(public):
    html = public("openai-community/gpt2").split("織る").to_html()
    assert drawn(html, "tl-chip") == ["織", "る"]
    assert drawn(html, "tl-chip", "data-badge") == ["3", None]
    assert drawn(html, "tl-id") == ["163", "117", "242", "25748"]


@pytest.mark.parametrize(("name", "count"), [("emoji_zwj", 1), ("flags", 2)])
def test_emoji_stay_whole(trained, name, count):
    assert len(drawn(trained().split(HARD_STRINGS[name]).to_html(), "tl-chip")) == count


def test_the_byte_alphabet_appears_only_as_the_stored_form(public):
    gpt2 = public("openai-community/gpt2")
    assert not re.search("[ĠĊÃ]", gpt2.split("a café\n").to_html())
    details = draw_token(gpt2, 40304).to_html()
    assert "<dt>stored form</dt><dd>ĠcafÃ©</dd>" in details
    assert details.count("Ġ") == 1


def test_unknown_and_lost_text_is_marked_and_counted(trained, public):
    unknown = trained("char").split("aΩa")
    assert drawn(unknown.to_html(), "tl-unknown") == ["Ω"]
    assert drawn(unknown.to_html(), "tl-warning") == [f"1 unknown token. {DIFFERENT}"]
    lost = public("HuggingFaceTB/SmolLM2-135M-Instruct").split("a\x04b")
    assert drawn(lost.to_html(), "tl-warning") == [f"1 lost character. {DIFFERENT}"]
    assert len(drawn(lost.to_html(), "tl-lost")) == 1


def test_folded_case_is_pointed_out(public):
    bert = public("google-bert/bert-base-uncased")
    assert drawn(bert.split("warp").to_html(), "tl-warning") == []
    assert "different text" in drawn(bert.split("Warp").to_html(), "tl-warning")[0]


@pytest.mark.parametrize("algorithm", ["bpe", "undertale"])
def test_code_has_an_instruction_a_line_with_its_cost(trained, algorithm):
    split = trained(algorithm, "assembly").split(FUNCTION)
    lines = drawn(split.to_html(), "tl-line")
    assert [line.split()[0] for line in lines] == ["push", "mov", "mov", "ret"]
    assert sum(map(int, drawn(split.to_html(), "tl-line", "data-cost"))) == len(split.ids)
    assert split.counts.units == 4
    assert split.counts.bytes == len(trained("bpe", "assembly").prepare(FUNCTION))
    assert split.round_trips
    assert "".join(drawn(split.to_html(colour="role"), "tl-mnemonic")[:-1]) == "pushmovmovret"


@pytest.mark.parametrize("algorithm", ["bpe", "triples"])
def test_a_half_typed_line_is_marked_with_its_reason(trained, algorithm):
    html = trained(algorithm, "loda").split("#offset 1\nmov $1,$0\nadd $1\nlpb $0\n").to_html()
    [marked] = [line for line in drawn(html, "tl-line") if "Kept as typed" in line]
    assert marked.startswith("add $1\n")


def test_a_change_by_preparing_is_pointed_out(trained):
    loda = trained("bpe", "loda")
    assert "Preparing changed" in loda.split("  mov $1, $0 ; copy").to_html()
    assert "Preparing changed" not in loda.split("mov $1,$0").to_html()


def test_roles_are_coloured_inside_tokens(trained):
    html = trained("bpe", "loda").split("add $1,25\n").to_html(colour="role")
    shown = {role: drawn(html, f"tl-{role}")[:-1] for role in ("mnemonic", "register", "number")}
    joined = {role: "".join(parts) for role, parts in shown.items()}
    assert joined == {"mnemonic": "add", "register": "$1", "number": "25"}


def test_rarity_follows_the_training_counts(trained):
    tokenizer = trained()
    counts = [0] * tokenizer.vocab_size
    for token, count in zip(tokenizer.encode("\1\2\3\4"), (10_000, 9999, 100, 99), strict=True):
        counts[token] = count
    html = tokenizer.with_facts(token_counts=counts).split("\1\2\3\4").to_html(colour="rarity")
    assert drawn(html, "tl-chip", "class") == [f"tl-chip tl-rarity{level}" for level in range(4)]


def test_the_split_changes_at_the_steps_and_nowhere_else(trained):
    tokenizer = trained("bpe", "assembly")
    ids = {size: tokenizer.resize(size).split(FUNCTION).ids for size in tokenizer.resizable_range}
    changes = [size for size in list(ids)[1:] if ids[size] != ids[size - 1]]
    steps = tokenizer.split(FUNCTION).steps
    assert [step.vocab_size for step in steps] == changes
    assert all(step.id in ids[step.vocab_size] for step in steps)
    assert trained("word").split("warp").steps == []


def test_a_merge_tree_ends_in_the_tokens_bytes(trained):
    tokenizer = trained("bpe", "loda")
    longest = max(tokenizer.tokens[259:], key=lambda token: len(token.bytes))
    html = draw_token(tokenizer, longest.id).to_html()
    assert drawn(html, "tl-plain") == list(longest.text)
    with pytest.raises(TokenloomError, match="has no id 9999"):
        draw_token(tokenizer, 9999)


def test_another_spelling_is_linked_to_the_same_text(trained):
    splits = [trained(name, "assembly").split(FUNCTION * 40) for name in ("bpe", "undertale")]
    ours, undertale = panels(*splits)
    shared = "".join(chip.text for chip in ours.chips)
    for chip in undertale.chips:
        assert shared[slice(*chip.place)].strip() == chip.text.replace("[NEXT]", "").strip()


@pytest.mark.parametrize("text", ["warp and weft\n" * 1500, "織 warp " * 3000, "a" * 12_000])
def test_pages_hold_the_whole_text_once(trained, text):
    splits = [trained().split(text), trained("word").split(text)]
    pages = [panels(*splits, page=page + 1) for page in range(page_count(splits[0]))]
    assert len(pages) > 1
    for column, split in enumerate(splits):
        assert "".join(chip.text for page in pages for chip in page[column].chips) == text
        assert {page[column].counts.get("tokens", 1) for page in pages} == {len(split.ids)}
    with pytest.raises(TokenloomError, match="no page 99"):
        splits[0].draw(page=99)


def test_a_page_of_code_starts_at_the_same_line_in_every_form(trained):
    splits = [trained(name, "assembly").split(FUNCTION * 200) for name in ("bpe", "undertale")]
    ours, undertale = panels(*splits, page=2)
    assert ours.first_line == undertale.first_line > 0


@pytest.mark.parametrize("colour", [True, False])
def test_text_cannot_command_a_terminal(trained, colour):
    for text in [*HARD_STRINGS.values(), "\x9b2J\x1b]0;title\x07"]:
        shown = trained().split(text).to_ansi(colour=colour)
        shown = re.sub(r"\x1b\[(0|38;5;\d+;48;5;\d+)m", "", shown) if colour else shown
        hidden = {c for c in shown if unicodedata.category(c) in ("Cc", "Cf", "Zl")}
        assert hidden <= set("\t\n\u200d")
        assert shown.count("\n") == text.count("\n")


def test_a_split_as_json():
    split = load_tokenizer("starter/loda").split("mov $1,$0\nadd $1")
    found = json.loads(json.dumps(split.to_dict()))
    assert "".join(piece["text"] for piece in found["pieces"]) == found["text"] == split.text
    assert [token for piece in found["pieces"] for token in piece["ids"]] == found["ids"]
    assert [unread["line"] for unread in found["unread"]] == [2]


def test_side_by_side_names_each_tokenizer(trained):
    splits = [trained(name).with_facts(name=f"<{name}>").split("warp") for name in ("bpe", "word")]
    assert drawn(side_by_side(*splits)._repr_html_(), "tl-title") == ["<bpe>", "<word>"]


def test_drawing_imports_nothing_heavy():
    program = """
import sys, tokenloom
tokenizer = tokenloom.load_tokenizer("starter/assembly")
tokenizer._repr_html_(), tokenizer.resize(512).split("ret")._repr_html_()
print(*{"streamlit", "pandas", "plotly", "numba"} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b""


def test_a_list_of_splits_is_told_to_be_unpacked(trained):
    with pytest.raises(TokenloomError, match=r"side_by_side\(\*splits\)"):
        side_by_side([trained().split("warp")])
