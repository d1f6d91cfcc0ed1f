"""The pipeline: what a tokenizer does to a text before its vocabulary sees it.

Added tokens are taken out first, the normalizers change the rest, and the pre-tokenizers cut that
into chunks. Training counts chunks through the same `Pipeline` that it then writes into
`tokenizer.json`, so a saved tokenizer cuts text exactly as its corpus was cut. No other file reads
or writes those three parts of a spec.

A domain's preparation is no part of this: it happens before, and exported files do not do it.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer.boundaries import (
    BETWEEN_WHITESPACE,
    BOUNDARIES,
    Boundaries,
    find_boundaries,
)
from tokenloom.tokenizer.spec import (
    SPACE_MARK,
    Spec,
    Step,
    StoredForm,
    as_classic_step,
    steps_of,
    vocabulary_of,
)

BYTE_LEVEL: Step = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
"""Rewrites text in the byte alphabet, and cuts nothing. As a decoder, it undoes that."""
NFC: Step = {"type": "NFC"}

NORMALIZERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "NFC": lambda texts: texts.str.normalize("NFC"),
    "NFD": lambda texts: texts.str.normalize("NFD"),
    "NFKC": lambda texts: texts.str.normalize("NFKC"),
    "NFKD": lambda texts: texts.str.normalize("NFKD"),
    # tokenizers lowers each character alone, so a sigma never takes its form for a word's end.
    "Lowercase": lambda texts: texts.str.replace_all("Σ", "σ", literal=True).str.to_lowercase(),
}
"""The normalizers that counting can follow, by their type in `tokenizer.json`.

Each function must change a column of texts exactly as tokenizers does.
"""


class Normalizer(NamedTuple):
    """A normalizer that training offers."""

    name: str
    summary: str
    step: Step


TRAINING_NORMALIZERS = {
    each.name: each
    for each in (
        Normalizer("nfc", "Joins a letter and its accents into one character.", NFC),
        Normalizer("nfkc", "As nfc, and makes variants such as ﬁ and ² plain.", {"type": "NFKC"}),
        Normalizer("lowercase", "Makes every letter a small one.", {"type": "Lowercase"}),
    )
}

_WHITESPACE_SPLIT: Step = {"type": "WhitespaceSplit"}
_UNCUT = find_boundaries(r"[\s\S]+")
# These act on the ends of a whole text or on how it is stored, not on what a character is.
_NOT_BY_CHARACTER = ("Prepend", "Strip", "ByteLevel")


class AddedToken(NamedTuple):
    """A token that is found in the text before anything is cut. The fields are the file's."""

    id: int | None
    """`None` until it is written beside a vocabulary that holds it."""
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = False
    """Hugging Face's word for a control token, which can be read as plain text on request."""


