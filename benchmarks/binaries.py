"""Real programs to a corpus: how fast, and how many tokens each preparation then takes.

The timed jobs must find as many calls as objdump does. Run this module itself for the tokens.
"""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import tokenloom as tl
from benchmarks.job import Check, Job, Work
from tokenloom import processes

_OBJDUMP = ["objdump", "-d", str(shutil.which("perl"))]

_PROGRAMS, _LIBRARIES = Path("/usr/bin"), Path("/usr/lib/x86_64-linux-gnu")
TRAINING = [
    *(_PROGRAMS / name for name in ("gdb", "git", "perl", "ssh", "vim.basic")),
    *(
        _LIBRARIES / name
        for name in ("libc.so.6", "libcrypto.so.3", "libstdc++.so.6", "libxml2.so.2")
    ),
]
UNSEEN = [_PROGRAMS / "bash", _LIBRARIES / "libcurl.so.4", _LIBRARIES / "libsqlite3.so.0"]
VOCAB_SIZE = 4096
MOST_TOKENS = 2.1

_ABSOLUTE, _FULL = "Absolute addresses", "Masked, with labels and import names"
PREPARATIONS: dict[str, dict[str, Any]] = {
    _ABSOLUTE: {},
    "Masked": {"mask_addresses": True},
    "Masked, with labels": {"mask_addresses": True, "labels": True},
    _FULL: {"mask_addresses": True, "labels": True, "import_names": True},
}


def _ours(**preparation: Any) -> Work:
    def work() -> Check:
        corpus = tl.read_corpus(_OBJDUMP[-1], **preparation)
        return lambda: sum(f"\n{text}".count("\ncall ") for text in corpus.texts())

    return work


def _objdump() -> Work:
    def work() -> Check:
        subprocess.run(_OBJDUMP, stdout=subprocess.DEVNULL, check=True)
        return lambda: subprocess.check_output(_OBJDUMP).count(b"\tcall ")

    return work


def _start_a_new_child() -> None:
    """The process that decodes remembers instructions. This one has seen only a tiny program."""
    processes._pool.close()
    tl.read_corpus(str(shutil.which("true")))


JOBS = [
    Job(
        name,
        partial(_ours, **PREPARATIONS[preparation]),
        {"objdump -d": _objdump},
        must=0.5,
        tolerance=0.001,  # Start-up code has no entry in the table of functions.
        forget=_start_a_new_child,
    )
    for name, preparation in (("read perl", _ABSOLUTE), ("read perl, labels and imports", _FULL))
]


def tokens_for_an_instruction(preparation: dict[str, Any]) -> float:
    """Train on nine of Debian's x86-64 programs, and encode every function of three others."""
    tokenizer = tl.train(tl.read_corpus(TRAINING, **preparation), vocab_size=VOCAB_SIZE)
    texts = tl.read_corpus(UNSEEN, **preparation).texts()
    instructions = sum(text.count("\n") - text.count(" :\n") for text in texts)
    return sum(map(len, tokenizer.encode_batch(texts))) / instructions


def main() -> None:
    print(f"| Preparation | Tokens for an instruction, at {VOCAB_SIZE:,} entries |\n|---|---|")
    tokens = {}
    for name, preparation in PREPARATIONS.items():
        tokens[name] = tokens_for_an_instruction(preparation)
        print(f"| {name} | {tokens[name]:.2f} |", flush=True)
    if tokens[_FULL] > MOST_TOKENS or tokens[_FULL] >= tokens[_ABSOLUTE]:
        sys.exit(
            f"Labels and import names must take at most {MOST_TOKENS}, and less than addresses."
        )


if __name__ == "__main__":
    main()
