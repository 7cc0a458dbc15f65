import pytest
from data.builders import link
from support import activity

KEY = {"type": "SecureString", "value": "the-function-key"}


def function(**settings):
    settings = {"functionName": "f/12?x=1", "method": "POST", "body": {"a": 1}, **settings}
    return activity("Fn", "AzureFunctionActivity", extra={"linkedServiceName": link("App")}, **settings)


def test_the_call_and_its_output(lab, server):
    lab.link("App", "AzureFunction", functionAppUrl=f"{server.url}/", functionKey=KEY)
    server.answers(lambda request: (202, {"b": request.headers["x-functions-key"]}, {"Location": "/status"}))
    output = lab.output(function())
    [request] = server.requests
    assert (request.target, request.json) == ("/api/f/12?x=1", {"a": 1})
    assert request.headers["x-functions-key"] == KEY["value"]
    assert output["ADFAzureFunctionActivityResponseHeaders"]["Location"] == "/status"
    assert "b" in output
    assert KEY["value"].encode() not in lab.stored()


@pytest.mark.parametrize(
    ("key", "method", "reply", "code", "words"),
    [
        (KEY, "PATCH", {}, "3602", "PATCH"),
        (KEY, "GET", [1], "3603", "not a valid JObject"),
        (KEY, "GET", "text", "3603", "not a valid JObject"),
        (None, "GET", {}, "3606", "no function key"),
        (KEY, "GET", (500, "it threw"), "3608", "it threw"),
    ],
)
def test_azures_errors(lab, server, key, method, reply, code, words):
    lab.link("App", "AzureFunction", functionAppUrl=server.url, functionKey=key)
    server.answers(reply)
    found, message = lab.failure(function(method=method))
    assert found == code
    assert words in message


def test_the_profile_can_give_another_address_and_key(lab, server, other):
    lab.link("App", "AzureFunction", functionAppUrl=other.url, encryptedCredential="unreadable")
    lab.profile = (
        f'services.App = {{ url = "{server.url}", write = true, headers.x-functions-key = "local" }}'
    )
    lab.output(function())
    assert (server.requests[0].headers["x-functions-key"], other.requests) == ("local", [])
