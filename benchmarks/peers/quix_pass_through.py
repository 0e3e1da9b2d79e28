"""Quix Streams doing nothing: JSON in and JSON out, exactly once, with its other defaults."""

import sys

from quixstreams import Application

address, name = sys.argv[1:]
app = Application(
    address,
    consumer_group=name,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    loglevel="ERROR",
)
source = app.topic(f"{name}-in", value_deserializer="json")
app.dataframe(source).to_topic(app.topic(f"{name}-out", value_serializer="json"))
app.run()