@dataclass(frozen=True)
class Pipeline:
    """The normalizers, pre-tokenizers and added tokens of a tokenizer, each in order.

    >>> pipeline = Pipeline.of(BOUNDARIES["gpt2"]).then(BYTE_LEVEL).with_tokens(special=["<F>"])
    >>> spec = pipeline.write({"type": "WordLevel", "vocab": {"<F>": 7}})
    >>> Pipeline.read(spec).added_ids, Pipeline.read(spec).boundaries()[0].name
    ({'<F>': 7}, 'gpt2')
    """

    normalizers: tuple[Step, ...] = ()
    pre_tokenizers: tuple[Step, ...] = ()
    added_tokens: tuple[AddedToken, ...] = ()

    # Making one

    @classmethod
    def of(cls, boundaries: Boundaries, digits: int | None = None) -> Pipeline:
        """Make the pipeline that only cuts at these boundaries, and after so many `digits`."""
        if digits:
            # One expression keeps the fast counter, and fits the formats that hold only one.
            in_one = boundaries.with_digits(digits)
            in_two = cls.of(boundaries).then(split_by(rf"\p{{N}}{{1,{digits}}}"))
            return cls.of(in_one) if in_one else in_two
        drops_spaces = boundaries == BETWEEN_WHITESPACE
        return cls().then(_WHITESPACE_SPLIT if drops_spaces else split_by(boundaries.pattern))

    @classmethod
    def of_bert(cls, *, lowercase: bool, strip_accents: bool | None, chinese: bool) -> Pipeline:
        """Make BERT's pipeline. With `chinese`, each Chinese character is a chunk."""
        normalizer = {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": chinese,
            "strip_accents": strip_accents,
            "lowercase": lowercase,
        }
        return cls((normalizer,), ({"type": "BertPreTokenizer"},))

    @classmethod
    def of_sentencepiece(cls, rules: Any) -> Pipeline:
        """Make the pipeline that does what a SentencePiece model's `normalizer_spec` says."""
        steps: list[Step] = []
        if rules.precompiled_charsmap:
            table = b64encode(rules.precompiled_charsmap).decode()
            steps.append({"type": "Precompiled", "precompiled_charsmap": table})
        if rules.remove_extra_whitespaces:
            steps += [replacing({"Regex": " {2,}"}, " "), replacing({"Regex": r"\A | \z"}, "")]
        if rules.add_dummy_prefix:
            steps.append({"type": "Prepend", "prepend": SPACE_MARK})
        steps.append(replacing({"String": " "}, SPACE_MARK))
        return cls(({"type": "Sequence", "normalizers": steps},))

    def then(self, pre_tokenizer: Step) -> Pipeline:
        """Add a pre-tokenizer after the others."""
        return replace(self, pre_tokenizers=(*self.pre_tokenizers, pre_tokenizer))

    def with_tokens(self, *, control: Iterable[str] = (), special: Iterable[str] = ()) -> Pipeline:
        """Add control tokens, which are plain text in a corpus, and special ones, which are not."""
        added = [AddedToken(None, text, special=True) for text in control]
        added += [AddedToken(None, text) for text in special]
        return self.with_added_tokens([*self.added_tokens, *added])

    def with_added_tokens(self, tokens: Iterable[AddedToken]) -> Pipeline:
        """Replace all the added tokens."""
        return replace(self, added_tokens=tuple(tokens))

    def with_prefix_space(self) -> Pipeline:
        """Make a byte-level pipeline put a space before a text that does not start with one."""
        if self.pattern != BOUNDARIES["gpt2"].pattern:
            raise TokenloomError(
                "Its config asks for a prefix space, which needs GPT-2's boundaries."
            )
        step = BYTE_LEVEL | {"use_regex": True, "add_prefix_space": True}
        return replace(self, pre_tokenizers=(step,))

    def marking_words(self) -> Pipeline:
        """Change SentencePiece's pipeline to cut at whitespace and mark each word, as T5's does."""
        tables = tuple(step for step in self.normalizers if step["type"] == "Precompiled")
        return Pipeline(
            tables, (_WHITESPACE_SPLIT, _metaspace("always", split=True)), self.added_tokens
        )

    def marking_spaces(self, prepend: str) -> Pipeline:
        """Change SentencePiece's pipeline to only mark spaces, as Llama's does.

        `prepend` says where a mark is put before the text: "always", "first" or "never".
        """
        return Pipeline((), (_metaspace(prepend, split=False),), self.added_tokens)

    def by_character(self) -> Pipeline:
        """Keep only the normalizers that can be applied to one character at a time."""
        return Pipeline(tuple(s for s in self.normalizers if s["type"] not in _NOT_BY_CHARACTER))

    # Reading and writing

    @classmethod
    def read(cls, spec: Spec) -> Pipeline:
        """Read a classic spec. Sequences are flattened, and what old files omit is filled in."""
        added = (
            AddedToken(**{key: token[key] for key in AddedToken._fields if key in token})
            for token in spec.get("added_tokens") or ()
        )
        normalizers, pre_tokenizers = spec.get("normalizer"), spec.get("pre_tokenizer")
        return cls((*steps_of(normalizers),), (*steps_of(pre_tokenizers),), (*added,))

    @classmethod
    def read_version_two(cls, file: Mapping[str, Any]) -> Pipeline:
        """Read the `"version": "2.0"` file that tokenizers 1.0 saves, as classic steps."""
        parts = ("normalizer", "pre_tokenizer", "added_tokens")
        pipeline = cls.read({part: as_classic_step(file.get(part)) for part in parts})
        if marking := file.get("piece_normalizer"):
            pipeline = replace(pipeline, pre_tokenizers=_marking_while_cutting(marking, pipeline))
        has_step = any(step["type"] == "ByteLevel" for step in pipeline.pre_tokenizers)
        needs_step = file["model"].get("byte_level") and not has_step
        return pipeline.then(BYTE_LEVEL) if needs_step else pipeline

    def write(
        self, model: Spec, *, decoder: Step | None = None, post_processor: Step | None = None
    ) -> Spec:
        """Write a whole spec round `model`, which holds every added token that has no id yet."""
        ids = vocabulary_of(model)
        added = [t._replace(id=ids[t.content]) if t.id is None else t for t in self.added_tokens]
        return {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [token._asdict() for token in sorted(added)],
            "normalizer": _as_one_step(self.normalizers, "normalizers"),
            "pre_tokenizer": _as_one_step(self.pre_tokenizers, "pretokenizers"),
            "post_processor": post_processor,
            "decoder": decoder,
            "model": model,
        }

    def write_steps(self, spec: Spec) -> Spec:
        """Copy a spec with this pipeline in place of its own."""
        return self.write(
            spec["model"], decoder=spec.get("decoder"), post_processor=spec.get("post_processor")
        )

    def write_added_tokens(self, spec: Spec) -> Spec:
        """Copy a spec with these added tokens, and every other step exactly as it was."""
        return spec | {"added_tokens": [token._asdict() for token in self.added_tokens]}

    # What counting needs

    @property
    def can_be_counted(self) -> bool:
        """Whether `normalize` and `boundaries` can do all that the steps do."""
        try:
            self.normalize(pl.Series([""]))
            self.boundaries()
        except TokenloomError:
            return False
        return not any(
            token.lstrip or token.rstrip or token.single_word
            for token in self.added_tokens
            if not token.special
        )

    @property
    def special_tokens(self) -> tuple[str, ...]:
        """The added tokens that are found in every text, corpus documents included."""
        return tuple(token.content for token in self.added_tokens if not token.special)

    def normalize(self, texts: pl.Series) -> pl.Series:
        """Do to many texts what the normalizers do, or raise if training cannot follow one."""
        for step in self.normalizers:
            if step["type"] not in NORMALIZERS:
                raise _cannot_follow(step)
            texts = NORMALIZERS[step["type"]](texts)
        return texts

    def boundaries(self) -> list[Boundaries]:
        """List the cuts that the pre-tokenizers make, or raise if training cannot follow one."""
        if self.pre_tokenizers == (_WHITESPACE_SPLIT,):
            return [BETWEEN_WHITESPACE]
        return [cut for step in self.pre_tokenizers for cut in _cuts_of(step)] or [_UNCUT]

    # What backends, formats and metrics ask

    @property
    def control_tokens(self) -> tuple[str, ...]:
        return tuple(token.content for token in self.added_tokens if token.special)

    @property
    def added_texts(self) -> tuple[str, ...]:
        return tuple(token.content for token in self.added_tokens)

    @property
    def added_ids(self) -> dict[str, int]:
        return {token.content: token.id for token in self.added_tokens if token.id is not None}

    @property
    def normalizer_types(self) -> list[str]:
        return [step["type"] for step in self.normalizers]

    @property
    def pattern(self) -> str | None:
        """The regular expression that cuts text into chunks, if one alone does all the cutting."""
        patterns = []
        for step in self.pre_tokenizers:
            if step["type"] == "ByteLevel" and not step.get("add_prefix_space"):
                patterns += [cut.pattern for cut in _cuts_of(step)]
            elif step["type"] == "Split" and step == split_by(step["pattern"].get("Regex")):
                patterns.append(step["pattern"]["Regex"])
            else:
                return None
        return patterns[0] if len(patterns) == 1 else None

    @property
    def copies_bytes(self) -> bool:
        """Whether every chunk is a stretch of the text's own bytes, in the byte alphabet."""
        return (
            not self.normalizers
            and {step["type"] for step in self.pre_tokenizers} - {"Split"} == {"ByteLevel"}
            and not any(step.get("add_prefix_space") for step in self.pre_tokenizers)
            and all(token.content.isascii() for token in self.added_tokens)
        )

    @property
    def cuts_at_every_space(self) -> bool:
        """Whether the tokens before a space are the same whatever follows it."""
        return (
            [step["type"] for step in self.pre_tokenizers] in (["Whitespace"], ["WhitespaceSplit"])
            and not self.normalizers
            and not any(" " in token.content for token in self.added_tokens)
        )

    def stored_form(self, model: Spec) -> StoredForm:
        """Work out how a model behind this pipeline stores the text of its tokens."""
        steps = [*self.normalizers, *self.pre_tokenizers]
        marks = [step["replacement"] for step in steps if step["type"] == "Metaspace"]
        marks += [SPACE_MARK for step in steps if step.get("content") == SPACE_MARK]
        return StoredForm(
            byte_level=any(step["type"] == "ByteLevel" for step in steps),
            byte_fallback=bool(model.get("byte_fallback")),
            space=marks[0] if marks else " ",
            prefix=model.get("continuing_subword_prefix") or "",
            suffix=model.get("end_of_word_suffix") or "",
        )


