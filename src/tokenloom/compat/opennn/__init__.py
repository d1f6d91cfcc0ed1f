"""OpenNN's tokenizers. Each BPE id is the one in its files plus one, and id 0 is `[PAD]`."""

from tokenloom.compat.opennn.byte_pair import BytePairTokenizer, Qwen3Tokenizer
from tokenloom.compat.opennn.operator import TokenizerOperator
from tokenloom.compat.opennn.word_level import WordLevelTokenizer

__all__ = ["BytePairTokenizer", "Qwen3Tokenizer", "TokenizerOperator", "WordLevelTokenizer"]
