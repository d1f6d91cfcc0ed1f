import io

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

import tokenloom as tl
from tokenloom import Corpus, TokenloomError, load_tokenizer, train
from tokenloom.experiments import survey
from tokenloom.views.html import with_signs
from tokenloom.views.text import to_xlsx


@pytest.fixture
def surveyed(bpe_with):
    tokenizer = bpe_with(("a", "b"), ("ab", "c"), ("A", "B"), ("1", "0"), (".", "*"))
    return survey(tokenizer, Corpus.from_texts(["abc abc AB", "x abc 織y"], names=["one", "two"]))


def test_search_is_literal_and_exact_matches_lead(surveyed):
    assert surveyed.search("AB", kinds=["learned"]).text.tolist() == ["AB", "ab", "abc"]
    assert surveyed.search(".*").text.tolist() == [".*"]
    assert surveyed.search("10").id.tolist() == [10, 262]
    assert surveyed.search("Ġ").text.tolist() == [" "]
    assert surveyed.search(r"\n").text.tolist() == ["\n"]
    assert surveyed.search("mask", kinds=["learned"]).empty
    assert len(surveyed.search(kinds=["control"])) == 3


def test_extremes_among_the_learned_tokens(surveyed):
    assert surveyed.counted_on == "texts"
    assert surveyed.longest(1).text.tolist() == ["abc"]
    assert surveyed.rarest().text.tolist() == ["AB", "abc"]
    assert surveyed.unused().text.tolist() == ["ab", "10", ".*"]


def test_rank_and_frequency(surveyed):
    trace = surveyed.plot().data[0]
    assert (trace.x[:3], trace.y[:3]) == ((1, 2, 3), (4, 3, 1))
    assert trace.customdata[1][0] == 260


def test_occurrences_are_those_of_the_token_and_not_of_its_text(surveyed):
    assert surveyed.occurrences(259).empty
    assert surveyed.occurrences(260).to_numpy().tolist() == [
        ["one", "", "abc", " abc AB"],
        ["one", "abc ", "abc", " AB"],
        ["two", "x ", "abc", " 織y"],
    ]
    assert len(surveyed.occurrences(260, 2)) == 2
    with pytest.raises(TokenloomError, match="no id 999"):
        surveyed.occurrences(999)


@pytest.mark.parametrize("byte", "織".encode())
def test_part_of_a_character_is_shown_as_the_whole(surveyed, byte):
    assert surveyed.occurrences(3 + byte).iloc[0].tolist() == ["two", "x abc ", "織", "y"]


def test_training_counts_come_first():
    tokenizer = train(Corpus.from_texts(["ab"] * 7), vocab_size=260)
    found = survey(tokenizer, Corpus.from_texts(["ab"]))
    assert (found.counted_on, found.table["count"].iloc[-1]) == ("the training text", 7)


def test_without_counts_nothing_is_called_rare_or_unused(bpe_with):
    found = survey(bpe_with(("a", "b")))
    assert found.counted_on is None
    assert found.rarest().empty
    assert found.unused().empty
    assert not found.plot().data[0].x


def test_qwen3(test_data, prose):
    found = survey(load_tokenizer(test_data / "models/qwen3"), prose)
    assert len(found.table) == 151_669
    assert found.search("<|im_start|>").id.iloc[0] == 151_644
    assert set(found.occurrences(found.search(" warp").id.iloc[0]).token) == {" warp"}


def test_a_token_is_found_as_the_table_spells_it():
    found = survey(tl.load_tokenizer("starter/text"))
    for text in (" the", "\n", "\x1b"):
        assert found.search(with_signs(text))["text"].iloc[0] == text


def test_a_workbook_holds_every_token_as_text():
    texts = ["007", " false", "=A1", "1/2", "<r>", "<r><t>a</t></r>", "_x0041_", "\r\n", " a\x1b "]
    table = pd.DataFrame({"text": texts, "count": pd.array([None, *range(1, 9)], "Int64")})
    sheet = openpyxl.load_workbook(io.BytesIO(to_xlsx(table))).active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    # openpyxl undoes the format's escapes only in part.
    read = [cell.value for cell in sheet["A"][1:]]
    assert [*read[:7], *map(unescape, read[7:])] == texts
    assert [cell.value for cell in sheet["B"][1:]] == [None, *range(1, 9)]
