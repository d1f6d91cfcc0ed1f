"""Running a chat template, which is other people's code, in Jinja's sandbox and within limits.

The sandbox stops a template from reaching Python, but not from looping or filling memory. So
`limited` also bounds those, in a child process that can be lost. The language is the one that
transformers gives templates.

Rendered text carries marks. They are lone surrogates, which no valid message can hold, so a mark
always comes from the template.
"""

from __future__ import annotations

import json
import re
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from tokenloom.errors import TokenloomError

CONTROL = "\ud800"
"""The mark before a control token that the template itself wrote."""
GENERATION, END_GENERATION = "\ud801", "\ud802"

_MOST_MEMORY = 512 * 2**20
_MOST_REPEATS = 1_000_000
TOO_LARGE = "The chat template makes far more text than the messages hold."


class Sandboxed:
    """A compiled chat template that marks its own control tokens.

    Args:
        source: The template's Jinja.
        control_tokens: The texts to mark, wherever the template spells or starts to spell one.
    """

    def __init__(self, source: str, control_tokens: tuple[str, ...]) -> None:
        self.control = any_of(control_tokens)
        # Some templates build a token from its parts, as in '<|' + role + '|>'.
        starts = {token[:end] for token in control_tokens for end in range(2, len(token))}
        self.builds_tokens = False
        environment = _Environment()
        with _template_errors():
            tree = environment.parse(source)
            for node in tree.find_all((nodes.Const, nodes.TemplateData)):
                field = node.fields[0]
                if isinstance(text := getattr(node, field), str):
                    setattr(node, field, self._with_open_end(self.marked(text), starts))
            self._template: Template = environment.from_string(tree)

    def marked(self, text: str) -> str:
        """Mark each control token in some text of the template's own."""
        return self.control.sub(rf"{CONTROL}\g<0>", text)

    def render(self, variables: Mapping[str, object], most_characters: int) -> str:
        """Give the marked text, or raise if the template fails or makes too much."""
        parts = []
        with _template_errors():
            for part in self._template.generate(variables):
                parts.append(part)
                most_characters -= len(part)
                if most_characters < 0:
                    raise MemoryError
        return "".join(parts)

    def _with_open_end(self, text: str, starts: set[str]) -> str:
        """Mark the start of a control token, if the text ends with one."""
        for at in range(max(0, len(text) - max(map(len, starts), default=0)), len(text)):
            if text[at:] in starts and text[at - 1 : at] != CONTROL:
                self.builds_tokens = True
                return text[:at] + CONTROL + text[at:]
        return text


sandboxed = lru_cache(maxsize=16)(Sandboxed)


def any_of(tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Make the expression that finds tokens in a text, the longest first."""
    return re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")


class _Generation(Extension):
    """The `{% generation %}` block, which holds what the assistant says."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it as an instance's attribute)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        start, end = (nodes.Output([nodes.TemplateData(m)]) for m in (GENERATION, END_GENERATION))
        return nodes.Scope([start, *body, end]).set_lineno(line)


class _Environment(ImmutableSandboxedEnvironment):
    # Not every system can limit a process's memory, and repeating is the quick way to fill it.
    intercepted_binops = frozenset("*")

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        self.filters["tojson"] = _to_json
        self.globals |= {"dict": _DictMaker(), "namespace": _Namespace}
        self.globals["raise_exception"] = _raise_exception
        self.globals["strftime_now"] = lambda format: datetime.now().strftime(format)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        for items, times in ((left, right), (right, left)):
            repeats = isinstance(items, str | list | tuple) and isinstance(times, int)
            if repeats and len(items) * times > _MOST_REPEATS:
                raise MemoryError
        return super().call_binop(context, operator, left, right)


class _DictMaker:
    """Stands in for `dict`, whose methods would let a template change any dict."""

    fromkeys = staticmethod(dict.fromkeys)

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        return dict(*args, **kwargs)


class _Namespace(Namespace):
    """A namespace without private names, by which Python would take it for something else."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise TemplateError(f"{name} is unsafe as a name in a namespace")
        super().__setitem__(name, value)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Write JSON for a model. Jinja's own filter writes it for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _raise_exception(message: object) -> NoReturn:
    raise TemplateError(str(message))


@contextmanager
def _template_errors() -> Iterator[None]:
    """Turn whatever a template raises into a `TokenloomError`."""
    try:
        yield
    except TemplateSyntaxError as error:
        reason = str(error.message).rstrip(".") + "."
        raise TokenloomError(reason, place="The chat template", line=error.lineno) from None
    except MemoryError:
        raise TokenloomError(TOO_LARGE) from None
    except Exception as error:
        reason = str(error)[:500].encode(errors="ignore").decode().rstrip(".")
        raise TokenloomError(f"The chat template stopped: {reason}.") from None


@contextmanager
def limited() -> Iterator[Callable[[float], object]]:
    """Limit this child process's memory, and yield a function that sets its processor seconds.

    When those run out the system ends the process, even inside native code. Unlike the clock's
    seconds, they do not depend on how busy the machine is.
    """
    if sys.platform == "win32":
        yield lambda _: None
        return
    import resource  # Windows lacks it.

    import psutil

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    most = psutil.Process().memory_info().vms + _MOST_MEMORY
    if sys.platform == "linux" and (soft == resource.RLIM_INFINITY or most < soft):
        resource.setrlimit(resource.RLIMIT_AS, (most, hard))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    try:
        yield lambda seconds: signal.setitimer(signal.ITIMER_PROF, seconds)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
