"""A seeded walk through the app, checked against a plain model of what the user has chosen."""

import random
from dataclasses import dataclass, field

import pytest
from browser_driver import box, button, delete, go_to, menu, pick, rename, settle
from playwright.sync_api import expect
from recorded import THIRTY_DOCUMENTS

import tokenloom as tl
from tokenloom.workspace.plans import Plan

STEPS = 36
SIZE_BOXES = {
    "Train": "Vocabulary size",
    "Compare": "Vocabulary sizes",
    "Adapt": "New tokens, at most",
}
BUTTONS = {"Train": "Train", "Compare": "Compare", "Adapt": "Extend"}


@dataclass
class Walk:
    tab: object
    workspace: object
    dice: random.Random
    pages: list[str] = field(default_factory=lambda: ["Train"])
    chosen: dict = field(default_factory=lambda: {page: {} for page in SIZE_BOXES})
    """The corpus, size and base tokenizer that were chosen on each page. Things are ids."""
    jobs: int = 0

    @property
    def page(self):
        return self.pages[-1]

    @property
    def here(self):
        return self.chosen[self.page]

    def corpora(self):
        return {entry.id: entry.name for entry in self.workspace.corpora.entries()}

    def has_form(self):
        return self.here.get("corpus") in self.corpora()

    def choose_corpus(self):
        if not menu(self.tab, "Corpus").count():
            button(self.tab, "Saved").click()
        id, name = self.dice.choice(sorted(self.corpora().items(), key=lambda pair: pair[1]))
        other = next(each for each in self.corpora().values() if each != name)
        # Picking what is shown already would be no choice.
        for wanted in (other, name):
            pick(self.tab, "Corpus", wanted)
        self.here["corpus"] = id
        if self.page == "Adapt":
            self.here["base"] = self.dice.choice(["starter/loda", "starter/assembly"])
            pick(self.tab, "The model's tokenizer", self.here["base"])

    def type_size(self):
        """It is never entered, so whatever comes next must bring it along."""
        self.here["size"] = str(self.dice.randrange(270, 330))
        box(self.tab, SIZE_BOXES[self.page]).fill(self.here["size"])

    def leave_box(self):
        self.tab.get_by_role("heading", name="Corpus").click()
        settle(self.tab)

    def rename_corpus(self):
        free = sorted(set("ABCDEFG") - set(self.corpora().values()))
        rename(self.tab, self.tab.locator("[data-testid=stColumn]").first, self.dice.choice(free))
        expect(self.tab.get_by_role("dialog")).to_have_count(0)

    def delete_corpus(self):
        name = self.corpora()[self.here["corpus"]]
        delete(self.tab, self.tab.locator("[data-testid=stColumn]").first)
        add_corpus(self.workspace, name, self.dice)
        self.tab.reload()

    def reload(self):
        self.leave_box()
        self.tab.reload()

    def visit(self):
        page = self.dice.choice([page for page in SIZE_BOXES if page != self.page])
        go_to(self.tab, page)
        self.pages.append(page)

    def back(self):
        if len(self.pages) > 1:
            self.leave_box()
            self.tab.go_back()
            self.pages.pop()
            expect(self.tab).to_have_title(f"{self.page} · tokenloom")

    def start(self):
        if "size" not in self.here:
            self.type_size()
        store = self.workspace.experiments if self.page == "Compare" else self.workspace.tokenizers
        before = len(store.entries())
        button(self.tab, BUTTONS[self.page]).click()
        for _ in range(900):
            if len(store.entries()) > before:
                break
            self.tab.wait_for_timeout(100)
        plan, size = Plan.from_dict(store.entries()[0].origin), int(self.here["size"])
        assert len(store.entries()) == before + 1
        assert (plan.corpus.saved, plan.tokenizer) == (self.here["corpus"], self.here.get("base"))
        assert (
            plan.options
            == {
                "Train": {"vocab_size": size, "algorithm": "bpe"},
                "Compare": {"vocab_sizes": [size], "algorithms": ["bpe"]},
                "Adapt": {"new_tokens": size},
            }[self.page]
        )
        self.jobs += 1
        expect(button(self.tab, "Cancel")).to_have_count(0)
        if self.page == "Compare":
            button(self.tab, "New comparison").click()
            del self.here["size"]

    def check_screen(self):
        expect(self.tab.get_by_role("heading", name="Corpus")).to_be_visible()
        settle(self.tab)
        if self.has_form():
            expect(menu(self.tab, "Corpus")).to_have_value(self.corpora()[self.here["corpus"]])
            if "size" in self.here:
                expect(box(self.tab, SIZE_BOXES[self.page])).to_have_value(self.here["size"])
        elif "corpus" in self.here:
            expect(button(self.tab, BUTTONS[self.page])).to_have_count(0)


def add_corpus(workspace, name, dice):
    workspace.corpora.add(name, tl.Corpus.from_texts(dice.sample(THIRTY_DOCUMENTS, 25)).save)


@pytest.mark.parametrize("seed", [1])
def test_every_job_gets_what_the_form_showed(tab, workspace, seed):
    walk = Walk(tab, workspace, random.Random(seed))
    for name in "ABC":
        add_corpus(workspace, name, walk.dice)
    steps = [walk.choose_corpus, walk.rename_corpus, walk.delete_corpus]
    steps += [walk.type_size, walk.reload, walk.visit, walk.back, walk.start] * 2
    tab.goto("/train")
    for _ in range(STEPS):
        walk.check_screen()
        step = walk.dice.choice(steps) if walk.has_form() else walk.choose_corpus
        print(walk.page, step.__name__)
        step()
    walk.check_screen()
    assert walk.jobs >= 3
