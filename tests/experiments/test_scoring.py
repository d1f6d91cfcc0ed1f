import json
import math
import os
import random
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import tokenloom as tl
from tokenloom.experiments.recommendation import with_recommendation
from tokenloom.experiments.scores import Budget, Score
from tokenloom.progress import reported_to

QUICK = {"model_size": "50k", "training_tokens": "12k", "device": "cpu"}
QUICK_FLAGS = ("--model-size", "50k", "--training-tokens", "12k", "--device", "cpu")
INSTRUCTION, WORD = "bpe-instruction-300", "bpe-word-300"

needs_torch = pytest.mark.torch


@pytest.fixture(scope="module")
def families(functions):
    return tl.compare(
        functions,
        vocab_sizes=[300, 400],
        algorithms=["bpe", "word"],
        boundaries=["word", "instruction"],
        training_bytes=1000,
    )


@pytest.fixture(scope="module")
def scored(families, functions):
    return tl.score(families, functions, seeds=2, **QUICK)


def with_losses(experiment, losses):
    measurements = dict(experiment.measurements)
    for name, by_seed in losses.items():
        scores = [Score(seed, loss, loss, [(1, loss)], 0) for seed, loss in enumerate(by_seed)]
        measurements[name] = replace(measurements[name], scores=scores)
    return with_recommendation(replace(experiment, measurements=measurements))


def names_with_scores(experiment):
    return [name for name, each in experiment.measurements.items() if each.scores]


# What scores decide


@pytest.mark.parametrize(
    ("losses", "winner", "said"),
    [
        ({INSTRUCTION: [1.0], WORD: [0.9]}, WORD, "wins, with 0.900 bits per byte against 1.000"),
        ({INSTRUCTION: [1.0, 1.02], WORD: [0.9, 0.91]}, WORD, "2 seeds the spread is 0.020"),
        ({INSTRUCTION: [1.0, 1.02], WORD: [0.99, 1.0]}, INSTRUCTION, "it is a tie"),
        ({WORD: [0.9]}, INSTRUCTION, "That takes one for bpe-instruction-300"),
        ({"bpe-instruction-400": [1.0], WORD: [0.9]}, INSTRUCTION, "decide nothing yet"),
        ({"bpe-instruction-400": [1.0], "bpe-word-400": [0.9]}, WORD, "bpe-word-400 wins"),
    ],
)
def test_scores_of_one_size_choose_the_family(families, losses, winner, said):
    recommendation = with_losses(families, losses).recommendation
    assert recommendation.name == winner
    assert said in recommendation.advice[0]


def test_a_score_never_chooses_a_family_that_lacks_the_size():
    corpus = tl.read_corpus("sample/assembly")
    experiment = tl.compare(corpus, algorithms=["bpe", "undertale"], vocab_sizes=[512, 1024])
    scored = with_losses(experiment, {"bpe-512": [2.0], "undertale-1024": [1.0]})
    assert scored.recommendation.name == "bpe-512"


