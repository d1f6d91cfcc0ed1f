"""The pages without a browser, which is quicker where only their logic is in question."""

import json
from dataclasses import asdict

import pandas as pd
import pytest
from app_driver import choices, click, labelled, open_page, run, serve_on, wait_for_jobs

import tokenloom as tl
from tokenloom import ui
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.ui.messages import as_text
from tokenloom.ui.reading import path_from
from tokenloom.ui.widgets import with_visible_blanks
from tokenloom.views.html import with_signs
from tokenloom.workspace import Workspace, reference_to
from tokenloom.workspace.plans import Plan, Source


@pytest.fixture(autouse=True)
def local():
    yield from serve_on("127.0.0.1")


@pytest.fixture
def shared(local):
    """Only the setting: nothing listens."""
    yield from serve_on("0.0.0.0")


@pytest.fixture(scope="module")
def experiment():
    files = (SAMPLE_DATA / "text" / f"{language}.txt" for language in ("english", "hindi"))
    rows = [
        (line, file.stem, number)
        for file in files
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines())
    ]
    texts, groups, names = zip(*rows, strict=True)
    corpus = tl.Corpus.from_texts(texts, groups=groups, names=names)
    return tl.compare(corpus, vocab_sizes=[10, 300, 400], baselines=["starter/loda"], name="kept")


@pytest.mark.parametrize(
    ("sample", "expected"),
    [("assembly", ["bpe", "undertale"]), ("loda", ["bpe", "triples"]), ("text", ["bpe"])],
)
def test_compare_includes_the_reference_point(sample, expected):
    assert (
        labelled(open_page("compare", corpus=f"sample/{sample}").multiselect, "Algorithms").value
        == expected
    )


def test_sizes_with_thousands_separators_are_refused():
    app = open_page("compare")
    app = run(labelled(app.text_input, "Vocabulary sizes").set_value("16,384"))
    assert "could be one size or two" in app.error[0].value


def test_failures_and_the_worst_off_group_are_shown(experiment):
    Workspace().add_experiment(experiment)
    app = open_page("compare")
    assert as_text(experiment.failures["bpe-10"]) in app.warning[0].value
    assert app.info[0].value == as_text(experiment.worst_off)


@pytest.mark.parametrize(
    ("tab", "sign"),
    [
        ("By group", "Tokenizers"),
        ("Side by side", "Second"),
        ("Overlay", "Other experiments"),
        ("Method and code", "The same in Python, or from the shell"),
    ],
)
def test_every_detail_opens(experiment, tab, sign):
    Workspace().add_experiment(experiment)
    Workspace().add_experiment(experiment, origin=asdict(Plan("compare", "", Source(["a.txt"]))))
    app = open_page("compare")
    choices(app, "Compare")["details"] = tab
    app = run(app)
    assert sign in [
        widget.label for widget in (*app.selectbox, *app.multiselect, *app.status, *app.expander)
    ]
    assert not app.error


def test_damaged_and_newer_folders_are_named_untouched_and_hide_nothing(experiment):
    workspace = Workspace()
    whole, damaged, newer = (workspace.add_experiment(experiment) for _ in range(3))
    (damaged.folder / "measurements.json").write_bytes(b"{")
    (newer.folder / "experiment.json").write_text(json.dumps({"format_version": 99}), "utf-8")
    files = {path: path.read_bytes() for path in workspace.folder.rglob("*") if path.is_file()}
    app = open_page("compare")
    warnings = " ".join(warning.value for warning in app.warning)
    assert as_text(damaged.id) in warnings
    assert as_text(newer.id) in warnings
    assert labelled(app.selectbox, "Experiment").value == whole.id
    assert files == {path: path.read_bytes() for path in files}


def test_an_experiment_opens_from_any_folder(experiment, tmp_path):
    experiment.save(tmp_path / "é run")
    app = click(open_page("compare"), "Open a folder")
    app.text_input[-1].set_value(f'"{tmp_path / "é run"}"')
    click(app, "Open")
    assert [entry.name for entry in Workspace().experiments.entries()] == ["kept"]


def test_repeat_fills_the_form(experiment):
    entry = Workspace().add_experiment(experiment)
    app = click(open_page("compare"), "Repeat")
    # It was made elsewhere, so no corpus is taken for its own.
    assert "Compare" not in [button.label for button in app.button]
    app = run(app.segmented_control[0].set_value("Samples"))
    assert labelled(app.text_input, "Vocabulary sizes").value == "10 300 400"
    assert labelled(app.multiselect, "Baselines").value == [reference_to(entry, "starter-loda")]


def test_the_vocabulary_is_searched():
    app = open_page("vocabulary", tokenizer="starter/loda")
    app = run(labelled(app.text_input, "Search").set_value("lpb"))
    found = app.dataframe[0].value
    tokens = tl.load_tokenizer("starter/loda").tokens
    assert sorted(found["id"]) == [token.id for token in tokens if "lpb" in token.text]


def test_lost_text_is_reported():
    letters = tl.train(tl.Corpus.from_texts(["warp"]), vocab_size=50, algorithm="char")
    app = open_page("vocabulary", tokenizer=reference_to(Workspace().add_tokenizer(letters)))
    assert any("unknown token" in error.value for error in app.error)


