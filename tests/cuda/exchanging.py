"""A run on an empty device tensor that offers DLPack's C functions, as a program for the stand-in.

Its arguments are the tensor's flags and its owner's stream. It prints what was called.
"""

import ctypes as c
import sys

import numpy as np

import tenon

flags, own_stream = map(int, sys.argv[1:])
calls = []


def struct(*values):
    fields = [(f"field{i}", type(value)) for i, value in enumerate(values)]
    return type("Struct", (c.Structure,), {"_fields_": fields})(*values)


@c.CFUNCTYPE(None, c.c_void_p)
def release(_):
    calls.append("release")


@c.CFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(c.c_void_p))
def from_object(_, result):
    result[0] = c.addressof(managed)
    return 0


@c.CFUNCTYPE(c.c_int, c.c_int, c.c_int32, c.POINTER(c.c_void_p))
def current_stream(_, __, result):
    result[0] = own_stream
    return 0


version, null = struct(c.c_uint32(1), c.c_uint32(3)), c.c_void_p()
on_cuda, float32 = (
    struct(c.c_int(2), c.c_int32(0)),
    struct(c.c_uint8(2), c.c_uint8(32), c.c_uint16(1)),
)
shape, strides = c.pointer(c.c_int64(0)), c.pointer(c.c_int64(1))
tensor = struct(null, on_cuda, c.c_int32(1), float32, shape, strides, c.c_uint64(0))
managed = struct(version, null, release, c.c_uint64(flags), tensor)
exchange = struct(version, null, null, from_object, null, null, current_stream)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
NAME = b"dlpack_exchange_api"


class OnDevice:
    __dlpack_c_exchange_api__ = new_capsule(c.addressof(exchange), NAME, None)

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream, **_):
        calls.append(f"wait-for-{stream}")
        return np.empty(0, "f").__dlpack__()


y = tenon.Engine("model.onnx", device="cuda").run({"x": OnDevice()})["y"]
print(*calls, y.numpy().tolist())
