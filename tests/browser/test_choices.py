"""A button acts on the values in sight, and nothing but the user changes what was chosen."""

import csv
import re
import zipfile

import polars as pl
import psutil
import pytest
from browser_driver import (
    alert,
    box,
    button,
    choose_files,
    delete,
    download,
    fill,
    go_to,
    menu,
    pick,
    rename,
    settle,
    total,
    upload,
)
from playwright.sync_api import expect
from recorded import DATA, THIRTY_DOCUMENTS

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.workspace import reference_to
from tokenloom.workspace.plans import Plan, Source, run_plan

TWO_COLUMNS = DATA / "cases/files/two-text-columns.csv"


def save_corpus(workspace, name, texts=THIRTY_DOCUMENTS):
    return workspace.corpora.add(name, tl.Corpus.from_texts(texts).save)


def save_experiment(workspace, source=None, name="first", **options):
    options = {"algorithms": ["bpe"], "vocab_sizes": [300, 400]} | options
    return run_plan(Plan("compare", name, source or Source(["sample/loda"]), options), workspace)


def made_by(page, label, store):
    """Clicks the button, and gives the plan that was recorded with its result."""
    before = {entry.id for entry in store.entries()}
    button(page, label).click()
    for _ in range(900):
        if new := [entry for entry in store.entries() if entry.id not in before]:
            expect(button(page, "Cancel")).to_have_count(0)
            settle(page)
            return Plan.from_dict(new[0].origin)
        page.wait_for_timeout(100)
    raise AssertionError(page.get_by_test_id("stAlert").all_text_contents())


# What a button acts on


def test_a_new_upload_takes_the_place_of_a_saved_corpus_of_its_name(tab, workspace):
    old = run_plan(
        Plan("read", TWO_COLUMNS.name, Source([str(TWO_COLUMNS)], {"column": "left"})), workspace
    )
    tab.goto(f"/train?corpus={old.id}")
    fill(tab, "Vocabulary size", "333")
    choose_files(tab, TWO_COLUMNS)
    pick(tab, "Column", "right")
    button(tab, "Read").click()
    expect(menu(tab, "Corpus")).to_have_value(f"{old.name} (2)")
    plan = made_by(tab, "Train", workspace.tokenizers)
    assert plan.corpus.saved != old.id
    assert (plan.corpus.options, plan.options["vocab_size"]) == ({"column": "right"}, 333)


def test_a_column_is_picked_from_the_first_rows_even_after_a_reload(tab, workspace):
    tab.goto("/train")
    upload(tab, TWO_COLUMNS)
    expect(alert(tab, TWO_COLUMNS.name)).to_contain_text("“Column”")
    expect(alert(tab, "uploads")).to_have_count(0)
    tab.reload()
    expect(tab.get_by_text(f"The first rows of {TWO_COLUMNS.name}")).to_be_visible()
    expect(tab.locator("[role=gridcell]:text-is('right')")).to_be_attached()
    pick(tab, "Column", "right")
    button(tab, "Read").click()
    expect(total(tab, "Documents")).to_have_text("30")
    expect(tab.get_by_test_id("stAlert")).to_have_count(0)
    assert len(workspace.uploads.entries()) == 1


def test_a_renamed_tokenizer_is_still_the_one_that_is_extended(tab, workspace):
    mine = workspace.add_tokenizer(tl.load_tokenizer("starter/loda").with_facts(name="mine"))
    tab.goto("/adapt?corpus=sample/text")
    expect(menu(tab, "The model's tokenizer")).to_have_value("")
    pick(tab, "The model's tokenizer", "mine")
    go_to(tab, "Train")
    rename(tab, tab.locator(".st-key-rows"), "renamed")
    expect(tab.get_by_role("dialog")).to_have_count(0)
    go_to(tab, "Adapt")
    expect(menu(tab, "The model's tokenizer")).to_have_value("renamed")
    # Another tab renames it again, and gives its name to another.
    workspace.rename(mine, "again")
    workspace.add_tokenizer(tl.load_tokenizer("starter/text").with_facts(name="renamed"))
    box(tab, "New tokens, at most").fill("20")
    plan = made_by(tab, "Extend", workspace.tokenizers)
    assert (plan.tokenizer, plan.options) == (str(mine.folder), {"new_tokens": 20})
    expect(tab.get_by_text("Before and after")).to_be_visible()


