"""Corpora: reading documents from files, keeping them in shards, and holding some out.

Start with `corpus` for the `Corpus` class and `read` for `read_corpus`. A file goes through `files`
(find, unpack, decode), then `tables` if it is a table, and ends up in a `shard`.
"""

from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.held_out import HeldOut, hold_out
from tokenloom.corpus.read import read_corpus
from tokenloom.corpus.shard import Shard

__all__ = ["Corpus", "HeldOut", "Shard", "hold_out", "read_corpus"]
