"""No input gives a traceback, a hang or a value that cannot be stored."""

import json
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rerail.core.expressions import (
    ExpressionError,
    StaticScope,
    compile_expression,
    compile_template,
    function_names,
)
from rerail.core.expressions.functions import find_function

SCOPE = StaticScope({"item": "x" * 1_000_000, "variables": {"a": {"a": [1, None]}}})
QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def nested(depth, inner=0):
    return reduce(lambda value, _: [value], range(depth), inner)


OVERSIZED = {
    "nested calls": "@" + "not(" * 5000 + "true" + ")" * 5000,
    "nested keys": "@" + "item()[" * 5000 + "0" + "]" * 5000,
    "long text": "@concat(" + "1," * 600_000 + "1)",
    "replace": "@replace(item(), 'x', item())",
    "concat": "@concat(" + "toUpper(item())," * 5000 + "1)",
    "interpolation": "@{item()}" * 5000,
    "join": "@join(range(0, 100000), item())",
    "split": "@split(item(), 'x')",
    "many ranges": "@createArray(" + "range(0, 100000)," * 5000 + "1)",
    "growing base64": "@" + "base64(" * 90 + "item()" + ")" * 90,
    "growing string": "@" + "string(createArray(" * 45 + "'\"'" + "))" * 45,
    "deep JSON": "@json('" + "[" * 100_000 + "')",
    "deep unclosed JSON": "@json('" + "[" * 150 + "1')",
    "deep XML": "@xml('" + "<a>" * 5000 + "')",
    "nested XPath": "@xpath(xml('<a>" + "<b/>" * 1000 + "</a>'), '//*[//*[//*[//*]]]')",
    "sideways XPath": "@xpath(xml('<a>" + "<b/>" * 9000 + "</a>'), '//b/following::b')",
    "date format": "@utcNow(item())",
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_what_is_too_large_is_refused(name):
    with pytest.raises(ExpressionError, match="limit of") as caught:
        compile_expression(OVERSIZED[name]).evaluate(SCOPE)
    assert len(str(caught.value) + caught.value.explain()) < 5000


def test_the_deepest_nesting_allowed_works():
    assert compile_expression("@" + "add(1, " * 99 + "1" + ")" * 99).evaluate(SCOPE) == 100
    assert compile_template(nested(100, "@add(1, 1)")).evaluate(SCOPE) == nested(100, 2)


def test_endless_nesting_from_outside_is_refused():
    with pytest.raises(ExpressionError, match="limit of"):
        compile_template(nested(50_000))
    with pytest.raises(ExpressionError, match="too deeply nested"):
        compile_expression("@union(item(), item())").evaluate(StaticScope({"item": nested(5000)}))


def assert_clean(text):
    try:
        value = compile_expression(text).evaluate(SCOPE)
    except ExpressionError as error:
        assert 0 <= error.span[0] <= error.span[1] <= len(error.text)
        value = [str(error), error.explain()]
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()


def soup(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


SYNTAX = soup(*"@{}()[]?.,' \n1-e😀\ud83d", "@{", "null", "concat(", "variables('a')", ".a", "9" * 19)
TEXTS = st.one_of(
    st.text(max_size=6),
    st.sampled_from(["UTC", "Tokyo Standard Time", "Month", "0001-01-01Z", "9999-12-31T23:59:59Z", "a😀"]),
    soup(*"-/:. TZ+", "2024", "03", "5", "Mar", "pm", "10:11"),
    soup(*"yMdHfFKztg%\\'\"."),
    soup(*"[]{}:,'\"\\ 1a.", "/*", "//", "0x", "e999", "\\ud83d", '{"a":', '"@a"', '"?xml"', '"#text"'),
    soup("<a>", "</a>", "<b/>", "<p:c xmlns:p='u' p:k='1'/>", "<!--c-->", "<![CDATA[x]]>", "&amp;", "x"),
    soup(*"/*@.[]()|1a ", "//", "text()", "node()", "count(", "namespace::", " div "),
    soup("data:", "text/plain", ";base64", ";charset=", "utf-16", ",", "YQ==", "%", "%ud83d", "%E9"),
)
LITERALS = st.one_of(
    TEXTS.map(quoted),
    st.sampled_from(["null", "true", "0", "-1", "2", "1.5", "1e308", str(2**63 - 1), str(-(2**63))]),
    st.sampled_from(["variables('a')", "variables('a').a", "xml('<a k=\"v\">x<b/></a>')", "binary('a')"]),
    st.just(f"json('{'9' * 400}')"),
)


@st.composite
def calls(draw, names, arguments):
    function = find_function(draw(names))
    values = draw(st.lists(arguments, min_size=function.least, max_size=function.most or function.least + 1))
    return f"{function.name}({', '.join(values[: function.most])})"


NAMES = st.sampled_from(function_names())


@QUICK
@given(SYNTAX)
def test_any_text_gives_a_value_or_a_clear_error(text):
    assert_clean("@" + text)


@pytest.mark.parametrize("name", function_names())
@settings(QUICK, max_examples=15)
@given(data=st.data())
def test_any_call_gives_a_value_or_a_clear_error(name, data):
    assert_clean("@" + data.draw(calls(st.just(name), LITERALS | calls(NAMES, LITERALS))))


@QUICK
@given(st.text())
def test_text_survives_each_round_trip(text):
    scope = StaticScope({"item": text})
    for trip in (
        "base64ToString(base64(item()))",
        "uriComponentToString(uriComponent(item()))",
        "dataUriToString(dataUri(item()))",
        "json(string(createArray(item())))[0]",
        "concat(take(item(), 3), skip(item(), 3))",
        quoted(text),
    ):
        assert compile_expression("@" + trip).evaluate(scope) == text
