"""What the pages show is true, can be read, and is not covered."""

import csv
import re

import openpyxl
import pytest
from browser_driver import box, button, download, fill, menu, pick, settle, start_download
from playwright.sync_api import expect

import tokenloom as tl
from tokenloom.workspace import reference_to

PROGRAM = "mov $1,$0\nlpb $1\nsub $1,1\nadd $0,$1\nlpe\n"
PROSE = "The weaver counts the threads of the warp, and then she begins."

CONTRAST = """(element) => {
    const canvas = document.createElement("canvas").getContext("2d");
    const paint = (colour, alpha) => {
        Object.assign(canvas, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
            .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    let opacity = 1;
    for (let at = element; at; at = at.parentElement) opacity *= getComputedStyle(at).opacity;
    const back = paint(getComputedStyle(element.closest(".stApp")).backgroundColor, 1);
    const front = paint(getComputedStyle(element).color, opacity);
    return Math.max(back / front, front / back);
}"""


@pytest.fixture
def from_the_hub(workspace, test_data):
    return lambda name: reference_to(workspace.add_tokenizer(tl.load_tokenizer(name)))


def editor(page):
    return page.locator(".viewer textarea")


def enter(page, text):
    editor(page).fill(text)
    expect(page.locator(".viewer")).to_have_attribute("aria-busy", "false")


def choose_example(page, title):
    page.get_by_role("button", name="Examples").click()
    page.get_by_role("menuitem", name=title).click()
    expect(page.locator(".source")).to_have_text(title)


# Explore


def test_the_url_and_a_copied_link_hold_a_short_text(tab, new_page):
    tab.goto("/")
    tab.get_by_role("radio", name="LODA").click()
    expect(tab.locator(".source")).to_have_text("Fibonacci numbers")
    text = PROGRAM + "; 50% & more + é #1\n"
    editor(tab).fill(text)
    tab.locator(".link").click()
    expect(tab.locator(".link")).to_have_text("Copied")
    expect(tab).to_have_url(re.compile("text=mov"))
    for link in (tab.url, tab.evaluate("navigator.clipboard.readText()")):
        (other := new_page()).goto(link)
        expect(editor(other)).to_have_value(text)
        expect(other.locator(".tl-title")).to_have_text("starter/loda")


def test_a_long_text_outlasts_a_reload_and_a_link_says_that_it_lacks_it(tab, new_page):
    tab.goto("/?tokenizer=starter/loda")
    enter(tab, PROGRAM * 200)
    tab.locator(".link").click()
    expect(tab.locator(".link")).to_have_text("Copied, without the text")
    expect(tab).to_have_url(re.compile("long=true"))
    tab.reload()
    expect(editor(tab)).to_have_value(PROGRAM * 200)
    (other := new_page()).goto(tab.url)
    expect(other.locator(".source")).to_have_text("The text was too long for a link.")
    expect(editor(other)).to_have_value("")


def test_typed_text_comes_back_after_an_example(tab):
    tab.goto("/")
    enter(tab, "xor eax, eax")
    for title in ("AArch64", "x86-64"):
        choose_example(tab, title)
    button(tab, "Back to your text").click()
    expect(editor(tab)).to_have_value("xor eax, eax")
    expect(button(tab, "Back to your text")).to_have_count(0)


def test_the_ids_tab_follows_the_text(tab):
    tab.goto("/?tokenizer=starter/text")
    for text in ("warp", "and weft"):
        enter(tab, text)
        tab.locator("[data-tab=ids]").click()
        ids = tl.load_tokenizer("starter/text").encode(text)
        expect(editor(tab)).to_have_value(", ".join(map(str, ids)))
        enter(tab, "300 301")
        tab.locator("[data-tab=text]").click()


@pytest.mark.parametrize("domain", ["loda", "text"])
def test_samples_are_numbered_in_order_and_the_bad_one_is_named(tab, domain):
    tokenizer = tl.load_tokenizer(f"starter/{domain}")
    samples = [tokenizer.encode(f"add ${number},7\n") for number in range(3)]
    samples[1].append(-100)
    tab.goto(f"/?tokenizer=starter/{domain}")
    tab.locator("[data-tab=ids]").click()
    enter(tab, str(samples))
    expect(tab.locator(".tl-decoded")).to_have_text([f"add ${n},7" for n in range(3)])
    expect(tab.locator(".tl-text .tl-note")).to_contain_text([f"Sample {n}." for n in (1, 2, 3)])
    expect(tab.locator(".tl-warning")).to_have_text(re.compile("Sample 2.* the id -100"))


