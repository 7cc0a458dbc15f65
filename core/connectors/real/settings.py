"""A `[profile.NAME]` table of rerail.toml. Text in it may name environment variables as `${NAME}`."""

from pydantic import Field, PositiveFloat

from rerail.core.toml_files import Table


class ServiceSettings(Table):
    url: str = Field(repr=False)
    write: bool = False

    translate: bool = True
    """Whether T-SQL is rewritten for a PostgreSQL or MariaDB that stands for a SQL Server."""

    # Azure Storage
    endpoint: str = ""
    account_key: str = Field(default="", repr=False)
    sas_token: str = Field(default="", repr=False)
    connection_string: str = Field(default="", repr=False)
    tenant_id: str = ""
    client_id: str = ""
    client_secret: str = Field(default="", repr=False)


class ProfileSettings(Table):
    allow: tuple[str, ...] = ()
    """The hosts that HTTP may reach."""

    services: dict[str, ServiceSettings] = Field(default_factory=dict)

    scheduler: str = ""
    """The address of a Dask scheduler, whose workers then run the data activities."""

    worker_wait_seconds: PositiveFloat = 10
    """For how long the scheduler may be out of reach, or without any worker."""
