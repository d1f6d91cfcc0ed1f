"""Corpora: reading documents from files, keeping them in shards, and holding some out.

Start with `corpus` for the `Corpus` class and `read` for `read_corpus`. A file is found by `files`,
opened by `unpack`, read by `worker` (through `tables` if it is one), and ends up in a `shard`.
`mixing` joins corpora, and `reorder` shuffles one.
"""

from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.folders import GROUPINGS
from tokenloom.corpus.held_out import HeldOut, hold_out
from tokenloom.corpus.mixing import mix
from tokenloom.corpus.read import first_rows, read_corpus
from tokenloom.corpus.shard import Shard
from tokenloom.corpus.tables import FirstRows

__all__ = [
    "GROUPINGS",
    "Corpus",
    "FirstRows",
    "HeldOut",
    "Shard",
    "first_rows",
    "hold_out",
    "mix",
    "read_corpus",
]
