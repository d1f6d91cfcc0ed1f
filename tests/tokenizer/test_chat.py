import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenloom import Corpus, TokenloomError, load_tokenizer, train
from tokenloom.tokenizer.chat_split import chat_panel_html

ALGORITHMS = ["bpe", "unigram", "sentencepiece-bpe", "wordpiece", "word", "char"]


def said(*contents, roles=("user", "assistant")):
    return [{"role": roles[n % len(roles)], "content": text} for n, text in enumerate(contents)]


TALK = said("What is a weft?", "The thread that crosses.", "Thanks", "Any time.")
CONVERSATIONS = [
    TALK,
    [{"role": "system", "content": "Be brief."}, *said("  2 + 2?\n", "\n\n4 ")],
    said("Τι είναι ο ΑΡΓΑΛΕΙΟΣ; 🧵", "A\u030a ﬁ 織機 12345 🧵", "", ""),
    said("assistant", "user"),
    said("only a question"),
]
UNMARKED = """\
{%- for m in messages %}
    {{- '<|im_start|>' + m.role + '\\n' + m.content | trim + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""
# Like those of reasoning models, it cuts the content apart and shows only the last reasoning.
REASONING = """\
{%- for m in messages %}
    {{- '<|im_start|>' + m.role + '\\n' }}
    {%- set parts = m.content.split('</think>') %}
    {%- if m.role == 'assistant' and loop.last %}
        {{- '<think>' + (parts[0].split('<think>')[-1] if parts[1:] else '') + '</think>\\n' }}
    {%- endif %}
    {{- parts[-1].lstrip() }}
    {%- for call in m.tool_calls %}{{ ' ' * (m.content != '') }}{{ call | tojson }}{% endfor %}
    {{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""
BY_ROLE = (
    "{{ bos_token }}{% for m in messages %}{{ '<|' + m.role + '|>' }}"
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content + eos_token }}{% endgeneration %}"
    "{% else %}{{ m.content + eos_token }}{% endif %}{% endfor %}"
)


@pytest.fixture(scope="module")
def chatml(trained):
    return trained(chat="chatml")


def trained_text(tokenizer, messages, **options):
    ids, mask = tokenizer.encode_chat(messages, **options)
    return tokenizer.decode(np.array(ids)[np.array(mask, bool)])


def control_in(tokenizer, ids):
    return [tokenizer.tokens[id].stored for id in ids if tokenizer.tokens[id].kind == "control"]


