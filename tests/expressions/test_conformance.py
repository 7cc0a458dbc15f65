"""The language against answers recorded from Microsoft's engine, and against published pipelines."""

import copy
import json
from pathlib import Path

import pytest

from rerail.core.expressions import (
    ExpressionError,
    StaticScope,
    compile_expression,
    expressions_in,
    function_names,
)

DATA = Path(__file__).parent / "conformance"
CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
CONTEXT = json.loads((DATA / "context.json").read_bytes())
CASES = [json.loads(line) for line in (DATA / "cases.jsonl").read_bytes().splitlines()]


def outcome(expression, scope):
    """The value as JSON text, which tells 2, 2.0 and true apart, or None for an error."""
    try:
        return json.dumps(compile_expression(expression).evaluate(scope), sort_keys=True)
    except ExpressionError as error:
        assert "^" in error.explain()
        return None


def test_every_recorded_answer_is_given_and_no_value_is_changed():
    context = copy.deepcopy(CONTEXT)
    scope = StaticScope(context)
    expected = {
        case["expression"]: json.dumps(case["value"], sort_keys=True) if "value" in case else None
        for case in CASES
    }
    assert {expression: outcome(expression, scope) for expression in expected} == expected
    assert json.dumps(context) == json.dumps(CONTEXT)


def test_the_manual_lists_every_function():
    manual = (Path(__file__).parents[2] / "docs" / "expressions.md").read_text(encoding="utf-8")
    assert [name for name in function_names() if f"`{name}`" not in manual] == []


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of published pipelines is not here")
def test_published_expressions_compile():
    documents = [json.loads(path.read_bytes()) for path in CORPUS.glob("**/pipeline/*.json")]
    texts = {text for _, text in expressions_in(documents)}
    refused = set()
    for text in texts:
        try:
            compile_expression(text)
        except ExpressionError:
            refused.add(text)
    assert len(texts) > 900
    assert refused == {"@pipeline().globalParameters.GP-Int"}  # Microsoft's engine refuses the hyphen too.