def test_training_added_to_a_repeat_of_baselines_holds_out_a_tenth(tab, workspace):
    save_experiment(workspace, algorithms=[], baselines=["starter/loda"], held_out=1.0)
    tab.goto("/compare")
    button(tab, "Repeat").click()
    pick(tab, "Algorithms", "bpe")
    fill(tab, "Vocabulary sizes", "300")
    made_by(tab, "Compare", workspace.experiments)
    assert tl.load_experiment(workspace.experiments.entries()[0].folder).options["held_out"] == 0.1


def test_a_repeat_shows_its_rarer_options_and_outlasts_a_reload(tab, workspace):
    save_experiment(workspace, held_out=0.25, boundaries=["gpt2", r"\S+|\s+"], model_size="7B")
    tab.goto("/compare")
    button(tab, "Repeat").click()
    expect(box(tab, "Held out, in percent")).to_be_visible()
    tab.reload()
    expect(box(tab, "Held out, in percent")).to_have_value("25")
    plan = made_by(tab, "Compare", workspace.experiments)
    assert plan.corpus.paths == ["sample/loda"]
    assert plan.options == Plan.from_dict(workspace.experiments.entries()[1].origin).options


def test_a_repeat_whose_corpus_is_gone_says_so(tab, workspace):
    gone, _ = save_corpus(workspace, "gone"), save_corpus(workspace, "unrelated")
    save_experiment(workspace, Source.of(gone))
    workspace.delete(gone)
    tab.goto("/compare")
    button(tab, "Repeat").click()
    expect(alert(tab, "It may have been deleted")).to_contain_text(gone.id)
    expect(button(tab, "Compare")).to_have_count(0)


def test_several_preparations_are_compared_in_one_go(tab, workspace):
    tab.goto("/compare?corpus=sample/assembly")
    for name in ("plain", "mask-addresses+labels"):
        pick(tab, "Preparations", name)
    fill(tab, "Vocabulary sizes", "600")
    button(tab, "Compare").click()
    expect(tab.get_by_text("Loss and bytes per token do not")).to_be_visible()
    expect(tab.locator(".st-key-prepared-fits_context .legendtext").last).to_contain_text("labels")
    saved = [tl.load_experiment(entry.folder) for entry in workspace.experiments.entries()]
    assert [each.held_out.preparation.labels for each in saved] == [True, False]


def test_a_mix_is_built_trained_on_and_written_as_a_dataset(tab, workspace):
    run_plan(Plan("read", "chat", Source([str(SAMPLE_DATA / "conversations.jsonl")])), workspace)
    tab.goto("/train?source=Mix")
    for name in ("chat", "Text sample"):
        pick(tab, "Corpora", name)
    fill(tab, "Percent of chat", "25")
    expect(tab.locator("[role=gridcell]").nth(4)).to_have_text(re.compile(r"2\d\.\d%"))
    button(tab, "Save the mix").click()
    expect(menu(tab, "Corpus")).to_have_value("chat + Text sample")
    tab.get_by_text("More options").click()
    pick(tab, "Digits", "Up to 1")
    pick(tab, "Chat", "chatml")
    plan = made_by(tab, "Train", workspace.tokenizers)
    assert (plan.options["digits"], plan.options["chat"]) == (1, "chatml")

    button(tab.locator(".st-key-trained"), "Export").click()
    tab.get_by_role("tab", name="Dataset").click()
    pick(tab, "Corpus", "chat + Text sample")
    box(tab, "Validation, in percent").fill("20")
    button(tab, "Write the dataset").click()
    with zipfile.ZipFile(download(tab, "Download")) as archive:
        parts = [name for name in archive.namelist() if name.endswith(".parquet")]
        tables = [pl.read_parquet(archive.read(name)) for name in parts]
    assert any("validation" in name for name in parts)
    assert -100 in pl.concat(tables)["labels"].explode()


