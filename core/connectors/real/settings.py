"""A `[profile.NAME]` table of rerail.toml."""

from pydantic import Field

from rerail.core.toml_files import Table


class ServiceSettings(Table):
    url: str
    write: bool = False


class ProfileSettings(Table):
    allow: tuple[str, ...] = ()
    """The hosts that HTTP may reach."""

    services: dict[str, ServiceSettings] = Field(default_factory=dict)
