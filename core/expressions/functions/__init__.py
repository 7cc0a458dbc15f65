"""The table of functions. A family's module is imported when an expression first uses it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from rerail.core.errors import did_you_mean
from rerail.core.expressions.errors import ExpressionError, shorten

MANY = None


class Function(NamedTuple):
    name: str
    home: str
    """The module in this package, and the name in it."""
    least: int
    most: int | None
    volatile: bool = False
    """It takes the scope first, for the clock or chance."""
    lazy: bool = False
    """It takes its arguments' evaluators, and gives an evaluator."""
    conditions: int = 0
    """How many of a lazy function's first arguments must be booleans."""

    @property
    def is_reference(self) -> bool:
        """It takes the scope first, and reads from it."""
        return self.home.startswith("references.")

    def load(self) -> Callable[..., Any]:
        family, _, name = self.home.partition(".")
        run: Callable[..., Any] = getattr(import_module(f"{__name__}.{family}"), name)
        return run

    def check_count(self, count: int) -> None:
        if count >= self.least and (self.most is MANY or count <= self.most):
            return
        if self.most is MANY:
            wanted = f"at least {self.least}"
        else:
            wanted = str(self.least) if self.least == self.most else f"{self.least} to {self.most}"
        noun = "argument" if wanted in ("1", "at least 1") else "arguments"
        raise ExpressionError(f"the function '{self.name}' takes {wanted} {noun}, not {count}.")