@pytest.mark.parametrize("reference", ["{}", "../{}", "tokenizers/../../{}", "starter/../{}"])
def test_a_reference_is_never_a_path(tmp_path, reference):
    tl.load_tokenizer("starter/loda").save(tmp_path / "private")
    with pytest.raises(tl.TokenloomError, match="has no tokenizer"):
        ui.open_tokenizer(reference.format(tmp_path / "private"))


def test_the_owner_can_open_a_path():
    reference = ui.keep_named_tokenizer(str(SAMPLE_DATA / "starter" / "loda"))
    assert ui.open_tokenizer(reference).domain == "loda"


def test_visitors_can_name_no_path(shared):
    for attempt in (ui.keep_named_tokenizer, path_from):
        with pytest.raises(tl.TokenloomError, match="opens no paths"):
            attempt(str(SAMPLE_DATA / "starter" / "loda"))
    app = open_page("compare")
    assert "Path" not in app.segmented_control[0].options
    assert "Open a folder" not in [button.label for button in app.button]
    assert not app.code


def test_visitors_are_shown_no_path_in_a_message(shared, experiment):
    entry = tl.Workspace().add_experiment(experiment)
    (entry.folder / "experiment.json").write_text("{")
    [warning] = open_page("compare").warning
    assert "WORKSPACE" in warning.value
    assert ui.as_text(str(tl.Workspace().folder.parent)) not in warning.value


def finish_job(app):
    [job] = wait_for_jobs(app)
    assert job.error is None
    return run(app)


def test_a_path_is_read_and_a_tokenizer_extended_on_it():
    app = open_page("adapt")
    app = run(app.segmented_control[0].set_value("Path"))
    app.text_input[0].set_value(str(SAMPLE_DATA / "text" / "*.txt"))
    app = finish_job(click(app, "Read"))
    assert labelled(app.metric, "Documents").value == "10"
    app = run(labelled(app.selectbox, "The model's tokenizer").set_value("starter/loda"))
    labelled(app.text_input, "New tokens, at most").set_value("20")
    finish_job(click(app, "Extend"))
    [saved] = Workspace().tokenizers.entries()
    old_size = tl.load_tokenizer("starter/loda").vocab_size
    assert tl.load_tokenizer(saved.folder).vocab_size == old_size + 20


@pytest.mark.parametrize(("task", "button"), [("Extend it", "Extend"), ("Prune it", "Prune")])
def test_the_adapt_page_shows_before_and_after_by_group(task, button):
    app = open_page("adapt", corpus="sample/text")
    app = run(labelled(app.selectbox, "The model's tokenizer").set_value("starter/text"))
    app = run(labelled(app.segmented_control, "Task").set_value(task))
    if button == "Extend":
        labelled(app.selectbox, "Keep").set_value("sample/loda")
    else:
        labelled(app.text_input, "Vocab size").set_value("500")
    app = finish_job(click(app, button))
    [saved] = Workspace().tokenizers.entries()
    after, before = tl.load_tokenizer(saved.folder), tl.load_tokenizer("starter/text")
    assert not app.error
    assert len(app.dataframe[0].value) == 11

    app = run(labelled(app.selectbox, "Measure on").set_value("sample/loda"))
    texts = tl.read_corpus("sample/loda").texts()
    old, new = (f"{len(each.encode_batch(texts).ids):,}" for each in (before, after))
    assert app.dataframe[0].value.iloc[0, :3].tolist() == ["All", old, new]
    assert (old == new) == (button == "Extend")


def test_a_corpus_does_not_hide_the_sample_of_its_name():
    before = labelled(open_page("vocabulary").selectbox, "Documents to look in").options
    Workspace().corpora.add(before[1], tl.Corpus.from_texts(["warp"]).save)
    after = labelled(open_page("vocabulary").selectbox, "Documents to look in").options
    assert len(set(after)) == len(before) + 1


def test_a_hub_name_is_downloaded_once(monkeypatch):
    asked = []

    def download(name, *_):
        asked.append(name)
        return SAMPLE_DATA / "starter" / "loda"

    monkeypatch.setattr("tokenloom.tokenizer.hub.download_from_hub", download)
    app = open_page("vocabulary")
    for _ in range(2):
        app.text_input[0].set_value("weavers/loom")
        app = click(app, "Add the tokenizer")
    [entry] = Workspace().tokenizers.entries()
    assert asked == [entry.name] == ["weavers/loom"]
    assert labelled(app.selectbox, "Tokenizer").value == reference_to(entry)


def test_side_by_side_starts_with_another_algorithm_at_the_same_size():
    corpus = tl.read_corpus("sample/loda")
    Workspace().add_experiment(
        tl.compare(corpus, vocab_sizes=[280, 300], algorithms=["bpe", "wordpiece"])
    )
    app = open_page("compare")
    choices(app, "Compare")["details"] = "Side by side"
    app = run(app)
    first, second = (labelled(app.selectbox, label).value for label in ("First", "Second"))
    assert second == first.replace("bpe", "wordpiece")
    only_first = app.dataframe[-2].value
    assert not only_first["Token"][:1].str.startswith("\\x").any()


def test_a_table_shows_every_blank_and_control_character_by_its_sign():
    texts = [*map(chr, range(0x3001)), "\ufeff", " a\n\tb "]
    assert with_visible_blanks(pd.Series(texts)).tolist() == list(map(with_signs, texts))
    assert with_visible_blanks(pd.Series([], dtype="str")).tolist() == []
