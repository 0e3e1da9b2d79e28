"""Avro, Protobuf and JSON Schema records, turned into JSON with a Schema Registry's help.

All but `schemas.py` need the optional packages of the `registry` extra.
"""