_TABLE = (
    Function("actions", "references.activity", 1, 1),
    Function("activity", "references.activity", 1, 1),
    Function("body", "references.activity_output", 1, 1),
    Function("dataset", "references.dataset", 0, 0),
    Function("item", "references.item", 0, 0),
    Function("linkedService", "references.linked_service", 0, 0),
    Function("outputs", "references.activity_output", 1, 1),
    Function("pipeline", "references.pipeline", 0, 0),
    Function("trigger", "references.trigger", 0, 0),
    Function("triggerBody", "references.trigger_body", 0, 0),
    Function("triggerOutputs", "references.trigger_outputs", 0, 0),
    Function("variables", "references.variable", 1, 1),
    Function("concat", "text.concat", 1, MANY),
    Function("endsWith", "text.ends_with", 2, 2),
    Function("guid", "text.guid", 0, 1, volatile=True),
    Function("indexOf", "text.index_of", 2, 2),
    Function("lastIndexOf", "text.last_index_of", 2, 2),
    Function("replace", "text.replace", 3, 3),
    Function("split", "text.split", 2, 2),
    Function("startsWith", "text.starts_with", 2, 2),
    Function("substring", "text.substring", 2, 3),
    Function("toLower", "text.to_lower", 1, 1),
    Function("toUpper", "text.to_upper", 1, 1),
    Function("trim", "text.trim", 1, 1),
    Function("array", "collections.array", 1, 1),
    Function("contains", "collections.contains", 2, 2),
    Function("createArray", "collections.create_array", 1, MANY),
    Function("empty", "collections.empty", 1, 1),
    Function("first", "collections.first", 1, 1),
    Function("intersection", "collections.intersection", 2, MANY),
    Function("join", "collections.join", 2, 2),
    Function("last", "collections.last", 1, 1),
    Function("length", "collections.length", 1, 1),
    Function("skip", "collections.skip", 2, 2),
    Function("take", "collections.take", 2, 2),
    Function("union", "collections.union", 2, MANY),
    Function("and", "logic.both", 2, 2, lazy=True, conditions=2),
    Function("coalesce", "logic.coalesce", 1, MANY, lazy=True),
    Function("equals", "logic.equals", 2, 2),
    Function("greater", "logic.greater", 2, 2),
    Function("greaterOrEquals", "logic.greater_or_equals", 2, 2),
    Function("if", "logic.choose", 3, 3, lazy=True, conditions=1),
    Function("less", "logic.less", 2, 2),
    Function("lessOrEquals", "logic.less_or_equals", 2, 2),
    Function("not", "logic.negate", 1, 1, lazy=True, conditions=1),
    Function("or", "logic.either", 2, 2, lazy=True, conditions=2),
    Function("add", "arithmetic.add", 2, 2),
    Function("div", "arithmetic.div", 2, 2),
    Function("max", "arithmetic.largest", 1, MANY),
    Function("min", "arithmetic.smallest", 1, MANY),
    Function("mod", "arithmetic.mod", 2, 2),
    Function("mul", "arithmetic.mul", 2, 2),
    Function("rand", "arithmetic.rand", 2, 2, volatile=True),
    Function("range", "arithmetic.integers", 2, 2),
    Function("sub", "arithmetic.sub", 2, 2),
    Function("bool", "conversion.to_bool", 1, 1),
    Function("float", "conversion.to_float", 1, 1),
    Function("int", "conversion.to_int", 1, 1),
    Function("json", "conversion.to_json", 1, 1),
    Function("string", "conversion.to_text", 1, 1),
    Function("base64", "encodings.base64", 1, 1),
    Function("base64ToBinary", "encodings.base64_to_binary", 1, 1),
    Function("base64ToString", "encodings.base64_to_string", 1, 1),
    Function("binary", "encodings.binary", 1, 1),
    Function("dataUri", "encodings.data_uri", 1, 1),
    Function("dataUriToBinary", "encodings.data_uri_to_binary", 1, 1),
    Function("dataUriToString", "encodings.data_uri_to_string", 1, 1),
    Function("decodeBase64", "encodings.base64_to_string", 1, 1),
    Function("decodeDataUri", "encodings.decode_data_uri", 1, 1),
    Function("decodeUriComponent", "encodings.uri_component_to_string", 1, 1),
    Function("encodeUriComponent", "encodings.uri_component", 1, 1),
    Function("uriComponent", "encodings.uri_component", 1, 1),
    Function("uriComponentToBinary", "encodings.uri_component_to_binary", 1, 1),
    Function("uriComponentToString", "encodings.uri_component_to_string", 1, 1),
    Function("xml", "xml.to_xml", 1, 1),
    Function("xpath", "xml.xpath", 2, 2),
    Function("addDays", "dates.add_days", 2, 3),
    Function("addHours", "dates.add_hours", 2, 3),
    Function("addMinutes", "dates.add_minutes", 2, 3),
    Function("addSeconds", "dates.add_seconds", 2, 3),
    Function("addToTime", "dates.add_to_time", 3, 4),
    Function("convertFromUtc", "dates.convert_from_utc", 2, 3),
    Function("convertTimeZone", "dates.convert_time_zone", 3, 4),
    Function("convertToUtc", "dates.convert_to_utc", 2, 3),
    Function("dayOfMonth", "dates.day_of_month", 1, 1),
    Function("dayOfWeek", "dates.day_of_week", 1, 1),
    Function("dayOfYear", "dates.day_of_year", 1, 1),
    Function("formatDateTime", "dates.format_date_time", 1, 3),
    Function("getFutureTime", "dates.get_future_time", 2, 3, volatile=True),
    Function("getPastTime", "dates.get_past_time", 2, 3, volatile=True),
    Function("startOfDay", "dates.start_of_day", 1, 2),
    Function("startOfHour", "dates.start_of_hour", 1, 2),
    Function("startOfMonth", "dates.start_of_month", 1, 2),
    Function("subtractFromTime", "dates.subtract_from_time", 3, 4),
    Function("ticks", "dates.ticks", 1, 1),
    Function("utcNow", "dates.utc_now", 0, 1, volatile=True),
)
_BY_NAME = {function.name.lower(): function for function in _TABLE}

# The two products share a language, so these turn up in answers on the web.
_LOGIC_APPS_ONLY = (
    "addproperty base64tojson chunk datedifference decimal encodebase64 formatnumber isfloat isint "
    "nthindexof parsedatetime removeproperty reverse setproperty slice sort "
    "urihost uripath uripathandquery uriport uriquery urischeme"
)


def function_names() -> list[str]:
    """The name of every function, as it is documented, in alphabetical order."""
    return sorted((function.name for function in _TABLE), key=str.lower)


def find_function(name: str) -> Function:
    """The function of this name, in any letter case."""
    if function := _BY_NAME.get(name.lower()):
        return function
    if name.lower() in _LOGIC_APPS_ONLY.split():
        raise ExpressionError(f"'{name}' is a Logic Apps function, which Data Factory does not document.")
    name = shorten(name, 80)
    raise ExpressionError(f"'{name}' is not a recognized function.{did_you_mean(name, function_names())}")
