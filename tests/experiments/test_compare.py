import json
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
from recorded import HARD_STRINGS, THIRTY_DOCUMENTS, own_domains

from tokenloom import Corpus, TokenloomError, compare, load_tokenizer, read_corpus, train
from tokenloom.atomic import safe_name
from tokenloom.corpus import Shard, hold_out
from tokenloom.experiments.compare import default_algorithms
from tokenloom.tokenizer.backends.huggingface import HuggingFaceBackend, compile_json
from tokenloom.training import ALGORITHMS


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_counts_equal_those_of_the_exported_file(algorithm, tmp_path):
    domain = next(iter(own_domains(algorithm)), "assembly")
    corpus = read_corpus(f"sample/{domain}").sample(60_000)
    experiment = compare(corpus, vocab_sizes=[500, 600], algorithms=[algorithm])
    texts = hold_out(corpus, 0.1).held_out.texts()
    assert not experiment.failures
    for row in experiment.table.itertuples():
        tokenizer = experiment.tokenizer(row.name)
        spelled = tokenizer.form.to_form(pl.Series(texts)).to_list()
        ids, decode = exported_ids(tokenizer, spelled, tmp_path / row.name)
        exact = [
            tokenizer.form.from_form(decode(one)) == text
            for one, text in zip(ids, texts, strict=True)
        ]
        assert row.tokens == sum(map(len, ids)) == tokenizer.facts.metrics["tokens"]
        assert row.round_trip == np.mean(exact)
        assert row.fits_context == np.mean([len(one) <= 512 for one in ids])
        assert row.vocabulary_used == len(set().union(*ids)) / tokenizer.vocab_size


def exported_ids(tokenizer, texts, folder):
    if tokenizer.backend.sentencepiece:
        from sentencepiece import SentencePieceProcessor

        tokenizer.export(folder, format="sentencepiece")
        processor = SentencePieceProcessor(model_file=str(next(folder.glob("*.model"))))
        return processor.encode(texts), processor.decode
    tokenizer.export(folder, format="huggingface")
    library = compile_json((folder / "tokenizer.json").read_text(encoding="utf-8"))
    ids = [library.encode(text).ids for text in texts]
    return ids, lambda one: library.decode(one, skip_special_tokens=False)


def test_the_curve_is_exact_at_every_size(experiment, prose):
    texts, largest = hold_out(prose, 0.1).held_out.texts(), experiment.tokenizer("bpe-310")
    curve = dict(experiment.curves["bpe"])
    assert list(curve) == list(range(259, 311))
    for size, tokens in curve.items():
        assert tokens == len(largest.resize(size).encode_batch(texts).ids)


def test_undoing_merges_gives_the_figures_of_encoding(experiment, prose, functions):
    for corpus, trained in ((prose, experiment), (functions, compare(functions))):
        ours = trained.table[trained.table.algorithm == "bpe"]
        baselines = [trained.tokenizer(name) for name in ours.name]
        encoded = compare(corpus, algorithms=(), baselines=baselines).table
        same = encoded.columns.drop(["algorithm", "encoding_speed"])
        assert encoded[same].to_dict() == ours[same].to_dict()


def test_our_bpe_needs_no_decoding(prose, monkeypatch):
    monkeypatch.delattr(HuggingFaceBackend, "decode")
    assert compare(prose, vocab_sizes=[300]).table.round_trip.tolist() == [1]


def test_the_measured_tokenizer_has_not_seen_the_held_out_text():
    experiment = compare(
        Corpus.from_texts(["warp warp"]), vocab_sizes=[300], held_out=Corpus.from_texts(["zzzz"])
    )
    assert len(experiment.recommended.encode("zzzz")) == 4


def test_sizes_that_the_corpus_cannot_fill_appear_once():
    experiment = compare(Corpus.from_texts(THIRTY_DOCUMENTS), vocab_sizes=[300, 50_000, 60_000])
    real = experiment.tokenizer(experiment.names[-1]).vocab_size
    assert experiment.table.vocab_size.tolist() == [300, real]
    assert experiment.notes[0].startswith(f"bpe: The corpus fills only {real:,} of the 50,000")


def test_a_size_that_is_too_small_is_refused_and_the_others_are_kept(prose):
    experiment = compare(prose, vocab_sizes=[50, 270])
    assert experiment.names == ["bpe-270"]
    assert "smallest size that works is 259" in experiment.failures["bpe-50"]
    with pytest.raises(TokenloomError, match="smallest size that works is 259"):
        compare(prose, vocab_sizes=[50])