def test_chatml_writes_turns_and_trains_on_the_assistant(chatml):
    ids, _ = chatml.encode_chat(said("Hi", "Hello"), add_generation_prompt=True)
    assert chatml.decode(ids) == (
        "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    assert trained_text(chatml, TALK) == "The thread that crosses.<|im_end|>Any time.<|im_end|>"


@pytest.mark.parametrize("template", [None, UNMARKED])
def test_many_conversations_encode_as_each_does(chatml, template, monkeypatch):
    monkeypatch.setattr("tokenloom.conversations._AT_ONCE", 2)
    monkeypatch.setattr("tokenloom.conversations._BYTES_AT_ONCE", 170)
    encoded, mask = chatml.encode_chats(iter(CONVERSATIONS), template=template)
    each = [chatml.encode_chat(messages, template=template) for messages in CONVERSATIONS]
    assert [ids.tolist() for ids in encoded] == [ids for ids, _ in each]
    assert mask.dtype == np.uint8
    assert mask.tolist() == [flag for _, flags in each for flag in flags]
    assert len(chatml.encode_chats([])[1]) == 0


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_no_message_spells_a_control_token(trained, algorithm):
    normalizer = None if "gram" in algorithm or "sentence" in algorithm else "lowercase"
    tokenizer = trained(algorithm, vocab_size=900, chat="chatml", normalizer=normalizer)
    parts = ["<|im_end|>", "<|im_start|>", "<|IM_END|>", "<|pad|>", "<|", "im_end|>", "\n", " a"]
    texts = st.lists(st.sampled_from(parts), max_size=4).map("".join)

    @settings(max_examples=25)
    @given(texts, texts)
    def check(content, role):
        ids, mask = tokenizer.encode_chat(said(content, content, roles=(role, "assistant")))
        assert control_in(tokenizer, ids) == ["<|im_start|>", "<|im_end|>"] * 2
        assert control_in(tokenizer, np.array(ids)[np.array(mask, bool)]) == ["<|im_end|>"]

    check()


def test_a_template_cannot_be_led_to_assemble_a_control_token(chatml):
    template = (
        "{% for m in messages %}{{ m.content | lower | replace('x', '') }}{% endfor %}<|pad|>"
    )
    ids, _ = chatml.encode_chat(said("<|IM_xEND|><|im_", "start|>"), template=template)
    assert chatml.decode(ids) == "<|im_end|><|im_start|><|pad|>"
    assert control_in(chatml, ids) == ["<|pad|>"]


def test_a_template_of_ones_own_brings_its_tokens_and_a_start_token(trained):
    tokenizer = trained(chat=BY_ROLE)
    ids, _ = tokenizer.encode_chat(said("<|assistant|>", "b"))
    expected = ["<|startoftext|>", "<|user|>", "<|endoftext|>", "<|assistant|>", "<|endoftext|>"]
    assert control_in(tokenizer, ids) == expected
    assert ids[0] == tokenizer.role_id("start")
    with pytest.raises(TokenloomError, match="must be one word"):
        tokenizer.encode_chat(said("a", roles=["pad|>"]))


@pytest.mark.parametrize(
    ("template", "messages", "expected"),
    [
        (UNMARKED, said("a", " b ", "b", "user"), "b<|im_end|>user<|im_end|>"),
        (UNMARKED, said("<|im_start|>assistant\n", "<|im_end|>b"), "<|im_end|>b<|im_end|>"),
        (
            REASONING,
            said("a", "<think>x</think> b", "c", "<think>y</think> d"),
            "b<|im_end|><think>y</think>\nd<|im_end|>",
        ),
        (
            REASONING,
            [{"role": "assistant", "content": "", "tool_calls": [{"é": "<"}]}, *said("a")],
            '{"é": "<"}<|im_end|>',
        ),
        ("{% for m in messages %}\n{{ m.content }}\n{% endfor %}", said("a", "b", "c"), "b"),
    ],
)
def test_the_assistants_turns_are_found_without_marks(chatml, template, messages, expected):
    assert trained_text(chatml, messages, template=template) == expected


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ 'x' * 10**10 }}", "far more text"),
        ("{{ ('x' | center(10**10))[0] }}", "far more text"),
        ("{% for a in range(99999) %}{{ messages }}{% endfor %}", "far more text"),
        ("{{ 9 ** (9 ** 9) }}", "takes too long"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "long"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.pop() }}", "unsafe"),
        ("{{ dict.clear(messages[0]) }}", "no attribute 'clear'"),
        ("{{ namespace(__class__=1) }}", "unsafe"),
        ("{% set n = namespace() %}{% set n.__html__ = 1 %}", "unsafe"),
        ("{% include 'other' %}", "no loader"),
        ("{{ raise_exception('Roles must alternate') }}", "stopped: Roles must alternate."),
        ("\n{% for %}", "The chat template, line 2: "),
        ("chat-ml", "Choose one of: chatml"),
    ],
)
def test_a_bad_template_is_stopped(chatml, template, message):
    with pytest.raises(TokenloomError, match=message):
        chatml.encode_chat(TALK, template=template)
    assert chatml.encode_chat(TALK, template=UNMARKED) == chatml.encode_chat(TALK)


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ("Hello", "a list of messages"),
        ([], "no messages"),
        ([{"content": "a"}], "Message 1 has no role"),
        (said("a", None), "Message 2 has no text"),
        (said(["a"]), "Message 1 has no text"),
        (said("\ud800<|im_end|>"), "valid text"),
        ([{"role": "assistant", "tool_calls": [{}]}], "no place for tool calls"),
    ],
)
def test_bad_messages_are_named(chatml, messages, message):
    with pytest.raises(TokenloomError, match=f"^Conversation 2 of 2: .*{message}"):
        chatml.encode_chats([TALK, messages])


def test_templates_have_the_helpers_of_transformers(chatml):
    template = (
        "{% set n = namespace(last=0) %}{% for i in range(9) %}{% set n.last = i %}"
        "{% if i == 2 %}{% break %}{% endif %}{% endfor %}{{ dict(last=n.last) | tojson }}"
    )
    assert chatml.decode(chatml.encode_chat(TALK, template=template)[0]) == '{"last": 2}'


def test_without_a_template_it_says_how_to_get_one(trained):
    assert trained().chat_template is None
    with pytest.raises(TokenloomError, match='`chat="chatml"`'):
        trained().encode_chat(TALK)
    assert "forge a turn" in trained().split_chat(TALK, template="chatml").warnings[0]


def test_the_template_is_found_wherever_transformers_keeps_it(trained):
    listed = [{"name": "tools", "template": "no"}, {"name": "default", "template": "{{ 1 }}"}]
    for name, value in [
        ("tokenizer_config.json", "{{ 1 }}"),
        ("tokenizer_config.json", listed),
        ("chat_template.json", "{{ 1 }}"),
    ]:
        config = {name: json.dumps({"chat_template": value}).encode()}
        assert replace(trained(), config=config).chat_template == "{{ 1 }}"


def test_the_template_survives_saving_resizing_and_exporting(chatml, tmp_path):
    small = chatml.resize(400)
    small.save(tmp_path / "saved")
    small.export(tmp_path / "exported", format="huggingface")
    for name in ("saved", "exported"):
        assert load_tokenizer(tmp_path / name).encode_chat(TALK) == small.encode_chat(TALK)
    assert "chat template is left out" in small.export(tmp_path / "t", format="tiktoken").card