def normalizing(name: str | None) -> Pipeline:
    """Make the pipeline that only applies one of `TRAINING_NORMALIZERS`, or none."""
    return Pipeline(
        () if name is None else (choose(TRAINING_NORMALIZERS, name, "normalizer").step,)
    )


def split_by(pattern: str) -> Step:
    """Make the pre-tokenizer that cuts text into the matches of `pattern` and what lies between."""
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def replacing(pattern: Mapping[str, str], content: str) -> Step:
    """Make the normalizer or decoder that replaces a `{"String": ...}` or a `{"Regex": ...}`."""
    return {"type": "Replace", "pattern": pattern, "content": content}


def _metaspace(prepend: str, *, split: bool, mark: str = SPACE_MARK) -> Step:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": prepend, "split": split}


def _as_one_step(steps: tuple[Step, ...], key: str) -> Step | None:
    return {"type": "Sequence", key: list(steps)} if len(steps) > 1 else next(iter(steps), None)


def _cuts_of(step: Step) -> list[Boundaries]:
    """List the boundaries that one pre-tokenizer cuts at, or raise if training cannot follow it."""
    match step:
        case {"type": "ByteLevel"} if not step.get("add_prefix_space"):
            return [BOUNDARIES["gpt2"]] if step.get("use_regex", True) else []
        case {"type": "Digits", "individual_digits": individual}:
            return [find_boundaries(r"\p{N}" if individual else r"\p{N}+")]
        case {"type": "Split", "pattern": {"Regex": pattern}} if step["behavior"] == "Isolated" or (
            step["behavior"] == "Removed" and step["invert"]
        ):
            # tokenizers reads a possessive count in its own way, which ours does not follow.
            if (found := find_boundaries(pattern)).pattern == pattern:
                return [found]
    raise _cannot_follow(step)


def _cannot_follow(step: Step) -> TokenloomError:
    return TokenloomError(f"Counting cannot follow a {step['type']} step.")


def _marking_while_cutting(marking: Step, pipeline: Pipeline) -> tuple[Step, ...]:
    """Merge version 2.0's separate step for marking spaces into the pre-tokenizers.

    Classic files mark spaces while they cut.
    """
    pre_tokenizers = pipeline.pre_tokenizers
    if marking["type"] == "PrefixSpace":
        if pipeline.pattern == BOUNDARIES["gpt2"].pattern:
            return pipeline.with_prefix_space().pre_tokenizers
    elif all(step.get("pattern") == {"String": marking["replacement"]} for step in pre_tokenizers):
        metaspace = _metaspace(
            marking["prepend"], split=bool(pre_tokenizers), mark=marking["replacement"]
        )
        at_any_space = marking["whitespace_match"] == "any_unicode"
        return (_WHITESPACE_SPLIT, metaspace) if at_any_space else (metaspace,)
    raise TokenloomError(
        "Its steps have no equal in the classic tokenizer.json that transformers reads. "
        "Use the file that it was made from."
    )