def test_a_default_size_that_is_too_small_is_passed_over(prose):
    experiment = compare(prose, special_tokens=[f"<T{number}>" for number in range(300)])
    assert not experiment.failures
    assert experiment.table.vocab_size.min() > 512


def test_a_failure_in_training_or_measuring_leaves_the_others(prose, bpe_with, monkeypatch):
    def crash(job):
        raise MemoryError("out of memory")

    monkeypatch.setitem(ALGORITHMS, "word", replace(ALGORITHMS["word"], trainer=crash))
    broken = bpe_with(name="broken", normalizer={"type": "NoSuchStep"})
    experiment = compare(prose, vocab_sizes=[270], algorithms=["word", "bpe"], baselines=[broken])
    assert experiment.names == ["bpe-270"]
    assert experiment.recommendation.name == "bpe-270"
    assert list(experiment.failures) == ["word", "broken"]
    assert "word failed: MemoryError: out of memory" in str(experiment)


@pytest.mark.parametrize("place", ["training.bpe.continue_bpe", "experiments.measure._count"])
def test_a_bug_of_ours_is_raised_and_not_listed_as_a_failure(prose, monkeypatch, place):
    monkeypatch.setattr(f"tokenloom.{place}", lambda *_, **__: None.missing)
    with pytest.raises(AttributeError, match="missing"):
        compare(prose, vocab_sizes=[270], algorithms=["word", "bpe"])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"algorithms": ["bpe", "bep"]}, 'no algorithm "bep"'),
        ({"algorithms": ["bpe", "triples"]}, "is for loda"),
        ({"algorithms": []}, "nothing to compare"),
        ({"boundaries": "gtp2"}, 'no boundaries "gtp2"'),
        ({"vocab_sizes": []}, "No vocabulary size"),
        ({"vocab_sizes": ["many"]}, "whole number"),
        ({"held_out": 1}, "below 1"),
        ({"model_width": 0}, "model width"),
        ({"group_weights": {"attic": 2}}, 'no group "attic"'),
        ({"reference_group": "mill"}, "not parallel"),
    ],
)
def test_mistakes_are_named(prose, options, said):
    with pytest.raises(TokenloomError, match=said):
        compare(prose, **options)


def test_size_algorithm_and_boundaries_vary_together(functions):
    experiment = compare(
        functions,
        vocab_sizes=[280, 300],
        algorithms=["bpe", "undertale"],
        boundaries=["word", "instruction", r"[^\n]+|\n"],
    )
    families = ["bpe-word", "bpe-instruction", "bpe-custom", "undertale"]
    assert experiment.names == [f"{family}-{size}" for family in families for size in (280, 300)]
    assert experiment.table.boundaries[4] == r"[^\n]+|\n"
    assert experiment.recommended.facts.boundaries == "instruction"
    assert experiment.recommended.name == experiment.recommendation.name


@pytest.mark.parametrize(("domain", "reference"), [("assembly", "undertale"), ("loda", "triples")])
def test_the_reference_point_is_measured_in_its_own_form(domain, reference):
    corpus = read_corpus(f"sample/{domain}").sample(60_000)
    experiment = compare(corpus, vocab_sizes=[600], algorithms=default_algorithms(domain))
    ours, theirs = experiment.table.itertuples()
    assert theirs.algorithm == reference
    assert ours.tokens * ours.bytes_per_token == pytest.approx(
        theirs.tokens * theirs.bytes_per_token
    )
    assert any(f"in the {reference} form" in note for note in experiment.notes)
    if reference == "triples":
        assert (theirs.tokens_per_unit, theirs.operand_edges) == (3, 1)


def test_baselines_alone_recommend_nothing(prose):
    experiment = compare(prose, algorithms=(), baselines="starter/text")
    texts = hold_out(prose, 0.1).held_out.texts()
    assert experiment.table.tokens[0] == len(load_tokenizer("starter/text").encode_batch(texts).ids)
    assert experiment.recommendation is None
    with pytest.raises(TokenloomError, match="trained nothing"):
        _ = experiment.recommended


def test_a_baseline_with_another_history_is_pointed_out(prose, functions):
    same, other = (train(corpus, vocab_size=270) for corpus in (prose, functions))
    experiment = compare(prose, vocab_sizes=[270], baselines=[same, other])
    assert experiment.names == ["bpe-270", "bpe-270-2", "bpe-270-3"]
    assert "bpe-270-2 was trained on this whole corpus" in experiment.notes[0]
    assert "(assembly against text)" in experiment.notes[1]


