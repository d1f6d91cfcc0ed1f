from functools import cache

import pytest

import tokenloom as tl


@pytest.fixture(scope="session")
def sample():
    return cache(lambda domain: tl.read_corpus(f"sample/{domain}"))


@pytest.fixture(scope="session")
def trained(sample):
    return cache(
        lambda domain, algorithm="bpe": tl.train(
            sample(domain), vocab_size=1500 if domain == "text" else 700, algorithm=algorithm
        )
    )
