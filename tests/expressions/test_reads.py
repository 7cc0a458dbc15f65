import pytest

from rerail.core.expressions import Read, compile_expression, function_names, walk
from rerail.core.expressions.functions import find_function
from rerail.core.expressions.tree import Call

ALL_OF_PIPELINE = [Read("parameter", None), Read("global", None), Read("system", None)]


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("@activity('A').output.value[0].x", [Read("activity", "A", ("output", "value", 0, "x"))]),
        ("@PIPELINE()?['Parameters'].p.q", [Read("parameter", "p", ("q",))]),
        ("@pipeline().parameters", [Read("parameter", None)]),
        ("@pipeline().libraryVariables.g", [Read("global", "g")]),
        ("@pipeline().RunId", [Read("system", "RunId")]),
        ("@string(pipeline())", ALL_OF_PIPELINE),
        ("@pipeline()[item()].p", [*ALL_OF_PIPELINE, Read("item", None)]),
        ("@item().a[variables('v')].b", [Read("item", None, ("a",)), Read("variable", "v")]),
        ("@variables(dataset().n).x", [Read("variable", None, ("x",)), Read("dataset", "n")]),
        ("@if(true, 1, linkedService().s).x", [Read("linkedService", "s")]),
        ("@{body('A').n} @{body('A').n}", [Read("activity", "A", ("output", "n"))]),
        ("@triggerBody().fileName", [Read("trigger", "outputs", ("body", "fileName"))]),
        ("@concat('variables(''v'')')", []),
    ],
)
def test_reads(text, reads):
    assert list(compile_expression(text).reads) == reads


@pytest.mark.parametrize("name", [name for name in function_names() if find_function(name).is_reference])
def test_every_function_that_reads_the_scope_is_reported(name):
    argument = "'x'" if find_function(name).least else ""
    assert compile_expression(f"@{name}({argument})").reads


@pytest.mark.parametrize(
    ("text", "is_literal", "volatile"),
    [
        ("plain", True, False),
        ("@@utcNow()", True, False),
        ("a@@{b}", True, False),
        ("@'text'", False, False),
        ("@{1}", False, False),
        ("@addDays('2024-01-01', 1)", False, False),
        ("at @{addDays(utcnow(), 1)}", False, True),
        ("@if(true, 1, guid())", False, True),
    ],
)
def test_flags(text, is_literal, volatile):
    expression = compile_expression(text)
    assert (expression.is_literal, expression.volatile) == (is_literal, volatile)


def test_the_tree_knows_its_places():
    text = "a @{ toUpper( item().names[add(1, 2)] ) }"
    calls = [
        text[slice(*node.span)] for node in walk(compile_expression(text).tree) if isinstance(node, Call)
    ]
    assert calls == ["toUpper( item().names[add(1, 2)] )", "item()", "add(1, 2)"]
