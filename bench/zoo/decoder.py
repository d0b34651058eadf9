"""Seeded language models, in the operators and names that onnxruntime-genai's builder writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import onnx
from onnx import TensorProto, helper

from .graph import Feeds, Graph

BLOCK = 32


class Decoder(NamedTuple):
    words: int
    width: int
    inner: int
    layers: int
    heads: int
    key_heads: int
    positions: int = 8192


DECODERS = {
    "tiny": Decoder(256, 64, 128, 2, 4, 2, positions=512),
    "reduced": Decoder(2_000, 256, 768, 2, 4, 2, positions=512),
    "135M": Decoder(49_152, 576, 1536, 30, 9, 3),  # As SmolLM2.
    "1B": Decoder(128_256, 2048, 8192, 16, 32, 8),  # As Llama 3.2.
}


class DecoderGraph(Graph):
    def __init__(self, shape: Decoder, bits: int | None, dtype: type, **attention: Any) -> None:
        super().__init__("decoder", opset=22)
        self.shape, self.bits, self.dtype, self.attention = shape, bits, dtype, attention
        self.head = shape.width // shape.heads
        angles = np.outer(np.arange(shape.positions), 1e4 ** -np.linspace(0, 1, self.head // 2))
        self.tables = [self.constant(function(angles), dtype) for function in (np.cos, np.sin)]

    def microsoft(self, op: str, inputs: list[str], count: int = 1, **settings: Any) -> list[str]:
        return self.nodes(op, inputs, count, domain="com.microsoft", **settings)

    def floats(self, shape: list[int], spread: float, mean: float = 0) -> str:
        values = mean + spread * self.random.standard_normal(shape, np.float32)
        return self.constant(values, self.dtype)

    def codes(self, rows: int, depth: int) -> list[str]:
        """Weights of about 1 / sqrt(depth), as bytes and scales."""
        assert self.bits
        codes = self.random.integers(0, 256, (rows, depth // BLOCK, BLOCK * self.bits // 8), "u1")
        signs = self.random.choice([-1, 1], codes.shape[:2])
        scales = signs * self.random.uniform(2, 4, codes.shape[:2]) / 2**self.bits / depth**0.5
        return [self.constant(codes, np.uint8), self.constant(scales, self.dtype)]

    def layer(self, x: str, depth: int, columns: int, codes: list[str] | None = None) -> str:
        if not self.bits:
            return self.node("MatMul", x, self.floats([depth, columns], depth**-0.5))
        settings = {"K": depth, "N": columns, "bits": self.bits, "block_size": BLOCK}
        settings |= {"accuracy_level": 4} if self.dtype == np.float32 else {}
        return self.microsoft(
            "MatMulNBits", [x, *(codes or self.codes(columns, depth))], **settings
        )[0]

    def scale(self) -> str:
        return self.floats([self.shape.width], 0.1, mean=1)

    def add_and_norm(self, x: str, change: str) -> tuple[str, str]:
        inputs = [x, change, self.scale()]
        normed, *_, total = self.microsoft(
            "SkipSimplifiedLayerNormalization", inputs, 4, epsilon=1e-5
        )
        self.graph.node[-1].output[1:3] = ["", ""]
        return total, normed

    def attend(self, x: str, number: int, lengths: list[str]) -> str:
        _, width, _, _, heads, key_heads, _ = self.shape
        caches = [f"past_key_values.{number}.{part}" for part in ("key", "value")]
        packed = self.layer(x, width, (heads + 2 * key_heads) * self.head)
        settings = {"num_heads": heads, "kv_num_heads": key_heads, "do_rotary": 1} | self.attention
        inputs = [packed, "", "", *caches, *lengths, *self.tables]
        mixed, *_ = self.microsoft("GroupQueryAttention", inputs, 3, **settings)
        presents = [name.replace("past_key_values", "present") for name in caches]
        self.graph.node[-1].output[1:] = presents
        for ports, names, length in (
            (self.graph.input, caches, "past"),
            (self.graph.output, presents, "total"),
        ):
            axes = ["batch_size", key_heads, f"{length}_sequence_length", "kv_cache_dim"]
            ports.extend(self.port(name, axes) for name in names)
        return self.layer(mixed, width, width)

    def port(self, name: str, axes: list[Any]) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype)), axes
        )

    def lengths(self) -> list[str]:
        """GroupQueryAttention's seqlens_k and total_sequence_length."""
        counts = self.node("ReduceSum", "attention_mask", self.integers(1), keepdims=0)
        total = self.node(
            "Gather", self.node("Shape", "attention_mask"), self.constant(1, np.int64)
        )
        return [
            self.node("Cast", x, to=TensorProto.INT32)
            for x in (self.node("Sub", counts, self.integers(1)), total)
        ]

    def embedding(self, tied: list[str] | None) -> str:
        words, width, *_ = self.shape
        if not tied:
            return self.node("Gather", self.floats([words, width], 1), "input_ids")
        inputs = [self.reshape(tied[0], words, -1), "input_ids", tied[1]]
        return self.microsoft("GatherBlockQuantized", inputs, bits=self.bits, block_size=BLOCK)[0]

    def model(self) -> onnx.ModelProto:
        words, width, inner, layers, *_ = self.shape
        for name, length in (
            ("input_ids", "sequence_length"),
            ("attention_mask", "total_sequence_length"),
        ):
            self.graph.input.append(
                helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", length])
            )
        self.graph.output.append(self.port("logits", ["batch_size", "sequence_length", words]))
        lengths = self.lengths()
        tied = self.codes(words, width) if self.bits else None
        x = self.embedding(tied)
        y = self.node("SimplifiedLayerNormalization", x, self.scale(), epsilon=1e-5)
        for number in range(layers):
            x, y = self.add_and_norm(x, self.attend(y, number, lengths))
            gate, up = self.layer(y, width, inner), self.layer(y, width, inner)
            gated = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
            x, y = self.add_and_norm(x, self.layer(gated, inner, width))
        self.layer(y, width, words, tied)
        self.graph.node[-1].output[0] = "logits"
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)


def decoder(
    shape: Decoder, bits: int | None = None, dtype: type = np.float32, **attention: Any
) -> onnx.ModelProto:
    """With `bits`, its weights are quantised. `attention` has attributes of GroupQueryAttention."""
    return DecoderGraph(shape, bits, dtype, **attention).model()


def step_feeds(tokens: ArrayLike, past: int = 0) -> Feeds:
    """For tokens[batch, count] or tokens[count], after `past` others, with no padding."""
    ids = np.atleast_2d(np.asarray(tokens, np.int64))
    return {"input_ids": ids, "attention_mask": np.ones((len(ids), past + ids.shape[1]), np.int64)}


def empty_cache(model: onnx.ModelProto | Path, head: int, batch: int = 1) -> Feeds:
    """`head` is the width of a head, which the builder's models do not declare."""
    graph = (onnx.load(model, load_external_data=False) if isinstance(model, Path) else model).graph
    tensors = {value.name: value.type.tensor_type for value in graph.input if "past" in value.name}
    return {
        name: np.zeros(
            (batch, x.shape.dim[1].dim_value, 0, head), helper.tensor_dtype_to_np_dtype(x.elem_type)
        )
        for name, x in tensors.items()
    }


def cache_pairs(inputs: Iterable[str]) -> dict[str, str]:
    """Each cache's output, with its input."""
    return {name.replace("past_key_values", "present"): name for name in inputs if "past" in name}


def save_with_external_weights(model: onnx.ModelProto, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.bin").unlink(missing_ok=True)  # onnx would append to it.
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin")
    return folder / "model.onnx"
