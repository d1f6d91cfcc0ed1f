import pytest

from tokenloom import Corpus, TokenloomError, load_tokenizer, train
from tokenloom.experiments import survey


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
