"""A model's saved form: MessagePack, followed by its CRC-32. It holds data alone, never code."""

import zlib

import msgspec
import numpy as np

from itemstream.classify.conditions import Condition
from itemstream.classify.cuts import Cuts
from itemstream.classify.features import Feature
from itemstream.classify.options import Method, Options
from itemstream.kernels.structs import Array

VERSION = 1


class Packed(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, array: Array) -> "Packed":
        return cls(array.dtype.str, array.shape, array.tobytes())

    def unpack(self) -> Array:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape).copy()


class _Versioned(msgspec.Struct):
    v: int


class Snapshot(_Versioned):
    """Add fields only with a default, or else raise the version and convert the older ones."""

    method: Method
    options: Options
    blocks: int
    labels: bytes  # a JSON list, since MessagePack has no large integers
    by_label: list[Packed]
    seen: int
    leader: int
    conditions: list[Condition]
    cuts: dict[str, Cuts]
    kinds: dict[str, bool]
    features: list[Feature]  # by id
    pending: list[bytes]  # the cells of the unfinished block's records
    tables: list[list[Packed]]
    arrays: dict[str, Packed]

    def encode(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        return body + _checksum(body)


def decode_snapshot(data: bytes) -> Snapshot:
    body = data[:-4]
    if not body or data[-4:] != _checksum(body):
        raise ValueError("this is not a saved model, or it is damaged")
    if (version := msgspec.msgpack.decode(body, type=_Versioned).v) > VERSION:
        raise ValueError(f"the model was saved in format {version}, by a newer itemstream")
    return msgspec.msgpack.decode(body, type=Snapshot)


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
