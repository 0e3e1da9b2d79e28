"""Ask the registry for a schema, and tell an outage from a schema that is not there."""

import uuid
from collections.abc import Iterator
from http import HTTPStatus

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from itemstream.errors import UsageError
from itemstream.records.decode import Unwrap
from itemstream.records.rejection import RecordError
from itemstream.registry.avro import avro_reader
from itemstream.registry.json_schema import json_reader
from itemstream.registry.protobuf import ProtobufReader
from itemstream.settings import RegistrySettings

_DEFAULTS = {"timeout": 10, "max.retries": 0}  # the worker does the trying again
_NUMBERS = {
    "timeout",
    "cache.capacity",
    "cache.latest.ttl.sec",
    "max.retries",
    "retries.wait.ms",
    "retries.max.wait.ms",
}
_NOT_THERE = HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY
_SERIALIZED = "serialized"  # the form of a Protobuf schema that needs no compiler


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        try:
            numbers = {
                key: float(settings.client[key]) for key in settings.client.keys() & _NUMBERS
            }
            properties = _DEFAULTS | settings.client | numbers | {"url": settings.url}
            # A client's cache ignores the form that a schema was asked for in.
            self._plain, self._serialized = (SchemaRegistryClient(properties) for _ in range(2))
        except (TypeError, ValueError, OSError) as error:
            raise UsageError(f"bad setting in registry.client: {error}") from None

    def ping(self) -> None:
        self._plain.get_schema_types()

    def reader(self, name: int | uuid.UUID) -> Unwrap:
        """A reader of a schema's records that needs no further request.

        Raises RecordError if no record of this schema can be read. Anything else is an outage.
        """
        try:
            client, form = self._plain, None
            if (kind := _fetch(client, name, form).schema_type) == "PROTOBUF":
                client, form = self._serialized, _SERIALIZED
            schema = _fetch(client, name, form)
            references = dict(_references(client, schema, form, set()))
        except SchemaRegistryError as error:
            if error.http_status_code not in _NOT_THERE:
                raise
            self.ping()  # a proxy says 404 too, but then it says so for this
            detail = f"the registry has no schema {name}, or lacks one that it refers to"
            raise RecordError("unknown-schema", detail) from None
        try:
            if kind == "PROTOBUF":
                return ProtobufReader(schema.schema_str or "", references).read
            if kind == "JSON":
                return json_reader()
            return avro_reader(client, schema.schema_str or "", references)
        except RecordError:
            raise
        except Exception as error:  # each parser has exceptions of its own
            detail = f"schema {name} cannot be parsed ({type(error).__name__})"
            raise RecordError("unknown-schema", detail) from None


def _fetch(client: SchemaRegistryClient, name: int | uuid.UUID, form: str | None) -> Schema:
    if isinstance(name, int):
        return client.get_schema(name, fmt=form)
    return client.get_schema_by_guid(str(name), form)


def _references(
    client: SchemaRegistryClient, schema: Schema, form: str | None, seen: set[tuple[object, ...]]
) -> Iterator[tuple[str, str]]:
    """The names and texts of all that a schema needs, each after those that it needs itself."""
    for each in schema.references or ():
        if (key := (each.name, each.subject, each.version)) not in seen:
            seen.add(key)
            needed = client.get_version(each.subject or "", each.version or 0, True, form).schema
            yield from _references(client, needed, form, seen)
            yield each.name or "", needed.schema_str or ""