def test_prose_on_the_first_screen_brings_an_offer_to_switch(tab, from_the_hub):
    from_the_hub("openai-community/gpt2")
    tab.goto("/")
    pick(tab, "Tokenizers", "openai-community/gpt2")
    expect(tab.locator(".other-domain")).to_be_hidden()
    enter(tab, PROSE)
    tab.get_by_role("button", name="This looks like Text").click()
    expect(tab.locator(".tl-title")).to_have_text(["starter/text", "openai-community/gpt2"])
    assert "".join(tab.locator(".column").last.locator(".tl-chip").all_text_contents()) == PROSE


def test_signs_that_bert_drops_are_marked_as_lost(tab, from_the_hub):
    tab.goto(f"/?tokenizer={from_the_hub('google-bert/bert-base-uncased')}")
    enter(tab, "मैं घर में हूँ")
    expect(tab.locator(".tl-warning")).to_contain_text("6 lost characters. These ids decode to a")
    badges = [chip.get_attribute("data-badge") for chip in tab.locator(".tl-dropping").all()]
    assert re.findall("◌(.)", "".join(badges)) == list("ैंेंूँ")
    expect(tab.get_by_text("The counts leave out [CLS] and [SEP]")).to_be_visible()


def test_a_chat_follows_its_messages_and_its_template_as_they_are_typed(tab, workspace, new_page):
    tokenizer = tl.train(tl.read_corpus("sample/text"), vocab_size=500, chat="chatml")
    tab.goto(f"/?tokenizer={reference_to(workspace.add_tokenizer(tokenizer))}")
    tab.locator("[data-tab=chat]").click()
    enter(tab, "user: hi<|im_end|>\nassistant: Two\nlines")
    messages = [
        {"role": "user", "content": "hi<|im_end|>"},
        {"role": "assistant", "content": "Two\nlines"},
    ]
    ids, _ = tokenizer.encode_chat(messages)
    expect(tab.locator(".tl-id")).to_have_text(list(map(str, ids)))
    assert "".join(tab.locator(".tl-chip.tl-trained").all_text_contents()) == "Two\nlines<|im_end|>"
    expect(tab).to_have_url(re.compile("chat=user"))
    (other := new_page()).goto(tab.url)
    expect(other.locator(".tl-id")).to_have_text(list(map(str, ids)))

    tab.locator("[data-tab=template]").click()
    expect(editor(tab)).to_have_value(tokenizer.chat_template)
    enter(tab, "{% for m in messages %}[{{ m.content }}]{% endfor %}")
    expect(tab.locator(".tl-text")).to_have_text("[hi<|im_end|>][Twolines]".replace("ol", "o\nl"))
    enter(tab, "{% for")
    expect(tab.locator(".tl-warning")).to_contain_text("template")


def test_every_arrow_key_moves_the_slider(tab):
    tab.goto("/?tokenizer=starter/loda&size=259")
    size = tab.get_by_label("Exact vocabulary size")
    expect(size).to_have_value("259")
    for key, expected in zip(["Right"] * 3 + ["Left"] * 2, [260, 261, 262, 261, 260], strict=True):
        tab.get_by_role("slider").press(f"Arrow{key}")
        expect(size).to_have_value(str(expected))
    expect(tab.locator(".tl-kind")).to_have_text("260 entries")


def test_a_preparation_can_be_chosen_and_a_label_lights_its_jumps(tab):
    tab.goto("/?example=An objdump listing")
    pick(tab, "Preparation", "mask-addresses+labels")
    expect(tab.locator(".tl-text")).to_contain_text("ADDR")
    tab.reload()
    tab.locator(".tl-line", has_text="L0 :").locator("[data-label]").first.hover()
    lit = tab.locator(".tl-line", has=tab.locator(".tl-jump"))
    expect(lit).to_have_text(["jmp L0", "L0 :"])


def test_adding_an_opennn_folder_says_that_its_ids_are_one_higher(tab, tmp_path):
    trained = tl.train(tl.read_corpus("sample/text"), vocab_size=300, boundaries="gpt2")
    export = trained.export(tmp_path / "theirs", format="opennn")
    (export.folder / "tokenloom.json").unlink()
    tab.goto("/vocabulary")
    button(tab, "Add").click()
    tab.get_by_label("A name on the Hugging Face Hub").fill(str(export.folder))
    button(tab, "Add the tokenizer").click()
    expect(tab.get_by_text("one higher than in its files")).to_be_visible()
    expect(menu(tab, "Tokenizer")).to_have_value("theirs")


# Vocabulary


