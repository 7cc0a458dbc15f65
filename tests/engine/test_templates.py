import json

from support import pipeline, set_variable


def test_a_control_activity_does_not_run_on_a_template_parameter_with_no_value(make):
    resource = pipeline("f/P", set_variable("Set", "v", "[parameters('Region')]"), variables={"v": ""})
    template = {
        "contentVersion": "1.0.0.0",
        "parameters": {"Region": {"type": "string"}},
        "resources": [{**resource, "type": "Microsoft.DataFactory/factories/pipelines"}],
    }
    assert "[template]: Region" in make(files={"template.json": json.dumps(template)}).run("P").message
    assert make(config='template.Region = "north"').run("P").variables == {"v": "north"}


def test_a_secure_parameter_that_a_template_writes_into_an_expression_is_not_stored(make):
    value = "[concat('@toUpper(''', parameters('Token'), ''')')]"
    resource = pipeline("f/P", set_variable("Set", "v", value), variables={"v": ""})
    template = {
        "contentVersion": "1.0.0.0",
        "parameters": {"Token": {"type": "secureString"}},
        "resources": [{**resource, "type": "Microsoft.DataFactory/factories/pipelines"}],
    }
    factory = make(files={"template.json": json.dumps(template)}, config='template.Token = "hunter2-tiger"')
    assert factory.run("P").status == "Succeeded"
    assert b"hunter2" not in b"".join(file.read_bytes() for file in factory.state.glob("runs.db*")).lower()
