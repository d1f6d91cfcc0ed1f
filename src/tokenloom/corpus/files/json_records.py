"""JSON and JSON Lines: strings, or objects with a field of text."""

import json
from collections.abc import Iterable, Iterator

from tokenloom.corpus.files.rows import Row
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

UNNAMED = "text"


def read_json_lines(name: str, lines: Iterable[str]) -> Iterator[Row | Skipped]:
    for number, line in enumerate(lines, start=1):
        if line.strip():
            place = f"{name}, line {number}"
            try:
                yield _row(place, _parsed(line))
            except (ValueError, RecursionError) as error:
                yield Skipped(
                    place, f"It is not JSON: {getattr(error, 'msg', 'nested too deeply')}."
                )


def read_json(name: str, text: str) -> Iterator[Row | Skipped]:
    try:
        value = _parsed(text)
    except json.JSONDecodeError as error:
        # Datasets often give JSON Lines the ending .json.
        if error.msg == "Extra data" and "\n" not in text[: error.pos].strip():
            yield from read_json_lines(name, text.split("\n"))
            return
        raise TokenloomError(
            f"{name}, line {error.lineno}: it is not JSON. {error.msg}."
        ) from error
    except RecursionError as error:
        raise TokenloomError(f"{name} is nested too deeply to be a list of documents.") from error
    for number, record in enumerate(_records(name, value), start=1):
        yield _row(f"{name}, item {number}", record)


def _parsed(text: str) -> object:
    """Numbers keep their spelling, as they do in a CSV."""
    return json.loads(text, parse_int=str, parse_float=str)


def _records(name: str, value: object) -> list[object]:
    if isinstance(value, list):
        return value
    lists = (
        {k: v for k, v in value.items() if isinstance(v, list)} if isinstance(value, dict) else {}
    )
    if len(lists) == 1:
        [(key, items)] = lists.items()
        return [{key: item} if isinstance(item, str) else item for item in items]
    are_columns = not any(isinstance(item, dict) for items in lists.values() for item in items)
    if are_columns and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=True)]
    raise TokenloomError(f"{name} must hold one list, of strings or of objects with a text field.")


def _row(place: str, record: object) -> Row | Skipped:
    if isinstance(record, str):
        return Row(place, {UNNAMED: record or None})
    if not isinstance(record, dict):
        return Skipped(place, "It is neither a string nor an object.")
    return Row(
        place,
        {
            key.encode(errors="replace").decode(): (value or None)
            if isinstance(value, str)
            else None
            for key, value in record.items()
        },
    )
