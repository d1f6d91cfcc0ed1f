"""The Python and the command that do what was clicked."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from tokenloom.workspace.plans import Plan, Source

_LINE_WIDTH = 80
_REPEATED_FLAGS = {
    "algorithms": "--algorithm",
    "baselines": "--baseline",
    "special_tokens": "--special-token",
    "group_weights": "--group-weight",
}


def as_python(plan: Plan) -> str:
    """
    >>> print(as_python(Plan("train", "", Source(["it's/"]), {"vocab_size": 512})))
    import tokenloom as tl
    <BLANKLINE>
    corpus = tl.read_corpus("it's/")
    tokenizer = tl.train(corpus, vocab_size=512)
    """
    lines = ["import tokenloom as tl", "", _reading("corpus", plan.corpus, plan)]
    if plan.sample:
        lines.append(f"corpus = corpus.sample({plan.sample:_})")
    arguments = ["corpus", *_keywords(_options(plan))]
    if plan.held_out:
        lines.append(_reading("held_out", plan.held_out, plan))
        arguments.append("held_out=held_out")
    if plan.tokenizer:
        arguments.insert(0, f"tl.load_tokenizer({plan.tokenizer!r})")
    result = "experiment" if plan.command == "compare" else "tokenizer"
    return "\n".join([*lines, _call(f"{result} = tl.{plan.command}", arguments)])


def as_command(plan: Plan) -> str:
    """For the shell of this machine: PowerShell on Windows.

    >>> as_command(Plan("train", "", Source(["$0"], {"lines": True}), {"vocab_size": 512}))
    "tokenloom train '$0' --lines --vocab-size 512 -o tokenizer"
    """
    words = ["tokenloom", plan.command, *([plan.tokenizer] if plan.tokenizer else [])]
    words += plan.corpus.paths
    options = {**plan.corpus.options, "sample": plan.sample, **_options(plan)}
    if plan.held_out:
        options["held_out"] = plan.held_out.paths
    for keyword, value in options.items():
        flag = _REPEATED_FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
        if value is True:
            words.append(flag)
        elif value is not None:
            words += [word for text in _values(keyword, value) for word in (flag, text)]
    words += ["-o", "experiment" if plan.command == "compare" else "tokenizer"]
    return " ".join(map(_quoted, words))


def export_as_python(source: str, size: int | None, format: str) -> str:
    resize = f".resize({size})" if size else ""
    return (
        f"import tokenloom as tl\n\ntokenizer = tl.load_tokenizer({source!r}){resize}\n"
        f"tokenizer.export('export', format={format!r})"
    )


def export_as_command(source: str, size: int | None, format: str) -> str:
    resize = f" --vocab-size {size}" if size else ""
    return f"tokenloom export {_quoted(source)}{resize} --format {format} -o export"


def _options(plan: Plan) -> dict[str, Any]:
    return {**plan.options, **({"name": plan.name} if plan.command == "compare" else {})}


def _reading(variable: str, source: Source, plan: Plan) -> str:
    paths = source.paths[0] if len(source.paths) == 1 else list(source.paths)
    return _call(f"{variable} = tl.read_corpus", [repr(paths), *_keywords(plan.reading(source))])


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{keyword}={value!r}" for keyword, value in options.items()]


def _call(function: str, arguments: list[str]) -> str:
    call = f"{function}({', '.join(arguments)})"
    if len(call) <= _LINE_WIDTH:
        return call
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def _values(keyword: str, value: object) -> Iterator[str]:
    """One for each time that the flag is given."""
    if isinstance(value, Mapping):
        yield from (f"{name}={weight}" for name, weight in value.items())
    elif not isinstance(value, list | tuple):
        yield str(value)
    elif keyword == "vocab_sizes":
        yield ",".join(map(str, value))
    else:
        yield from value or (["none"] if keyword == "algorithms" else [])


def _quoted(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    # PowerShell takes typographic single quotes for quotes too.
    doubled = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word)
    return word if re.fullmatch(r"[\w-]+", word) else f"'{doubled}'"
