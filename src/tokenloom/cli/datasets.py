"""The commands that turn a corpus into ids, and ids back into text."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import tokenloom as tl
from tokenloom.cli import options
from tokenloom.cli.options import LoadOptions, ReadOptions
from tokenloom.cli.terminal import note, result, result_as_json, standard_input
from tokenloom.errors import as_flag, worded

if TYPE_CHECKING:
    from tokenloom.datasets import Programs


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
