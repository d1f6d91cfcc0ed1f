"""The parts of the Explore page: its controls, its state, and the viewer that draws tokens."""

from tokenloom.ui.explore.controls import (
    offer_examples,
    pick_domain,
    pick_options,
    pick_preparation,
    pick_tokenizers,
)
from tokenloom.ui.explore.viewer import show_tokens

__all__ = [
    "offer_examples",
    "pick_domain",
    "pick_options",
    "pick_preparation",
    "pick_tokenizers",
    "show_tokens",
]