def test_a_download_has_the_value_that_was_typed_and_not_entered(tab, workspace):
    entry = save_experiment(workspace)
    tab.goto("/compare")
    box(tab, "Context length").fill("77")
    rows = list(csv.DictReader(download(tab, "Table (CSV)").read_text("utf-8-sig").splitlines()))
    assert {row["context_length"] for row in rows} == {"77"}
    recommended = tl.load_experiment(entry.folder).recommendation.name
    assert [row["name"] for row in rows if row["recommended"] == "True"] == [recommended]
    box(tab, "Context length").fill("4,321")
    assert "4,321" in download(tab, "Report (HTML)").read_text("utf-8")

    tab.goto("/export?tokenizer=starter/loda")
    box(tab, "Cut down to").fill("321")
    with zipfile.ZipFile(download(tab, "Download the zip")) as archive:
        assert '"vocab_size": 321' in archive.read("tokenloom.json").decode()


def test_a_number_out_of_range_is_refused_with_the_range(tab, workspace):
    tab.goto("/train?corpus=sample/loda")
    box(tab, "Vocabulary size").fill("3000000")
    button(tab, "Train").click()
    expect(alert(tab, "“Vocabulary size”")).to_contain_text("from 1 to 2,000,000")
    box(tab, "Vocabulary size").fill("1,280")
    assert made_by(tab, "Train", workspace.tokenizers).options["vocab_size"] == 1280
    assert len(workspace.tokenizers.entries()) == 1

    tab.goto("/export?tokenizer=starter/loda")
    box(tab, "Cut down to").fill("12")
    button(tab, "Download the zip").click()
    expect(alert(tab, "“Cut down to”")).to_contain_text("from 259 to 4,096")
    expect(button(tab, "Download the zip")).to_have_count(0)

    tab.goto("/compare?corpus=sample/loda")
    fill(tab, "Vocabulary sizes", "128,000")
    expect(alert(tab, "could be one size or two")).to_be_visible()


def test_a_large_corpus_is_used_whole_or_the_result_says_sample(tab, workspace):
    large = save_corpus(
        workspace, "large", [f"{n} " + "warp and weft\n" * 7200 for n in range(2000)]
    )
    tab.goto(f"/train?corpus={large.id}")
    fill(tab, "Name", " ")
    plan = made_by(tab, "Train", workspace.tokenizers)
    assert (plan.name, plan.sample) == ("bpe-4096 on large", None)
    tab.get_by_text("Try a sample of the").click()
    fill(tab, "Megabytes", "2")
    fill(tab, "Name", "quick")
    made_by(tab, "Train", workspace.tokenizers)
    trained = tab.locator(".st-key-trained")
    expect(trained).to_contain_text("quick (2 MB sample) is ready")
    button(trained, "Export").click()
    expect(tab.locator(".st-key-card")).to_contain_text("made from a sample of its corpus")


def test_no_other_name_changes_by_a_rename_or_a_delete(tab, workspace):
    first, second = save_corpus(workspace, "X"), save_corpus(workspace, "X")
    tab.goto(f"/train?corpus={second.id}")
    for name, refusal in {"X": "Another corpus is called", " ": "needs a name"}.items():
        rename(tab, tab, name)
        expect(alert(tab, refusal)).to_be_visible()
        tab.keyboard.press("Escape")
        expect(tab.get_by_role("dialog")).to_have_count(0)
    pick(tab, "Corpus", first.name)
    delete(tab, tab)
    expect(button(tab, "Train")).to_have_count(0)
    assert [entry.name for entry in workspace.corpora.entries()] == ["X (2)"]


# What is remembered


def test_a_reload_and_other_pages_leave_the_choices_alone(tab, workspace):
    save_corpus(workspace, "saved")
    save_experiment(workspace)
    tab.goto("/train")
    button(tab, "Saved").click()
    pick(tab, "Boundaries", "gpt2")
    pick(tab, "Algorithm", "wordpiece")
    box(tab, "Name").fill("never entered")
    go_to(tab, "Vocabulary")
    pick(tab, "Tokenizer", "starter/loda")
    fill(tab, "Search", "lpb")
    for title in ("Compare", "Train"):
        go_to(tab, title)
    tab.reload()
    expect(menu(tab, "Corpus")).to_have_value("saved")
    expect(menu(tab, "Algorithm")).to_have_value("wordpiece")
    expect(menu(tab, "Boundaries")).to_have_value("gpt2")
    expect(box(tab, "Name")).to_have_value("never entered")
    go_to(tab, "Vocabulary")
    tab.reload()
    expect(menu(tab, "Tokenizer")).to_have_value("starter/loda")
    expect(box(tab, "Search")).to_have_value("lpb")


