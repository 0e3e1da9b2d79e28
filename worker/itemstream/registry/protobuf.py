"""Protobuf records as JSON, with message classes made from the registry's descriptors."""

import base64
import functools
import io
from typing import Any

import msgspec
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, empty_pb2, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from itemstream.records.rejection import RecordError


class ProtobufReader:
    def __init__(self, text: str, references: dict[str, str]) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._files = {name: _parse(name, each) for name, each in references.items()}
        self._added: set[str] = set()
        self._file = _parse("record", text)
        self._add(self._file)
        self._deserializer = functools.cache(self._make_deserializer)

    def read(self, value: bytes) -> bytes:
        frame = SchemaId("PROTOBUF")
        frame.from_bytes(io.BytesIO(value))
        record = json_format.MessageToDict(
            self._deserializer(*frame.message_indexes or ())(value),
            always_print_fields_with_no_presence=True,  # or false and 0 would give no item
            preserving_proto_field_name=True,
            descriptor_pool=self,
        )
        return msgspec.json.encode(record)

    def FindMessageTypeByName(self, name: str) -> Any:  # noqa: N802
        """As a pool does, but so that an Any of an unknown type does not spoil its record."""
        try:
            return self._pool.FindMessageTypeByName(name)
        except KeyError:
            return empty_pb2.Empty.DESCRIPTOR

    def _add(self, file: Any) -> None:
        """Google's and Confluent's own files are not in the registry, but come with the library."""
        self._added.add(file.name)
        for name in file.dependency:
            if name not in self._added:
                self._add(self._files.get(name) or _built_in(name))
        self._pool.Add(file)

    def _make_deserializer(self, *indexes: int) -> Any:
        """The indexes lead to a message type, through those that it is nested in."""
        names, types = [self._file.package], self._file.message_type
        for index in indexes:
            if index < 0:
                raise IndexError(index)
            names.append(types[index].name)
            types = types[index].nested_type
        descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        return ProtobufDeserializer(message_factory.GetMessageClass(descriptor))


def _parse(name: str, text: str) -> Any:
    if ";" in text:  # its source, which only a compiler could read
        raise RecordError("unknown-schema", "the registry does not serve compiled Protobuf schemas")
    file = FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
    file.name = name
    return file


def _built_in(name: str) -> Any:
    return FileDescriptorProto.FromString(
        descriptor_pool.Default().FindFileByName(name).serialized_pb
    )
