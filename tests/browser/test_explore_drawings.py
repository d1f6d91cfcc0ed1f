"""The drawings that notebooks and reports show, with no app behind them."""

import pytest
from playwright.sync_api import expect
from recorded import HARD_STRINGS

import tokenloom as tl
from tokenloom.tokenizer.split import PAGE_CHARACTERS


@pytest.fixture(scope="module")
def tokenizer():
    return tl.load_tokenizer("starter/text")


@pytest.mark.parametrize("whitespace", [False, True])
def test_hard_strings_are_drawn_as_typed(page, tokenizer, whitespace):
    splits = [tokenizer.with_facts(name=text).split(text) for text in HARD_STRINGS.values()]
    page.set_content("".join(split.to_html(whitespace=whitespace) for split in splits))
    expected = [text.replace("\0", "") for text in HARD_STRINGS.values()]
    assert page.locator(".tl-title").all_text_contents() == expected
    lines = "panels => panels.map(panel => panel.querySelector('.tl-text')?.textContent ?? '')"
    assert page.locator(".tl-panel").evaluate_all(lines) == [
        text[:PAGE_CHARACTERS] for text in expected
    ]
    expect(page.locator(".tl-text [data-sign=NUL]")).to_be_visible()


def test_an_override_does_not_turn_text_round_but_hebrew_runs_leftwards(page, tokenizer):
    def left_edges(text):
        page.set_content(tokenizer.resize(259).split(text).to_html())
        return [chip.bounding_box()["x"] for chip in page.locator(".tl-chip").all()]

    overridden = left_edges("a\u202ebcd נ")
    assert overridden == sorted(overridden)
    hebrew = left_edges("נול")
    assert hebrew == sorted(hebrew, reverse=True)


def test_hover_links_the_panels_of_one_drawing_only(page, tokenizer):
    both = tl.side_by_side(tokenizer.split("the loom"), tokenizer.resize(259).split("the loom"))
    page.set_content(both.to_html() + both.to_html())
    page.locator(".tl-chip").first.hover()
    expect(page.locator(".tl-chip.tl-lit")).to_have_text(["the", "t", "h", "e"])
