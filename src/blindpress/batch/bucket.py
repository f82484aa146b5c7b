"""s3://BUCKET/KEY. s3fs supplies the client, its settings and its retries; the requests are made here."""

import base64
import hashlib
import posixpath
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO, cast
from urllib.parse import quote, urlencode

from blindpress import extras
from blindpress.atomic import FileChangedError, partial_name
from blindpress.batch.bucket_conditions import error_code, send_conditionally
from blindpress.batch.place import Listing, Overwrite, Place, Skip, Stat, is_internal
from blindpress.batch.streams import MOST_CONNECTIONS, Writer
from blindpress.errors import StoreError, UsageError
from blindpress.format.wire import Buffer

PART_BYTES = 16 << 20  # the least
PLANNED_PARTS = 9_000  # of the 10,000 that S3 allows, since a file's size is known only roughly

_KEPT = (
    *("StorageClass", "ServerSideEncryption", "SSEKMSKeyId", "BucketKeyEnabled"),
    *("ContentType", "ContentDisposition", "ContentLanguage", "CacheControl"),
)
_CHECKSUMS = ("md5chksum", "s3cmd-attrs")  # metadata in which rclone and s3cmd keep a hash of the old bytes
_CONTENT_TYPES = {  # A browser won't run a page that is served from a bucket without these.
    ".html": "text/html; charset=utf-8",
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".txt": "text/plain; charset=utf-8",
    ".wasm": "application/wasm",
}
_UPLOAD_MARK = "blindpress-upload"  # metadata by which an upload knows the object that it made
_SETTINGS = {
    "max_pool_connections": MOST_CONNECTIONS,
    # Many servers refuse Amazon's newer checksums. Every upload has the older Content-MD5, which all of them check.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
}


