"""Between XML and JSON, by Json.NET's rules: `@name` is an attribute, and a repeated element is an array."""

import re
from collections.abc import Iterator
from typing import Any

from rerail.core.expressions.errors import ExpressionError
from rerail.core.expressions.limits import check_size
from rerail.core.expressions.values import to_text, wrong_type
from rerail.core.expressions.xml_tree import DECLARATION, Element, Leaf, Node, read_xml

_NOT_IN_A_NAME = r"^[\d.-]|[^\w.:-]|_(?=x[0-9A-Fa-f]{4}_)"


def xml_to_json(text: str) -> Any:
    check_size(value := _to_value(read_xml(text)) if text else {})
    return value


def _to_value(element: Element) -> Any:
    groups: dict[str, list[Any]] = {f"@{name}": [value] for name, value in element.attributes.items()}
    for child in element.children:
        if isinstance(child, Element):
            groups.setdefault(_decode_name(child.name), []).append(_to_value(child))
        elif child.kind != "#comment":
            groups.setdefault(child.kind + child.target, []).append(child.text)
    if not groups and not element.children:
        return None if element.self_closed else ""
    value = {name: group[0] if len(group) == 1 else group for name, group in groups.items()}
    return value["#text"] if len(value) == len(element.children) == 1 and "#text" in value else value


def json_to_xml(value: dict[str, Any]) -> Element:
    """The document for an object with one property, the root."""
    check_size(value)
    document = Element("", children=[node for name, part in value.items() for node in _to_nodes(name, part)])
    if sum(isinstance(node, Element) and node.name != DECLARATION for node in document.children) > 1:
        raise ExpressionError("the object must have a single property, not an array, to be the root element.")
    return document


def _to_nodes(name: str, value: Any) -> Iterator[Node]:
    if isinstance(value, list):
        for part in value:
            yield from _to_nodes(name, {name: part} if isinstance(part, list) else part)
    elif name == "#text":
        yield Leaf("#text", _scalar(value))
    elif name == "#cdata-section":
        yield Leaf("#cdata-section", _scalar(value))
    elif name.startswith("?") and name != DECLARATION:
        yield Leaf("?", _scalar(value), name[1:])
    else:
        yield _to_element(name if name == DECLARATION else _encode_name(name), value)


def _to_element(name: str, value: Any) -> Element:
    if not isinstance(value, dict):
        return Element(name, children=[] if value is None else [Leaf("#text", _scalar(value))])
    element = Element(name)
    for key, part in value.items():
        if key.startswith("@"):
            element.attributes[_encode_name(key[1:])] = _scalar(part)
        else:
            element.children += _to_nodes(key, part)
    return element


def _scalar(value: Any) -> str:
    if isinstance(value, list | dict):
        raise wrong_type("an attribute or a text node", "a string, a number or a boolean", value)
    return to_text(value).lower() if isinstance(value, bool) else to_text(value)


def _encode_name(name: str) -> str:
    if not name or name.startswith("@"):
        raise ExpressionError("an element needs a name, and an attribute needs an element.")
    return re.sub(_NOT_IN_A_NAME, lambda found: f"_x{ord(found[0]):04X}_", name)


def _decode_name(name: str) -> str:
    return re.sub(r"_x(?![dD][89a-fA-F])([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), name)
