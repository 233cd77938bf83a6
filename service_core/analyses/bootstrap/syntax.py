"""A statistic's text as a tree. It is matched against a fixed grammar, and never run."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ...errors import Invalid, quoted
from ...tables.schema import find_column, loose_name

MAX_LENGTH = 1_000
MAX_DEPTH = 50

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_BINDING = {"or": 1, "and": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "^": 8}
_PREFIXES = {"not": ("not", 2), "-": ("negative", 7)}
_KEYWORDS = ("and", "or", "not", "where")
_TRUTHS = {"true": True, "false": False}
_HABITS = {"=": "==", "**": "^", "<>": "!=", "&": "and", "|": "or", "!": "not", "~": "not"}
_TOKEN = re.compile(
    r"""(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2}(?![\w.]))
    |(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?![\w.]))
    |(?P<word>\w[\w.]*)
    |(?P<name>`(?:[^`]|``)*+`)
    |(?P<text>"(?:[^"]|"")*+"|'(?:[^']|'')*+')
    |(?P<sign>[=!<>]=|\*\*|<>|\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Node:
    kind: Literal["literal", "column", "operator", "call"]
    value: str | float | bool
    """The literal itself, or else the name."""
    place: int = field(compare=False)
    operands: tuple[Node, ...] = ()
    where: Node | None = None

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.operands, self.where) if self.where else self.operands

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def columns(self) -> Iterator[str]:
        if self.kind == "column":
            yield str(self.value)
        for child in self.children:
            yield from child.columns()


class _Token(NamedTuple):
    kind: str | None
    text: str
    place: int


def fault(place: int, detail: str, code: str = "invalid_statistic") -> Invalid:
    return Invalid(code, f"at character {place}, {detail}")


def parse(text: str, columns: Sequence[str]) -> Node:
    if len(text) > MAX_LENGTH:
        raise Invalid("invalid_statistic", f"the limit is {MAX_LENGTH:,} characters, not {len(text):,}")
    parser = _Parser(text, columns)
    tree = parser.expression(0, 1)
    parser.expect("", "an operator or the end")
    return tree


class _Parser:
    def __init__(self, text: str, columns: Sequence[str]) -> None:
        self._text, self._columns, self._at = text, columns, 0
        self._loose_names = set(map(loose_name, columns))
        self._most_words = max((len(_TOKEN.findall(name)) for name in columns), default=1)
        self._tokens = [_Token(each.lastgroup, each.group(), each.start()) for each in _TOKEN.finditer(text)]
        self._tokens.append(_Token(None, "", len(text)))

    @property
    def _next(self) -> _Token:
        return self._tokens[self._at]

    def _accept(self, text: str) -> bool:
        found = self._next.text.lower() == text
        self._at += found
        return found

    def expect(self, text: str, wanted: str) -> None:
        if not self._accept(text):
            raise self._unexpected(wanted)

    def _unexpected(self, wanted: str) -> Invalid:
        _, text, place = self._next
        if text in ("`", '"', "'"):
            return fault(place, f"the quote {text} is never closed")
        after = f" after {quoted(self._text[max(place - 20, 0) : place])}" if place else ""
        hint = f"; write {_HABITS[text]}" if text in _HABITS else ""
        return fault(place, f"expected {wanted}{after}, not {quoted(text) if text else 'the end'}{hint}")

    def expression(self, floor: int, depth: int) -> Node:
        """As far as operators bind more tightly than `floor`."""
        self._check_depth(depth)
        left, compared = self._operand(depth + 1), False
        while (binding := _BINDING.get(sign := self._next.text.lower(), 0)) > floor:
            place = self._next.place
            if compared and sign in COMPARISONS:
                raise fault(place, "comparisons do not chain; join them with `and`")
            self._at, compared = self._at + 1, sign in COMPARISONS
            left = Node("operator", sign, place, (left, self.expression(binding - (sign == "^"), depth + 1)))
            self._check_depth(left.depth)
        return left

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise fault(self._next.place, f"operations lie more than {MAX_DEPTH} deep, which is the limit")

    def _operand(self, depth: int) -> Node:
        kind, text, place = self._next
        word = text.lower()
        if kind == "word" and word not in _KEYWORDS and self._tokens[self._at + 1].text == "(":
            self._at += 2
            return self._call(word, place, depth)
        if name := self._bare_name():
            return self._column(name, place)
        if self._accept("("):
            inner = self.expression(0, depth)
            self.expect(")", 'an operator or ")"')
            return inner
        if word in _PREFIXES and self._accept(word):
            operator, floor = _PREFIXES[word]
            return Node("operator", operator, place, (self.expression(floor, depth),))
        if kind in ("sign", None) or word in _KEYWORDS:
            raise self._unexpected("a number, a column or a function")
        self._at += 1
        if kind == "number" and math.isinf(float(text)):
            raise fault(place, f"the number {quoted(text)} is too large")
        if kind in ("name", "text"):
            text = text[1:-1].replace(2 * text[0], text[0])
        if kind == "name":
            return self._column(text, place)
        return Node("literal", float(text) if kind == "number" else _TRUTHS.get(word, text), place)

    def _bare_name(self) -> str | None:
        """The longest run of words that names a column; failing that, the words before a keyword."""
        first, end, plain, known = self._next, self._at, self._at, self._at
        while (last := self._tokens[end]).kind in ("word", "number"):
            plain += plain == end and last.text.lower() not in _KEYWORDS
            end += 1
            if end - self._at <= self._most_words and loose_name(self._up_to(end)) in self._loose_names:
                known = end
            elif end > plain and end - self._at > self._most_words:
                break
        end = max(plain, known)
        reserved = first.kind == "number" or first.text.lower() in (*_KEYWORDS, *_TRUTHS)
        if end - self._at <= reserved:
            return None
        name, self._at = self._up_to(end), end
        return name

    def _up_to(self, end: int) -> str:
        return self._text[self._next.place : self._tokens[end].place].rstrip()

    def _column(self, name: str, place: int) -> Node:
        try:
            return Node("column", find_column(name, self._columns), place)
        except Invalid as error:
            raise fault(place, error.detail, error.code) from None

    def _call(self, name: str, place: int, depth: int) -> Node:
        operands = [] if self._next.text.lower() in (")", "where") else [self.expression(0, depth)]
        while operands and self._accept(","):
            operands.append(self.expression(0, depth))
        where = self.expression(0, depth) if self._accept("where") else None
        while where and self._accept(","):
            operands.append(self.expression(0, depth))
        self.expect(")", 'an operator, "," or ")"')
        return Node("call", name, place, tuple(operands), where)