def test_any_name_gives_a_safe_folder_and_stays_as_the_label(bpe_with):
    names = [name for name in dict.fromkeys(HARD_STRINGS.values()) if name] + [
        "aux.json",
        "x" * 300,
    ]
    plain = bpe_with()
    baselines = [plain.with_facts(name=name) for name in names]
    experiment = compare(Corpus.from_texts(["a"]), algorithms=(), baselines=baselines, held_out=1)
    assert experiment.table.label.tolist() == names
    assert len({name.lower() for name in experiment.names}) == len(names)
    assert all(name == safe_name(name) for name in experiment.names)
    assert experiment.tokenizer("<s>warp</s>").name == "<s>warp</s>"
    assert "\x1b" not in str(experiment)


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=get_context("spawn"))]
)
def test_figures_do_not_depend_on_shards_or_workers(functions, pool, monkeypatch):
    monkeypatch.setattr("tokenloom.experiments.measure._ROWS_BEFORE_ADDING", 0)
    parts = hold_out(functions, 0.3)
    documents = parts.held_out.head(len(parts.held_out)).reverse()
    sharded = replace(parts.held_out, shards=tuple(map(Shard.of, documents.iter_slices(15))))
    options = {
        "algorithms": (),
        "baselines": [train(parts.training, vocab_size=300)],
        "held_out": 1,
    }
    with pool(1) as executor:
        spread = compare(sharded, executor=executor, **options).table
    whole = compare(parts.held_out, **options).table
    assert spread.drop(columns="encoding_speed").equals(whole.drop(columns="encoding_speed"))


def test_blocks_of_lines_are_not_passed_off_as_documents(prose):
    book = Corpus.from_texts(["\n".join(prose.texts())])
    assert "those of blocks" in compare(book, vocab_sizes=[270]).notes[-1]


def test_the_summary_is_strict_json(experiment):
    from_numpy = experiment.with_settings(context_length=np.int64(64))
    summary = json.loads(json.dumps(from_numpy.summary(), allow_nan=False))
    assert summary["recommended"] == experiment.recommendation.name
    assert [row["tokens"] for row in summary["table"]] == experiment.table.tokens.tolist()


def test_real_parallel_text_and_rebalancing(test_data):
    corpus = read_corpus(test_data / "corpora/text/parallel.parquet", group_column="language")
    even, weighted = (
        compare(corpus, vocab_sizes=[2048], group_weights=weights) for weights in (None, {"el": 10})
    )
    assert even.reference_group == "en"
    assert even.by_group.documents.nunique() == 1
    greek = [one.by_group.set_index("group").relative_tokens["el"] for one in (even, weighted)]
    assert greek[1] < 0.8 * greek[0]


@pytest.mark.parametrize("algorithm", ["word", "char", "wordpiece", "unigram", "sentencepiece-bpe"])
def test_round_trips_at_every_size_are_those_of_real_decoding(algorithm):
    texts = [*HARD_STRINGS.values(), *" ".join(THIRTY_DOCUMENTS).split()]
    texts = sorted(set(texts) - {*THIRTY_DOCUMENTS, ""})
    experiment = compare(
        Corpus.from_texts(THIRTY_DOCUMENTS),
        vocab_sizes=[20, 100, 460, 520, 600],
        algorithms=[algorithm],
        held_out=Corpus.from_texts(texts),
    )
    assert len(experiment.names) > 1
    for row in experiment.table.itertuples():
        tokenizer = experiment.tokenizer(row.name)
        back = tokenizer.decode_batch(tokenizer.encode_batch(texts, plain=True))
        assert 1 > row.round_trip == np.mean(list(map(str.__eq__, back, texts)))


def test_a_directive_that_triples_drop_is_said_to_be_lost():
    experiment = compare(
        read_corpus("sample/loda"), vocab_sizes=[400], algorithms=["triples", "bpe"]
    )
    triples = experiment.tokenizer(experiment.names[0])
    split = triples.split("#offset 1\nmov $1,2")
    assert not split.round_trips
    assert "1 lost directive." in split.to_html()
    assert triples.split("mov $1,2").round_trips
    assert experiment.recommendation.name == "bpe-400"
    assert ".asm</td>" in experiment.difference(*experiment.names)._repr_html_()
