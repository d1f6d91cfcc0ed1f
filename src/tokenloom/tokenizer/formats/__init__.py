"""File formats, a module each. Those in `FORMATS` can be exported; the others are only read."""

from tokenloom.tokenizer.formats.gpt2 import GPT2
from tokenloom.tokenizer.formats.huggingface import HUGGINGFACE
from tokenloom.tokenizer.formats.opennn import OPENNN
from tokenloom.tokenizer.formats.sentencepiece import SENTENCEPIECE
from tokenloom.tokenizer.formats.tiktoken import TIKTOKEN
from tokenloom.tokenizer.formats.undertale import UNDERTALE
from tokenloom.tokenizer.formats.vocabulary import VOCABULARY
from tokenloom.tokenizer.tokenizer import Tokenizer

FORMATS = {
    format.name: format
    for format in (HUGGINGFACE, TIKTOKEN, SENTENCEPIECE, GPT2, OPENNN, UNDERTALE, VOCABULARY)
}


def formats_for(tokenizer: Tokenizer) -> list[str]:
    """The names of those that can hold it."""
    return [name for name, format in FORMATS.items() if not format.refusal(tokenizer)]
