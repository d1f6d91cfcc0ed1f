"""The tokenizers, the domain and the options. The URL holds them all, so a link restores them."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import streamlit as st

from tokenloom import ui
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.domains import DOMAINS
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import STARTERS, Tokenizer
from tokenloom.tokenizer.drawing import COLOURS
from tokenloom.ui.explore.state import current_state, put_text
from tokenloom.ui.loaders import documents_for
from tokenloom.ui.messages import show_passing_error
from tokenloom.ui.state import just_arrived
from tokenloom.ui.widgets import add_tokenizer

MOST_TOKENIZERS = 4

_WELL_KNOWN = {
    "Qwen3": "Qwen/Qwen3-0.6B",
    "GPT-2": "openai-community/gpt2",
    "BERT": "google-bert/bert-base-uncased",
    "T5": "google-t5/t5-small",
}


class DisplayOptions(NamedTuple):
    colour: str
    whitespace: bool
    plain: bool


def pick_domain() -> str:
    """What the text is prepared as. The starter tokenizer changes with it."""
    references = _references()
    if just_arrived() and "tokenizer" not in st.query_params:
        _resume(references)
    domain = st.session_state["explore-domain"] = _domain_for(references)
    st.session_state["explore-last"] = (references, domain)

    def follow() -> None:
        chosen = st.session_state["explore-domain"]
        old, new = f"starter/{domain}", f"starter/{chosen}"
        swapped = [new if name == old and new not in references else name for name in references]
        _open(swapped)
        write_url("domain", [] if chosen == _own_domain(swapped) else [chosen])

    st.segmented_control(
        "Domain",
        sorted(DOMAINS),
        format_func=lambda name: DOMAINS[name].title,
        key="explore-domain",
        on_change=follow,
        required=True,
        label_visibility="collapsed",
    )
    return domain


def pick_tokenizers() -> dict[str, Tokenizer]:
    """The ones to show, by reference."""
    choices = ui.tokenizer_choices()
    tokenizers = {}
    for reference in _references():
        try:
            tokenizers[reference] = ui.open_tokenizer(reference)
        except TokenloomError as error:
            show_passing_error(error)
    st.session_state["explore-tokenizers"] = list(tokenizers)
    st.multiselect(
        "Tokenizers",
        list(choices),
        format_func=choices.__getitem__,
        key="explore-tokenizers",
        on_change=lambda: _open(st.session_state["explore-tokenizers"]),
        max_selections=MOST_TOKENIZERS,
        placeholder="Choose up to four tokenizers",
        label_visibility="collapsed",
    )
    downloaded, added = _offer_well_known(), add_tokenizer()
    if new := downloaded or added:
        _open([*[old for old in tokenizers if old != new][: MOST_TOKENIZERS - 1], new])
        st.rerun()
    return tokenizers


def pick_options() -> DisplayOptions:
    st.caption("Colour by", width="content")
    colour = st.segmented_control(
        "Colour by",
        list(COLOURS),
        default="token",
        key="colour",
        required=True,
        bind="query-params",
        persist_state="session",
        label_visibility="collapsed",
    )
    whitespace = st.toggle(
        "Show whitespace", key="whitespace", bind="query-params", persist_state="session"
    )
    plain = st.toggle(
        "Control tokens as plain text", key="plain", bind="query-params", persist_state="session"
    )
    return DisplayOptions(colour, whitespace, plain)


def sizes_in_url() -> dict[str, int]:
    """Each `size` belongs to the `tokenizer` in the same position."""
    sizes = {}
    for reference, size in zip(_references(), st.query_params.get_all("size"), strict=False):
        with suppress(ValueError):
            sizes[reference] = int(size)
    return sizes


def write_sizes(references: Sequence[str], sizes: Mapping[str, int]) -> None:
    resized = any(reference in sizes for reference in references)
    write_url("size", [str(sizes.get(name, "full")) for name in references] if resized else [])
    if resized:
        write_url("tokenizer", references)


def write_url(name: str, values: Sequence[str]) -> None:
    """Every write is an entry in the browser's history, so only a change is written."""
    if st.query_params.get_all(name) == list(values):
        return
    if values:
        st.query_params[name] = values
    else:
        del st.query_params[name]