def test_back_from_export_finds_the_experiment_as_it_was_left(tab, workspace):
    lines = [
        (line, file.stem, number)
        for file in (SAMPLE_DATA / "text" / f"{name}.txt" for name in ("english", "hindi"))
        for number, line in enumerate(file.read_text("utf-8").splitlines())
    ]
    texts, groups, names = zip(*lines, strict=True)
    parallel = tl.Corpus.from_texts(texts, groups=groups, names=names)
    workspace.add_experiment(tl.compare(parallel, vocab_sizes=[300, 400], name="older"))
    save_experiment(workspace, Source(["sample/text"]), name="newer")
    tab.goto("/compare")
    pick(tab, "Experiment", "older")
    fill(tab, "Context length", "99")
    expect(menu(tab, "Metric").nth(1)).to_have_value(re.compile("99"))
    pick(tab, "Reference group", "hindi")
    tab.get_by_role("tab", name="Overlay").click()
    pick(tab, "Other experiments", "newer")
    button(tab.locator(".st-key-recommendation"), "Export").click()
    expect(button(tab, "Download the zip")).to_be_visible()
    for step in (tab.go_back, tab.reload):
        step()
        expect(menu(tab, "Experiment")).to_have_value("older")
        expect(box(tab, "Context length")).to_have_value("99")
        expect(menu(tab, "Reference group")).to_have_value("hindi")
        expect(tab.locator(".st-key-details")).to_contain_text("newer")


def test_a_finished_job_waits_if_the_user_has_gone_on(tab, workspace, own_server):
    save_experiment(workspace)
    tab.goto("/compare?new=1&corpus=sample/loda")
    button(tab, "Compare").click()
    expect(button(tab, "Cancel")).to_be_visible()
    held = psutil.Process(own_server.process.pid).children()
    for process in held:
        process.suspend()
    button(tab, "Back to the results").click()
    button(tab, "Rename").click()
    box(tab, "New name").fill("half typed")
    for process in held:
        process.resume()
    expect(tab.get_by_text("See the result")).to_be_attached()
    settle(tab)
    expect(box(tab, "New name")).to_have_value("half typed")
    tab.keyboard.press("Escape")
    expect(menu(tab, "Experiment")).to_have_value("first")
    button(tab, "See the result").click()
    expect(menu(tab, "Experiment")).to_have_value("LODA sample")


@pytest.mark.parametrize("fate", ["fails", "is cut off"])
def test_a_job_that_no_tab_watched_leaves_word(new_page, start_server, tmp_path, fate):
    server = start_server(tmp_path)
    page, idle = new_page(), new_page()
    idle.goto(f"{server.url}/vocabulary")
    expect(idle.get_by_text("Checks that found nothing")).to_be_visible()
    page.goto(f"{server.url}/compare?corpus=sample/text")
    pick(page, "Algorithms", "unigram")
    fill(page, "Vocabulary sizes", "5" if fate == "fails" else " ".join(map(str, range(600, 999))))
    button(page, "Compare").click()
    expect(page.locator(".st-key-jobs")).to_contain_text("Comparing")
    page.goto("about:blank")
    expect(idle.locator(".st-key-jobs")).to_contain_text("failed" if fate == "fails" else "Cancel")
    idle.goto("about:blank")
    server.stop()
    page.goto(f"{start_server(tmp_path).url}/train")
    expect(alert(page, "too small" if fate == "fails" else "The app was stopped")).to_be_visible()
    button(page, "Dismiss").click()
    expect(page.get_by_test_id("stAlert")).to_have_count(0)
    assert list((tmp_path / "jobs").glob("*.json")) == []


def test_a_link_to_something_that_is_gone_opens_nothing_else(tab, workspace):
    entry = workspace.add_tokenizer(tl.load_tokenizer("starter/loda"))
    workspace.delete(entry)
    tab.goto(f"/export?tokenizer={reference_to(entry)}")
    expect(alert(tab, "It may have been deleted")).to_be_visible()
    expect(button(tab, "Download the zip")).to_have_count(0)
