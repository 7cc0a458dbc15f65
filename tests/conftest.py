import pytest
from support import write_factory

from rerail.core.factory import Factory


@pytest.fixture(autouse=True)
def _own_state(monkeypatch):
    monkeypatch.delenv("RERAIL_STATE", raising=False)


@pytest.fixture
def make(tmp_path):
    """Writes a factory, as `write_factory` does, and opens it. Call it again to edit that factory."""
    with Factory(tmp_path / "factory") as factory:

        def write(*pipelines, **options):
            write_factory(factory.path, *pipelines, **options)
            return factory

        yield write
