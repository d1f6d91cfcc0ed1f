"""Time every feature on a tiny input, a large one and a tenth of that, and print how it grows."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl
from benchmarks import awkward_inputs
from benchmarks.awkward_inputs import paragraphs, part
from benchmarks.inputs import corpora, documents, require_data
from benchmarks.job import seconds
from tokenloom.compat import loda, mindspore, opennn, torchtext, zerfoo
from tokenloom.datasets import DATASET_FORMATS
from tokenloom.domains import DOMAINS
from tokenloom.experiments import survey
from tokenloom.tokenizer import FORMATS
from tokenloom.training import ALGORITHMS

Work = Callable[[], object]
Feature = Callable[[Path, float], Work]
"""Gets ready, off the clock, in an empty folder and for a share of the large input."""

SHARES = (0.001, 0.1, 1)
MOST_GROWTH = 20
"""Ten times the input also outgrows the processor's caches."""


@cache
def corpus(domain: str, share: float) -> tl.Corpus:
    texts = paragraphs() if domain == "text" else documents(domain)
    return tl.Corpus.from_texts(part(texts, share), domain=domain)


def _own_domains(algorithm: str) -> list[str]:
    """The domains that an algorithm is made for. Empty if it suits all."""
    return [name for name, each in DOMAINS.items() if ALGORITHMS[algorithm].form in each.forms]


@cache
def trained(algorithm: str, share: float, domain: str = "text") -> tl.Tokenizer:
    domain = (*_own_domains(algorithm), domain)[0]
    size = max(1024, round(65_536 * share))
    return tl.train(corpus(domain, share), vocab_size=size, algorithm=algorithm)


def qwen3() -> tl.Tokenizer:
    return tl.load_tokenizer(corpora().parent / "models" / "qwen3" / "tokenizer.json.gz")


def reading() -> Iterator[tuple[str, Feature]]:
    def read(name: str, write: awkward_inputs.Writer, folder: Path, share: float) -> Work:
        write(folder / name, share)
        return partial(tl.read_corpus, folder / name)

    for title, (name, write) in awkward_inputs.FILES.items():
        yield f"read {title}", partial(read, name, write)


def training() -> Iterator[tuple[str, Feature]]:
    def on(
        text: Callable[[], str], call: Callable[[tl.Corpus], object], _: Path, share: float
    ) -> Work:
        return partial(call, tl.Corpus.from_texts([part(text(), share)]))

    def compare(algorithm: str, domain: str, _: Path, share: float) -> Work:
        return partial(tl.compare, corpus(domain, share), algorithms=[algorithm])

    for title, text in awkward_inputs.TEXTS.items():
        yield f"train on {title}", partial(on, text, partial(tl.train, vocab_size=32_768))
        yield f"compare on {title}", partial(on, text, tl.compare)
    for name in ALGORITHMS:
        for domain in _own_domains(name) or ("assembly", "text"):
            yield f"compare {name} on {domain}", partial(compare, name, domain)
    yield (
        "extend Qwen3",
        lambda _, share: partial(tl.extend, qwen3(), corpus("text", share), new_tokens=2000),
    )


def looking() -> Iterator[tuple[str, Feature]]:
    @cache
    def experiment(share: float) -> tl.Experiment:
        return tl.compare(corpus("text", share))

    def split(domain: str, _: Path, share: float) -> Work:
        text = part("".join(corpus(domain, 0.1).texts())[:2_000_000], share)
        tokenizer = tl.load_tokenizer(f"starter/{domain}")
        return lambda: tokenizer.split(text).to_html()

    def check(algorithm: str, _: Path, share: float) -> Work:
        tokenizer = trained(algorithm, share)
        return partial(tl.check, tokenizer, corpus(tokenizer.domain, share))

    def decode(_: Path, share: float) -> Work:
        tokenizer = tl.load_tokenizer("starter/loda")
        ids = list(tokenizer.encode_batch(corpus("loda", share).texts()))
        return partial(tl.decode_programs, tokenizer, ids)

    for domain in ("assembly", "loda", "text"):
        yield f"split and draw {domain}", partial(split, domain)
    for algorithm in ("bpe", "wordpiece", "undertale"):
        yield f"check {algorithm}", partial(check, algorithm)
    yield "check Qwen3", lambda _, share: partial(tl.check, qwen3(), corpus("text", share))
    yield "survey Qwen3", lambda _, share: partial(survey, qwen3(), corpus("text", share))
    yield "report", lambda _, share: experiment(share).report_html
    yield "save an experiment", lambda folder, share: partial(experiment(share).save, folder)
    yield "decode programs", decode


