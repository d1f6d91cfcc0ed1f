"""Writing a plan as the Python, or the shell command, that does the same."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from tokenloom.errors import Option, as_flag
from tokenloom.workspace.plans import Plan, Source, prepared_sources

_LINE_WIDTH = 80


def as_python(plan: Plan) -> str:
    """Write a plan as a Python script.

    >>> print(as_python(Plan("train", "", Source(["it's/"]), {"vocab_size": 512})))
    import tokenloom as tl
    <BLANKLINE>
    corpus = tl.read_corpus("it's/")
    tokenizer = tl.train(corpus, vocab_size=512)
    """
    if plan.command == "adapt":
        model, output = (repr(plan.options[key]) for key in ("model", "output"))
        call = _call("tl.adapt_model", [model, f"tl.load_tokenizer({plan.tokenizer!r})", output])
        return f"import tokenloom as tl\n\n{call}"
    if plan.parts:
        return _mix_as_python(plan)
    if plan.preparations:
        return _preparations_as_python(plan)
    lines = ["import tokenloom as tl", "", _read_statement("corpus", plan.corpus, plan)]
    if plan.sample:
        lines.append(f"corpus = corpus.sample({plan.sample:_})")
    arguments = ["corpus", *_keywords(_options(plan))]
    for keyword, source in plan.other_corpora.items():
        lines.append(_read_statement(keyword, source, plan))
        arguments.append(f"{keyword}={keyword}")
    if plan.tokenizer:
        arguments.insert(0, f"tl.load_tokenizer({plan.tokenizer!r})")
    if plan.experiment:
        arguments.insert(0, f"tl.load_experiment({plan.experiment!r})")
    function: str = plan.command
    if plan.command == "encode":
        function = "encode_corpus"
        arguments.insert(2, repr(_result_of(plan)))
    return "\n".join([*lines, _call(f"{_result_of(plan)} = tl.{function}", arguments)])


def as_command(plan: Plan) -> str:
    """Write a plan as a command for this machine's shell, which on Windows is PowerShell.

    >>> as_command(Plan("train", "", Source(["$0"], {"lines": True}), {"vocab_size": 512}))
    "tokenloom train '$0' --lines --vocab-size 512 -o tokenizer"
    """
    if plan.command == "adapt":
        model, output = (_quoted(plan.options[key]) for key in ("model", "output"))
        return f"tokenloom adapt {model} {_quoted(plan.tokenizer or '')} -o {output}"
    if plan.parts:
        return _mix_as_command(plan)
    words = ["tokenloom", plan.command, *filter(None, [plan.tokenizer, plan.experiment])]
    words += plan.corpus.paths
    options = {**plan.corpus.options, "sample": plan.sample, **_options(plan)}
    options["preparations"] = list(plan.preparations)
    options |= {keyword: source.paths for keyword, source in plan.other_corpora.items()}
    return " ".join(map(_quoted, [*words, *_flags(options), "-o", _result_of(plan)]))


def export_as_python(source: str, size: int | None, format: str) -> str:
    """Write an export as a Python script."""
    resize = f".resize({size})" if size else ""
    return (
        f"import tokenloom as tl\n\ntokenizer = tl.load_tokenizer({source!r}){resize}\n"
        f"tokenizer.export('export', format={format!r})"
    )


def export_as_command(source: str, size: int | None, format: str) -> str:
    """Write an export as a shell command."""
    resize = f" --vocab-size {size}" if size else ""
    return f"tokenloom export {_quoted(source)}{resize} --format {format} -o export"


def _mix_as_python(plan: Plan) -> str:
    lines = ["import tokenloom as tl", "", "parts = {}"]
    lines += [_read_statement(f"parts[{name!r}]", part, plan) for name, part in plan.parts.items()]
    return "\n".join([*lines, _call("corpus = tl.mix", ["parts", *_keywords(plan.options)])])


def _mix_as_command(plan: Plan) -> str:
    words = ["tokenloom", "mix"]
    for name, part in plan.parts.items():
        words += [f"{name}={path}" for path in part.paths]
        words += ["--read", f"{name}={shlex.join(_flags(part.options))}"] if part.options else []
    return " ".join(map(_quoted, [*words, *_flags(plan.options), "-o", "mix"]))


def _preparations_as_python(plan: Plan) -> str:
    lines = [
        "import tokenloom as tl",
        "from tokenloom.experiments import overlay",
        "",
        "experiments = []",
    ]
    for name, source in prepared_sources(plan).items():
        arguments = ["corpus", *_keywords({**plan.options, "name": f"{plan.name} · {name}"})]
        lines.append(_read_statement("corpus", source, plan))
        lines.append(_call("experiment = tl.compare", arguments))
        lines.append("experiments.append(experiment)")
    return "\n".join([*lines, "print(overlay(experiments))"])


def _result_of(plan: Plan) -> str:
    results = {"compare": "experiment", "score": "experiment", "encode": "dataset"}
    return results.get(plan.command, "tokenizer")


def _options(plan: Plan) -> dict[str, Any]:
    """Give the keywords of the plan's function. Only `compare` takes the result's name."""
    return {**plan.options, **({"name": plan.name} if plan.command == "compare" else {})}


def _read_statement(variable: str, source: Source, plan: Plan) -> str:
    """Write the statement that reads `source` into `variable`."""
    paths = source.paths[0] if len(source.paths) == 1 else list(source.paths)
    return _call(f"{variable} = tl.read_corpus", [repr(paths), *_keywords(plan.reading(source))])


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{keyword}={value!r}" for keyword, value in options.items()]


def _call(function: str, arguments: list[str]) -> str:
    """Write a call on one line if it fits, and otherwise with an argument on each line."""
    call = f"{function}({', '.join(arguments)})"
    if len(call) <= _LINE_WIDTH:
        return call
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for keyword, value in options.items():
        flag = as_flag(Option(keyword))
        if isinstance(value, bool):
            yield flag
        elif value is not None:
            yield from (word for text in _flag_values(keyword, value) for word in (flag, text))


def _flag_values(keyword: str, value: object) -> Iterator[str]:
    """Yield the value for each time that a keyword's flag is given."""
    if isinstance(value, Mapping):
        yield from (f"{name}={weight}" for name, weight in value.items())
    elif not isinstance(value, list | tuple):
        yield str(value)
    elif keyword == "vocab_sizes":
        yield ",".join(map(str, value))
    else:
        listed = value or ([None] if keyword == "algorithms" else [])
        yield from ("none" if each is None else str(each) for each in listed)


def _quoted(word: str) -> str:
    """Quote a word for this machine's shell, if it needs that."""
    if os.name != "nt":
        return shlex.quote(word)
    # PowerShell takes typographic single quotes for quotes too.
    doubled = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word)
    return word if re.fullmatch(r"[\w-]+", word) else f"'{doubled}'"
