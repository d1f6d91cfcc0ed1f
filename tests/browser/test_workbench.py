"""The whole job in the browser, and what must survive on the way."""

import csv
import shutil
import zipfile
from contextlib import contextmanager, suppress

import psutil
import pytest
import tokenizers
from browser_driver import button, download, fill, go_to, open_menu, settle, total, upload
from playwright.sync_api import expect
from recorded import HARD_STRINGS

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.workspace import Workspace

PROGRAM = "mov $1,$0\nlpb $0\nsub $0,1\nadd $1,$0\nlpe\n"


@pytest.fixture(scope="module")
def experiment():
    corpus = tl.read_corpus("sample/loda")
    return tl.compare(corpus, vocab_sizes=[300, 400], algorithms=["bpe", "triples"])


def test_upload_train_view_compare_and_export(page, tmp_path):
    folder = tmp_path / "programs"
    shutil.copytree(SAMPLE_DATA / "loda", folder, ignore=shutil.ignore_patterns("[d-z]*"))
    (folder / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    corpus = tl.read_corpus(folder)

    page.goto("/train")
    upload(page, folder, how="Upload a folder")
    expect(total(page, "Documents")).to_have_text(str(len(corpus)))
    expect(total(page, "Left out")).to_have_text("1")
    assert page.locator(".document").text_content() in corpus.texts()
    fill(page, "Vocabulary size", "300")
    button(page, "Train").click()
    trained = page.locator(".st-key-trained")
    expect(trained).to_contain_text("bpe-300 on programs is ready, with 300 entries.")

    button(trained, "Explore").click()
    page.get_by_label("Text to split").fill(PROGRAM)
    ids = tl.train(corpus, vocab_size=300).encode(PROGRAM)
    expect(page.locator(".tl-id")).to_have_text([str(id) for id in ids])

    go_to(page, "Compare")
    if button(page, "New comparison").count():
        button(page, "New comparison").click()
    fill(page, "Vocabulary sizes", "280 300")
    button(page, "Compare").click()
    expected = tl.compare(corpus, vocab_sizes=[280, 300], algorithms=["bpe", "triples"])
    expect(page.get_by_text(expected.recommendation.reason)).to_be_visible()
    table = download(page, "Table (CSV)").read_text(encoding="utf-8")
    assert [row["label"] for row in csv.DictReader(table.splitlines())] == expected.names
    report = download(page, "Report (HTML)").read_text(encoding="utf-8")
    assert expected.recommendation.name in report

    button(page.locator(".st-key-recommendation"), "Export").click()
    with zipfile.ZipFile(download(page, "Download the zip")) as archive:
        archive.extractall(tmp_path / "export")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "export" / "tokenizer.json"))
    theirs = theirs.compile() if hasattr(theirs, "compile") else theirs
    for text in (PROGRAM, *corpus.texts()):
        assert list(theirs.encode(text).ids) == expected.recommended.encode(text)


def test_the_recommendation_follows_the_planned_model(page, server, experiment):
    entry = Workspace(server.workspace).add_experiment(experiment.with_settings(name="planned"))
    page.goto(f"/compare?experiment={entry.id}")
    headline = page.locator(".st-key-recommendation")
    expect(headline).to_contain_text("No model was named")
    fill(page, "Model size", "7B")
    fill(page, "Training bytes", "2TB")
    planned = experiment.with_settings(model_size="7B", training_bytes="2TB")
    expect(headline).to_contain_text(planned.recommendation.reason)
    assert "a model of 7B parameters" in download(page, "Report (HTML)").read_text(encoding="utf-8")
    fill(page, "Model size", "7")
    expect(page.get_by_test_id("stAlert")).to_contain_text("“Model size” takes a number")
    expect(headline).to_have_count(0)
    fill(page, "Model size", "")
    expect(headline).to_contain_text("No model was named")


