"""`xml()` and `xpath()`."""

from typing import Any

from rerail.core.expressions.content import XML, content, xml_content
from rerail.core.expressions.values import is_content, need_text, to_text, wrong_type
from rerail.core.expressions.xml_json import json_to_xml
from rerail.core.expressions.xml_tree import read_xml, write_xml


def to_xml(value: Any) -> dict[str, str]:
    if is_content(value):
        return content(XML, value["$content"])
    if isinstance(value, str):
        return xml_content(write_xml(read_xml(value)))
    if not isinstance(value, dict):
        raise wrong_type("the value", "a string or an object", value)
    if text := write_xml(json_to_xml(value)):
        read_xml(text)
    return xml_content(text)


def xpath(xml: Any, path: Any) -> Any:
    from rerail.core.expressions.xpath import evaluate_xpath

    if not is_content(xml):
        raise wrong_type("the first value", "XML, as xml() gives it", xml)
    return evaluate_xpath(to_text(xml), need_text(path, "the path"))
