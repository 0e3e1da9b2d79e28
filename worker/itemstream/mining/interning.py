"""The kernels that turn Python's strings into item ids, without a Python step for each."""

import secrets

import numpy as np

from itemstream.kernels.jit import inline_kernel, kernel, widen
from itemstream.kernels.objects import (
    compare_texts,
    hash_of,
    list_append,
    list_item,
    list_size,
    text_head,
    tuple_item,
    tuple_size,
    type_of,
)
from itemstream.kernels.structs import Ints, Items, Longs, Struct
from itemstream.mining.window import END

# How `intern` ended.
DONE, NOT_PLAIN, TABLE_FULL, STREAM_FULL = range(4)

_SHORT = 8  # a name of fewer one-byte characters is its own key
_HASHED = -(1 << 63)  # set in every other key


class Table(Struct):
    """An open hash table of ids, which is never much over a quarter full."""

    names: int  # the address of the list of names, by id
    count: int  # of the ids in use
    keys: Longs  # by slot
    ids: Items  # by slot; END where it is free
    multiplier: int  # random, so that no producer can choose names that collide
    shift: int

    def __init__(self, names: list[str], slots: int) -> None:
        """An empty table, with a power of two of slots."""
        super().__init__()
        self.names, self.count = id(names), END + 1
        self.multiplier, self.shift = secrets.randbits(63) | 1, 65 - slots.bit_length()
        self.allocate(keys=slots, ids=slots)


class Batch(Struct):
    """Transactions on their way into a stream of ids, with END after each."""

    done: int  # transactions
    length: int  # of their part of the stream
    stream: Items
    lengths: Ints  # by id: where new names' lengths go, as far as it reaches
    list_type: int  # these three are addresses
    tuple_type: int
    text_type: int

    def __init__(self) -> None:
        super().__init__()
        self.list_type, self.tuple_type, self.text_type = id(list), id(tuple), id(str)
        self.allocate(stream=0, lengths=0)


def intern(table: Table, batch: Batch, transactions: int, first: int) -> int:
    """Encode a list of transactions, or go on from the `first` that an earlier call did not.

    It is plain if each is exactly a list or tuple, and each item exactly a string.
    """
    if not first:
        batch.length = 0
    for batch.done in range(first, list_size(transactions)):
        transaction = list_item(transactions, batch.done)
        size = _size_of(batch, transaction)
        if size < 0:
            return NOT_PLAIN
        if batch.length + size >= len(batch.stream):
            return STREAM_FULL
        outcome = _intern_items(table, batch, transaction, batch.stream[batch.length :][:size])
        if outcome != DONE:
            return outcome
        batch.stream[batch.length + size] = END
        batch.length += size + 1
    return DONE


def stream_length(batch: Batch, transactions: int) -> int:
    """What the plain ones of these transactions take."""
    length = 0
    for number in range(list_size(transactions)):
        length += _size_of(batch, list_item(transactions, number)) + 1
    return length


def index_names(table: Table) -> None:
    """Fill a new table with the names that its list has."""
    for item in range(END + 1, list_size(table.names)):
        slot, key = _slot_of(table, list_item(table.names, item))
        _take(table, slot, key)


def look_up(table: Table, name: int) -> int:
    return widen(table.ids[_slot_of(table, name)[0]])


@inline_kernel
def _size_of(batch: Batch, transaction: int) -> int:
    kind = type_of(transaction)
    if kind == batch.list_type:
        return widen(list_size(transaction))
    return widen(tuple_size(transaction)) if kind == batch.tuple_type else -1


@inline_kernel
def _intern_items(table: Table, batch: Batch, transaction: int, result: Items) -> int:
    is_list = type_of(transaction) == batch.list_type
    for place in range(len(result)):
        name = list_item(transaction, place) if is_list else tuple_item(transaction, place)
        if type_of(name) != batch.text_type:
            return NOT_PLAIN
        slot, key = _slot_of(table, name)
        if table.ids[slot] == END:
            if 4 * table.count > len(table.ids):
                return TABLE_FULL
            _add(table, batch, name, slot, key)
        result[place] = table.ids[slot]
    return DONE


@inline_kernel
def _slot_of(table: Table, name: int) -> tuple[int, int]:
    """The slot that has a name or else would take it, and the name's key."""
    length, character_size, head = text_head(name)
    if length < _SHORT and character_size == 1:
        key = (head & ((1 << 8 * length) - 1)) | (length << 56)
    else:
        key = hash_of(name) | _HASHED
    mixed = np.uint64(key * table.multiplier)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(table.multiplier)
    slot = widen(mixed >> np.uint64(table.shift))
    while table.ids[slot] != END and not (
        table.keys[slot] == key
        and (key >= 0 or _is_same(name, list_item(table.names, table.ids[slot])))
    ):
        slot = (slot + 1) & (len(table.ids) - 1)
    return slot, key


@inline_kernel
def _is_same(name: int, other: int) -> bool:
    return name == other or not compare_texts(name, other)


@kernel
def _add(table: Table, batch: Batch, name: int, slot: int, key: int) -> None:
    if list_append(table.names, name):
        raise MemoryError
    if table.count < len(batch.lengths):
        batch.lengths[table.count] = text_head(name)[0]
    _take(table, slot, key)


@inline_kernel
def _take(table: Table, slot: int, key: int) -> None:
    table.keys[slot], table.ids[slot] = key, table.count
    table.count += 1
