"""The only deletion: whole finished run groups, with their reruns and child runs."""

import json
from collections.abc import Iterable
from itertools import islice

from rerail.store.history import RunSummary
from rerail.store.log import Log

_GROUPS_PER_COMMIT = 200
"""Few enough that running pipelines never wait long for the write lock."""

Group = list[RunSummary]
"""A top-level run and its reruns, newest first."""


def expired(log: Log, *, before: int | None = None, keep: int = 0) -> list[Group]:
    """The finished groups that last started before `before` and are not among the newest `keep`."""
    groups: dict[str, Group] = {}
    for run in log.history.newest():
        groups.setdefault(run.group_id, []).append(run)
    busy = {run.root_id for run in log.history.running()}
    return [
        group
        for group in islice(groups.values(), keep, None)
        if (before is None or group[0].started < before) and not any(run.run_id in busy for run in group)
    ]


def prune(log: Log, groups: Iterable[Group]) -> int:
    """Deletes the groups, except any that has been rerun meanwhile. Gives the top-level runs deleted."""
    deleted, remaining = 0, iter(groups)
    while batch := list(islice(remaining, _GROUPS_PER_COMMIT)):
        with log.database.transaction() as connection:
            roots = [run.run_id for group in batch if not _has_grown(log, group) for run in group]
            keys = "SELECT key FROM runs WHERE root_id IN (SELECT value FROM json_each(?))"
            for table, column in ("events", "run"), ("runs", "key"):
                connection.execute(f"DELETE FROM {table} WHERE {column} IN ({keys})", (json.dumps(roots),))
        deleted += len(roots)
    with log.database.transaction() as connection:
        connection.execute("DELETE FROM large_value_uses WHERE run NOT IN (SELECT key FROM runs)")
        connection.execute(
            "DELETE FROM large_values WHERE digest NOT IN (SELECT digest FROM large_value_uses)"
        )
    log.database.give_space_back()
    return deleted


def _has_grown(log: Log, group: Group) -> bool:
    sql = "SELECT 1 FROM runs WHERE rerun_of IS NOT NULL AND group_id = ? AND key > ?"
    return bool(log.database.query(sql, (group[0].group_id, group[0].key)))
