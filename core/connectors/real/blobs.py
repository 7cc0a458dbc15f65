"""Azure Storage. adlfs lists and deletes; the bytes go through the SDK's client, to be all or nothing."""

import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import IO, Any, TypeVar, cast

from adlfs import AzureBlobFileSystem
from azure.core import MatchConditions
from azure.core.exceptions import AzureError, ResourceExistsError, ResourceNotFoundError
from azure.identity.aio import ClientSecretCredential
from azure.storage.blob.aio import BlobClient, BlobServiceClient
from fsspec.asyn import sync
from fsspec.spec import AbstractBufferedFile

from rerail.core.connectors.errors import DataError
from rerail.core.connectors.real.endpoints import Endpoint
from rerail.core.connectors.storage import Entry, NewFiles, Storage, join

T = TypeVar("T")

_BLOCK_BYTES = 8 * 2**20
# The SDK's own pauses start at 15 s. The activity's retry policy is the place for long ones.
_PATIENCE: dict[str, Any] = {
    "retry_total": 2,
    "initial_backoff": 0,
    "increment_base": 1,
    "random_jitter_range": 0,
}


class _Account(AzureBlobFileSystem):  # type: ignore[misc]
    """adlfs with the profile's credentials alone, no cached listings, and names taken literally."""

    cachable = False

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        # Without a key, adlfs would look for credentials in the environment.
        super().__init__(account_key="unused", use_listings_cache=False)

    def do_connect(self) -> None:
        self.service_client = _client(self.endpoint)

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path.lstrip("/")  # Read as a URL, the name 'a#1' would mean the blob 'a'.

    def blob(self, path: str) -> BlobClient:
        container, _, name = path.partition("/")
        return self.service_client.get_blob_client(container, name)

    def wait_for(self, call: Callable[..., Awaitable[T]], *arguments: Any, **options: Any) -> T:
        return cast(T, sync(self.loop, call, *arguments, **options))

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except AzureError as error:
            code = getattr(error, "error_code", None) or type(error).__name__
            reason = str(error.message).partition("\n")[0]
            message = (
                f"Azure Storage failed for '{self.endpoint.name}': {getattr(code, 'value', code)}. {reason}"
            )
            raise DataError("AzureBlobOperationFailed", message) from None


_account = lru_cache(maxsize=32)(_Account)


def _client(endpoint: Endpoint) -> BlobServiceClient:
    settings, account = endpoint.settings, endpoint.place.strip("/")
    credential: Any = settings.sas_token or None
    try:
        if settings.connection_string:
            return BlobServiceClient.from_connection_string(settings.connection_string, **_PATIENCE)
        if settings.account_key:
            credential = {"account_name": account, "account_key": settings.account_key}
        elif settings.client_secret:
            credential = ClientSecretCredential(
                settings.tenant_id, settings.client_id, settings.client_secret
            )
        url = settings.endpoint or f"https://{account}.blob.core.windows.net"
        return BlobServiceClient(url, credential, **_PATIENCE)
    except ValueError as error:
        message = f"The profile's settings for '{endpoint.name}' cannot be used: {error}"
        raise DataError("InvalidParameter", message) from None


class _Download(AbstractBufferedFile):  # type: ignore[misc]
    """Fails if the blob changes meanwhile, rather than mix two versions."""

    def __init__(self, account: _Account, path: str) -> None:
        self._blob = account.blob(path)
        properties = account.wait_for(self._blob.get_blob_properties)
        self._version = {"etag": properties.etag, "match_condition": MatchConditions.IfNotModified}
        super().__init__(account, path, "rb", _BLOCK_BYTES, size=properties.size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        if (length := min(end, self.size) - start) <= 0:
            return b""
        with self.fs.faults():
            download = self.fs.wait_for(
                self._blob.download_blob, start, length, decompress=False, **self._version
            )
            return bytes(self.fs.wait_for(download.readall))


class _Upload(AbstractBufferedFile):  # type: ignore[misc]
    """Sends blocks, which no reader sees until `publish`. Azure discards those of a failed copy."""

    def __init__(self, account: _Account, path: str) -> None:
        super().__init__(account, path, "wb", _BLOCK_BYTES)
        self._blob = account.blob(path)
        self._blocks: list[str] = []

    def publish(self) -> None:
        self._send(self._blob.commit_block_list, self._blocks)

    def _upload_chunk(self, final: bool = False) -> None:
        if data := self.buffer.getvalue():
            self._blocks.append(uuid.uuid4().hex)
            self._send(self._blob.stage_block, self._blocks[-1], data)
        self.buffer.truncate(0)

    def _send(self, call: Callable[..., Awaitable[Any]], *arguments: Any) -> None:
        with self.fs.faults():
            try:
                self.fs.wait_for(call, *arguments)
            except ResourceNotFoundError:  # Like Azure's Copy, create the container.
                with suppress(ResourceExistsError):
                    self.fs.wait_for(self.fs.service_client.create_container, self._blob.container_name)
                self.fs.wait_for(call, *arguments)


class BlobStorage(Storage):
    """Blob storage, or Data Lake Storage through its blob endpoint."""

    def __init__(self, endpoint: Endpoint, *, writable: bool) -> None:
        self._account = _account(endpoint)
        self._uploads: dict[str, _Upload] = {}
        super().__init__(self._account, "", writable=writable)

    def locate(self, path: str) -> str:
        return join(path)

    def stat(self, path: str) -> Entry | None:
        with self._account.faults():
            return super().stat(path)

    def children(self, folder: str) -> list[Entry]:
        with self._account.faults():
            return super().children(folder)

    def open(self, path: str) -> IO[bytes]:
        with self._account.faults():
            return cast(IO[bytes], _Download(self._account, self.locate(path)))

    def delete(self, path: str) -> bool:
        with self._account.faults():
            return super().delete(path)

    def delete_empty_folders(self, folder: str, *, itself: bool) -> None:
        """Only a hierarchical namespace has empty folders. A container is never deleted."""
        for child in self.children(folder):
            if child.is_folder:
                self.delete_empty_folders(child.path, itself=True)
        entry = self.stat(folder) if itself and "/" in folder else None
        if entry and entry.is_folder and not self.children(folder):
            self.delete(folder)

    @contextmanager
    def writing(self) -> Iterator[NewFiles]:
        self._for_writing("")
        new_files = NewFiles(self)
        yield new_files
        for target in new_files.staged:
            self._uploads.pop(target).publish()

    def stage(self, path: str) -> tuple[str, IO[bytes]]:
        target = self._for_writing(path)
        if "/" not in target:
            raise DataError("InvalidPath", f"The file '{path}' cannot be written: it is in no container.")
        self._uploads[target] = _Upload(self._account, target)
        return target, cast(IO[bytes], self._uploads[target])

    def _name(self, info: dict[str, Any]) -> str:
        name = super()._name(info)
        if join(name) != name or not name:
            raise DataError("InvalidPath", f"The blob name {info['name']!r} cannot be used as a path.")
        return name
