import random
import re

import pytest

import tokenloom as tl
from tokenloom.corpus import Shard, hold_out
from tokenloom.corpus.near_copies import cluster_near_copies, find_near_copies

pick = random.Random(0)
WORDS = ["".join(pick.choices("abcdefghijklmnop", k=pick.randint(2, 8))) for _ in range(3000)]
PAGES = [" ".join(pick.choices(WORDS, k=pick.randint(150, 600))) for _ in range(100)]
CHINESE = [
    "。".join("".join(chr(pick.randint(0x4E00, 0x5FFF)) for _ in range(15)) for _ in range(40))
    for _ in range(100)
]


def kept(texts, **options):
    corpus = tl.Corpus.from_texts(texts, **options)
    copies = find_near_copies([corpus.shards], corpus.domain)["is_copy"]
    return [text for text, is_copy in zip(corpus.texts(), copies, strict=True) if not is_copy]


@pytest.mark.parametrize("pages", [PAGES, CHINESE], ids=["words", "no spaces"])
@pytest.mark.parametrize(
    "change",
    [
        lambda page: page,
        lambda page: f"{page}\n\nMirrored by the weavers' guild.\nAll rights reserved.",
        lambda page: f"Home | News\n{page}\nPrinted on a Tuesday",
        lambda page: f"{page[:300]}!{page[300:]}",
    ],
    ids=["same", "footer", "header and footer", "insertion"],
)
def test_documents_that_hardly_differ_count_once(pages, change):
    assert len(kept(pages)) == 100
    assert 100 <= len(kept([*pages, *map(change, pages)])) <= 102


@pytest.mark.parametrize(
    "texts",
    [
        [PAGES[0][:800] + page[:800] for page in PAGES[1:]],
        ["ACGT" * 8 + "".join(pick.choices("ACGT", k=300)) for _ in range(200)],
        list(map(str, range(20_000))),
        ["warp " * 10**power for power in range(1, 5)],
        ["", " ", "\0", "\n"],
    ],
    ids=["one licence", "no gaps", "tiny", "repeats", "blank"],
)
def test_documents_that_only_resemble_each_other_all_stay(texts):
    assert len(kept(texts)) >= 0.98 * len(texts)


def test_short_passages_with_other_footers_count_once():
    footers = [" Posted by a weaver", " From the old mill", " See the loom's log", " Page 2 of 9"]
    assert len(kept([page[:250] + footer for page in PAGES for footer in footers])) <= 115


def test_numbers_tell_programs_apart_but_not_builds():
    program = "mov $1,{0}\nadd $1,{0}\nmul $0,{0}\n"
    assert len(kept([program.format(n) for n in range(50)], domain="loda")) == 50
    function = "push rbp\ncall {0}\nje {0}\n"
    assert len(kept([function.format(9**n) for n in range(4, 9)], domain="assembly")) == 1


def test_what_is_kept_depends_on_neither_order_nor_shards():
    texts = [*PAGES, *(f"{page} (copy)" for page in PAGES)]
    documents = tl.Corpus.from_texts(texts[::-1]).head(200)
    copies = find_near_copies([list(map(Shard.of, documents.iter_slices(7)))], "text")
    assert sorted(documents.filter(~copies["is_copy"])["text"]) == sorted(kept(texts))


def test_no_held_out_document_has_a_twin_in_training_and_the_share_is_said():
    copies = [f"{page}\nMirror {n}, kept by the guild." for page in PAGES for n in range(4)]
    experiment = tl.compare(tl.Corpus.from_texts(copies), vocab_sizes=[4000])
    alone = tl.compare(tl.Corpus.from_texts(copies[::4]), vocab_sizes=[4000])
    flattered = tl.compare(tl.Corpus.from_texts(copies), vocab_sizes=[4000], keep_near_copies=True)
    counted_once, true, wrong = (
        each.table.tokens_per_unit[0] for each in (experiment, alone, flattered)
    )
    assert counted_once == pytest.approx(true, rel=0.02)
    assert wrong < 0.97 * true
    assert any("were 75.0% of the bytes (300 documents)" in note for note in experiment.notes)
    assert experiment.training_bytes == pytest.approx(alone.training_bytes, rel=0.001)


def test_a_second_corpus_loses_its_near_copies_of_training_text():
    held_out = tl.Corpus.from_texts([PAGES[0] + " again", PAGES[-1]])
    assert hold_out(tl.Corpus.from_texts(PAGES[:50]), held_out).held_out.texts() == [PAGES[-1]]


def test_a_corpus_made_from_one_template_is_kept_and_called_flattering():
    corpus = tl.Corpus.from_texts([f"mov rax {n}\nret\n" for n in range(500)], domain="assembly")
    parts = hold_out(corpus, 0.1)
    assert len(parts.training) + len(parts.held_out) == 500
    assert "flatter" in parts.near_copies


def test_a_group_of_nothing_but_copies_may_still_be_weighted():
    corpus = tl.Corpus.from_texts(PAGES * 2, groups=["first"] * 100 + ["second"] * 100)
    assert not tl.compare(corpus, vocab_sizes=[300], group_weights={"second": 2}).failures


def test_a_sample_remembers_the_distinct_bytes_of_the_whole(tmp_path):
    whole = tl.Corpus.from_texts(PAGES * 3)
    sample = whole.sample(100_000).sample(30_000)
    sample.save(tmp_path)
    distinct = sum(map(len, PAGES))
    assert sample.distinct_bytes() == tl.Corpus.load(tmp_path).distinct_bytes() == distinct
    assert tl.compare(sample, vocab_sizes=[300]).training_bytes == distinct


def test_versions_of_binaries_at_other_addresses_give_the_answer_of_one(test_data):
    names = ("bash", "curl", "libxml2", "sqlite", "ssh")
    five = tl.read_corpus([test_data / f"corpora/assembly/{name}.parquet" for name in names])
    rows = five.head(len(five)).select("group", "text").rows()

    def moved(text, version):
        return re.sub(r"\b\d{5,}\b", lambda n: str(int(n[0]) + 104_729 * version), text)

    versions = tl.Corpus.from_texts(
        [moved(text, version) for version in range(4) for _, text in rows],
        groups=[f"{group}-{version}" for version in range(4) for group, _ in rows],
        domain="assembly",
    )
    one, four = tl.compare(five), tl.compare(versions)
    assert four.recommendation.name == one.recommendation.name
    assert four.table.tokens_per_unit[:6].tolist() == pytest.approx(
        one.table.tokens_per_unit[:6].tolist(), rel=0.02
    )


def test_a_chain_of_near_copies_is_one_cluster():
    numbers = [f"{number * 2654435761 % 2**32:x}" for number in range(2000)]
    chain = [" ".join(numbers[start : start + 400]) for start in range(0, 600, 10)]
    corpus = tl.Corpus.from_texts([" ".join(numbers[1500:1900]), *chain])
    assert cluster_near_copies(corpus.shards, "text").tolist() == [0] + [1] * len(chain)
