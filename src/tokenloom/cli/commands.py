"""The commands. Each turns flags into one call of the Python interface, and prints its result.

A command's docstring is its `--help` text. Names in braces in a flag's help, such as
`{algorithms}`, are filled in by `options.CommandWithChoices`.
"""

import os
import sys
from dataclasses import replace
from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import tokenloom as tl
from tokenloom.atomic import save_or_fall_back
from tokenloom.cli import options
from tokenloom.cli.datasets import decode, encode, mix
from tokenloom.cli.experiments import (
    Chat,
    ControlTokens,
    compare,
    parse_digits,
    read_template,
    score,
    show,
    unless_none,
)
from tokenloom.cli.options import LoadOptions, ReadOptions
from tokenloom.cli.terminal import note, result, result_as_json, standard_input

if TYPE_CHECKING:
    from tokenloom.tokenizer import ChatSplit

TEXT_IS_LOST = 1
"""The exit status of `check` when the tokenizer loses text."""


def app(
    port: Annotated[
        int | None,
        Option(metavar="N", min=1, max=65535, help="By default the first free one from 8501."),
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    workspace: options.WorkspaceFolder = None,
    address: Annotated[
        str | None, Option(metavar="HOST", help="Serve other machines too, on this address.")
    ] = None,
) -> None:
    """Open the app in a browser."""
    from tokenloom.ui.launcher import launch

    launch(port=port, address=address, open_browser=not no_browser, workspace=workspace)


def train(
    inputs: options.Inputs,
    reading: ReadOptions,
    vocab_size: Annotated[int, Option(metavar="N", help="Special tokens included.")],
    output: options.Output,
    algorithm: Annotated[str, Option(metavar="NAME", help="One of: {algorithms}.")] = "bpe",
    boundaries: Annotated[
        str | None, Option(metavar="NAME", help="A regular expression, or one of: {boundaries}.")
    ] = None,
    normalizer: Annotated[
        str | None, Option(metavar="NAME", help="One of: nfc, nfkc, lowercase.")
    ] = None,
    digits: Annotated[
        str | None, Option(metavar="N", help="The most digits in a row in a token.")
    ] = None,
    control_tokens: ControlTokens = None,
    chat: Chat = None,
    group_weights: options.GroupWeights = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train one tokenizer on a whole corpus."""
    options.check_outputs(overwrite, output)
    with reading.executor() as executor:
        tokenizer = tl.train(
            reading.corpus(inputs, executor),
            vocab_size=vocab_size,
            algorithm=algorithm,
            boundaries=boundaries,
            normalizer=unless_none(normalizer),
            digits=parse_digits(digits),
            control_tokens=control_tokens or (),
            chat=read_template(chat),
            group_weights=options.parse_weights(group_weights),
            executor=executor,
        )
    _save(tokenizer, output, overwrite)
    note(*tokenizer.facts.notes)
    result(f"Saved {tokenizer.name} in {output}")


def split(
    tokenizer: options.TokenizerSource,
    loading: LoadOptions,
    text: Annotated[str | None, Argument(help="Standard input if left out.")] = None,
    plain: Annotated[bool, Option("--plain", help="Read control tokens as text.")] = False,
    domain: Annotated[
        str | None, Option(metavar="NAME", help="Prepare the text as one of: {domains}.")
    ] = None,
    messages: Annotated[
        bool, Option("--messages", help="The text is a conversation in JSON. Print its mask too.")
    ] = False,
    template: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="With --messages, a chat template other than its own."),
    ] = None,
    vocab_size: options.Resize = None,
    json: options.Json = False,
) -> None:
    """Show how a tokenizer splits a text or a conversation."""
    loaded = loading.tokenizer(tokenizer, vocab_size)
    text = standard_input() if text is None else text
    if messages or template:
        if domain:
            raise tl.TokenloomError("Messages are never prepared. Leave --domain out.")
        _show_chat(loaded.split_chat(_parse_messages(text), template=read_template(template)), json)
        return
    text_split = loaded.split(text, plain=plain, domain=domain)
    if json:
        result_as_json(text_split.to_dict())
        return
    _print_tokens(text_split)
    note(
        *(f"Line {line + 1} stays as typed: {reason}" for line, reason in text_split.unread.items())
    )
    note(*text_split.caveats, *text_split.changes, f"{len(text_split.ids):,} tokens")


def _parse_messages(typed: str) -> Any:
    """Parse a list of messages, or a row of JSON Lines that holds one."""
    try:
        parsed = loads(typed)
    except (ValueError, RecursionError) as error:
        raise tl.TokenloomError(f"The messages are not valid JSON: {error}.") from error
    return parsed.get("messages", parsed) if isinstance(parsed, dict) else parsed


def _show_chat(chat: "ChatSplit", json: bool) -> None:
    if json:
        result_as_json(chat.to_dict())
        return
    _print_tokens(chat.split)
    print(*chat.mask)
    note(*chat.warnings, *chat.split.changes, *chat.notes, chat.summary)


def _print_tokens(text_split: "tl.Split") -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(text_split.to_ansi(colour=colour).rstrip("\n"))
    print(*text_split.ids)


def prepare(
    inputs: options.Inputs,
    reading: ReadOptions,
    skipped: Annotated[bool, Option("--skipped", help="List what was left out instead.")] = False,
    json: options.Json = False,
) -> None:
    """Print the documents as they will be tokenized, with an empty line between two."""
    with reading.executor() as executor:
        corpus = reading.corpus(inputs, executor)
    if skipped:
        for entry in corpus.skipped:
            if json:
                result_as_json(entry._asdict())
            else:
                result(f"{entry.place}: {entry.reason}")
        return
    documents = (row for shard in corpus.shards for row in shard.load().iter_rows(named=True))
    for number, document in enumerate(documents):
        if json:
            result_as_json(document)
        else:
            result("\n" * (number > 0) + document["text"].removesuffix("\n"))


def export(
    tokenizer: options.TokenizerSource,
    loading: LoadOptions,
    output: options.Output,
    format: Annotated[str, Option(metavar="NAME", help="One of: {formats}.")] = "huggingface",
    verify_on: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Compare the ids on these documents too. Repeatable."),
    ] = None,
    vocab_size: options.Resize = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a tokenizer for another library, once that library gives the same ids."""
    from tokenloom.experiments.storage import held_out_texts_of

    loaded = loading.tokenizer(tokenizer, vocab_size)
    texts = held_out_texts_of(tokenizer)
    if verify_on:
        texts += ReadOptions().suited_to(loaded.facts.preparation).corpus(verify_on, None).texts()
    exported = loaded.export(output, format=format, verify_on=texts, overwrite=overwrite)
    note(exported.verified)
    result(f"Exported {loaded.name} as {format} in {output}")


def extend(
    tokenizer: options.TokenizerSource,
    loading: LoadOptions,
    inputs: options.Inputs,
    reading: ReadOptions,
    new_tokens: Annotated[int, Option(metavar="N", help="How many to learn at most.")],
    output: options.Output,
    keep: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Text whose ids must not change. Repeatable."),
    ] = None,
    control_tokens: ControlTokens = None,
    held_out: options.HeldOut = "0.1",
    overwrite: options.Overwrite = False,
) -> None:
    """Add tokens to a model's tokenizer, with every old id in place."""
    options.check_outputs(overwrite, output)
    loaded = loading.tokenizer(tokenizer)
    reading = reading.suited_to(loaded.facts.preparation)
    with reading.executor() as executor:
        extended = tl.extend(
            loaded,
            reading.corpus(inputs, executor),
            new_tokens=new_tokens,
            # The text to keep is often prose where the corpus is code.
            keep=replace(reading.for_another_corpus(), domain=None).corpus(keep, executor)
            if keep
            else None,
            control_tokens=control_tokens or (),
            held_out=reading.held_out(held_out, executor),
            executor=executor,
        )
    _save(extended, output, overwrite)
    result("\n".join([*extended.facts.notes, f"Saved {extended.name} in {output}"]))


def prune(
    tokenizer: options.TokenizerSource,
    loading: LoadOptions,
    inputs: options.Inputs,
    reading: ReadOptions,
    output: options.Output,
    vocab_size: Annotated[
        int | None,
        Option(metavar="N", help="By default the smallest that splits the corpus as before."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Drop the tokens of a model's tokenizer that a corpus needs least."""
    options.check_outputs(overwrite, output)
    loaded = loading.tokenizer(tokenizer)
    with reading.executor() as executor:
        corpus = reading.suited_to(loaded.facts.preparation).corpus(inputs, executor)
        pruned = tl.prune(loaded, corpus, vocab_size=vocab_size, executor=executor)
    _save(pruned, output, overwrite)
    result("\n".join([*pruned.facts.notes, f"Saved {pruned.name} in {output}"]))


def adapt(
    model: Annotated[str, Argument(metavar="MODEL", help="A model's folder, or its Hub name.")],
    tokenizer: Annotated[
        str, Argument(metavar="TOKENIZER", help="Its tokenizer, as extend or prune saved it.")
    ],
    reading: ReadOptions,
    output: options.Output,
    corpus: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Measure a causal model's loss on this. Repeatable."),
    ] = None,
    revision: Annotated[
        str | None, Option(metavar="NAME", help="A branch, tag or commit of the model on the Hub.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Save a transformers model with embeddings that fit its extended or pruned tokenizer."""
    from tokenloom.adapting.adapt import require_transformers

    require_transformers()
    options.check_outputs(overwrite, output)
    loaded = tl.load_tokenizer(tokenizer)
    with reading.executor() as executor:
        text = corpus and reading.suited_to(loaded.facts.preparation).corpus(corpus, executor)
    adapted = tl.adapt_model(
        model, loaded, output, corpus=text or None, revision=revision, overwrite=overwrite
    )
    result(f"{adapted}\nSaved the model in {output}")


def check(
    tokenizer: options.TokenizerSource,
    loading: LoadOptions,
    reading: ReadOptions,
    inputs: Annotated[
        list[str] | None, Argument(metavar="[INPUT]...", help="A corpus to check it on.")
    ] = None,
) -> None:
    """Look for a tokenizer's faults. The exit status is 1 if it loses text."""
    loaded = loading.tokenizer(tokenizer)
    with reading.executor() as executor:
        corpus = (
            reading.suited_to(loaded.facts.preparation).corpus(inputs, executor) if inputs else None
        )
        findings = tl.check(loaded, corpus, executor=executor)
    result(str(findings))
    if findings.loses_text:
        raise Exit(TEXT_IS_LOST)


ALL = (
    app,
    train,
    compare,
    show,
    score,
    split,
    prepare,
    mix,
    export,
    extend,
    prune,
    adapt,
    check,
    encode,
    decode,
)


def _save(tokenizer: "tl.Tokenizer", output: Path, overwrite: bool) -> None:
    """Save a tokenizer, in the system's temporary folder if `output` fails."""
    with save_or_fall_back(tokenizer.save):
        tokenizer.save(output, overwrite=overwrite)
