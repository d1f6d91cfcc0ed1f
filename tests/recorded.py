"""The fixtures in `data/`, for the tests that share them."""

import json
from pathlib import Path

DATA = Path(__file__).parent / "data"


def recorded(name):
    return json.loads((DATA / name).read_text(encoding="utf-8"))


HARD_STRINGS = recorded("cases/strings.json")
THIRTY_DOCUMENTS = recorded("cases/files/array-of-strings.json")
