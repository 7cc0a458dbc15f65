"""What each function of the expression language asks of its arguments."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rerail.core.expressions import ExpressionError, compile_expression, expression_text, to_text, walk
from rerail.core.expressions.functions import Function, find_function
from rerail.core.expressions.tree import Access, Call, Literal, Node
from rerail.core.stand_ins.conditions import Conditions
from rerail.core.stand_ins.shapes import (
    ELEMENT,
    LENGTH,
    PARSED,
    SHOWS_WORK,
    UNKNOWN,
    Key,
    Nesting,
    Shape,
    Wish,
)

Sources = Callable[[str, str], Shape]
"""Gives what a function such as `variables` reads, by the function's name and its argument."""

# The functions, what their arguments must be (`-` is anything), and the kind of their result.
_TABLE = """
    addDays addHours addMinutes addSeconds           | date integer format       | text
    addToTime subtractFromTime                       | date integer unit format  | text
    getFutureTime getPastTime                        | integer unit format       | text
    convertFromUtc                                   | date zone format          | text
    convertToUtc                                     | localDate zone format     | text
    convertTimeZone                                  | localDate zone zone format | text
    formatDateTime startOfDay startOfHour startOfMonth | date format locale      | text
    utcNow                                           | format                    | text
    dayOfMonth dayOfWeek dayOfYear ticks             | date                      | integer
    add sub mul div mod rand                         | integer integer           | integer
    range                                            | integer integer           | list
    int                                              | numeral                   | integer
    float                                            | numeral                   | float
    bool                                             | truth                     | boolean
    and or not                                       | boolean boolean           | boolean
    if                                               | boolean                   | -
    startsWith endsWith                              | text text                 | boolean
    equals greater greaterOrEquals less lessOrEquals contains empty | -          | boolean
    indexOf lastIndexOf                              | text text                 | integer
    length min max                                   | -                         | integer
    substring                                        | text integer integer      | text
    replace toLower toUpper trim                     | text text text            | text
    base64 uriComponent encodeUriComponent decodeUriComponent uriComponentToString dataUri | text | text
    base64ToString decodeBase64                      | base64                    | text
    base64ToBinary                                   | base64                    | -
    concat string guid                               | -                         | text
    split                                            | text text                 | list
    join                                             | list text                 | text
    array createArray                                | -                         | list
    take skip                                        | - integer                 | -
    json                                             | text                      | -
    xml                                              | xml                       | -
    xpath                                            | - xpath                   | -
"""
_SIGNATURES = {
    name: (needs.split(), None if kind.strip() == "-" else kind.strip())
    for names, needs, kind in (line.split("|") for line in _TABLE.strip().splitlines())
    for name in names.split()
}
_TESTS = {
    "equals",
    "greater",
    "greaterOrEquals",
    "less",
    "lessOrEquals",
    "contains",
    "startsWith",
    "endsWith",
}
_HOLE = "\ue000"