def _references() -> list[str]:
    """Those in the URL, or else those that were last open here or on another page."""
    if in_url := st.query_params.get_all("tokenizer"):
        st.session_state["explore-open"] = list(dict.fromkeys(in_url))[:MOST_TOKENIZERS]
    elsewhere = st.session_state.get("chosen-tokenizer", STARTERS[0])
    last: list[str] = st.session_state.get("explore-open", [elsewhere])
    return last if in_url or not last or last[0] == elsewhere else [elsewhere]


def _resume(references: Sequence[str]) -> None:
    """Put back in the URL what it held when the user left these tokenizers."""
    last, domain = st.session_state.get("explore-last", (None, None))
    if references == last:
        write_sizes(references, current_state().sizes)
        write_url("domain", [] if domain == _own_domain(references) else [domain])


def _open(references: Sequence[str]) -> None:
    if _own_domain(references) != _own_domain(_references()):
        write_url("domain", [])
    write_sizes(references, sizes_in_url())
    write_url("tokenizer", references)
    st.session_state["explore-open"] = list(references)


def _domain_for(references: Sequence[str]) -> str:
    in_url = st.query_params.get("domain", "")
    return in_url if in_url in DOMAINS else _own_domain(references)


def _own_domain(references: Sequence[str]) -> str:
    """A tokenizer for text can be shown code, but the reverse says little."""
    for reference in references:
        with suppress(TokenloomError):
            if (domain := ui.open_tokenizer(reference).domain) != "text":
                return domain
    return "text"


def _offer_well_known() -> str | None:
    name = st.menu_button("Well-known", list(_WELL_KNOWN), icon=":material/cloud_download:")
    if name:
        try:
            with st.spinner(f"Downloading {name}"):
                return ui.keep_named_tokenizer(_WELL_KNOWN[name])
        except TokenloomError as error:
            show_passing_error(error)
    return None


_RANDOM = "A random document"
_WORST = "A worst-compressed document"


def offer_examples(domain: str, tokenizers: Mapping[str, Tokenizer]) -> None:
    """A change of domain brings its first example, but never in place of the user's own text."""
    examples, desk = EXAMPLES[domain], current_state()
    suited = [name for name, tokenizer in tokenizers.items() if tokenizer.domain == domain]
    choice = st.menu_button("Examples", [*examples, _RANDOM, _WORST], icon=":material/article:")
    if choice in (_RANDOM, _WORST):
        reference = suited[0] if suited else f"starter/{domain}"
        with ui.errors_shown(), st.spinner("Reading the documents"):
            tokenizer = next(iter(tokenizers.values()), None) if not suited else None
            text, source = _document(choice, reference, tokenizer or ui.open_tokenizer(reference))
            put_text(text, source, domain)
            write_url("example", [])
    elif choice:
        put_text(examples[choice], choice, domain)
        write_url("example", [choice])
    elif desk.domain != domain and (desk.source or not desk.text):
        in_url = st.query_params.get("example", "")
        title = in_url if in_url in examples else next(iter(examples))
        put_text(examples[title], title, domain)
        write_url("example", [title] if title == in_url else [])


def _document(choice: str, reference: str, tokenizer: Tokenizer) -> tuple[str, str]:
    """Its text, and where it is from. Asking for the worst again gives the next worst."""
    from tokenloom.experiments.vocabulary import worst_compressed

    corpus, origin = documents_for(reference)
    if not len(corpus):
        raise TokenloomError(f"There is nothing to show among {origin}. Choose an example.")
    if choice == _RANDOM:
        row = corpus.head(len(corpus)).row(random.randrange(len(corpus)), named=True)
        return row["text"], f"{row['name']}, from {origin}"
    worst = worst_compressed(tokenizer, corpus)
    documents = [
        (text, f"{name}, number {rank} of the worst in {origin}")
        for rank, (name, text) in enumerate(zip(worst["name"], worst["text"], strict=True), 1)
    ]
    sources = [source for _, source in documents]
    last = current_state().source
    return documents[(sources.index(last) + 1) % len(documents) if last in sources else 0]


