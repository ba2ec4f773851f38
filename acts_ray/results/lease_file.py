"""The file that holds a lease. On S3, a write can be made to fail if another has come first."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

from acts_analysis.io.locations import Location, ObjectPath, put, s3_endpoint, s3_region

_OVERTAKEN = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class Version(NamedTuple):
    content: bytes = b""
    tag: str | None = None  # the store's name for it, if the store has one and there is a file


class LeaseFile:
    """Where writes have no conditions, so that the later of two wins."""

    def __init__(self, path: Location) -> None:
        self._path = path

    def read(self) -> Version:
        try:
            return Version(self._path.read_bytes())
        except FileNotFoundError:
            return Version()

    def replace(self, old: Version, content: bytes) -> None:
        """Write, unless the store can tell that the file is no longer `old`. Only a read shows which happened."""
        put(self._path, content)

    def delete(self, old: Version) -> None:
        self._path.unlink()

    def keeps_conditions(self, present: Version) -> bool:
        """Whether, of two writers that read the same version, only one succeeds."""
        return False


class S3LeaseFile(LeaseFile):
    """Arrow's client cannot send conditions, so this one file goes through botocore."""

    def __init__(self, path: ObjectPath) -> None:
        super().__init__(path)
        bucket, _, key = path.key.partition("/")
        self._client, self._object = _connect(bucket, s3_endpoint()), {"Bucket": bucket, "Key": key}

    def read(self) -> Version:
        with _as_os_errors(), suppress(self._client.exceptions.NoSuchKey):
            reply = self._client.get_object(**self._object)
            return Version(reply["Body"].read(), reply["ETag"])
        return Version()

    def replace(self, old: Version, content: bytes) -> None:
        self._send("put_object", {"IfMatch": old.tag} if old.tag else {"IfNoneMatch": "*"}, Body=content)

    def delete(self, old: Version) -> None:
        self._send("delete_object", {"IfMatch": old.tag})

    def keeps_conditions(self, present: Version) -> bool:
        """Some stores ignore conditions without a word, so try two writes that must fail and could do no harm."""
        hopeless = {"IfNoneMatch": "*"}, {"IfMatch": f'"{"0" * 32}"'}
        return not any(self._send("put_object", condition, Body=present.content) for condition in hopeless)

    def _send(self, action: str, condition: dict[str, Any], **arguments: Any) -> bool:
        """Whether it took effect. A store that says it has no conditions is asked again without."""
        request = getattr(self._client, action)
        with _as_os_errors():
            try:
                request(**self._object, **arguments, **condition)
            except self._client.exceptions.ClientError as error:
                if (code := error.response["Error"]["Code"]) in _OVERTAKEN:
                    return False
                if code != "NotImplemented":
                    raise
                request(**self._object, **arguments)
        return True


def lease_file(path: Location) -> LeaseFile:
    return S3LeaseFile(path) if isinstance(path, ObjectPath) and path.scheme == "s3" else LeaseFile(path)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from None


@cache
def _connect(bucket: str, endpoint: str | None) -> Any:
    # Only a run on S3 pays for these imports.
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.session import Session

    with _as_os_errors():
        is_anonymous = (session := Session()).get_credentials() is None
    # Arrow's client sends unsigned requests if it finds no key, and takes a bare host to mean HTTPS.
    url = f"https://{endpoint}" if endpoint and "://" not in endpoint else endpoint or None
    config = Config(
        signature_version=UNSIGNED if is_anonymous else None,
        connect_timeout=10,
        read_timeout=60,
        retries={"mode": "standard", "total_max_attempts": 3},
        s3={"addressing_style": "path" if endpoint else "auto"},  # as Arrow's client does
        request_checksum_calculation="when_required",  # not every server knows the newer checksums
        response_checksum_validation="when_required",
        ignore_configured_endpoint_urls=True,  # Arrow reads none from `~/.aws`, and the lease must be with the run
    )
    with _as_os_errors():
        return session.create_client("s3", s3_region(bucket, endpoint), endpoint_url=url, config=config)
