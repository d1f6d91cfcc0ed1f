"""Plots, overlays, and tokenizers side by side."""

import csv
import io
from itertools import permutations

import numpy as np
import pytest

from tokenloom import Corpus, TokenloomError, compare, load_experiment, read_corpus
from tokenloom.corpus import hold_out
from tokenloom.experiments import overlay
from tokenloom.experiments.differences import difference, worst_compressed


def points(figure):
    return {
        tuple(customdata): (x, y)
        for trace in figure.data
        for customdata, x, y in zip(trace.customdata or (), trace.x, trace.y, strict=False)
    }


def test_every_figure_plots_the_table_with_names_to_click(experiment):
    for metric in experiment.metrics:
        rows = experiment.table.dropna(subset=metric).to_dict("records")
        expected = {(row["name"], 0): (row["vocab_size"], row[metric]) for row in rows}
        assert points(experiment.plot(metric)) == expected
    with pytest.raises(TokenloomError, match="Choose one of: tokens"):
        experiment.plot("beauty")


@pytest.mark.parametrize("metric", ["tokens", "bytes_per_token", "tokens_per_unit"])
def test_the_curve_passes_through_the_points(experiment, metric):
    figure = experiment.plot(metric)
    curve = dict(zip(figure.data[0].x, figure.data[0].y, strict=True))
    size, value = points(figure)["bpe-290", 0]
    assert (len(curve), curve[size]) == (41, value)


def test_the_length_plot_agrees_with_the_share_that_fits(experiment):
    line = experiment.plot_lengths(["bpe-290"]).data[0]
    middle = len(line.x) // 2
    table = experiment.with_settings(context_length=line.x[middle]).table.set_index("name")
    assert table.fits_context["bpe-290"] == line.y[middle]


def test_an_overlay_warns_only_when_figures_do_not_compare(experiment, prose, functions):
    same = overlay([experiment, compare(prose, vocab_sizes=[280], context_length=9)])
    assert same.warnings == []
    assert ("bpe-280", 1) in points(same.plot())
    assert {one.context_length for one in same.experiments} == {512}
    assert same.table.experiment.tolist() == ["weaving"] * len(experiment.names) + ["texts"]

    other_text = overlay([experiment, compare(prose, vocab_sizes=[280], held_out=0.3)])
    assert "different held-out text" in other_text.warnings[0]
    assert other_text.plot().layout.yaxis.title.text == "Bytes per token (on different texts)"

    masked = Corpus.from_texts(functions.texts(), domain="assembly", mask_addresses=True)
    other_form = overlay(compare(corpus, vocab_sizes=[280]) for corpus in (functions, masked))
    assert "Loss and bytes per token do not" in other_form.warnings[0]
    fewer = overlay([other_form.experiments[0], compare(masked, vocab_sizes=[280], held_out=0.5)])
    assert "addresses are masked in only one" in fewer.warnings[0]


def test_two_tokenizers_side_by_side(bpe_with):
    first, second = bpe_with(("a", "a"), ("x", "y")), bpe_with(("x", "y"), ("b", "b"), ("bb", "bb"))
    found = difference(first, second, Corpus.from_texts(["xy" * 50, "a" * 100, "b" * 100, "bbbb"]))
    assert len(found.shared) == 257
    assert found.shared.iloc[-1].to_dict() == {"text": "xy", "first_id": 260, "second_id": 259}
    assert (list(found.only_first.text), list(found.only_second.text)) == (["aa"], ["bb", "bbbb"])
    counts = found.documents[["first", "second"]].to_numpy().tolist()
    assert counts == [[100, 25], [50, 100], [50, 50], [4, 1]]


def test_worst_compressed_documents(bpe_with):
    corpus = Corpus.from_texts(["a" * 100, "b", "a" * 50 + "b" * 50, "b" * 100])
    worst = worst_compressed(bpe_with(("a", "a")), corpus, 3)
    assert worst.tokens.tolist() == [100, 75, 50]
    assert worst.bytes_per_token.tolist() == [1, 4 / 3, 2]


def test_the_documents_that_stand_out_are_those_of_all_the_held_out_text(tmp_path, monkeypatch):
    monkeypatch.setattr("tokenloom.experiments.compare._HELD_OUT_SAMPLE_BYTES", 5_000)
    corpus = read_corpus("sample/assembly")
    compared = compare(corpus, vocab_sizes=[400, 900], algorithms=["bpe", "char"], held_out=0.8)
    experiment, held_out = load_experiment(compared.save(tmp_path)), hold_out(corpus, 0.8).held_out
    texts = [text for text in held_out.texts() if len(text) >= 100]
    assert len(experiment.held_out) < len(experiment.standouts) < len(texts)
    tokens = {
        name: np.array([len(experiment.tokenizer(name).encode(text)) for text in texts])
        for name in experiment.names
    }
    for first, second in permutations(experiment.names, 2):
        found = experiment.difference(first, second).documents
        true = np.abs(np.log1p(tokens[first]) - np.log1p(tokens[second]))
        gaps = np.abs(np.log1p(found["first"]) - np.log1p(found["second"]))
        assert gaps.tolist() == pytest.approx(sorted(true, reverse=True)[:20])
    worst = sorted(np.array(list(map(len, texts))) / tokens["bpe-900"])
    assert experiment.worst_compressed("bpe-900", 200).bytes_per_token[:100].tolist() == worst[:100]


def test_the_csv_holds_the_table_and_no_formula(prose, bpe_with):
    names = ["=1+1", " @SUM(A1)", "-2", "'quoted", "a;=1", "café"]
    baselines = [bpe_with(name=name) for name in names]
    experiment = compare(prose, algorithms=(), baselines=baselines)
    rows = list(csv.DictReader(io.StringIO(experiment.to_csv().decode("utf-8-sig"))))
    assert [row["label"] for row in rows] == [f"'{name}" for name in names[:4]] + names[4:]
    assert [int(row["tokens"]) for row in rows] == experiment.table.tokens.tolist()