def test_without_pytorch_one_message_says_how_to_install_it(families, functions, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(tl.TokenloomError, match=r'pip install -e "\.\[score\]"'):
        tl.score(families, functions)
    assert run("score", "experiment", "corpus", status=2).err.count("\n") == 1


# The loss


@needs_torch
@pytest.mark.parametrize("vocab_size", [300, 600])
def test_the_loss_nears_the_entropy_of_the_text_and_never_beats_it(vocab_size):
    pick = random.Random(0)
    words = ["".join(pick.choices("abcdefghijklmnopqrstuvwxyz", k=3)) + " " for _ in range(64)]
    corpus = tl.Corpus.from_texts("".join(pick.choices(words, k=200)) for _ in range(400))
    experiment = tl.compare(corpus, vocab_sizes=[vocab_size])
    row = tl.score(experiment, corpus, **QUICK | {"training_tokens": "80k"}).table.iloc[0]
    assert 6 < row.bits_per_unit < 6.6
    assert row.bits_per_byte == pytest.approx(row.bits_per_unit / 4)


@needs_torch
def test_the_sampled_softmax_estimates_the_whole_one():
    from tokenloom.experiments.transformer import Learner

    budget = Budget.of(50_000, 15_000, 0, "cpu")
    learner, generator = Learner(budget, 5000, 0), np.random.default_rng(0)
    ids = generator.zipf(1.3, budget.batch_tokens + 1) % 5000
    assert learner.bits(ids) == pytest.approx(budget.batch_tokens * math.log2(5000))
    shape = (budget.steps, budget.windows, budget.context + 1)
    list(learner.train(iter(generator.zipf(1.3, shape) % 5000)))
    batch = np.lib.stride_tricks.sliding_window_view(ids, budget.context + 1)[:: budget.context]
    sampled = np.mean([learner._sampled_loss(batch.copy()).item() for _ in range(20)])
    assert sampled / math.log(2) == pytest.approx(learner.bits(ids) / len(ids[1:]), rel=0.01)


@needs_torch
def test_a_step_takes_the_same_flops_at_any_vocabulary_size():
    from torch.utils.flop_counter import FlopCounterMode

    from tokenloom.experiments.transformer import Learner

    budget, flops = Budget.of(400_000, 1000, 0, "cpu"), set()
    for vocab_size in (100, 4096, 100_000):
        batch = np.random.default_rng(0).integers(vocab_size, size=(budget.windows, 129))
        with FlopCounterMode(display=False) as counter:
            Learner(budget, vocab_size, 0)._sampled_loss(batch).backward()
        flops.add(counter.get_total_flops())
    assert flops == {budget.flops}


# Scoring an experiment


@needs_torch
def test_each_family_that_loses_nothing_is_scored_at_the_recommended_size(families, scored):
    assert names_with_scores(scored) == [WORD, INSTRUCTION]
    assert "bits_per_byte" not in families.table
    for row in scored.table.dropna(subset="bits_per_byte").itertuples():
        first, second = (each.bits_per_byte for each in scored.measurement(row.name).scores)
        assert row.bits_per_byte == (first + second) / 2
        assert row.bits_spread == abs(first - second) > 0
    assert "By measured loss" in scored.recommendation.advice[0]
    assert [trace.y[-1] < trace.y[0] for trace in scored.plot_learning().data] == [True, True]


@needs_torch
def test_scores_are_saved_and_reported_with_their_budget(scored, tmp_path):
    opened = tl.load_experiment(scored.save(tmp_path))
    assert opened.summary() == scored.summary()
    assert json.loads(json.dumps(opened.summary()))["budget"]["model_size"] == 12 * 64**2
    for shown in (str(opened), opened.report_html(), opened._repr_html_()):
        assert "49.2k parameters (1 layer, width 64, context 64) after 12.3k tokens" in shown


@needs_torch
def test_the_same_documents_in_another_order_give_the_same_score(families, functions, scored):
    backwards = tl.Corpus.from_texts(functions.texts()[::-1], domain="assembly")
    again = tl.score(families, backwards, names=WORD, **QUICK)
    assert again.measurement(WORD).bits_per_byte == scored.measurement(WORD).scores[0].bits_per_byte


@needs_torch
def test_more_scores_join_those_of_the_same_budget_and_replace_others(scored, functions):
    more = tl.score(scored, functions, names=[WORD, "bpe-word-400"], **QUICK)
    assert more.measurement(WORD) == scored.measurement(WORD)
    assert names_with_scores(more) == [WORD, "bpe-word-400", INSTRUCTION]
    other = tl.score(scored, functions, names=[WORD], **QUICK | {"training_tokens": "5k"})
    assert names_with_scores(other) == [WORD]


@needs_torch
def test_ctrl_c_keeps_the_finished_scores(families, functions):
    def interrupt(stage, share):
        if "(2 of 2)" in stage and "bits per byte" in stage:
            raise KeyboardInterrupt

    with reported_to(interrupt), pytest.warns(UserWarning, match="interrupted"):
        assert names_with_scores(tl.score(families, functions, **QUICK)) == [INSTRUCTION]


@needs_torch
@pytest.mark.parametrize("paired", [False, True])
def test_the_model_never_sees_the_held_out_text(paired):
    from tokenloom.experiments.scoring import plan_scoring

    corpus = tl.read_corpus("sample/text")
    held_out = tl.Corpus.from_texts(["the warp and the weft"]) if paired else 0.2
    experiment = tl.compare(corpus, vocab_sizes=[300], held_out=held_out)
    training = plan_scoring(experiment, corpus).training
    assert training.fingerprint == experiment.recommended.facts.corpus_fingerprint


@needs_torch
def test_baselines_alone_are_scored(prose, bpe_with):
    experiment = tl.compare(prose, algorithms=(), baselines=[bpe_with()])
    assert names_with_scores(tl.score(experiment, prose, **QUICK)) == ["given"]
    with pytest.raises(tl.TokenloomError, match="no text to train"):
        tl.score(tl.compare(prose, algorithms=(), baselines=[bpe_with()], held_out=1), prose)


@needs_torch
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"names": ["word-word-31"]}, "loses text gets no score"),
        ({"names": ["nobody"]}, 'no tokenizer "nobody"'),
        ({"seeds": 0}, "number of seeds is 0"),
        ({"model_size": "7B"}, "small model that scores"),
        ({"training_tokens": "many"}, "takes a number"),
        ({"device": "abacus"}, 'cannot use the device "abacus"'),
        ({"device": "cuda:99"}, "cannot use the device"),
    ],
)
def test_mistakes_are_named(families, functions, options, said):
    with pytest.raises(tl.TokenloomError, match=said):
        tl.score(families, functions, **options)


