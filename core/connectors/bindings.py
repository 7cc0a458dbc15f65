"""Gives each linked service its stand-in. Cheap to import: the data libraries load on first use."""

from __future__ import annotations

import json
import shutil
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rerail.core.connectors.targets import (
    FLAT_STORES,
    Kind,
    Service,
    dataset_kind,
    kind_of,
    service_of,
    target_of,
)
from rerail.core.names import Names

if TYPE_CHECKING:
    from rerail.core.connectors.database import Database, Result
    from rerail.core.connectors.sandbox_storage import SandboxStorage
    from rerail.core.connectors.storage import Storage
    from rerail.core.connectors.tsql.sandbox import SandboxDatabase

__all__ = ["Bindings", "kind_of"]


class Bindings:
    """The sandbox of one factory. Any number of threads and processes can use it at once.

    `projects` replaces a service's fixture folder with another. `services` holds every linked service as it
    is defined, so that the fixtures of all that name one target seed it.

    In the folder `sandbox`, `storage/<target>/` and `database/<target>.duckdb` are the stand-ins, and
    `seeded/<kind>/<target>` lists the services whose fixtures each has received.
    """

    kind_of = staticmethod(kind_of)

    def __init__(
        self,
        sandbox: Path,
        fixtures: Path,
        projects: Mapping[str, Path] | None = None,
        services: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self._sandbox = sandbox.resolve()
        self._fixtures = fixtures
        self._projects = Names(projects or {})
        self._services = services or {}
        self._databases: dict[str, SandboxDatabase] = {}
        self._lock = threading.RLock()

    def serves(self, activity_type: str, input: Mapping[str, Any]) -> bool:
        """Whether every end of a data activity has a stand-in. Mocked rows stand in for a source."""
        if "linkedService" in input and "dataset" not in input and activity_type != "Copy":
            return kind_of(service_of(input)["type"] or "SqlServer") == "database"
        sources = input.get("inputs") or () if activity_type == "Copy" else [input.get("dataset")]
        ends = [*(() if input.get("mockedRows") else sources), *(input.get("outputs") or ())]
        # A missing dataset is served, so that the handler can fail on it.
        return all(dataset_kind(end) for end in ends if end)

    def storage(self, service: Service) -> Storage:
        target = target_of(service)
        storage = self._storage(target, service)
        if self._is_new_to("storage", target, service):
            with self._exclusive():
                self._seed_storage(storage, target, _name(service))
        return storage

    def database(self, service: Service) -> Database:
        target = target_of(service)
        if self._is_new_to("database", target, service):
            with self._exclusive():
                names = self._seeded("database", target) or self._sharing("database", target)
                self._record("database", target, [*names, _name(service)])
        return self._database(target)

    def query(self, service: Service, sql: str, max_rows: int | None = None) -> Result:
        """Runs a batch. Given no parameters, a service that has used just one database means that one."""
        used = [target for kind, target in self._stand_ins(_name(service)) if kind == "database"]
        chosen_at_run_time = len(used) == 1 and not service.get("parameters")
        database = self._database(used[0]) if chosen_at_run_time else self.database(service)
        with database.session() as session:
            return session.execute(sql, max_rows=max_rows)

    def fixture(self, service_name: str) -> Path:
        """The folder that seeds a service, whether or not it exists."""
        if service_name in self._projects:
            return self._projects[service_name]
        folders = Names((folder.name, folder) for folder in self._fixtures.glob("*"))
        return folders.get(service_name) or self._fixtures / service_name.translate(_NO_SEPARATORS)

    def epoch(self) -> str:
        """Changes whenever the sandbox starts over, by a reset or because its folder was deleted."""
        file = self._sandbox / "epoch"
        if not file.exists():
            with self._exclusive():
                if not file.exists():
                    _replace(file, uuid.uuid4().hex)
        return file.read_text(encoding="utf-8")

    def reset(self, service_name: str | None = None) -> None:
        """Returns one service's stand-ins, or all, to what the fixtures hold."""
        with self._exclusive():
            _replace(self._sandbox / "epoch", uuid.uuid4().hex)
            for kind, target in self._stand_ins(service_name):
                names = self._seeded(kind, target)
                if kind == "database":
                    self._database(target).reset()
                    del self._databases[target]
                self._marker(kind, target).unlink()
                if kind == "storage":
                    self._discard(self._sandbox / "storage" / target)
                    for name in names:
                        self._seed_storage(self._storage(target, {"referenceName": name}), target, name)

    def close(self) -> None:
        with self._lock:
            while self._databases:
                self._databases.popitem()[1].close()

    def _storage(self, target: str, service: Service) -> SandboxStorage:
        from rerail.core.connectors.sandbox_storage import SandboxStorage

        root, staging = self._sandbox / "storage" / target, self._sandbox / "staging"
        return SandboxStorage(
            root, staging, self.fixture(_name(service)), flat=service.get("type") in FLAT_STORES
        )

    def _seed_storage(self, storage: SandboxStorage, target: str, service_name: str) -> None:
        seeded = self._seeded("storage", target)
        names = dict.fromkeys([*self._sharing("storage", target), service_name])
        for name in names:
            if name not in seeded:
                storage.seed(self.fixture(name), overwrite=not seeded)
        self._record("storage", target, [*seeded, *names])

    def _database(self, target: str) -> SandboxDatabase:
        from rerail.core.connectors.tsql.sandbox import SandboxDatabase

        with self._lock:
            if target not in self._databases:
                seeds = dict.fromkeys(self.fixture(name) for name in self._seeded("database", target))
                file = self._sandbox / "database" / f"{target}.duckdb"
                self._databases[target] = SandboxDatabase(file, list(seeds))
            return self._databases[target]

    def _sharing(self, kind: Kind, target: str) -> list[str]:
        """The services whose definitions name a target outright."""
        return [
            name
            for name, service in sorted(self._services.items())
            if kind_of(service.get("type") or "") == kind
            and target_of({**service, "referenceName": name, "parameters": {}}) == target
        ]

    def _stand_ins(self, service_name: str | None) -> list[tuple[Kind, str]]:
        kinds: tuple[Kind, ...] = ("storage", "database")
        return [
            (kind, marker.stem)
            for kind in kinds
            for marker in sorted((self._sandbox / "seeded" / kind).glob("*.json"))
            if service_name is None or service_name.lower() in map(str.lower, self._seeded(kind, marker.stem))
        ]

    def _is_new_to(self, kind: Kind, target: str, service: Service) -> bool:
        return _name(service) not in self._seeded(kind, target)

    def _marker(self, kind: Kind, target: str) -> Path:
        return self._sandbox.joinpath("seeded", kind, f"{target}.json")

    def _seeded(self, kind: Kind, target: str) -> list[str]:
        try:
            return list(json.loads(self._marker(kind, target).read_bytes()))
        except FileNotFoundError:
            return []

    def _record(self, kind: Kind, target: str, names: list[str]) -> None:
        _replace(self._marker(kind, target), json.dumps(list(dict.fromkeys(names))))

    def _discard(self, folder: Path) -> None:
        """Moves the folder aside first, so that a run that is using it never sees half of it."""
        trash = self._sandbox / "trash"
        trash.mkdir(exist_ok=True)
        if folder.exists():
            folder.rename(trash / uuid.uuid4().hex)
        shutil.rmtree(trash, ignore_errors=True)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        from filelock import FileLock

        self._sandbox.mkdir(parents=True, exist_ok=True)
        with self._lock, FileLock(self._sandbox / "lock"):
            yield


_NO_SEPARATORS = str.maketrans("/\\:.\0", "_____")


def _name(service: Service) -> str:
    return str(service.get("referenceName") or "unnamed")


def _replace(file: Path, text: str) -> None:
    """Readers take no lock, so they must see the old text or the new."""
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_suffix(".new")
    temporary.write_text(text, encoding="utf-8")
    temporary.replace(file)
