from unittest import mock

from itemstream.kafka.outbox import Outbox
from itemstream.kafka.topics import Outputs, Topic
from itemstream.records.decode import RecordError


def test_a_dead_letter_survives_headers_that_the_client_cannot_decode():
    """This is what confluent-kafka does with a name that is not UTF-8, which it cannot produce."""
    record = mock.Mock()
    record.headers.side_effect = SystemError("returned a result with an exception set")
    record.key.return_value, record.value.return_value = b"k", b"nope"
    record.topic.return_value, record.timestamp.return_value = "in", (1, 0)
    outbox = Outbox(Outputs(Topic("deltas", 1, 10_000), Topic("dead", 1, 10_000)))
    outbox.add_dead_letter(record, RecordError("malformed", "no"))
    (letter,) = outbox.batches
    assert (letter.keys, letter.values) == ([b"k"], [b"nope"])
    assert "itemstream-headers-dropped" in dict(letter.headers)
