"""The commands that turn a corpus into ids, and ids back into text."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import tokenloom as tl
from tokenloom.cli import options
from tokenloom.cli.options import Reading, reads_a_corpus
from tokenloom.cli.terminal import note, result, result_as_json, standard_input

if TYPE_CHECKING:
    from tokenloom.datasets import Programs


@reads_a_corpus
def encode(
    tokenizer: options.TokenizerSource,
    inputs: options.Inputs,
    reading: Reading,
    output: options.Output,
    format: Annotated[str, Option(metavar="NAME", help="One of: {dataset_formats}.")] = "parquet",
    max_length: Annotated[
        int | None, Option(metavar="N", help="Cut longer documents into several rows.")
    ] = None,
    pad: Annotated[bool, Option("--pad", help="Fill rows to that length, with a mask.")] = False,
    truncate: Annotated[
        bool, Option("--truncate", help="Drop what lies past that length instead.")
    ] = False,
    boundaries: options.TiktokenBoundaries = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a corpus as a dataset of ids. Run it again to finish an interrupted one."""
    loaded = tl.load_tokenizer(tokenizer, boundaries=boundaries)
    with reading.executor() as executor:
        dataset = tl.encode_corpus(
            loaded,
            reading.suited_to(loaded).corpus(inputs, executor),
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
        result_as_json(dataset.summary())
    else:
        result(str(dataset))


def decode(
    tokenizer: options.TokenizerSource,
    ids: Annotated[
        list[str] | None,
        Argument(
            metavar="[ID]...", help="If left out, standard input, with a sample on each line."
        ),
    ] = None,
    raw: Annotated[
        bool, Option("--raw", help="Print the text as decoded, without looking for programs.")
    ] = False,
    boundaries: options.TiktokenBoundaries = None,
    json: options.Json = False,
) -> None:
    """Turn ids into text. For LODA, print the valid programs and explain the rejects."""
    from tokenloom.tokenizer.pasted_ids import samples_in

    loaded = tl.load_tokenizer(tokenizer, boundaries=boundaries)
    if not (samples := samples_in(" ".join(ids) if ids else standard_input())):
        raise tl.TokenloomError("There are no ids. Give them as arguments or on standard input.")
    if loaded.domain == "loda" and not raw:
        _print_programs(tl.decode_programs(loaded, samples), json)
        return
    texts = [text if raw else loaded.restore(text) for text in map(loaded.decode, samples)]
    if json:
        result_as_json({"texts": texts})
        return
    for text in texts:
        result(text.removesuffix("\n"))


ALL = (encode, decode)


def _print_programs(programs: "Programs", json: bool) -> None:
    valid, rejected = programs
    if json:
        result_as_json({"valid": valid, "rejected": [reject._asdict() for reject in rejected]})
        return
    result("\n".join(valid), end="")
    for reject in rejected:
        note(f"Rejected from sample {reject.sample + 1:,}: {reject.reason}")
        note(*(f"  {line}" for line in reject.text.splitlines()))
    note(f"{len(valid):,} valid, {len(rejected):,} rejected")
