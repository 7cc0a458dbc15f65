"""Builders for the JSON of triggers."""

from support import pipeline, set_variable

WINDOW = {"start": "@trigger().outputs.windowStartTime", "end": "@trigger().outputs.windowEndTime"}


def load(*activities, name="Load"):
    """A pipeline that takes what the triggers here pass."""
    body = activities or [set_variable("Note", "noted", "@pipeline().parameters.start")]
    return pipeline(name, *body, parameters={"start": "", "end": ""}, variables={"noted": ""})


def trigger(name, kind, settings, passes, *, state="Started", pipelines=("Load",)):
    targets = [{"pipelineReference": {"referenceName": each}, "parameters": passes} for each in pipelines]
    named = {"pipeline": targets[0]} if kind == "TumblingWindowTrigger" else {"pipelines": targets}
    properties = {"type": kind, "runtimeState": state, "typeProperties": settings, **named}
    return {"name": name, "properties": properties}


def schedule(frequency, start, *, state="Started", pipelines=("Load",), **settings):
    recurrence = {"recurrence": {"frequency": frequency, "startTime": start, **settings}}
    passes = {"start": "@trigger().scheduledTime"}
    return trigger("Timer", "ScheduleTrigger", recurrence, passes, state=state, pipelines=pipelines)


def windows(name="Hourly", *, hours=4, state="Started", pipeline="Load", **settings):
    """Windows of an hour, from midnight on 1 January 2024."""
    series = {"frequency": "Hour", "interval": 1, "startTime": "2024-01-01T00:00:00Z", "maxConcurrency": 1}
    series["endTime"] = f"2024-01-{1 + hours // 24:02}T{hours % 24:02}:00:00Z"
    return trigger(
        name, "TumblingWindowTrigger", series | settings, WINDOW, state=state, pipelines=[pipeline]
    )


def hours_run(factory, status=None, pipeline=None):
    """The hour at which each run's window starts, oldest run first."""
    runs = (run for run in reversed(factory.runs(pipeline)) if status in (None, run.status))
    return [int(factory.log.first(run.key).parameters["start"][11:13]) for run in runs]
