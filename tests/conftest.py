import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tokenloom.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Every core has a worker already, and PyTorch's threads crawl when they must share one.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def workspace_home(tmp_path_factory, monkeypatch):
    """No test touches the user's own workspace."""
    home = tmp_path_factory.mktemp("workspace")
    monkeypatch.setenv("TOKENLOOM_HOME", str(home))
    return home


@pytest.fixture(autouse=True)
def main_module(monkeypatch):
    """Streamlit's tests leave a page as `__main__`, which a spawned process would then run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["tokenloom", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def test_data():
    """Other people's corpora and models, which the repository cannot hold."""
    folder = os.environ.get("TOKENLOOM_TEST_DATA")
    if not folder:
        pytest.skip("TOKENLOOM_TEST_DATA does not name a folder with corpora/ and models/")
    return Path(folder)


@pytest.fixture(scope="session")
def hub_file(test_data):
    """Downloads one file of a public model. Only runs that have the test data use the network."""
    from huggingface_hub import hf_hub_download

    return lambda name, file="tokenizer.json": Path(hf_hub_download(name, file))


@pytest.fixture(scope="session")
def small_qwen(tmp_path_factory):
    """A model's folder, shaped like Qwen3's but trained here on one short English text.

    As there, the added tokens follow the vocabulary and are not in it, and text is normalized.
    """
    import tokenloom as tl
    from tokenloom.bundle import SAMPLE_DATA

    english = tl.read_corpus(SAMPLE_DATA / "text" / "english.txt")
    ours = tl.train(tl.Corpus.from_texts(english.texts() * 2), vocab_size=600, boundaries="qwen")
    stored = [token.stored for token in ours.tokens if token.kind != "control"]
    added = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>", "</think>"]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    spec = ours.spec | {
        "model": ours.spec["model"] | {"vocab": {token: id for id, token in enumerate(stored)}},
        "added_tokens": [
            {"id": id, "content": token, **flags, "special": "|" in token}
            for id, token in enumerate(added, start=len(stored))
        ],
        "normalizer": {"type": "NFC"},
        "post_processor": ours.spec["decoder"],
    }
    config = {
        "tokenizer_class": "Qwen2Tokenizer",
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "chat_template": "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{{ m.content }}<|im_end|>\n{% endfor %}",
    }
    folder = tmp_path_factory.mktemp("small-qwen")
    (folder / "tokenizer.json").write_text(json.dumps(spec), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(config), encoding="utf-8")
    return folder


def pytest_collection_modifyitems(config, items):
    """Tests that need torch or transformers belong to the environment that has it."""
    from importlib.util import find_spec

    for package in ("torch", "transformers"):
        if find_spec(package):
            continue
        elsewhere = [item for item in items if item.get_closest_marker(package)]
        config.hook.pytest_deselected(items=elsewhere)
        items[:] = [item for item in items if item not in elsewhere]


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as failed")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
