from collections import Counter

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from tokenloom.training.sentencepiece import frequent_substrings


def naive_repeats(counted, longest):
    counts = Counter()
    for text, count in counted.items():
        for start in range(len(text)):
            for end in range(start + 2, min(len(text), start + longest) + 1):
                counts[text[start:end]] += count
    inside = {(part, n) for text, n in counts.items() for part in (text[1:], text[:-1])}
    return {text: n * len(text) for text, n in counts.items() if n > 1 and (text, n) not in inside}


@given(
    st.dictionaries(st.text("ab織", min_size=1, max_size=9), st.integers(1, 3), min_size=1),
    st.integers(2, 6),
)
def test_repeats_equal_those_found_by_listing_every_stretch(counted, longest):
    found = frequent_substrings(
        pl.DataFrame({"text": list(counted), "count": list(counted.values())}), longest
    )
    assert dict(found.rows()) == naive_repeats(counted, longest)
    assert found["covers"].is_sorted(descending=True)