class BucketPlace(Place):
    """S3 names an object only when its upload is complete. A version is an ETag."""

    __slots__ = ()

    @property
    def _key(self) -> str:
        return self._split()[1]

    def _split(self) -> tuple[str, str]:
        if "?versionId=" in self.address:  # s3fs would use another object.
            raise UsageError(f"{self} has ?versionId= in its name, which this store can't hold", "rename it")
        bucket, key, _ = _client().split_path(self.address)
        return bucket, key.rstrip("/")

    def _call(self, method: str, **arguments: Any) -> Any:
        """A request about this object or, if it has a `Prefix`, about the bucket."""
        store, (bucket, key) = _client(), self._split()
        return store.call_s3(method, store.req_kw, Bucket=bucket, **({"Key": key} | arguments))

    def _first_key(self, prefix: str) -> str | None:
        listed = self._call("list_objects_v2", Prefix=prefix, MaxKeys=1).get("Contents")
        return listed[0]["Key"] if listed else None

    def _head(self) -> dict[str, Any] | None:
        try:
            return self._call("head_object")
        except FileNotFoundError:
            return None
        except PermissionError:  # Credentials for `prefix/*` may not ask about `prefix`. Listings tell if it is there.
            self._first_key(f"{self._key}/")
            try:
                first = self._first_key(self._key)
            except PermissionError:
                first = None
            if first == self._key:
                raise
            return None

    def stat(self) -> Stat | None:
        with self._trying("read"):
            if self._key and (head := self._head()):
                return _stat_of(head)
            try:
                first = self._first_key(self._key and f"{self._key}/")
            except FileNotFoundError:  # There is no such bucket.
                return None
            return Stat(0, 0, folder=True) if first or not self._key else None

    def can_hold_files(self) -> bool:
        with self._trying("list"), suppress(FileNotFoundError):
            self._first_key(self._key and f"{self._key}/")
            return True
        return False

    def walk(self, skip: Skip | None = None, after: str = "", *, sources: bool = False) -> Listing:
        with self._trying("list"):
            prefix = self._key and f"{self._key}/"
            resume = {"StartAfter": prefix + after} if after else {}
            while True:
                page = self._call("list_objects_v2", Prefix=prefix, **resume)
                for entry in page.get("Contents", []):
                    name = entry["Key"].removeprefix(prefix)
                    stands_for_folder = entry["Key"].endswith("/") and not entry["Size"]
                    if not (stands_for_folder or is_internal(name, sources)):
                        yield name, _stat_of(entry | {"ContentLength": entry["Size"]})
                if not page["IsTruncated"]:
                    return
                resume = {"ContinuationToken": page["NextContinuationToken"]}

    def read(self, start: int = 0, length: int | None = None, version: str | None = None) -> bytes:
        if length == 0:
            return b""
        wanted = {"Range": f"bytes={start}-{start + length - 1 if length else ''}"} if start or length else {}
        with self._trying("read"):
            try:
                return self._get(wanted, version)
            except OSError as error:
                if error_code(error) == "InvalidRange":  # It is past the end.
                    self._expect(version or True, "read")
                    return b""
                if error_code(error) == "InvalidObjectState":
                    hint = "restore it from its storage class, then run this again"
                    raise StoreError(f"can't read {self}: it is archived", hint) from error
                if version and isinstance(error, FileNotFoundError):
                    raise FileChangedError from error
                raise

    def _get(self, arguments: dict[str, str], version: str | None, tries: int = 3) -> bytes:
        """The answer tells its version, so this needs no condition, on whose form servers differ."""
        import aiohttp
        from botocore.exceptions import BotoCoreError
        from fsspec.asyn import sync

        answer = self._call("get_object", **arguments)
        body = answer["Body"]
        if version and answer["ETag"].strip('"') != version:
            _client().loop.call_soon_threadsafe(body.close)
            raise FileChangedError
        try:
            return sync(_client().loop, body.read)
        except (aiohttp.ClientError, BotoCoreError):  # The client tries a request again, but not a body that broke off.
            if tries == 1:
                raise
            return self._get(arguments, version, tries - 1)

    @contextmanager
    def create(
        self, *, overwrite: Overwrite = False, private: bool = False, modified_ns: int | None = None, size: int = 0
    ) -> Iterator[BinaryIO]:
        upload = _Upload(self, overwrite, max(PART_BYTES, -(-size // PLANNED_PARTS)))
        try:
            yield cast(BinaryIO, Writer(upload.add, partial(self._trying, "write")))
            with self._trying("write"):
                upload.finish()
        except BaseException:
            with suppress(Exception):
                upload.abort()
            raise

    def delete(self, version: str | None = None) -> None:
        with self._trying("delete"):
            if self._expect(version or True, "delete") is None:
                raise FileNotFoundError
            self._change("delete_object", version or True)

    def try_changes(self) -> None:
        """`delete` looks for the file first, so only a bare request shows a refusal before the trial writes one."""
        with self._trying("delete"), suppress(FileNotFoundError):
            self.child(partial_name())._change("delete_object", True)
        super().try_changes()

    def _expect(self, overwrite: Overwrite, verb: str = "write") -> dict[str, Any] | None:
        """What is here, if `overwrite` allows it. Not every server heeds the condition that is sent with a change."""
        head = self._head()
        self._require(overwrite, _stat_of(head) if head else None, verb)
        return head

    def _change(self, method: str, overwrite: Overwrite, **arguments: Any) -> None:
        send_conditionally(
            partial(self._call, method, **arguments),
            overwrite,
            kind=(_client().s3.meta.endpoint_url, self._split()[0], method),
            check=partial(self._expect, overwrite, "delete" if method == "delete_object" else "write"),
        )

    def _attributes(self, head: dict[str, Any] | None) -> dict[str, Any]:
        """What an upload takes over from the object that it replaces."""
        if head is None:
            return {}
        try:
            tags = [(tag["Key"], tag["Value"]) for tag in self._call("get_object_tagging")["TagSet"]]
        except OSError as error:
            if isinstance(error, FileNotFoundError) and error_code(error) != "NoSuchTagSet":
                raise FileChangedError from error
            if head.get("TagCount") or error_code(error) not in ("AccessDenied", "NotImplemented", "NoSuchTagSet"):
                raise
            tags = []
        outdated = (*_CHECKSUMS, _UPLOAD_MARK)
        metadata = {name: value for name, value in head.get("Metadata", {}).items() if name.lower() not in outdated}
        kept = {name: head.get(name) for name in _KEPT}
        kept |= {"Metadata": metadata, "Tagging": urlencode(tags, quote_via=quote)}
        return {name: value for name, value in kept.items() if value}


class _Upload:
    """In one request or, past `part_bytes`, in parts of just that size: R2 refuses parts that differ."""

    def __init__(self, place: BucketPlace, overwrite: Overwrite, part_bytes: int) -> None:
        self.place, self.overwrite, self.part_bytes = place, overwrite, part_bytes
        self.pending = bytearray()
        self.id: str | None = None
        self.parts: list[dict[str, Any]] = []
        self.mark = secrets.token_hex(12)

    def add(self, data: Buffer) -> None:
        rest = memoryview(data)
        while len(rest) > (room := self.part_bytes - len(self.pending)):
            self.pending += rest[:room]
            rest = rest[room:]
            self._send_part()
        self.pending += rest

    def finish(self) -> None:
        if self.id is None:
            self._commit("put_object", **_body(self.pending), **self._attributes())
            return
        self._send_part()
        self.place._expect(self.overwrite)
        self._commit("complete_multipart_upload", UploadId=self.id, MultipartUpload={"Parts": self.parts})

    def _commit(self, method: str, **arguments: Any) -> None:
        """A request may succeed though its answer is an error. The client then repeats it, and loses to itself."""
        try:
            self.place._change(method, self.overwrite, **arguments)
        except Exception:
            if not self._has_landed():
                raise

    def _has_landed(self) -> bool:
        try:
            head = self.place._head() or {}
        except Exception:  # The first error says more.
            return False
        return self.mark in head.get("Metadata", {}).values()

    def abort(self) -> None:
        if self.id:
            self.place._call("abort_multipart_upload", UploadId=self.id)

    def _attributes(self) -> dict[str, Any]:
        kept = self.place._attributes(self.place._expect(self.overwrite))
        content_type = _CONTENT_TYPES.get(posixpath.splitext(self.place.name)[1])
        if content_type:
            kept.setdefault("ContentType", content_type)
        return kept | {"Metadata": kept.get("Metadata", {}) | {_UPLOAD_MARK: self.mark}}

    def _send_part(self) -> None:
        self.id = self.id or self.place._call("create_multipart_upload", **self._attributes())["UploadId"]
        number, body, self.pending = len(self.parts) + 1, self.pending, bytearray()
        sent = self.place._call("upload_part", UploadId=self.id, PartNumber=number, **_body(body))
        self.parts.append({"PartNumber": number, "ETag": sent["ETag"]})


def _client() -> Any:
    """fsspec keeps one for each set of options, and each process."""
    s3fs, fsspec = extras.require("s3fs", "stores"), extras.require("fsspec", "stores")
    settings = _SETTINGS | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    return s3fs.S3FileSystem(config_kwargs=settings)


def _stat_of(head: dict[str, Any]) -> Stat:
    time = int(head["LastModified"].timestamp() * 1e9)
    return Stat(head["ContentLength"], time, False, head["ETag"].strip('"'), retained="VersionId" in head)


def _body(data: bytearray) -> dict[str, Any]:
    return {"Body": data, "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()}