@pytest.mark.torch
def test_scores_appear_one_by_one_and_cancelling_keeps_them(new_page, start_server, tmp_path):
    page = new_page(base_url=start_server(tmp_path).url)
    page.goto("/compare?corpus=sample/assembly")
    fill(page, "Vocabulary sizes", "700")
    button(page, "Compare").click()
    button(page, "Score").click()
    dialog = page.get_by_role("dialog")
    for label, text in {"Seeds": "1000", "Model size": "50k", "Training tokens": "20k"}.items():
        dialog.get_by_label(label, exact=True).fill(text)
        dialog.get_by_label(label, exact=True).press("Enter")
        settle(page)
    button(dialog, "Start scoring").click()
    expect(page.locator(".st-key-recommendation")).to_contain_text("By measured loss")
    expect(page.get_by_text("Each score is the loss")).to_be_visible()
    expect(button(page, "Score")).to_be_disabled()
    button(page, "Cancel").click()
    expect(button(page, "Score")).to_be_enabled()
    (entry,) = Workspace(tmp_path).experiments.entries()
    assert tl.load_experiment(entry.folder).table.bits_per_byte.notna().tolist() == [True, True]


@contextmanager
def comparison_held_still(page, server):
    """Starts the default comparison and suspends its processes, so that it cannot finish."""
    page.goto(f"{server.url}/compare")
    button(page, "Compare").click()
    expect(page.get_by_text("Waiting for other jobs")).to_have_count(0)
    expect(button(page, "Cancel")).to_be_visible()
    held = psutil.Process(server.process.pid).children()
    assert held
    for process in held:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    try:
        # The child that compiles the kernels has a low priority.
        yield min(held, key=psutil.Process.nice)
    finally:
        for process in held:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def test_cancel_ends_the_work_and_leaves_another_tab_alone(new_page, start_server, tmp_path):
    server = start_server(tmp_path)
    page, other = new_page(), new_page()
    with comparison_held_still(page, server) as worker:
        other.goto(f"{server.url}/train?corpus=sample/loda")
        button(other, "Train").click()
        expect(other.locator(".st-key-trained")).to_be_visible()
        expect(button(page, "Cancel")).to_have_count(1)
        assert "result=" not in page.url

        button(page, "Cancel").click()
        expect(button(page, "Compare")).to_be_enabled()
        assert psutil.wait_procs([worker], timeout=90)[1] == []
    assert Workspace(tmp_path).experiments.entries() == []
    expect(other.locator(".st-key-trained")).to_be_visible()


def test_a_job_survives_a_reload_and_its_result_a_restart(page, start_server, tmp_path):
    server = start_server(tmp_path)
    with comparison_held_still(page, server):
        page.reload()
        expect(button(page, "Cancel")).to_be_visible()
        go_to(page, "Train")
        expect(button(page, "Cancel")).to_be_visible()
    button(page, "See the result").click()
    reason = page.locator(".st-key-recommendation")
    expect(reason).to_contain_text("Start from")
    before = reason.text_content()
    [saved] = Workspace(tmp_path).experiments.entries()
    assert "undertale" in set(tl.load_experiment(saved.folder).table.algorithm)

    page.goto("about:blank")
    server.stop()
    assert server.process.returncode == 0
    page.goto(f"{start_server(tmp_path).url}/compare")
    expect(reason).to_have_text(before)


def test_clicking_a_point_opens_its_tokenizer(page, server, experiment):
    entry = Workspace(server.workspace).add_experiment(experiment)
    page.goto(f"/compare?experiment={entry.id}")
    page.locator(".st-key-click-target").get_by_text("Export").click()
    settle(page)
    page.locator(".st-key-curve-0 .point").nth(1).click(force=True, position={"x": 2, "y": 4})
    expect(page).to_have_title("Export · tokenloom")
    expect(page.get_by_role("combobox", name="Tokenizer")).to_have_value(f"bpe-400 · {entry.name}")


def test_a_format_is_refused_before_the_click(page):
    page.goto("/export?tokenizer=starter/loda&format=sentencepiece")
    expect(page.get_by_test_id("stAlert")).to_contain_text("can hold this tokenizer: huggingface")
    expect(button(page, "Download the zip")).to_have_count(0)


