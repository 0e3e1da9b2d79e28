"""Protobuf records as JSON, with message classes made from the registry's descriptors."""

import base64
import functools
import io
import itertools
from collections.abc import Mapping
from typing import Any

import msgspec
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, empty_pb2, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import Message

from itemstream.records.rejection import RecordError

_MOST_VALUES = 1_000_000
"""Two bytes can be a message in which every field has its default, and each then takes memory."""


class _NoTypes:
    """Stands in for a pool, so that an Any gives the name of its type and nothing else."""

    def FindMessageTypeByName(self, _name: str) -> Any:  # noqa: N802
        return empty_pb2.Empty.DESCRIPTOR


class ProtobufReader:
    def __init__(self, text: str, references: dict[str, str]) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._files = {name: _parse(name, each) for name, each in references.items()}
        self._added: set[str] = set()
        self._widest = 1  # the most fields that a message type has
        self._file = _parse("record", text)
        self._add(self._file)
        self._deserializer = functools.cache(self._make_deserializer)

    def read(self, value: bytes) -> bytes:
        frame = SchemaId("PROTOBUF")
        frame.from_bytes(io.BytesIO(value))
        message = self._deserializer(*frame.message_indexes or ())(value)
        if len(value) * self._widest > _MOST_VALUES:
            _check_size(message)
        record = json_format.MessageToDict(
            message,
            always_print_fields_with_no_presence=True,  # or false and 0 would give no item
            preserving_proto_field_name=True,
            descriptor_pool=_NoTypes(),
        )
        return msgspec.json.encode(record)

    def _add(self, file: Any) -> None:
        """Google's and Confluent's own files are not in the registry, but come with the library."""
        self._added.add(file.name)
        for name in file.dependency:
            if name not in self._added:
                self._add(self._files.get(name) or _built_in(name))
        self._pool.Add(file)
        self._widest = max(self._widest, _most_fields(file.message_type))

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


def _most_fields(types: Any) -> int:
    return max((max(len(each.field), _most_fields(each.nested_type)) for each in types), default=0)


def _check_size(message: Any) -> None:
    waiting, count = [message], 0
    while waiting:
        message = waiting.pop()
        count += len(message.DESCRIPTOR.fields)
        for field, value in message.ListFields():
            if isinstance(value, Message):
                waiting.append(value)
            elif field.message_type:
                inner = value.values() if isinstance(value, Mapping) else value
                messages = (each for each in inner if isinstance(each, Message))
                waiting += itertools.islice(messages, _MOST_VALUES)
        if count + len(waiting) > _MOST_VALUES:
            raise RecordError("too-large", f"its messages have over {_MOST_VALUES:,} fields in all")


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