class Uses:
    """Builds the graph of shapes, one document at a time."""

    def __init__(self) -> None:
        self.conditions = Conditions()
        self.nestings: list[Nesting] = []

    def document(self, value: Any, sources: Sources) -> Shape:
        """The shape of JSON with expressions at any depth."""
        if (text := expression_text(value)) is not None:
            try:
                return self._expression(compile_expression(text).tree, sources)
            except ExpressionError:  # It fails in the same way whatever it is given.
                return Shape()
        if not isinstance(value, dict | list):
            return Shape(known=value)
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        parts = {key: self.document(part, sources) for key, part in entries}
        is_constant = all(part.known is not UNKNOWN for part in parts.values())
        whole = Shape(known=value if is_constant else UNKNOWN)
        for key, part in () if is_constant else parts.items():
            self.nest(part, whole, _key(key))
        return whole

    def nest(self, inner: Shape, outer: Shape, key: Key = ELEMENT) -> None:
        self.nestings.append(Nesting(inner, outer, key))

    def _expression(self, node: Node, sources: Sources) -> Shape:
        if isinstance(node, Literal):
            return Shape(known=node.value)
        if isinstance(node, Call):
            return self._call(node, sources)
        if isinstance(node, Access):
            shape = self._call(node.target, sources)
            for step in node.steps:
                shape.may_be_empty |= step.null_safe
                shape = _select(shape, self._expression(step.key, sources))
                shape.is_optional |= step.null_safe
            return shape
        return self._joined([self._expression(part, sources) for part in node.parts], Shape(kind="text"))

    def _call(self, call: Call, sources: Sources) -> Shape:
        function = find_function(call.name)
        arguments = [self._expression(argument, sources) for argument in call.arguments]
        if function.is_reference:
            name = arguments[0].known if arguments else ""
            return sources(function.name, name) if isinstance(name, str) else Shape()
        needs, kind = _SIGNATURES.get(function.name, ([], None))
        for argument, need in zip(arguments, needs, strict=False):
            argument.needs += [need] * (need != "-")
        result = Shape(arguments[0].name if arguments else "", kind, _folded(function, arguments))
        self._test(function.name, arguments, result)
        self._text(function.name, arguments, result, call)
        return self._structure(function.name, arguments, result)

    def _test(self, name: str, arguments: list[Shape], result: Shape) -> None:
        if name in _TESTS:
            self.conditions.comparison(result, name, *arguments)
        elif name in {"and", "or"}:
            self.conditions.junction(result, arguments, needs_all=name == "and")
        elif name == "not":
            self.conditions.negation(result, *arguments)
        elif name == "empty":
            self.conditions.emptiness(result, *arguments)
        elif name == "if":
            self.conditions.choice(*arguments)

    def _text(self, name: str, arguments: list[Shape], result: Shape, call: Call) -> None:
        match name, arguments:
            case "string" | "int" | "float" | "bool" | "trim" | "toLower" | "toUpper", [value]:
                value.conversions.append(result)
            case "replace", [value, old, _]:
                value.conversions.append(result)
                old.least_length = max(old.least_length, 1)
            case "substring", [value, *_]:
                value.conversions.append(result)
                numbers = (node for bound in call.arguments[1:] for node in walk(bound))
                reach = sum(
                    abs(node.value)
                    for node in numbers
                    if isinstance(node, Literal) and type(node.value) is int
                )
                value.least_length = max(value.least_length, reach + 1)
            case "indexOf" | "lastIndexOf", [value, Shape(known=str(mark))] if mark:
                value.wishes[result] = Wish("contains", mark, (SHOWS_WORK, SHOWS_WORK))
            case "concat", _:
                self._joined(arguments, result)

    def _structure(self, name: str, arguments: list[Shape], result: Shape) -> Shape:
        match name, arguments:
            case "json", [text]:
                text.part(PARSED).flows.append(result)
            case "split", [text, Shape(known=str(separator))] if separator:
                text.part(("pieces", separator)).flows.append(result)
            case "length", [value]:
                value.part(LENGTH).flows.append(result)
            case "first" | "last", [values]:
                if values.kind == "text":
                    return result
                return values.part(("index", 0 if name == "first" else -1))
            case "min" | "max", [values]:
                values.part(ELEMENT).needs.append("integer")
            case "min" | "max", _:
                for value in arguments:
                    value.needs.append("integer")
            case "array", [value] if value.kind == "list":
                value.flows.append(result)
            case "array" | "createArray", _:
                for value in arguments:
                    self.nest(value, result)
            case "take" | "skip", [values, _]:
                _pass_on([values], result)
            case "if", [_, *choices]:
                _pass_on(choices, result)
            case "coalesce", _:
                arguments[0].may_be_empty = True
                _pass_on(arguments, result)
            case "union" | "intersection", _:
                _pass_on(arguments, result)
                result.hints.append(result.kind or "list")
        return result

    def _joined(self, parts: Sequence[Shape], result: Shape) -> Shape:
        holes = [part for part in parts if part.known is UNKNOWN]
        if len(holes) == 1 and all(part is holes[0] or not to_text(part.known).strip() for part in parts):
            holes[0].conversions.append(result)
        elif holes:
            with suppress(ValueError, RecursionError):
                self.nest(self._filled(json.loads(_json_skeleton(parts)), parts), result, PARSED)
        return result

    def _filled(self, skeleton: Any, parts: Sequence[Shape]) -> Shape:
        """The shape of JSON that is written as text, with holes for its values."""
        shape = Shape()
        if isinstance(skeleton, dict | list):
            for key, part in skeleton.items() if isinstance(skeleton, dict) else enumerate(skeleton):
                self.nest(self._filled(part, parts), shape, _key(key))
        elif hole := re.fullmatch(rf"{_HOLE}(bare)?(\d+){_HOLE}", str(skeleton)):
            filling = parts[int(hole[2])]
            if hole[1]:
                filling.part(PARSED).flows.append(shape)
                shape.hints.append("integer")
            else:
                filling.conversions.append(shape)
        return shape


def _key(key: str | int) -> Key:
    return ("field", key.lower()) if isinstance(key, str) else ELEMENT


def _select(shape: Shape, key: Shape) -> Shape:
    if isinstance(key.known, str):
        return shape.field(key.known)
    if type(key.known) is int:
        return shape.part(("index", key.known))
    if isinstance(shape.known, dict | list) and shape.known:
        key.cases += map(to_text, shape.known if isinstance(shape.known, dict) else [0])
        key.needs.append("text" if isinstance(shape.known, dict) else "integer")
        return Shape()
    if key.kind == "text" or shape.kind == "object":
        key.cases.append(name := f"{key.name or 'key'}_1")
        return shape.field(name)
    key.needs.append("integer")
    shape.part(("index", 2))  # Made-up numbers are 1 and 2.
    return shape.part(ELEMENT)


def _pass_on(choices: Sequence[Shape], result: Shape) -> None:
    kinds = {choice.kind for choice in choices if choice.kind}
    result.hints += kinds if len(kinds) == 1 else ()
    result.kind = choices[0].kind if all(choice.kind == choices[0].kind for choice in choices) else None
    for choice in choices:
        choice.flows.append(result)


def _folded(function: Function, arguments: Sequence[Shape]) -> Any:
    values = [argument.known for argument in arguments]
    if not (function.volatile or function.lazy or any(value is UNKNOWN for value in values)):
        with suppress(ExpressionError):
            return function.load()(*values)
    return UNKNOWN


def _json_skeleton(parts: Sequence[Shape]) -> str:
    text, is_quoted = "", False
    for number, part in enumerate(parts):
        if part.known is not UNKNOWN:
            text += (constant := to_text(part.known))
            is_quoted ^= re.sub(r"\\.", "", constant).count('"') % 2 == 1
        else:
            text += f"{_HOLE}{number}{_HOLE}" if is_quoted else f'"{_HOLE}bare{number}{_HOLE}"'
    if not text.lstrip().startswith(("{", "[")):
        raise ValueError("it is not JSON")
    return text