def test_names_are_shown_exactly(page, start_server, tmp_path, experiment):
    # HTML cannot hold a NUL, and a name that is blank is refused.
    strings = [text for text in HARD_STRINGS.values() if "\0" not in text and len(text) < 300]
    name = " ".join(["-> :smile: :material/home: www.example.com a@example.com", *strings, "."])
    file_name = "$1,$0 __init__ :red[x] ![](x) <b>é.txt"
    workspace = Workspace(tmp_path)
    workspace.add_experiment(experiment.with_settings(name=name))
    workspace.add_tokenizer(experiment.recommended.with_facts(name=name))
    page.goto(f"{start_server(tmp_path).url}/train")

    listed = page.locator("strong").last
    expect(listed).to_contain_text(":smile:")
    assert listed.text_content() == name
    upload(page, {"name": file_name, "mimeType": "text/plain", "buffer": b"caf\xe9"})
    expect(page.get_by_test_id("stAlert")).to_contain_text(file_name)
    expect(page.locator(".st-key-jobs")).to_contain_text(f"Reading {file_name}")

    go_to(page, "Compare")
    button(page, "Delete").click()
    question = page.get_by_role("dialog").get_by_text("This removes")
    expect(question).to_be_visible()
    assert f"“{name}”" in question.text_content()
    button(page, "Delete for good").click()
    expect(page.get_by_text("What to compare")).to_be_visible()
    assert workspace.experiments.entries() == []


def test_clicking_a_row_shows_where_its_token_occurs(page):
    page.goto("/vocabulary?tokenizer=starter/loda")
    expect(page.get_by_text("Checks that found nothing")).to_be_visible()
    expect(page.locator("[role=gridcell]").first).to_be_attached()
    settle(page)
    table = page.locator(".dvn-scroller")
    third_row = {"x": 150, "y": 115}
    table.hover(position=third_row)
    table.click(position=third_row, delay=100)
    counts = tl.load_tokenizer("starter/loda").facts.token_counts
    third = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)[2]
    expect(page.get_by_text(f"Id {third} ·")).to_be_visible()
    expect(page.locator(".occurrences mark").first).to_be_visible()


def test_uploaded_tokenizers_become_baselines_one_after_another(page):
    page.goto("/compare?new=1")
    fill(page, "Name", "typed before")
    for domain in ("loda", "text"):
        button(page, "Add").click()
        expect(page.get_by_label("A name for those files")).to_have_value("")
        file = SAMPLE_DATA / "starter" / domain / "tokenizer.json"
        with page.expect_response("**/upload_file/**"):
            page.locator("input[type=file]").set_input_files(file)
        page.get_by_label("A name for those files").fill(f"their {domain}")
        button(page, "Add the tokenizer").click()
        expect(page.locator(".st-key-baselines")).to_contain_text(f"their {domain}")
        expect(button(page, "Add the tokenizer")).to_have_count(0)
        settle(page)
    expect(page.locator(".st-key-baselines")).to_contain_text("their loda")
    expect(page.get_by_label("Name", exact=True)).to_have_value("typed before")


def test_names_stay_text_in_plots_and_menus(page, server):
    names = ["<s>warp</s>", "mov $1,$0", "![](x) :red[x]", "a &amp; b", "%{x} **b** -> :smile:"]
    starter = tl.load_tokenizer("starter/loda").resize(300)
    experiment = tl.compare(
        tl.Corpus.from_texts(names, groups=names),
        algorithms=(),
        baselines=[starter.with_facts(name=name) for name in names],
        held_out=1,
        name=" ".join(names),
    )
    workspace = Workspace(server.workspace)
    entry = workspace.add_experiment(experiment)
    page.goto(f"/compare?experiment={entry.id}")
    expect(page.get_by_role("combobox", name="Experiment")).to_have_value(experiment.name)
    expect(page.locator(".st-key-curve-0 .legendtext")).to_have_text(names)
    page.get_by_role("tab", name="By group").click()
    for name in names:
        expect(page.locator(".ytick").get_by_text(name, exact=True)).to_be_visible()
    page.get_by_role("tab", name="Side by side").click()
    menu = page.get_by_role("combobox", name="First")
    settle(page)
    open_menu(page, menu)
    expect(page.get_by_role("option")).to_have_text(names)
    workspace.delete(entry)


def test_side_by_side_counts_the_whole_document_and_takes_it_to_explore(page, server, experiment):
    entry = Workspace(server.workspace).add_experiment(experiment)
    page.goto(f"/compare?experiment={entry.id}")
    page.get_by_role("tab", name="Side by side").click()
    expect(page.locator(".tl-panel")).to_have_count(2)
    counts = [panel.locator("dd").first.text_content() for panel in page.locator(".tl-panel").all()]
    text = "".join(page.locator(".tl-panel").first.locator(".tl-chip").all_text_contents())
    button(page, "Explore both").click()
    expect(page.get_by_label("Text to split")).to_have_value(text)
    expect(page.locator(".source")).to_contain_text(" against ".join(counts))
