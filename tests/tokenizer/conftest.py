import json
from functools import cache

import pytest
from recorded import DATA, THIRTY_DOCUMENTS

from tokenloom import Corpus, load_tokenizer, train
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.tokenizer.backends.huggingface import compile_json


@pytest.fixture(scope="session")
def documents():
    """Prepared documents of each domain."""
    listing = (DATA / "listings/x64/objdump-intel.txt").read_text(encoding="utf-8")
    programs = [path.read_text("utf-8") for path in sorted(SAMPLE_DATA.glob("loda/*.asm"))]
    return {
        "text": THIRTY_DOCUMENTS,
        "assembly": Corpus.from_texts([listing], domain="assembly").texts(),
        "loda": Corpus.from_texts(programs, domain="loda").texts(),
    }


@pytest.fixture(scope="session")
def trained(documents):
    """Trains a small tokenizer, once for each set of options."""

    @cache
    def trained(algorithm="bpe", domain=None, vocab_size=600, **options):
        domain = domain or {"undertale": "assembly", "triples": "loda"}.get(algorithm, "text")
        corpus = Corpus.from_texts(documents[domain] * 2, domain=domain)
        return train(corpus, vocab_size=vocab_size, algorithm=algorithm, **options)

    return trained


@pytest.fixture(scope="session")
def public(hub_file):
    """Loads one file of a public model, once."""
    return cache(lambda name, file="tokenizer.json": load_tokenizer(hub_file(name, file)))


@pytest.fixture(scope="session")
def qwen3(test_data):
    return load_tokenizer(test_data / "models/qwen3/tokenizer.json.gz")


@pytest.fixture(scope="session")
def library_ids():
    """What tokenizers itself makes of texts, given a spec or the path of its file."""

    def library_ids(source, texts):
        text = json.dumps(source) if isinstance(source, dict) else source.read_text("utf-8")
        return [e.ids for e in compile_json(text).encode_batch(texts, add_special_tokens=False)]

    return library_ids