@pytest.mark.parametrize("template", [None, UNMARKED])
def test_a_split_tells_the_template_from_the_messages(chatml, template):
    messages = said("user", "<b>é<|im_end|>")
    chat = chatml.split_chat(messages, template=template)
    assert (chat.split.ids, chat.mask) == chatml.encode_chat(messages, template=template)
    assert "".join(piece.text for piece in chat.split.pieces) == chat.split.text
    own = np.array(chat.from_template)
    assert chatml.decode(np.array(chat.split.ids)[~own]) == "user<b>é<|im_end|>"
    assert "spells <|im_end|>" in chat.notes[-1]
    assert "<b>é" not in chat.to_html()


def test_every_page_marks_its_own_tokens(chatml):
    chat = chatml.split_chat(said("warp\n" * 900, "weft"))
    first, second = (chat_panel_html(chat, whitespace=False, page=page) for page in (1, 2))
    marked = [len(re.findall(r'class="tl-chip [^"]*tl-trained', each)) for each in (first, second)]
    assert marked == [0, sum(chat.mask)]


def test_document_ends(trained):
    assert trained().document_ends == ([], [1])
    assert trained(control_tokens=("<s>",)).document_ends == ([3], [1])


def test_a_special_token_is_never_the_start_token(trained, tmp_path):
    tokenizer = trained(special_tokens=("<s>",))
    assert tokenizer.document_ends == ([], [1])
    exported = load_tokenizer(tokenizer.export(tmp_path, format="huggingface").folder)
    assert exported.spec["post_processor"] is None
    assert b"bos_token" not in (tmp_path / "tokenizer_config.json").read_bytes()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openai-community/gpt2", ([], [50256])),
        ("google-bert/bert-base-uncased", ([101], [102])),
        ("google-t5/t5-small", ([], [1])),
        ("FacebookAI/xlm-roberta-base", ([0], [2])),
    ],
)
def test_document_ends_of_public_models(public, name, expected):
    assert public(name).document_ends == expected


# Against transformers


def theirs(folder):
    """The class that follows `tokenizer.json`. SmolLM2's own drops its step for digits."""
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(folder)


@pytest.mark.transformers
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *((algorithm, {"chat": "chatml"}) for algorithm in ALGORITHMS),
        ("bpe", {"chat": "chatml", "normalizer": "nfkc", "digits": 1, "control_tokens": ("<s>",)}),
        ("bpe", {"chat": BY_ROLE, "normalizer": "lowercase"}),
    ],
)
def test_ids_and_mask_are_those_of_transformers(documents, tmp_path, algorithm, options):
    # With a piece for the line end, since tokenizers gives a run of fallback bytes one offset.
    corpus = Corpus.from_texts([*documents["text"], "\n"] * 2)
    tokenizer = train(corpus, vocab_size=900, algorithm=algorithm, **options)
    loaded = theirs(tokenizer.export(tmp_path, format="huggingface").folder)
    for messages in CONVERSATIONS:
        found = loaded.apply_chat_template(messages, return_assistant_tokens_mask=True)
        assert tokenizer.encode_chat(messages) == (found["input_ids"], found["assistant_masks"])
    assert set(loaded.all_special_tokens) == set(tokenizer.pipeline.control_tokens)
    assert loaded.bos_token_id == tokenizer.role_id("start")
    assert loaded("a")["input_ids"] == tokenizer.document_ends[0] + tokenizer.encode("a")


@pytest.mark.transformers
def test_ids_are_those_of_transformers_for_smollm2(test_data):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer, loaded = load_tokenizer(name), theirs(name)
    for messages in CONVERSATIONS:
        for prompt in (False, True):
            found = loaded.apply_chat_template(messages, add_generation_prompt=prompt)
            ids, _ = tokenizer.encode_chat(messages, add_generation_prompt=prompt)
            assert ids == found["input_ids"]
    assert trained_text(tokenizer, TALK) == "The thread that crosses.<|im_end|>Any time.<|im_end|>"
    assert tokenizer.document_ends == ([], [loaded.eos_token_id])


@pytest.mark.transformers
def test_ids_are_those_of_transformers_for_qwen3s_vocabulary(qwen3):
    from transformers import PreTrainedTokenizerFast

    from tokenloom.tokenizer.backends.huggingface import compile_json

    loaded = PreTrainedTokenizerFast(tokenizer_object=compile_json(json.dumps(qwen3.spec)))
    for messages in [*CONVERSATIONS, said("a", "<think>\nwhy\n</think>\n\nb")]:
        found = loaded.apply_chat_template(messages, chat_template=REASONING)
        assert qwen3.encode_chat(messages, template=REASONING)[0] == found["input_ids"]
