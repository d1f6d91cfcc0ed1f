import numpy as np

from tokenloom.views.html import DisplayTable, card


def test_values_are_formatted_by_their_type():
    values = [np.int64(1200), 2.345, None, float("nan"), True, "007"]
    html = card("t", dict(zip("abcdef", values, strict=True)))
    for shown in ("1,200", "2.35", "–", "yes", "007"):
        assert f"<dd>{shown}</dd>" in html


def test_everything_given_is_escaped():
    tag = "<img src=x>"
    html = card(tag, {tag: tag}, kind=tag, notes=[tag], table=DisplayTable([tag], [[tag]]))
    assert tag not in html
    assert html.count("&lt;img src=x&gt;") == 7


def test_a_table_aligns_figures_and_marks_a_row():
    html = card("t", {}, table=DisplayTable(["name", "size"], [["a", 1], ["b", None]], marked=1))
    assert '<tr class="tl-marked"><td class="">b</td><td class="tl-figure">–</td></tr>' in html
