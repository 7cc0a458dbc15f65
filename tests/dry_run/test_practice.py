"""Model-written pipelines that read outputs as factories commonly do. Each must walk to its end."""

import pytest
from support import (
    activity,
    append_variable,
    call,
    fail,
    for_each,
    if_true,
    outside,
    pipeline,
    set_return,
    set_variable,
    until,
)

OUT = "activity('Ask').output"
ROW, ROWS, FILES = f"{OUT}.firstRow", f"{OUT}.value", f"{OUT}.childItems"
ONE = activity("Ask", "Lookup", source={})
MANY = activity("Ask", "Lookup", source={}, firstRowOnly=False)
LISTING = activity("Ask", "GetMetadata", fieldList=["childItems", "lastModified", "itemName", "structure"])
WEB = activity("Ask", "WebActivity", method="GET", url="https://api.example.com/x")
OTHER = activity("Other", "Lookup", source={}, firstRowOnly=False, after="Ask")
CHILD = pipeline(
    "Child",
    outside("Notebook"),
    set_return("Return", {"result": "@activity('Notebook').output.runOutput"}, after="Notebook"),
)
VARIABLES = {"text": "", "next": "", "n": 0, "m": 0, "list": [], "rest": [], "columns": ["Id", "Name"]}


def work(expression="string(item())", after=()):
    return outside("Work", notebookPath=f"@{expression}", after=after)


def once(source, expression):
    return [source, work(expression, "Ask")]


def each(source, items, *body):
    body = [work(part) if isinstance(part, str) else part for part in body]
    return [source, for_each("Each", f"@{items}", *body, after="Ask", isSequential=True)]


def when(source, condition):
    return [
        source,
        if_true("If", f"@{condition}", work("string(1)"), ifFalseActivities=[fail("No")], after="Ask"),
    ]


def keep(items, condition, after="Ask"):
    return activity("Keep", "Filter", items=f"@{items}", condition=f"@{condition}", after=after)


PIPELINES = {
    "date in a file name": each(
        LISTING,
        FILES,
        "formatDateTime(concat(substring(item().name, 6, 4), '-', substring(item().name, 10, 2), '-', "
        "substring(item().name, 12, 2)), 'yyyy/MM/dd')",
    ),
    "number before an extension": each(
        LISTING, FILES, "int(replace(last(split(item().name, '_')), '.csv', ''))"
    ),
    "stamp between marks": each(LISTING, FILES, "int(split(split(item().name, '.')[0], '_')[2])"),
    "modified in the last day": when(
        LISTING, f"greater(ticks({OUT}.lastModified), ticks(addDays(utcNow(), -1)))"
    ),
    "newer than a watermark": when(ONE, f"greater(ticks({ROW}.NewMark), ticks({ROW}.OldMark))"),
    "days between two dates": each(
        ONE, f"range(0, div(sub(ticks({ROW}.End), ticks({ROW}.Start)), 864000000000))", "string(item())"
    ),
    "pages from a count": each(WEB, f"range(1, add(div({OUT}.total, {OUT}.pageSize), 1))", "string(item())"),
    "share of rejected rows": when(ONE, f"less(div(mul(float({ROW}.Rejected), 100), float({ROW}.Total)), 5)"),
    "counts agree": when(ONE, f"equals(sub({ROW}.Source, {ROW}.Target), 0)"),
    "year, month and day columns": once(
        ONE, f"addDays(concat(string({ROW}.Y), '-', string({ROW}.M), '-', string({ROW}.D)), -1)"
    ),
    "date and time columns": once(
        ONE, f"convertToUtc(concat({ROW}.Day, 'T', {ROW}.Time), 'Tokyo Standard Time')"
    ),
    "first of a period": once(ONE, f"addToTime(concat({ROW}.Period, '-01'), 1, 'Month')"),
    "numbered columns": each(ONE, "range(0, 3)", f"{ROW}[concat('Prop_', string(item()))]"),
    "columns from a variable": each(ONE, "variables('columns')", f"{ROW}[item()]"),
    "settings by table name": [
        WEB,
        OTHER,
        for_each(
            "Each", "@activity('Other').output.value", work(f"{OUT}.tables[item().Name].path"), after="Other"
        ),
    ],
    "columns in a list of text": each(MANY, ROWS, "join(split(item().Keys, ','), ' AND ')"),
    "mapping as JSON": each(MANY, ROWS, "json(item().Mapping).mappings[0].source.name"),
    "claims of a token": once(WEB, f"json(base64ToString(split({OUT}.access_token, '.')[1])).exp"),
    "SOAP answer": once(
        WEB,
        f"""xpath(xml({OUT}.Response), 'string(/*[local-name()="Envelope"]/*[local-name()="Body"]/Count)')""",
    ),
    "blobs of a listing": each(
        WEB, f"xpath(xml({OUT}.Response), '//Blobs/Blob')", "xpath(xml(item()), '/Blob/Name/text()')[0]"
    ),
    "XML as JSON": each(WEB, f"json(xml({OUT}.Response)).Results.Blobs.Blob", "item().Name"),
    "one column by XPath": each(
        MANY,
        f"""xpath(xml(json(concat('{{"root":{{"row":', string({ROWS}), '}}}}'))), '/root/row/Name/text()')""",
        "item()",
    ),
    "last row by its count": once(MANY, f"{ROWS}[sub({OUT}.count, 1)].Name"),
    "rows by a counter": [
        MANY,
        until(
            "Loop",
            f"@greaterOrEquals(variables('n'), length({ROWS}))",
            work(f"{ROWS}[variables('n')].Name"),
            set_variable("Step", "m", "@add(variables('n'), 1)", after="Work"),
            set_variable("Back", "n", "@variables('m')", after="Step"),
            after="Ask",
        ),
    ],
    "a queue of folders": [
        LISTING,
        set_variable("Fill", "list", f"@{FILES}", after="Ask"),
        until(
            "Loop",
            "@empty(variables('list'))",
            work("first(variables('list')).name"),
            set_variable("Pop", "rest", "@skip(variables('list'), 1)", after="Work"),
            set_variable("Back", "list", "@variables('rest')", after="Pop"),
            after="Fill",
        ),
    ],
    "a setting by its name": [
        MANY,
        keep(ROWS, "equals(toLower(item().Key), 'batchsize')"),
        work("int(first(activity('Keep').output.Value).Setting)", "Keep"),
    ],
    "files not loaded yet": [
        LISTING,
        OTHER,
        keep(FILES, "not(contains(string(activity('Other').output.value), item().name))", "Other"),
        for_each("Each", "@activity('Keep').output.Value", work("item().name"), after="Keep"),
    ],
    "a child's notebook result": [
        call("Ask", "Child"),
        for_each("Each", f"@json({OUT}.pipelineReturnValue.result).tables", work("item().name"), after="Ask"),
    ],
    "a value inside a link": once(WEB, f"split(split({OUT}['@odata.nextLink'], 'skiptoken=')[1], '&')[0]"),
    "rows built as text": [
        *each(
            MANY,
            ROWS,
            append_variable(
                "Add", "list", """@json(concat('{"t":"', item().Name, '","at":"', item().At, '"}'))"""
            ),
        ),
        work("formatDateTime(last(variables('list')).at, 'yyyy')", "Each"),
    ],
}


@pytest.mark.parametrize("name", PIPELINES)
def test_it_walks_to_its_end_and_does_its_work(make, name):
    run = make(pipeline("P", *PIPELINES[name], variables=VARIABLES), CHILD).run("P", dry_run=True)
    assert [(node.name, node.error) for node in run.activities if node.status == "Failed"] == []
    assert run.executions("Work")
