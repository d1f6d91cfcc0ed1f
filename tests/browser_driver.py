"""Using the app's controls in a browser as a person would, for the tests that share that."""

from playwright.sync_api import expect


def button(page, name):
    """By its label alone, as its icon is part of its accessible name."""
    return page.locator(f'button:visible:has(:text-is("{name}"))')


def box(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def menu(page, label):
    return page.get_by_role("combobox", name=label, exact=True)


def alert(page, text):
    return page.get_by_test_id("stAlert").filter(has_text=text)


def settle(page):
    # A click's rerun starts a moment after the click.
    page.wait_for_timeout(100)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-stale=true]")).to_have_count(0)


def open_menu(page, menu):
    """A menu closes when the page scrolls, as it can while a tab is still being laid out."""
    menu.scroll_into_view_if_needed()
    for _ in range(20):
        menu.press("ArrowDown")
        page.wait_for_timeout(250)
        if page.get_by_role("option").count():
            return


def pick(page, label, option):
    settle(page)
    open_menu(page, menu(page, label))
    found = page.get_by_role("option", name=option, exact=True)
    if not found.count():
        menu(page, label).fill(option)
    found.click()
    settle(page)
    if page.get_by_role("option").count():
        page.keyboard.press("Tab")


def go_to(page, title):
    page.locator(".st-key-navigation").get_by_text(title, exact=True).click()
    expect(page).to_have_title(f"{title} · tokenloom")
    settle(page)


def fill(page, label, text):
    box(page, label).fill(text)
    box(page, label).press("Enter")
    settle(page)


def choose_files(page, files, *, how="Upload files"):
    button(page, how).click()
    expect(button(page, "Read")).to_be_disabled()
    page.locator("input[type=file]").set_input_files(files)
    expect(button(page, "Read")).to_be_enabled()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    settle(page)


def upload(page, files, *, how="Upload files"):
    choose_files(page, files, how=how)
    button(page, "Read").click()


def rename(page, scope, name):
    button(scope, "Rename").click()
    box(page, "New name").fill(name)
    button(page, "Save").click()


def delete(page, scope):
    button(scope, "Delete").click()
    button(page, "Delete for good").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)


def total(page, label):
    metric = page.get_by_test_id("stMetric").filter(has_text=label)
    return metric.get_by_test_id("stMetricValue")


def start_download(page, name):
    with page.expect_download() as started:
        button(page, name).click()
    return started.value


def download(page, name):
    return start_download(page, name).path()
