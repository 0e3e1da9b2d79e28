"""Records from Confluent's serializers, through a registry that can fail."""

import datetime
import json
import random
import time
from decimal import Decimal

import pytest
from confluent_kafka import Message
from confluent_kafka.schema_registry import header_schema_id_serializer

from itemstream.errors import UsageError
from itemstream.kafka.records import framed_value
from itemstream.records.decode import Decoder
from itemstream.records.rejection import RecordError
from itemstream.registry import schemas as schemas_module
from itemstream.registry.schemas import Schemas
from itemstream.settings import InputSettings, RegistrySettings, Settings
from kafka_worker.rig import wait_for
from registry import order, serializer

ITEMS = ["007", "thé", "is_paid=false"]
kinds = pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])


class Reader:
    def __init__(self, registry, kind, fields=("is_paid",), client=None):
        reading = InputSettings(kind, "lines[].sku", fields)
        self.schemas = Schemas(
            Settings(input=reading, registry=RegistrySettings(registry.url, client or {}))
        )
        self._decode = Decoder(reading, unwrap=self.schemas.unwrap).decode

    def __call__(self, value):
        """Its items, or the cause of its rejection."""
        while self.schemas.first_unready([value]) is not None:
            wait_for(lambda: self.schemas.is_ready(value))
        try:
            return self._decode(value)[0]
        except RecordError as error:
            return error.cause


def record_type(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": k, "type": v} for k, v in fields.items()],
    }


def frame(registry, schema, **rest):
    return b"\0" + registry.register("s", schema=json.dumps(schema), **rest)["id"].to_bytes(4)


@kinds
def test_a_schema_is_fetched_once_and_its_records_give_their_items(registry, kind):
    write, read = serializer(registry.url, kind), Reader(registry, kind)
    first, second = write(order(["007", "thé"])), write(order([], is_paid=True))
    assert read(first) == ITEMS
    registry.fault, asked = 500, len(registry.requests)
    assert (read(second), len(registry.requests)) == (["is_paid=true"], asked)


@kinds
def test_the_schemas_id_may_be_in_a_header(registry, kind):
    headers, options = [], {"schema.id.serializer": header_schema_id_serializer}
    value = serializer(registry.url, kind, headers=headers, **options)(order(["007", "thé"]))
    assert Reader(registry, kind)(framed_value(Message(value=value, headers=headers))) == ITEMS


@kinds
def test_damaged_records_are_rejected_and_nothing_else_is_raised(registry, kind):
    chance, read = random.Random(kind), Reader(registry, kind)
    whole = serializer(registry.url, kind)(order(["007", "thé"]))
    outcomes = set()
    for _ in range(2000):
        at = chance.randint(5, len(whole))
        noise = chance.choice([b"", b"\xff" * 9 + b"\1", b"\xfe" * 9 + b"\1", chance.randbytes(2)])
        found = read(whole[:at] + noise + whole[at + chance.randint(0, 3) :])
        outcomes.add(found if isinstance(found, str) else "accepted")
    assert (
        {"accepted", "malformed"}
        <= outcomes
        <= {"accepted", "malformed", "missing-path", "bad-item"}
    )


def test_a_record_without_a_frame_is_read_only_as_json(registry):
    value = json.dumps(order(["007", "thé"])).encode()
    assert (Reader(registry, "json")(value), Reader(registry, "avro")(value)) == (
        ITEMS,
        "malformed",
    )


def test_a_frame_after_a_byte_order_mark_is_no_frame(registry):
    assert Reader(registry, "json")(b'\xef\xbb\xbf\0\0\0\0\7{"lines": []}') == "malformed"


def test_a_small_protobuf_record_that_stands_for_a_huge_one(registry):
    start, read = serializer(registry.url, "protobuf")(order([])), Reader(registry, "protobuf")
    assert read(start + b"\x0a\0" * 1_100_000) == "too-large"


def test_an_avro_date_beyond_pythons_stays_a_number(registry):
    schema = record_type("T", until={"type": "long", "logicalType": "timestamp-millis"})
    value = frame(registry, schema) + b"\xfe" + b"\xff" * 8 + b"\1"
    assert Reader(registry, "avro", ("until",))(value) == [f"until={2**63 - 1}"]


def test_avros_logical_types_and_references(registry):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    schema = record_type("T", price=money, day={"type": "int", "logicalType": "date"}, x="double")
    record = {"price": Decimal("2.50"), "day": datetime.date(2026, 5, 4), "x": float("nan")}
    value = serializer(registry.url, "avro", schema=json.dumps(schema))(record)
    assert Reader(registry, "avro", ("*",))(value) == ["price=2.5", "day=2026-05-04"]

    references = [{"name": "T", "subject": "orders-value", "version": 1}]
    outer = frame(registry, record_type("Outer", t="T"), references=references)
    assert Reader(registry, "avro", ("t.price",))(outer + value[5:]) == ["t.price=2.5"]


@pytest.mark.parametrize(
    ("field", "payload", "cause"),
    [
        (["null", "T"], b"\2" * 1_000_000 + b"\0", "too-deep"),
        ("T", b"\0", "too-deep"),
        ({"type": "array", "items": "null"}, b"\xfe" * 8 + b"\1\0", "unknown-schema"),
        (
            [{"type": "array", "items": record_type("E", x="null")}],
            b"\0\xfe\xfe\1\0",
            "unknown-schema",
        ),
        ({"type": "array", "items": "int"}, b"\xfe" * 8 + b"\1\0", "malformed"),
        ("string", b"\xfe" * 8 + b"\1", "malformed"),
        ("nonsense", b"\0", "unknown-schema"),
    ],
    ids=range(7),
)
def test_small_avro_records_that_stand_for_huge_ones(registry, field, payload, cause):
    assert Reader(registry, "avro")(frame(registry, record_type("T", x=field)) + payload) == cause


@pytest.mark.parametrize("value", [b"\0\0\0\0\x09ab", b"\0\xff\xff\xff\xffab", b"\1" + b"x" * 20])
def test_a_schema_that_the_registry_lacks_is_not_asked_for_again_at_once(registry, value):
    read = Reader(registry, "avro")
    assert read(value) == "unknown-schema"
    asked = len(registry.requests)
    assert (read(value), len(registry.requests)) == ("unknown-schema", asked)


@pytest.mark.parametrize("fault", [500, 503, 429, 401, 403, 404, "hang-up", "silence"])
def test_an_outage_rejects_nothing_and_logs_no_secret(registry, fault, caplog, monkeypatch):
    monkeypatch.setattr(schemas_module, "_RETRY_SECONDS", 0.01)
    value = serializer(registry.url, "avro")(order(["007", "thé"]))
    read = Reader(registry, "avro", client={"basic.auth.user.info": "me:hunter2", "timeout": "0.1"})
    registry.fault = fault
    assert read.schemas.first_unready([b"", value]) == 1
    wait_for(lambda: read.schemas.is_ready(value) or len(registry.requests) > 3)
    time.sleep(0.05)
    assert not read.schemas.is_ready(value)
    (warning,) = set(caplog.messages)
    assert warning.startswith("waiting for schema 1: ")
    assert "hunter2" not in warning
    assert "Basic" not in warning
    registry.fault = None
    assert read(value) == ITEMS


def test_a_bad_client_property_is_named_without_its_value(registry):
    with pytest.raises(UsageError, match=r"Unrecognized properties: pass\.word$"):
        Reader(registry, "avro", client={"pass.word": "hunter2"})
