"""One corpus of assembly, prepared in several ways and compared."""

import json

import pytest
from recorded import DATA

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.corpus import hold_out
from tokenloom.corpus.near_copies import find_near_copies
from tokenloom.domains.preparations import parse_preparation, preparation_name
from tokenloom.experiments import overlay

NAMES = ["plain", "mask-addresses", "mask-addresses+labels+import-names", "labels+mask-numbers=0"]
CALLS = DATA / "listings" / "calls"


def read(name, source="sample/assembly", **options):
    return tl.read_corpus(source, **parse_preparation(name), **options)


def places(corpus):
    return sorted(corpus.to_pandas()[["group", "name"]].itertuples(index=False))


@pytest.mark.parametrize("name", NAMES)
def test_a_name_gives_the_preparation_that_it_names(name):
    assert preparation_name(read(name).preparation) == name


@pytest.mark.parametrize("name", ["", "label", "labels=1", "mask-numbers", "mask-numbers=x"])
def test_a_mistyped_name_is_refused(name):
    with pytest.raises(tl.TokenloomError, match="way of preparing"):
        parse_preparation(name)


@pytest.mark.parametrize("ending", ["so", "o", "s"])
def test_no_preparation_changes_what_functions_are_chosen_by(ending):
    files = [CALLS / f"{name}.{ending}" for name in ("aarch64", "riscv64", "thumb", "x86-32")]
    corpora = [read(name, files) for name in NAMES]
    assert len({corpus.fingerprint for corpus in corpora}) == len(NAMES)
    assert len({str(find_near_copies([each.shards], "assembly").rows()) for each in corpora}) == 1


@pytest.mark.parametrize(
    "source", ["sample/assembly", SAMPLE_DATA / "assembly" / "tree-x86_64-O[0-3]*"]
)
def test_the_same_functions_are_held_out_under_each_preparation(source):
    divisions = [hold_out(read(name, source), 0.3) for name in NAMES]
    assert len({each.training.fingerprint for each in divisions}) == len(NAMES)
    assert len({str(places(each.held_out)) for each in divisions}) == 1
    assert len({str(places(each.training)) for each in divisions}) == 1


def test_an_overlay_sets_preparations_side_by_side_and_warns_off_their_loss():
    both = overlay(tl.compare(read(name), vocab_sizes=[600], name=name) for name in NAMES[:2])
    [warning] = both.warnings
    assert "The same documents were held out" in warning
    assert "Loss and bytes per token do not" in warning
    assert both.plot().layout.yaxis.title.text == "Tokens per instruction"
    plain, masked = both.table["tokens_per_unit"]
    assert masked < plain
    assert all(word in str(both) for word in (f"{plain:.2f}", f"{masked:.2f}", "Fit in", warning))

    other = tl.compare(read("labels"), vocab_sizes=[600], held_out=0.3)
    assert "different documents" in overlay([both.experiments[0], other]).warnings[0]


def test_the_shell_compares_several_in_one_go(run, tmp_path):
    flags = [word for name in NAMES[:3] for word in ("--preparation", name)]
    printed = run("compare", "sample/assembly", "--vocab-sizes", 600, *flags, "-o", "all").out
    saved = [tl.load_experiment(tmp_path / "all" / name) for name in NAMES[:3]]
    assert [preparation_name(each.held_out.preparation) for each in saved] == NAMES[:3]
    assert printed.rstrip() == str(overlay(saved))
    as_json = json.loads(run("compare", "sample/assembly", *flags[:4], "--json").out)
    assert list(as_json["experiments"]) == NAMES[:2]
    refusal = run("compare", "sample/assembly", *flags, "--sample", 9000, status=2).err
    assert "one whole corpus" in refusal
