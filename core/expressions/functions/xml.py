"""`xml()` and `xpath()`."""

import re
from dataclasses import replace
from math import isfinite
from typing import Any

from rerail.core.expressions.content import XML, content, to_base64
from rerail.core.expressions.errors import ExpressionError
from rerail.core.expressions.limits import check_length
from rerail.core.expressions.values import is_content, need_text, to_text, wrong_type
from rerail.core.expressions.xml_json import json_to_xml
from rerail.core.expressions.xml_tree import Element, read_xml, write_attribute, write_xml

MAX_XPATH_STEPS = 200_000_000

_XPATH_TOKEN = r"""'[^']*'|"[^"]*"|//|\.\.|[\w-]++(?:\s*+::)?|\S"""
_LEAVES_ITS_SUBTREE = ("following", "preceding", "ancestor", "parent", "..")
_ENDS_A_STEP = r"(?!(?:and|or|div|mod)$)[\w-]+|\.\.|[\]).*]"


def to_xml(value: Any) -> dict[str, str]:
    if is_content(value):
        read_xml(to_text(value))
        return content(XML, value["$content"])
    if isinstance(value, str):
        return _as_content(write_xml(read_xml(value)))
    if not isinstance(value, dict):
        raise wrong_type("the value", "a string or an object", value)
    if text := write_xml(json_to_xml(value)):
        read_xml(text)
    return _as_content(text)


def _as_content(text: str) -> dict[str, str]:
    return content(XML, to_base64(text.encode()))


def xpath(xml: Any, path: Any) -> Any:
    from lxml import etree

    if not is_content(xml):
        raise wrong_type("the first value", "XML, as xml() gives it", xml)
    document = read_xml(to_text(xml))
    elements = list(document.descendants())
    _check_cost(need_text(path, "the path"), len(elements))
    # The parser sees only what `write_xml` wrote, so no DTD or entity reaches it.
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(write_xml(document).encode(), parser)
        found = etree.XPath(_from_document(path), regexp=False)(root)
    except (etree.Error, ValueError) as error:
        raise ExpressionError(f"the path is not valid XPath 1.0 for this document ({error}).") from None
    if isinstance(found, list):
        return _nodes(found, dict(zip(root.iter(etree.Element), elements, strict=True)))
    if isinstance(found, float) and not isfinite(found):
        raise ExpressionError("the result is not a finite number.")
    return str(found) if isinstance(found, str) else found


def _from_document(path: str) -> str:
    """Roots each relative path outside a predicate: lxml starts at the root element, .NET above it."""
    tokens = list(re.finditer(_XPATH_TOKEN, path))
    pieces, copied, depth, wants_operand, inside_path = [], 0, 0, True, False
    for token, following in zip(tokens, [*(token[0] for token in tokens[1:]), ""], strict=False):
        text = token[0]
        depth += (text == "[") - (text == "]")
        is_name = re.match(r"[^\W\d]", text) is not None
        is_call = following == "(" and text not in ("node", "text", "comment", "processing-instruction")
        is_step = (
            (is_name and not is_call) or text in ("*", "@", "..") or (text == "." and not following.isdigit())
        )
        if wants_operand and is_step and not inside_path and depth == 0:
            pieces += [path[copied : token.start()], "/"]
            copied = token.start()
        inside_path = text in ("/", "//", "@", ":", "$") or text.endswith("::")
        is_operator = not wants_operand and (is_name or text == "*")
        wants_operand = inside_path or is_operator or text in "([,|+-=!<>"
    return "".join(pieces) + path[copied:]


def _check_cost(path: str, elements: int) -> None:
    """XPath cannot be interrupted, and each nested predicate that searches the document multiplies its time."""
    searching: list[bool] = []
    power, previous = 1, ""
    for text in re.findall(_XPATH_TOKEN, path):
        if text == "[":
            searching.append(False)
        elif text == "]" and searching:
            searching.pop()
        elif searching and (
            text.startswith(_LEAVES_ITS_SUBTREE)
            or (text[0] == "/" and not re.fullmatch(_ENDS_A_STEP, previous))
        ):
            searching[-1] = True
            power = max(power, 1 + sum(searching))
        previous = text
    if elements ** min(power, 64) > MAX_XPATH_STEPS:
        raise ExpressionError(f"the path's predicates could take more than {MAX_XPATH_STEPS:,} steps.")


def _nodes(found: list[Any], elements: dict[Any, Element]) -> list[Any]:
    """Elements become XML values, attributes `name="value"` and text nodes their text."""
    results: list[Any] = []
    size = 0
    for node in found:
        if isinstance(node, tuple):
            text = write_attribute(_qualified(node[0]), node[1])
        elif isinstance(node, str):
            text = _attribute(node) if getattr(node, "is_attribute", False) else str(node)
        elif node in elements:
            text = write_xml(_standing_alone(elements[node], node.nsmap), indent="")
        else:
            text = repr(node)  # a comment or a processing instruction, which lxml shows as it is written
        check_length(size := size + len(text))
        results.append(_as_content(text) if node in elements else text)
    return results


def _attribute(node: Any) -> str:
    namespace, _, name = node.attrname.removeprefix("{").rpartition("}")
    prefixes = {uri: prefix for prefix, uri in node.getparent().nsmap.items() if prefix}
    return write_attribute(f"{prefixes.get(namespace, 'xml')}:{name}" if namespace else name, node)


def _qualified(prefix: str | None) -> str:
    return f"xmlns:{prefix}" if prefix else "xmlns"


def _standing_alone(element: Element, in_scope: dict[str | None, str]) -> Element:
    """The element, with the namespaces that it inherits and uses declared on it."""
    if not in_scope:
        return element
    family = [element, *element.descendants()]
    used = {member.name.rpartition(":")[0] for member in family}
    used |= {name.partition(":")[0] for member in family for name in member.attributes if ":" in name}
    inherited = {_qualified(prefix): uri for prefix, uri in in_scope.items() if (prefix or "") in used}
    return replace(element, attributes=element.attributes | inherited)
