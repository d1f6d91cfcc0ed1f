import pytest

from tokenloom.experiments.metrics import TokenizerInfo
from tokenloom.experiments.recommendation import recommend


def family(*well_trained):
    """Sizes from 512 up, each with 1,000 learned tokens, or with none where `None` is given."""
    return [
        TokenizerInfo(
            f"bpe-{size}", "", "bpe", None, "bpe", size, 0 if good is None else 1000, good
        )
        for size, good in zip((512, 1024, 2048, 4096), well_trained, strict=False)
    ]


@pytest.mark.parametrize(
    ("well_trained", "name", "said"),
    [
        ((1000, 900, 899), "bpe-1024", "90.0% do, against 89.9% at 2,048"),
        ((950, 880, 910, 300), "bpe-2048", "2,048 is the largest size"),
        ((905, 886, 859, 329), "bpe-512", "close call: 2,048 has 85.9%"),
        ((1000, 950), "bpe-1024", "Larger sizes were not tried"),
        ((400, 570, 100), "bpe-1024", "corpus is small"),
        ((0, 0), "bpe-512", "corpus is small"),
        ((None, 0), "bpe-1024", "corpus is small"),
        ((None,), "bpe-512", "no learned tokens"),
    ],
)
def test_the_rule(well_trained, name, said):
    recommendation = recommend(family(*well_trained))
    assert recommendation.name == name
    assert said in recommendation.reason
