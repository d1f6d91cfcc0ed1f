"""JSON and JSON Lines: strings, or objects with a field of text."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from tokenloom.corpus.files.columns import TEXT_COLUMNS, key_of
from tokenloom.corpus.files.rows import NESTED, Row
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

# Numbers keep their spelling, as they do in a CSV.
_parsed = json.JSONDecoder(parse_int=str, parse_float=str).decode
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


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


def read_json(name: str, text: str, column: str | None) -> Iterator[Row | Skipped]:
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
    for number, record in enumerate(_records(name, value, column), start=1):
        yield _row(f"{name}, item {number}", record)


def _records(name: str, value: object, column: str | None) -> list[Any]:
    if isinstance(value, list):
        return value
    fields = value if isinstance(value, dict) else {}
    columns = {key: items for key, items in fields.items() if isinstance(items, list)}
    if _is_one_record(fields, list(chain(*columns.values())), column):
        return [fields]
    if len(columns) == 1:
        [(key, items)] = columns.items()
        return [{key: item} if isinstance(item, str) else item for item in items]
    # pandas writes a column as an object from row numbers to cells.
    columns = columns or {
        key: list(cells.values())
        for key, cells in fields.items()
        if isinstance(cells, dict) and all(map(str.isdigit, cells))
    }
    is_flat = not any(isinstance(item, dict) for items in columns.values() for item in items)
    if is_flat and len(set(map(len, columns.values()))) == 1:
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, cells, strict=True)) for cells in rows]
    raise TokenloomError(f"{name} must hold one list, of strings or of objects with a text field.")


def _is_one_record(fields: dict[str, Any], listed: list[Any], column: str | None) -> bool:
    """Whether an object is a document with lists such as tags, and no wrapper round documents."""
    own = {key_of(key): item for key, item in fields.items() if isinstance(item, str)}
    if column and key_of(column) in own:
        return not any(isinstance(item, dict) and column in item for item in listed)
    if own.keys() & TEXT_COLUMNS:
        # Its sentences or its entities may be listed too, but hold no more text than it does.
        records = (item for item in listed if isinstance(item, dict))
        inner = [item[key] for item in records for key in item if key_of(key) in TEXT_COLUMNS]
        return 2 * _longest_string(fields) >= sum(map(_longest_string, inner))
    return _longest_string(fields) > sum(map(_longest_string, listed))


def _longest_string(item: object) -> int:
    values = item.values() if isinstance(item, dict) else [item]
    return max((len(value) for value in values if isinstance(value, str)), default=0)


def _row(place: str, record: object) -> Row | Skipped:
    fields = {"text": record} if isinstance(record, str) else record
    if not isinstance(fields, dict):
        return Skipped(place, "It is neither a string nor an object.")
    cells = {key: _cell(value) for key, value in fields.items()}
    for text in filter(None, (*cells, *cells.values())):
        if not text.isascii() and _HALF_A_CHARACTER.search(text):
            return Skipped(place, "It holds half of a surrogate pair, which is not a character.")
    return Row(place, cells)


def _cell(value: object) -> str | None:
    if isinstance(value, bool):
        return json.dumps(value)
    return value if value is None or isinstance(value, str) else NESTED
