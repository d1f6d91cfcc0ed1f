"""The parts of the Explore page."""

from tokenloom.ui.explore.choosing import pick_domain, pick_options, pick_tokenizers
from tokenloom.ui.explore.examples import offer_examples
from tokenloom.ui.explore.viewer import show_tokens

__all__ = ["offer_examples", "pick_domain", "pick_options", "pick_tokenizers", "show_tokens"]