_UNOPTIMISED = """\
push rbp
mov rbp, rsp
sub rsp, 32
mov qword ptr [rbp - 24], rdi
mov dword ptr [rbp - 4], 0
mov rax, qword ptr [rbp - 24]
movzx eax, byte ptr [rax]
xor dword ptr [rbp - 4], eax
imul eax, dword ptr [rbp - 4], 16777619
test eax, eax
leave
ret
"""

_OBJDUMP = """\
0000000000001169 <fill_crc_table>:
    1169:\tbe 00 00 00 00       \tmov    $0x0,%esi
    116e:\t48 8d 3d eb 2e 04 00 \tlea    0x42eeb(%rip),%rdi
    1175:\teb 10                \tjmp    1187 <fill_crc_table+0x1e>
    1177:\t89 04 b7             \tmov    %eax,(%rdi,%rsi,4)
    117a:\t48 83 c6 01          \tadd    $0x1,%rsi
    117e:\t48 81 fe 00 01 00 00 \tcmp    $0x100,%rsi
    1185:\t74 1e                \tje     11a5 <fill_crc_table+0x3c>
    1187:\t89 f0                \tmov    %esi,%eax
    1189:\tba 08 00 00 00       \tmov    $0x8,%edx
    118e:\t89 c1                \tmov    %eax,%ecx
    1190:\td1 e9                \tshr    %ecx
"""

_AARCH64 = """\
stp x29, x30, [sp, #-64]!
mov x2, #0x10000
mov x29, sp
ldr x3, [x3]
stp x19, x20, [sp, #16]
add x20, x20, #0x460
mov x0, x20
ldp x29, x30, [sp], #64
ret
"""

_FIBONACCI, _PARTITIONS = (
    (SAMPLE_DATA / "loda" / name).read_text(encoding="utf-8")
    for name in ("fibonacci.asm", "partitions.asm")
)

_PROSE = """\
The town lies where two rivers meet, and for most of its history it lived by weaving. Today only \
one mill is still at work. The others have become flats, a school and a library with unusually \
tall windows.

The first ferry leaves at 6:45 in the morning. It carries twelve cars, any number of bicycles \
and, on market days, a few puzzled goats 🐐.
"""

_LANGUAGES = """\
The first ferry leaves at 6:45 in the morning.
Die erste Fähre legt morgens um 6:45 Uhr ab.
Первый паром отходит в 6:45 утра.
पहली नौका सुबह 6:45 पर छूटती है।
始発のフェリーは朝6時45分に出る。
تغادر العبّارة الأولى في الساعة 6:45 صباحًا.
"""

_PYTHON = '''\
def mean(values: list[float]) -> float:
    """The average, or 0.0 of nothing."""
    if not values:
        return 0.0
    return sum(values) / len(values)
'''

_CHAT = """\
<|im_start|>system
You are a helpful assistant.<|im_end|>
<|im_start|>user
How many threads are in a warp of 1,200 ends?<|im_end|>
<|im_start|>assistant
<think>

</think>

"""

_HARD = """\
A family is one emoji: 👩‍👩‍👧‍👦
Composed caf\u00e9, decomposed cafe\u0301
A zero\u200bwidth space, a no-break\u00a0space and a\ttab
An override \u202eturns text\u202c round
A control token: <|endoftext|>
"""

EXAMPLES = {
    "assembly": {"x86-64": _UNOPTIMISED, "An objdump listing": _OBJDUMP, "AArch64": _AARCH64},
    "loda": {"Fibonacci numbers": _FIBONACCI, "Partitions": _PARTITIONS},
    "text": {
        "Prose": _PROSE,
        "Six languages": _LANGUAGES,
        "Python": _PYTHON,
        "A Qwen3 chat prompt": _CHAT,
        "Hard characters": _HARD,
    },
}
