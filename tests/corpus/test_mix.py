import json
import pickle
import random

import pandas as pd
import pytest

import tokenloom as tl
from tokenloom import Corpus, TokenloomError
from tokenloom.corpus import hold_out, shard

SHARES = {"prose": 0.5, "assembly": 0.3, "loda": 0.2}


def words(count, seed=0, length=12):
    chance = random.Random(seed)
    return [" ".join(f"{chance.getrandbits(24):x}" for _ in range(length)) for _ in range(count)]


def chats(count, length=12):
    return [
        [{"role": "user", "content": "Say it."}, {"role": "assistant", "content": text}]
        for text in words(count, "chat", length)
    ]


def chat_corpus(conversations):
    return tl.read_corpus([{"messages": one} for one in conversations])


@pytest.fixture(scope="module")
def sources():
    names = {"prose": "text", "assembly": "assembly", "loda": "loda"}
    return {name: tl.read_corpus(f"sample/{domain}") for name, domain in names.items()}


def test_without_shares_everything_is_kept(sources):
    mixed = tl.mix(sources)
    assert mixed.groups == {name: corpus.bytes for name, corpus in sources.items()}
    assert mixed.texts() == [text for corpus in sources.values() for text in corpus.texts()]
    assert set(mixed.to_pandas()["group"]) == set(sources)
    assert mixed.domain == "text"
    assert "assembly is prepared assembly" in mixed.notes[0]


def test_the_shares_hold_and_the_limiting_source_is_named(sources):
    mixed = tl.mix(sources, shares=SHARES)
    assert mixed.shares == pytest.approx(SHARES, rel=0.02)
    small = min(SHARES, key=lambda name: sources[name].bytes / SHARES[name])
    assert mixed.groups[small] == sources[small].bytes
    assert mixed.notes[0].startswith(f"{small} is too small for a share of")
    assert mixed.sample(mixed.bytes // 2).shares == pytest.approx(SHARES, rel=0.02)
    assert "share of loda" in mixed._repr_html_()


def test_the_sample_does_not_depend_on_order():
    a, b = words(50), words(900, 1)
    mixes = [
        tl.mix(
            {"a": Corpus.from_texts(a[::step]), "b": Corpus.from_texts(b[::step])},
            shares={"a": 1, "b": 3},
        )
        for step in (1, -1)
    ]
    assert mixes[0].fingerprint == mixes[1].fingerprint
    assert mixes[0].shares == pytest.approx({"a": 0.25, "b": 0.75}, rel=0.01)


def test_sources_without_a_share_divide_the_rest():
    corpora = {
        name: Corpus.from_texts(words(n, name)) for name, n in (("a", 50), ("b", 300), ("c", 900))
    }
    shares = tl.mix(corpora, shares={"a": 0.2}).shares
    assert shares == pytest.approx({"a": 0.2, "b": 0.2, "c": 0.6}, rel=0.04)


def test_a_long_text_is_cut_to_its_share_and_a_conversation_is_not():
    small, book = Corpus.from_texts(words(20)), "\n".join(words(500, 1))
    halves = {"small": 0.5}
    mixed = tl.mix({"small": small, "book": Corpus.from_texts([book])}, shares=halves)
    assert mixed.shares["book"] == pytest.approx(0.5, rel=0.01)
    assert book.startswith(mixed.texts()[-1])
    tiny = tl.mix({"small": small, "book": Corpus.from_texts([book])}, shares={"book": 1e-6})
    assert 0 < tiny.groups["book"] < 5
    long = chats(1, length=5000)
    mixed = tl.mix({"small": small, "chat": chat_corpus(long)}, shares=halves)
    assert mixed.messages()[-1] == long[0]
    assert any("and not 50.0%" in note for note in mixed.notes)


def test_the_shares_hold_when_copies_are_left_out():
    corpora = {"a": Corpus.from_texts(words(200) * 3), "b": Corpus.from_texts(words(600, 1))}
    mixed = tl.mix(corpora, shares={"a": 0.5})
    for corpus in (hold_out(mixed, 0.1).training, mixed.deduplicated()):
        assert corpus.shares == pytest.approx({"a": 0.5, "b": 0.5}, rel=0.02)
        assert len(corpus) < 410
    assert "To keep the mix's shares" in hold_out(mixed, 0.1).method


def test_every_source_of_a_mix_of_assembly_is_measured(sources):
    texts = sources["assembly"].texts()
    mixed = tl.mix({str(n): Corpus.from_texts(texts[n::8], domain="assembly") for n in range(8)})
    division = hold_out(mixed, 0.125, keep_near_copies=True)
    assert mixed.domain == "assembly"
    assert division.training.groups.keys() == division.held_out.groups.keys() == mixed.groups.keys()


def test_a_saved_mix_is_read_as_it_was(sources, tmp_path):
    mixed = tl.mix(sources, shares=SHARES)
    mixed.save(tmp_path)
    read = tl.read_corpus(tmp_path, special_tokens=["<T>"])
    assert read.to_pandas().equals(mixed.to_pandas())
    assert (read.target_shares, read.domains) == (mixed.target_shares, mixed.domains)
    assert read.preparation.special_tokens == ("<T>",)
    for option in ({"lines": True}, {"mask_addresses": True}, {"domain": "loda"}):
        with pytest.raises(TokenloomError, match="saved corpus") as raised:
            tl.read_corpus(tmp_path, **option)
        assert raised.value.option in option
    (tmp_path / "mine.txt").write_text("warp", encoding="utf-8")
    assert tl.read_corpus(tmp_path).texts() == ["warp"]


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ({"code": 0.5}, 'no source "code"'),
        ({"prose": 0}, "above 0"),
        ({"prose": float("nan")}, "above 0"),
        ({"prose": "half"}, "above 0"),
        ({"prose": 0.5, "loda": 0.5}, "nothing for assembly"),
        ([0.5], "names and numbers"),
    ],
)
def test_wrong_shares_are_refused(sources, shares, message):
    with pytest.raises(TokenloomError, match=message):
        tl.mix(sources, shares=shares)


