"""Explore, as a person uses it."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from recorded import HARD_STRINGS, THIRTY_DOCUMENTS

import tokenloom as tl
from tokenloom.tokenizer.split import PAGE_CHARACTERS
from tokenloom.workspace import Workspace, reference_to

ASSEMBLY, LODA, TEXT = (f"starter/{domain}" for domain in ("assembly", "loda", "text"))
PROGRAM = "mov $1,$0\nlpb $1\nsub $1,1\nadd $0,$1\nlpe\n"


def open_explore(page, *references, more=""):
    page.goto("/?" + "&".join(f"tokenizer={reference}" for reference in references) + more)
    expect(page.locator(".tl-panel")).to_have_count(len(references) or 1)
    return page


def settle(page):
    expect(page.locator(".viewer")).to_have_attribute("aria-busy", "false")


def enter(page, text):
    page.locator(".viewer textarea").fill(text)
    settle(page)


def expect_ids(scope, ids):
    expect(scope.locator(".tl-id")).to_have_text(list(map(str, ids)))


def drawn_text(scope):
    return "".join(scope.locator(".tl-chip").all_text_contents())


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def pick_from(page, menu, item):
    page.get_by_role("button", name=menu).click()
    page.get_by_role("menuitem", name=item).click()


def query(page):
    return parse_qs(urlsplit(page.url).query)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_opens_on_the_tokens_of_an_example(new_page, theme):
    page = open_explore(new_page(color_scheme=theme))
    example = page.get_by_label("Text to split").input_value()
    split = tl.load_tokenizer(ASSEMBLY).split(example)
    expect_ids(page, split.ids)
    figures = page.locator(".tl-facts dd").all_text_contents()
    assert figures[:3] == [str(count) for count in split.counts[:3]]
    assert split.counts.units > 5


def test_tokens_follow_typing_and_the_caret_stays(page):
    open_explore(page, TEXT)
    enter(page, "warp weft")
    editor = page.get_by_label("Text to split")
    for _ in " weft":
        editor.press("ArrowLeft")
    page.keyboard.type(" and then the", delay=25)
    expect_ids(page, tl.load_tokenizer(TEXT).encode("warp and then the weft"))
    page.keyboard.type(" blue")
    expect_ids(page, tl.load_tokenizer(TEXT).encode("warp and then the blue weft"))
    expect(editor).to_be_focused()


def test_the_slider_splits_again_while_it_is_held(page):
    open_explore(page, LODA)
    enter(page, PROGRAM)
    box = page.get_by_role("slider").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 7, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 15, box["y"] + 8, steps=20)
    settle(page)
    size = int(page.get_by_label("Exact vocabulary size").input_value())
    whole = tl.load_tokenizer(LODA)
    assert whole.resize(size).encode(PROGRAM) != whole.encode(PROGRAM)
    expect_ids(page, whole.resize(size).encode(PROGRAM))
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"size={size}"))


def test_merges_can_be_stepped_through(page):
    open_explore(page, LODA)
    enter(page, PROGRAM)
    whole = tl.load_tokenizer(LODA)
    steps = whole.split(PROGRAM).steps
    for name, taken in [("Undo a merge", -1), ("Undo a merge", -2), ("Next merge", -1)]:
        button(page, name).click()
        step = steps[taken - 1]
        expect_ids(page, whole.resize(step.vocab_size).encode(PROGRAM))
        expect(page.locator(".details .tl-title")).to_have_text(f"Token {step.id}")
        expect(page.locator("output")).to_have_text(f"merge {len(steps) + taken} of {len(steps)}")


def test_hovering_lights_the_id_and_the_same_text_elsewhere(page):
    open_explore(page, LODA, TEXT)
    enter(page, "mov $1,$0\n")
    ours, other = page.locator(".column").all()
    [token] = tl.load_tokenizer(LODA).encode("mov $1,$0\n")
    enter(page, PROGRAM)
    ours.locator(".tl-chip").first.hover()
    expect(ours.locator(".tl-id.tl-lit")).to_have_text([str(token)])
    assert "".join(other.locator(".tl-chip.tl-lit").all_text_contents()) == "mov $1,$0\n"
    other.locator(".tl-id").first.hover()
    expect(ours.locator(".tl-chip.tl-lit")).to_have_text(["mov $1,$0"])


def test_the_keyboard_reaches_a_tokens_details(page):
    open_explore(page, LODA)
    enter(page, PROGRAM)
    tokenizer = tl.load_tokenizer(LODA)
    token = tokenizer.tokens[tokenizer.encode(PROGRAM)[1]]
    page.locator(".tl-text").focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    count = f"{tokenizer.facts.token_counts[token.id]:,}"
    expect(page.locator(".details dd")).to_have_text([token.bytes.hex(" "), token.stored, count])
    expect(page.locator(".tl-chip").nth(1)).to_be_focused()
    page.locator(".details [data-token]").nth(1).click()
    left, _ = tokenizer.merges[token.id]
    expect(page.locator(".details .tl-title")).to_have_text(f"Token {left}")


def test_the_url_restores_tokenizers_sizes_and_options(new_page):
    page = open_explore(new_page(), TEXT, ASSEMBLY)
    page.get_by_role("radio", name="Text").click()
    pick_from(page, "Examples", "Hard characters")
    expect(page.locator(".source")).to_have_text("Hard characters")
    size = page.get_by_label("Exact vocabulary size").first
    size.fill("700")
    size.press("Enter")
    expect(page.locator(".tl-kind").first).to_have_text("700 entries")
    page.get_by_role("radio", name="rarity").click()
    page.get_by_text("Show whitespace").click()
    page.get_by_text("Control tokens as plain text").click()
    expect(page.get_by_text("Control tokens are read as plain text.").first).to_be_visible()

    other = new_page()
    other.goto(page.url)
    text = page.get_by_label("Text to split").input_value()
    first = other.locator(".column").first
    expect_ids(first, tl.load_tokenizer(TEXT).resize(700).encode(text, plain=True))
    expect(other.locator(".tl-title")).to_have_text([TEXT, ASSEMBLY])
    expect(first.locator(".tl-legend")).to_contain_text("under 100")
    expect(other.locator(".tl-space").first).to_be_visible()


def test_a_link_gives_each_tokenizer_its_size_or_the_nearest(page):
    open_explore(page, ASSEMBLY, LODA, TEXT, more="&size=full&size=3&size=600&domain=x&colour=y")
    sizes = [f"{tl.load_tokenizer(ASSEMBLY).vocab_size:,}", "259", "600"]
    expect(page.locator(".tl-panel .tl-kind")).to_have_text([f"{size} entries" for size in sizes])


def test_a_path_in_the_url_is_not_opened(page, tmp_path):
    tl.load_tokenizer(LODA).save(tmp_path / "private")
    page.goto(f"/?tokenizer={tmp_path / 'private'}")
    expect(page.get_by_text("The workspace has no").first).to_be_visible()
    expect(page.get_by_text("Choose a tokenizer in the menu above")).to_be_visible()


def test_the_domain_brings_its_starter_and_example_but_keeps_typed_text(page):
    open_explore(page)
    page.get_by_role("radio", name="LODA").click()
    expect(page.locator(".tl-title")).to_have_text(LODA)
    expect(page.locator(".source")).to_have_text("Fibonacci numbers")
    enter(page, "mine")
    page.get_by_role("radio", name="Text").click()
    expect(page.locator(".tl-title")).to_have_text(TEXT)
    page.get_by_role("link", name="Train").click()
    expect(page.locator(".viewer")).to_have_count(0)
    page.get_by_role("link", name="Explore").click()
    expect(page.get_by_label("Text to split")).to_have_value("mine")
    enter(page, "mine too")
    expect_ids(page, tl.load_tokenizer(TEXT).encode("mine too"))


def test_documents_of_the_corpus_can_be_shown(page):
    open_explore(page, LODA)
    programs = tl.read_corpus("sample/loda").texts()
    for item, source in [("random", "from the"), ("worst", "number 1 "), ("worst", "number 2 ")]:
        pick_from(page, "Examples", item)
        expect(page.locator(".source")).to_contain_text(source)
        assert drawn_text(page) in programs


def test_ids_are_copied_and_decoded(new_page):
    page = open_explore(new_page(permissions=["clipboard-read"]), LODA)
    enter(page, PROGRAM)
    button(page, "Copy ids").click()
    ids = tl.load_tokenizer(LODA).encode(PROGRAM)
    assert page.evaluate("navigator.clipboard.readText()") == str(ids)

    button(page, "Ids").click()
    enter(page, f"tensor({ids})")
    decoded = page.locator(".tl-decoded").text_content()
    assert decoded.strip() == "mov $1,$0\nlpb $1\n  sub $1,1\n  add $0,$1\nlpe"
    for typed, reason in [(ids[:-1], "lpe"), ("5 x", '"x" is not an id'), (10**9, "does not have")]:
        enter(page, str(typed))
        expect(page.locator(".tl-warning")).to_contain_text(reason)
    enter(page, str([ids[:2], ids[2:], ids]))
    expect(page.locator(".tl-warning")).to_have_count(2)
    button(page, "Text").click()
    expect(page.get_by_label("Text to split")).to_have_value(PROGRAM)


def test_a_megabyte_is_counted_whole_and_drawn_a_page_at_a_time(page):
    open_explore(page, TEXT)
    text = "".join(f"{line} {'warp and weft, ' * 20}\n" for line in range(3300))
    page.get_by_label("Text to split").evaluate(
        "(editor, text) => { editor.value = text; editor.dispatchEvent(new Event('input')); }", text
    )
    tokens = len(tl.load_tokenizer(TEXT).encode(text))
    expect(page.locator(".tl-facts dd").first).to_have_text(f"{tokens:,}")
    first = drawn_text(page)
    button(page, "Next page").click()
    settle(page)
    assert 0 < len(first) < 10_000
    assert text.startswith(first + drawn_text(page))


def test_an_upload_joins_four_columns_that_fit_the_window(page, tmp_path):
    tokenizer = tl.train(tl.Corpus.from_texts(THIRTY_DOCUMENTS), vocab_size=300)
    tokenizer.save(tmp_path / "saved")
    open_explore(page, ASSEMBLY, LODA, TEXT)
    enter(page, "warpweft" * 20)
    page.get_by_role("button", name="Add").click()
    with page.expect_response(re.compile("upload_file")):
        page.locator("input[type=file]").set_input_files(tmp_path / "saved/tokenizer.json")
    expect(page.get_by_text("tokenizer.json")).to_be_visible()
    button(page, "Add the tokenizer").click()
    expect(page.locator(".tl-panel .tl-kind").nth(3)).to_have_text("300 entries")
    for box in page.locator("[data-testid=stMain], .viewer, .column, .tl-text").all():
        assert box.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_typed_text_stays_text(page):
    open_explore(page, TEXT)
    for text in HARD_STRINGS.values():
        enter(page, text)
        # A browser's text box holds every line end as a line feed, and HTML cannot hold a NUL.
        expected = re.sub("\r\n?", "\n", text).replace("\0", "")
        assert drawn_text(page) == expected[:PAGE_CHARACTERS]


def test_names_and_tokens_stay_text(page, server):
    name = " ".join(HARD_STRINGS[key] for key in ("latex", "html_tag", "streamlit_directives"))
    corpus = tl.Corpus.from_texts(THIRTY_DOCUMENTS)
    tokenizer = tl.train(corpus, vocab_size=300, special_tokens=[name]).with_facts(name=name)
    open_explore(page, reference_to(Workspace(server.workspace).add_tokenizer(tokenizer)))
    enter(page, name)
    page.locator(".tl-chip").click()
    for place in (".tl-panel .tl-title", ".tl-chip", ".tl-tree", "[data-testid=stMultiSelect]"):
        expect(page.locator(place)).to_contain_text(name)


def test_coming_back_through_the_navigation_keeps_sizes_and_domain(page):
    open_explore(page, TEXT, more="&size=300&domain=loda")
    enter(page, PROGRAM)
    for title in ("Export", "Explore"):
        page.locator(".st-key-navigation").get_by_text(title, exact=True).click()
        expect(page).to_have_title(f"{title} · tokenloom")
    expect(page).to_have_url(re.compile("domain=loda"))
    assert query(page)["size"] == ["300"]
    expect_ids(page, tl.load_tokenizer(TEXT).resize(300).encode(PROGRAM))


def test_a_long_text_shows_the_tokens_at_the_caret_and_the_ids_under_the_pointer(page):
    open_explore(page, LODA, TEXT)
    enter(page, "".join(f"add ${number},{number}\n" for number in range(200)))
    for column in page.locator(".column").all():
        expect(column.locator(".tl-chip").last).to_be_in_viewport()
    page.locator(".column").first.locator(".tl-chip").last.hover()
    expect(page.locator(".column").first.locator(".tl-id").last).to_be_in_viewport()
    page.keyboard.press("ControlOrMeta+Home")
    page.keyboard.type("lpb $0\n")
    expect(page.locator(".tl-chip").first).to_have_text("lpb $0")
    expect(page.locator(".tl-chip").first).to_be_in_viewport()


def test_a_line_typed_in_the_middle_of_code_comes_into_view(page):
    open_explore(page, LODA, TEXT)
    comment = "; " + "a long remark " * 200 + "\n"
    enter(page, "add $1,2\n" * 100 + "mov $2,1\n" * 100 + comment)
    page.locator(".viewer textarea").evaluate("editor => editor.setSelectionRange(900, 900)")
    page.keyboard.type("pow $7,3\n")
    for column in page.locator(".column").all():
        expect(column.locator(".tl-line", has_text="pow $7,3")).to_be_in_viewport()


def test_keys_go_on_from_the_token_that_was_clicked(page):
    chips = open_explore(page).locator(".tl-chip")
    chips.nth(5).click()
    expect(page.locator(".details .tl-card")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(chips.nth(6)).to_be_focused()


def test_stepping_to_a_merge_shows_the_token_that_it_made(page):
    open_explore(page, LODA)
    enter(page, "seq $9,40\n" + "lpe\n" * 150)
    expect(page.locator(".tl-chip").last).to_be_in_viewport()
    button(page, "Undo a merge").click()
    expect(page.locator(".tl-chip.chosen").first).to_be_in_viewport()
