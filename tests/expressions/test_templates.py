import copy

import pytest

from rerail.core.expressions import (
    ExpressionError,
    Read,
    StaticScope,
    compile_template,
    expression_text,
    expressions_in,
)


def wrapped(value, kind="Expression"):
    return {"value": value, "type": kind}


DOCUMENT = {
    "fixed": {"columns": ["a", "me@example.com"]},
    "@{key}": "@@escaped",
    "parameters": {"Id": wrapped(wrapped("@item().id"), "Int32")},
    "list": [wrapped("*.csv", "expression"), wrapped(5), "n=@{item().id}"],
}


def test_dynamic_values_are_replaced_at_any_depth():
    document = copy.deepcopy(DOCUMENT)
    template = compile_template(document)
    first, second = (template.evaluate(StaticScope({"item": {"id": number}})) for number in (1, 2))
    assert first == {
        "fixed": {"columns": ["a", "me@example.com"]},
        "@{key}": "@escaped",
        "parameters": {"Id": {"value": 1, "type": "Int32"}},
        "list": ["*.csv", 5, "n=1"],
    }
    assert second["list"][2] == "n=2"
    assert first["fixed"] is second["fixed"]
    assert document == DOCUMENT


def test_a_template_lists_its_expressions_and_reads():
    template = compile_template(DOCUMENT)
    assert [path for path, _ in template.expressions] == [("parameters", "Id", "value"), ("list", 2)]
    assert template.reads == (Read("item", None, ("id",)),)
    assert not template.volatile
    assert compile_template([{"id": "@guid()"}]).volatile


@pytest.mark.parametrize("text", ["@add(1", "@div(1, 0)"])
def test_an_error_carries_its_path(text):
    with pytest.raises(ExpressionError) as caught:
        compile_template({"a": [0, {"b": wrapped(text)}]}).evaluate(StaticScope())
    assert caught.value.path == ("a", 1, "b")


def test_expressions_are_found_in_order():
    assert list(expressions_in(DOCUMENT)) == [
        (("@{key}",), "@@escaped"),
        (("parameters", "Id", "value"), "@item().id"),
        (("list", 0), "*.csv"),
        (("list", 2), "n=@{item().id}"),
    ]


@pytest.mark.parametrize(
    "value", ["@", " @item()", "a@@b", 5, None, wrapped(5), wrapped("@item()", "String")]
)
def test_what_is_not_dynamic_has_no_text(value):
    assert expression_text(value) is None
