"""The generated `infer_batch` on a GPU, built with nvcc as a user would."""

import ctypes
from collections.abc import Callable
from functools import partial

import torch

import generated

FLAGS = ["-std=c++17", "-O3", "-Xcompiler=-fPIC", "-x", "cu"]


def build(model: bytes) -> ctypes.CDLL:
    is_hopper = torch.cuda.get_device_capability() == (9, 0)
    target = "-gencode=arch=compute_90a,code=sm_90a" if is_hopper else "-arch=native"
    return generated.build(model, "generated_gpu.cu.in", ["nvcc", target, *FLAGS])


def infer_batch(library: ctypes.CDLL, x: torch.Tensor, y: torch.Tensor) -> Callable[[], object]:
    """Each call queues y = model(x), and waits for nothing."""
    pointers = [ctypes.c_void_p(array.data_ptr()) for array in (x, y)]
    return partial(library.infer_batch, *pointers, ctypes.c_long(len(x)))