@needs_torch
def test_another_corpus_is_refused(families, functions, prose):
    texts = functions.texts()
    for other in (prose, tl.Corpus.from_texts(texts[1:], domain="assembly")):
        with pytest.raises(tl.TokenloomError, match="is not the corpus of the experiment"):
            tl.score(families, other)
    regrouped = tl.Corpus.from_texts(texts, domain="assembly", groups=[n % 10 for n in range(200)])
    with pytest.raises(tl.TokenloomError, match="other groups"):
        tl.score(families, regrouped)


# The shell


@needs_torch
def test_the_command_saves_scores_in_the_experiment_and_replaces_none_unasked(run, tmp_path):
    run("compare", "sample/assembly", "--mask-addresses", "--vocab-sizes", "300", "-o", "sizes")
    printed = run("score", "sizes", "sample/assembly", *QUICK_FLAGS, "--report", "report.html")
    assert "Learning curve:" in printed.err
    first = tl.load_experiment("sizes").table.bits_per_byte[0]
    assert f"{first:.3f}" in printed.out
    assert "Learning curves" in (tmp_path / "report.html").read_text(encoding="utf-8")

    shorter = ("score", "sizes", "sample/assembly", *QUICK_FLAGS, "--training-tokens", "2k")
    assert "--overwrite" in run(*shorter, status=2).err
    summary = json.loads(run(*shorter, "-o", "copy", "--json").out)
    assert tl.load_experiment("sizes").table.bits_per_byte[0] == first
    assert tl.load_experiment("copy").table.bits_per_byte[0] > first
    assert summary["table"][0]["bits_per_byte"] > first


@needs_torch
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_in_the_shell_keeps_the_finished_scores(tmp_path):
    tl.compare(tl.read_corpus("sample/loda"), vocab_sizes=[300]).save(tmp_path)
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    start += "from tokenloom.__main__ import main; main()"
    command = [sys.executable, "-c", start, "score", tmp_path, "sample/loda", "--seeds", "1000"]
    with subprocess.Popen([*command, *QUICK_FLAGS], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "bits per byte" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    assert 1 <= len(tl.load_experiment(tmp_path).measurement("bpe-300").scores) < 1000