def test_sorting_and_searching_cover_the_whole_vocabulary(tab, from_the_hub):
    tab.goto(f"/vocabulary?tokenizer={from_the_hub('openai-community/gpt2')}")
    expect(tab.get_by_text("Checks that found nothing")).to_be_visible()
    table, first_id = tab.locator(".dvn-scroller"), tab.locator("[role=gridcell]").first
    for expected in ("0", "50256"):
        table.hover(position={"x": 15, "y": 18})
        table.click(position={"x": 15, "y": 18}, delay=100)
        expect(first_id).to_have_text(expected)

    box(tab, "Search").fill("␣the")
    rows = list(csv.DictReader(download(tab, "CSV").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["id"], rows[0]["text"]) == ("262", " the")
    assert all(" the" in row["text"].lower() for row in rows)
    expect(tab.get_by_text(f"{len(rows)} tokens.")).to_be_visible()

    fill(tab, "Search", "007")
    with download(tab, "Excel").open("rb") as file:
        cell = openpyxl.load_workbook(file).active["B2"]
    assert (cell.value, cell.data_type) == ("007", "s")


# Compare, Train and Export


def test_a_plot_of_one_size_has_its_tick_and_its_line_at_the_point(tab, workspace):
    workspace.add_experiment(tl.compare(tl.read_corpus("sample/loda"), vocab_sizes=[300]))
    tab.goto("/compare")
    plot = tab.locator(".st-key-curve-1")
    expect(plot.locator(".xtick")).to_have_text(["300"])
    point, line = (
        plot.locator(part).first.bounding_box() for part in (".point", ".shapelayer path")
    )
    assert point["x"] < line["x"] < point["x"] + point["width"]


def test_the_preview_reaches_every_binary(tab):
    corpus = tl.read_corpus("sample/assembly").to_pandas()
    last = max(corpus["group"])
    tab.goto("/train")
    pick(tab, "Group", last)
    assert tab.locator(".document").text_content() in set(corpus["text"][corpus["group"] == last])


def test_an_export_keeps_its_name_and_its_card_words_its_figures(tab, workspace):
    measured = tl.compare(tl.read_corpus("sample/loda"), vocab_sizes=[300]).recommended
    entry = workspace.add_tokenizer(measured.with_facts(name="αργαλειός 織機"))
    tab.goto(f"/export?tokenizer={reference_to(entry)}")
    name = start_download(tab, "Download the zip").suggested_filename
    assert name == "αργαλειός-織機-huggingface.zip"
    card = tab.locator(".st-key-card")
    expect(card).to_contain_text("documents that decode to exactly themselves: 100.0%")
    assert [
        name for name in measured.facts.metrics if "_" in name and name in card.inner_text()
    ] == []


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_refused_format_can_be_read(new_page, theme):
    (page := new_page(color_scheme=theme)).goto("/export?tokenizer=starter/loda")
    expect(button(page, "Download the zip")).to_be_visible()
    assert page.get_by_text("Not for this tokenizer").first.evaluate(CONTRAST) >= 4.5


def test_neither_a_job_nor_a_toolbar_covers_a_button(tab, workspace):
    workspace.add_experiment(tl.compare(tl.read_corpus("sample/loda"), vocab_sizes=[300, 400]))
    tab.set_viewport_size({"width": 800, "height": 700})
    tab.goto("/train?corpus=sample/loda")
    fill(tab, "Vocabulary size", "5")
    button(tab, "Train").click()
    expect(button(tab, "Dismiss")).to_be_visible()
    for page in ("train", "compare", "vocabulary"):
        tab.goto(f"/{page}")
        expect(button(tab, "Dismiss")).to_be_visible()
        settle(tab)
        for table in tab.get_by_test_id("stDataFrame").all():
            table.hover()
            expect(table.get_by_test_id("stElementToolbar")).to_be_hidden()
        for each in tab.get_by_test_id("stButton").locator("button:visible:enabled").all():
            each.click(trial=True, timeout=10_000)
    button(tab, "Dismiss").click()


@pytest.mark.parametrize("count", [1, 2, 4])
def test_no_chip_is_clipped_in_a_narrow_window(tab, workspace, count):
    saved = reference_to(workspace.add_tokenizer(tl.load_tokenizer("starter/text")))
    references = ["starter/assembly", "starter/text", "starter/loda", saved][:count]
    tab.set_viewport_size({"width": 800, "height": 900})
    tab.goto("/?" + "&".join(f"tokenizer={each}" for each in references))
    expect(tab.locator(".tl-panel")).to_have_count(count)
    overflowing = """boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1)
        .map(box => box.outerHTML.slice(0, 200))"""
    boxes = ".column, .tl-text, .tl-facts, [data-testid=stMultiSelect] *:not(input)"
    assert tab.locator(boxes).evaluate_all(overflowing) == []
