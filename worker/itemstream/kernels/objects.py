"""Python's own objects, which a kernel knows by their `id` and reads through CPython's API.

Only a kernel that keeps the GIL may call these. Every reference is borrowed, which is safe because
none of them runs Python code on an exact list, tuple or string.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

_OBJECT = types.int64

list_size = types.ExternalFunction("PyList_Size", types.int64(_OBJECT))
list_item = types.ExternalFunction("PyList_GetItem", _OBJECT(_OBJECT, types.int64))
list_append = types.ExternalFunction("PyList_Append", types.int32(_OBJECT, _OBJECT))
tuple_size = types.ExternalFunction("PyTuple_Size", types.int64(_OBJECT))
tuple_item = types.ExternalFunction("PyTuple_GetItem", _OBJECT(_OBJECT, types.int64))
hash_of = types.ExternalFunction("PyObject_Hash", types.int64(_OBJECT))
compare_texts = types.ExternalFunction("PyUnicode_Compare", types.int32(_OBJECT, _OBJECT))


def _type_of(_typing_context: Any, _object: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        api = context.get_python_api(builder)
        kind = api.get_type(builder.inttoptr(arguments[0], api.pyobj))
        return builder.ptrtoint(kind, arguments[0].type)

    return _OBJECT(_OBJECT), generate


def _text_head(_typing_context: Any, _text: Any) -> Any:
    """A string's length, the bytes that each character takes, and its first 8 bytes.

    The characters start on a word's boundary and end in a NUL, so that word can always be read.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        api, word = context.get_python_api(builder), arguments[0].type
        text = builder.inttoptr(arguments[0], api.pyobj)
        _, data, length, size, *_ = api.string_as_string_size_and_kind(text)
        head = builder.load(builder.bitcast(data, word.as_pointer()))
        parts = length, builder.zext(size, word), head
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(types.int64, 3)(_OBJECT), generate


type_of, text_head = intrinsic(_type_of), intrinsic(_text_head)
