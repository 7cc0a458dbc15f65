"""The store's schema, as steps from an empty file. A released step is never edited: add the next one.

Imported only when a store is new or old, because sqlite-utils takes 100 ms to load.
"""

import sqlite3
from contextlib import closing
from functools import cache

from sqlite_utils import Database
from sqlite_utils.migrations import Migrations

migrations = Migrations("rerail")


def migrate(connection: sqlite3.Connection) -> None:
    migrations.apply(Database(connection, execute_plugins=False))


@cache
def empty_store() -> bytes:
    """The image of a new store, so that each one in memory need not be migrated."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrate(connection)
        return connection.serialize()


@migrations()
def format_1(db: Database) -> None:
    # AUTOINCREMENT, so that a number is never used again after pruning.
    db.execute("""
        CREATE TABLE events (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            run INTEGER NOT NULL,
            at INTEGER NOT NULL,
            type TEXT NOT NULL,
            node INTEGER NOT NULL,
            parent INTEGER NOT NULL,
            name TEXT NOT NULL,
            status TEXT NOT NULL,
            data TEXT NOT NULL
        )""")
    db.table("events").create_index(["run"])
    db.execute("CREATE INDEX requests ON events (seq) WHERE type GLOB '*Requested'")

    db.execute("""
        CREATE TABLE runs (
            key INTEGER PRIMARY KEY AUTOINCREMENT,
            run_id TEXT NOT NULL UNIQUE,
            group_id TEXT NOT NULL,
            root_id TEXT NOT NULL,
            parent_run_id TEXT,
            rerun_of TEXT,
            pipeline TEXT NOT NULL COLLATE NOCASE,
            status TEXT NOT NULL,
            started INTEGER NOT NULL,
            ended INTEGER,
            message TEXT NOT NULL DEFAULT '',
            mocked INTEGER NOT NULL DEFAULT 0,
            dry_run INTEGER NOT NULL,
            profile TEXT,
            runner TEXT NOT NULL
        )""")
    db.table("runs").create_index(["root_id"])
    db.execute("CREATE INDEX top_level_runs ON runs (pipeline) WHERE parent_run_id IS NULL")
    db.execute("CREATE INDEX unfinished_runs ON runs (pipeline) WHERE ended IS NULL")
    db.execute("CREATE INDEX reruns ON runs (group_id) WHERE rerun_of IS NOT NULL")

    db.table("large_values").create({"digest": str, "json": str}, pk="digest")
    db.table("large_value_uses").create({"digest": str, "run": int}, pk=("digest", "run"))

    db.create_view(
        "run_events",
        """SELECT seq, run_id, pipeline, strftime('%Y-%m-%dT%H:%M:%fZ', at / 1e6, 'unixepoch') AS time,
                  type, node, parent, name, events.status, data
           FROM events JOIN runs ON runs.key = events.run""",
    )
    db.execute("PRAGMA user_version = 1")
