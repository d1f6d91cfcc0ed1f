"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import tokenloom

PACKAGE = Path(tokenloom.__file__).parent
LOWEST_FIRST = [
    "views",
    "domains",
    "corpus",
    "tokenizer",
    "training",
    "datasets",
    "experiments",
    "workspace",
    "compat",
    "ui",
    "cli",
]
ONLY_IMPORTED_IN = {"streamlit": "ui/", "tokenizers": "tokenizer/backends/huggingface.py", "numba": "training/"}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LOWEST_FIRST)
def test_a_layer_imports_nothing_above_it(layer):
    above = tuple(f"tokenloom.{name}." for name in LOWEST_FIRST[LOWEST_FIRST.index(layer) + 1 :])
    files = list((PACKAGE / layer).rglob("*.py"))
    assert files
    assert [
        (f.name, name) for f in files for name in imports_of(f) if f"{name}.".startswith(above)
    ] == []


@pytest.mark.parametrize(("library", "place"), ONLY_IMPORTED_IN.items())
def test_a_library_stays_behind_its_adapter(library, place):
    users = [
        file.relative_to(PACKAGE).as_posix()
        for file in PACKAGE.rglob("*.py")
        if any(name.split(".")[0] == library for name in imports_of(file))
    ]
    assert users
    assert [user for user in users if not user.startswith(place)] == []