def writing() -> Iterator[tuple[str, Feature]]:
    def export(format: str, folder: Path, share: float) -> Work:
        algorithm = {"sentencepiece": "sentencepiece-bpe", "undertale": "undertale"}.get(format)
        tokenizer = trained(algorithm or "bpe", share)
        if format == "opennn":
            tokenizer = tl.train(corpus("text", share), vocab_size=65_536, boundaries="gpt2")
        texts = corpus(tokenizer.domain, share / 10).texts()
        return partial(tokenizer.export, folder, format=format, verify_on=texts)

    def load(format: str, folder: Path, share: float) -> Work:
        export(format, folder, share)()
        return lambda: tl.load_tokenizer(folder).encode("ready")

    def encode(format: str, folder: Path, share: float) -> Work:
        tokenizer = trained(DATASET_FORMATS[format].form or "bpe", share, "assembly")
        options: dict[str, Any] = {"format": format, "max_length": 512}
        return partial(tl.encode_corpus, tokenizer, corpus("assembly", share), folder, **options)

    for format in FORMATS:
        yield f"export {format}", partial(export, format)
        if format != "vocabulary":
            yield f"load {format}", partial(load, format)
    for format in DATASET_FORMATS:
        yield f"encode as {format}", partial(encode, format)


def compatibility() -> Iterator[tuple[str, Feature]]:
    def each_paragraph(make: Callable[[Path], Callable[[str], object]]) -> Feature:
        def feature(folder: Path, share: float) -> Work:
            call, texts = make(folder), part(paragraphs(), share)
            return lambda: list(map(call, texts))

        return feature

    def model(folder: Path) -> str:
        trained("sentencepiece-bpe", 0.1).save(folder)
        return str(folder / "tokenizer.model")

    def byte_pair(folder: Path) -> Callable[[str], object]:
        qwen3().export(folder, format="opennn")
        tokenizer = opennn.Qwen3Tokenizer(folder)
        return lambda text: tokenizer.decode(tokenizer.encode(text))

    def merge(folder: Path, share: float) -> Work:
        awkward_inputs.FILES["155,706 LODA files"][1](folder, share)
        cache = loda.ProgramCache(folder)
        return partial(loda.merge_programs, cache, cache.all_ids(), 32, 24)

    as_ids, node = mindspore.SPieceTokenizerOutType.INT, zerfoo.TokenizerNode({"the": 1}, 0)
    calls: dict[str, Callable[[Path], Callable[[str], object]]] = {
        "MindSpore": lambda folder: mindspore.SentencePieceTokenizer(model(folder), as_ids),
        "torchtext": lambda folder: torchtext.load_sp_model(model(folder)).EncodeAsIds,
        "OpenNN's Qwen3, and back": byte_pair,
        "OpenNN's words": lambda _: opennn.WordLevelTokenizer().encode,
        "zerfoo": lambda _: lambda text: node.forward(np.array([text])),
    }
    for name, make in calls.items():
        yield f"encode as {name}", each_paragraph(make)
    yield "merge programs as loda-python", merge


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.wide", description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="time the features that hold these")
    only = parser.parse_args().only
    require_data(parser)
    trained("bpe", SHARES[0])
    print("| Feature | Tiny | A tenth | Large | Growth |\n|---|---|---|---|---|")
    too_steep = False
    for kind in (reading, training, looking, writing, compatibility):
        for name, feature in kind():
            if any(words in name for words in only):
                times = [_time(feature, share) for share in SHARES]
                growth = times[2] / times[1]
                too_steep |= growth > MOST_GROWTH
                cells = " | ".join(f"{each:.2f} s" for each in times)
                print(f"| {name} | {cells} | {growth:.0f}× |", flush=True)
    sys.exit(too_steep)


def _time(feature: Feature, share: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return seconds(feature(Path(folder), share))


if __name__ == "__main__":
    main()
