"""The rules of docs/architecture.md: imports point one way, and knowledge stays in its place.

Imports inside functions and those for type checkers count too.
"""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tokenloom
from tokenloom.domains import DOMAINS
from tokenloom.experiments.metrics import METRICS
from tokenloom.tokenizer import FORMATS

PACKAGE = Path(tokenloom.__file__).parent
LOWEST_FIRST = [
    "bundle",
    "errors",
    "progress",
    "processes",
    "sandbox",
    "conversations",
    "atomic",
    "manifests",
    "views",
    "domains",
    "corpus",
    "tokenizer",
    "training",
    "adapting",
    "datasets",
    "experiments",
    "workspace",
    "compat",
    "__init__",
    "ui",
    "cli",
    "__main__",
]
ONLY_IMPORTED_IN = {
    "streamlit": "ui/",
    "tokenizers": "tokenizer/backends/huggingface.py",
    "numba": "training/kernels/",
    "torch": ("experiments/transformer.py", "adapting/weights.py"),
}
SOURCES = {
    file.relative_to(PACKAGE).as_posix(): file.read_text("utf-8") for file in PACKAGE.rglob("*.py")
}


def imported_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "A relative import would pass unseen."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def file_of(name):
    """The file that an imported name comes from: the longest part of it that is a module."""
    parts = name.split(".")[1:]
    modules = (parts[:length] for length in range(len(parts), -1, -1))
    files = (f for m in modules for f in ("/".join(m) + ".py", "/".join([*m, "__init__.py"])))
    return next(file for file in files if file in SOURCES)


def imported_files(source):
    return {file_of(name) for name in imported_names(source) if name.split(".")[0] == "tokenloom"}


def layer_of(file):
    return LOWEST_FIRST.index(file.split("/")[0].removesuffix(".py"))


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ("import tokenloom as tl", "__init__.py"),
        ("from tokenloom import train", "__init__.py"),
        ("from tokenloom import atomic", "atomic.py"),
        ("def f():\n from tokenloom.corpus import Corpus", "corpus/__init__.py"),
        ("if TYPE_CHECKING:\n import tokenloom.corpus.shard", "corpus/shard.py"),
    ],
)
def test_every_kind_of_import_is_seen(source, file):
    assert imported_files(source) == {file}


def test_no_file_imports_from_a_layer_above_its_own():
    upward = [
        (file, imported)
        for file, source in SOURCES.items()
        for imported in imported_files(source)
        if layer_of(imported) > layer_of(file)
    ]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    imports = {file: imported_files(source) for file, source in SOURCES.items()}
    # The sorter raises an error that lists the files of a circle.
    assert set(TopologicalSorter(imports).static_order()) == set(SOURCES)


@pytest.mark.parametrize(("library", "place"), ONLY_IMPORTED_IN.items())
def test_a_library_stays_behind_its_adapter(library, place):
    users = [
        file
        for file, source in SOURCES.items()
        if any(name.split(".")[0] == library for name in imported_names(source))
    ]
    assert users
    assert [user for user in users if not user.startswith(place)] == []


def strings_in(source):
    """Every string in the code, but no docstring."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {n.value for n in constants if isinstance(n.value, str) and n not in docstrings}


def compared_in(source):
    """The strings, and the names of constants, that take part in a comparison."""
    comparisons = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Compare))
    operands = [side for node in comparisons for side in (node.left, *node.comparators)]
    operands += [item for side in operands for item in getattr(side, "elts", ())]
    strings = {side.value for side in operands if isinstance(side, ast.Constant)}
    names = (ast.unparse(side).removesuffix(".name") for side in operands)
    return strings | set(filter(str.isupper, names))


def test_no_kind_is_checked_by_name_outside_its_own_module():
    forms = [form.name for domain in DOMAINS.values() for form in domain.forms]
    names = {*DOMAINS, *forms, *FORMATS, *METRICS}
    names |= {name.upper() for name in names}
    checks = {
        file: found
        for file, source in SOURCES.items()
        if (found := {name for name in compared_in(source) & names if name.lower() not in file})
    }
    assert checks == {}


def test_only_the_pipeline_reads_and_writes_its_steps():
    # "normalizer" is left out, since it is also a keyword of training.
    keys = {"normalizers", "pre_tokenizer", "pretokenizers", "added_tokens"}
    users = {
        file: found for file, source in SOURCES.items() if (found := strings_in(source) & keys)
    }
    del users["tokenizer/pipeline.py"]
    # spec.py flattens any kind of sequence, and "added_tokens" is also the name of a metric.
    assert users == {
        "tokenizer/spec.py": {"normalizers", "pretokenizers"},
        "tokenizer/export.py": {"added_tokens"},
        "adapting/extend.py": {"added_tokens"},
    }


def test_no_message_below_the_front_ends_spells_a_flag():
    flags = {
        flag
        for file, source in SOURCES.items()
        if not file.startswith(("cli/", "errors.py", "workspace/as_code.py"))
        for text in strings_in(source)
        for flag in re.findall(r"(?<!objdump )(?<![\w-])--[a-z-]+", text)
    }
    assert flags == set()
