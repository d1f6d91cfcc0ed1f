"""The commands that mix corpora, turn a corpus into ids, and ids back into text."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option, Typer, TyperException

import tokenloom as tl
from tokenloom.cli import options
from tokenloom.cli.options import LoadOptions, ReadOptions
from tokenloom.cli.terminal import note, result, result_as_json, standard_input
from tokenloom.errors import as_flag, choose, worded

if TYPE_CHECKING:
    from tokenloom.datasets import Programs


def mix(
    sources: Annotated[
        list[str],
        Argument(
            metavar="NAME=INPUT...",
            help="A group, and its files or one of: {samples}. A name may be repeated.",
        ),
    ],
    output: options.Output,
    shares: Annotated[
        list[str] | None,
        Option("--share", metavar="NAME=S", help="A group's share of the bytes. Repeatable."),
    ] = None,
    flags: Annotated[
        list[str] | None,
        Option(
            "--read",
            metavar="NAME=FLAGS",
            help="How to read a group, as in 'reviews=--column body'. Repeatable.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Join corpora in given shares, and save a folder that any command takes as its INPUT."""
    inputs = _by_name(sources, "A source is a pair like code=src")
    typed = _by_name(flags or [], "--read takes a pair like 'reviews=--column body'")
    for name in typed:
        choose(inputs, name, "source")
    readings = {name: _read_options(name, " ".join(typed.get(name, []))) for name in inputs}
    wanted = options.parse_weights(shares, "--share", "code=0.3")
    options.check_outputs(overwrite, output)
    corpora = {}
    for name, reading in readings.items():
        with reading.executor() as executor:
            # Reading has already printed the notes.
            corpora[name] = replace(reading.corpus(inputs[name], executor), notes=())
    mixed = tl.mix(corpora, shares=wanted)
    mixed.save(output, overwrite=overwrite)
    note(*mixed.notes)
    if json:
        result_as_json({"bytes": mixed.groups, "shares": mixed.shares, "notes": mixed.notes})
        return
    for name, size in mixed.groups.items():
        result(f"{name}: {mixed.shares[name]:.1%}, {size:,} bytes")
    result(f"Saved {len(mixed):,} documents in {output}")


def _by_name(pairs: list[str], expected: str) -> dict[str, list[str]]:
    """Gather the values of `NAME=VALUE` pairs under their names."""
    values: dict[str, list[str]] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise tl.TokenloomError(f'{expected}, not "{pair}".')
        values.setdefault(name, []).append(value)
    return values


def _read_options(name: str, flags: str) -> ReadOptions:
    """Parse one source's reading flags, as any other command parses its own."""
    parser = Typer(add_completion=False)
    parser.command(add_help_option=False)(ReadOptions)
    try:
        return cast(ReadOptions, parser(shlex.split(flags), standalone_mode=False))
    except (TyperException, ValueError) as error:
        raise tl.TokenloomError(f'The --read of {name}, "{flags}", is wrong: {error}') from error


def encode(
    tokenizer: options.TokenizerSource,
    loading: LoadOptions,
    inputs: options.Inputs,
    reading: ReadOptions,
    output: options.Output,
    format: Annotated[str, Option(metavar="NAME", help="One of: {dataset_formats}.")] = "parquet",
    max_length: Annotated[
        int | None, Option(metavar="N", help="Cut longer documents into several rows.")
    ] = None,
    pad: Annotated[bool, Option("--pad", help="Fill rows to that length, with a mask.")] = False,
    truncate: Annotated[
        bool, Option("--truncate", help="Drop what lies past that length instead.")
    ] = False,
    validation: Annotated[
        float, Option(metavar="SHARE", help="Set this share aside, as a part of its own.")
    ] = 0,
    shuffle: Annotated[
        bool, Option("--shuffle", help="Put the documents in a random order.")
    ] = False,
    seed: Annotated[int, Option(metavar="N", help="Another number gives another order.")] = 0,
    add_special_tokens: Annotated[
        bool, Option("--add-special-tokens", help="Put start and end tokens round each document.")
    ] = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a corpus as a dataset of ids. Run it again to finish an interrupted one."""
    loaded = loading.tokenizer(tokenizer)
    with reading.executor() as executor:
        dataset = tl.encode_corpus(
            loaded,
            reading.suited_to(loaded.facts.preparation).corpus(inputs, executor),
            output,
            format=format,
            max_length=max_length,
            pad=pad,
            truncate=truncate,
            validation=validation,
            shuffle=shuffle,
            seed=seed,
            add_special_tokens=add_special_tokens,
            overwrite=overwrite,
            executor=executor,
        )
    note(*dataset.notes)
    if json:
        result_as_json(dataset.summary() | {"notes": [worded(n, as_flag) for n in dataset.notes]})
    else:
        result(str(dataset))


def decode(
    tokenizer: options.TokenizerSource,
    loading: LoadOptions,
    ids: Annotated[
        list[str] | None,
        Argument(
            metavar="[ID]...", help="If left out, standard input, with a sample on each line."
        ),
    ] = None,
    raw: Annotated[
        bool, Option("--raw", help="Print the text as decoded, without looking for programs.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Turn ids into text. For LODA, print the valid programs and explain the rejects."""
    from tokenloom.domains import domain_named
    from tokenloom.tokenizer.ids import parse_ids

    loaded = loading.tokenizer(tokenizer)
    if not (samples := parse_ids(" ".join(ids) if ids else standard_input())):
        raise tl.TokenloomError("There are no ids. Give them as arguments or on standard input.")
    if domain_named(loaded.domain).format_program and not raw:
        _print_programs(tl.decode_programs(loaded, samples), json)
        return
    texts = [text if raw else loaded.form.from_form(text) for text in map(loaded.decode, samples)]
    if json:
        result_as_json({"texts": texts})
        return
    for text in texts:
        result(text.removesuffix("\n"))


def _print_programs(programs: "Programs", json: bool) -> None:
    """Print the valid programs as the result, and the rejects as notes."""
    valid, rejected = programs
    if json:
        result_as_json({"valid": valid, "rejected": [reject._asdict() for reject in rejected]})
        return
    result("\n".join(valid), end="")
    for reject in rejected:
        note(f"Rejected from sample {reject.sample + 1:,}: {reject.reason}")
        note(*(f"  {line}" for line in reject.text.splitlines()))
    note(f"{len(valid):,} valid, {len(rejected):,} rejected")