def test_wrong_sources_are_refused(sources):
    masked = Corpus.from_texts(["call 4096"], domain="assembly", mask_addresses=True)
    for corpora, message in (
        ({}, "names and corpora"),
        ({"a": "src"}, "read_corpus"),
        ({"": masked}, "needs a name"),
        ({"a": Corpus.from_texts([])}, "holds no text"),
        ({"a": sources["assembly"], "b": masked}, "mask_addresses"),
    ):
        with pytest.raises(TokenloomError, match=message):
            tl.mix(corpora)


def test_messages_follow_their_documents(tmp_path, monkeypatch):
    monkeypatch.setattr(shard, "MEMORY_BUDGET", 0)
    conversations = chats(4, length=6000)
    corpus = chat_corpus(conversations)
    assert not corpus.shards[0].in_memory
    mixed = tl.mix({"chat": corpus, "prose": Corpus.from_texts(["\n".join(words(2000))])})
    mixed.save(tmp_path)
    division = hold_out(mixed, 0.25)
    sent = Corpus("sent", "text", pickle.loads(pickle.dumps(mixed.shards)))
    for each in (Corpus.load(tmp_path), mixed.sample(50_000), division.held_out, sent):
        found = [one for one in zip(each.texts(), each.messages(), strict=True) if one[1]]
        assert len(found) == each.conversations == (each.to_pandas()["group"] == "chat").sum() > 0
        for text, messages in found:
            assert messages in conversations
            assert text == f"Say it.\n\n{messages[1]['content']}"


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_messages_get_the_keys_that_templates_read(name, tmp_path):
    call = [{"name": "add", "arguments": {"to": 2}}]
    rows = [
        [{"role": "user", "content": "Add."}, {"role": "assistant", "tool_calls": call}],
        [{"from": "human", "value": "Warp?"}, {"from": "gpt", "value": "Weft."}],
    ]
    if name.endswith("parquet"):
        pd.DataFrame({"messages": rows}).to_parquet(tmp_path / name)
    else:
        lines = (json.dumps({"messages": row}) for row in rows)
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    assert tl.read_corpus(tmp_path / name).messages() == [
        [rows[0][0], {"role": "assistant", "content": "", "tool_calls": call}],
        [{"role": "user", "content": "Warp?"}, {"role": "assistant", "content": "Weft."}],
    ]
