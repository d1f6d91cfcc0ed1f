"""Documents in shards: reading them from files, and dividing them for measurement."""

from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.held_out import HeldOut, hold_out
from tokenloom.corpus.read import read_corpus
from tokenloom.corpus.shard import Shard

__all__ = ["Corpus", "HeldOut", "Shard", "hold_out", "read_corpus"]
