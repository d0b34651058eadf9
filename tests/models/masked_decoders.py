"""Decoders in standard operators, which build their masks in the ways that exporters do."""

from collections.abc import Callable

import numpy as np

import onnx
from decoder_runs import plain_attention
from onnx import TensorProto, helper
from zoo.graph import Feeds, Graph

LOWEST = float(np.finfo(np.float32).min)
WINDOW = 5


class Parts:
    """What a mask is made of. The tensors broadcast to [batch, 1, new, total]."""

    def __init__(self, g: Graph) -> None:
        self.g, self.node = g, g.node
        g.graph.input.append(
            helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"])
        )
        self.past, self.new = (
            g.node("Gather", g.node("Shape", x), self.number(2))
            for x in ("past_key_values.0.key", "q")
        )
        self.total = g.node("Add", self.past, self.new)
        self.keys = g.node("Range", self.number(0), self.total, self.number(1))
        self.queries = g.node(
            "Unsqueeze", g.node("Range", self.past, self.total, self.number(1)), g.integers(1)
        )
        self.given = g.node("Unsqueeze", "attention_mask", g.integers(1, 2))
        self.unpadded = g.node("Cast", self.given, to=TensorProto.BOOL)

    def number(self, value: int) -> str:
        return self.g.constant(value, np.int64)

    def up_to(self, ahead: int) -> str:
        """Whether a key is at most so far ahead of its query."""
        return self.node(
            "LessOrEqual", self.keys, self.node("Add", self.queries, self.number(ahead))
        )

    def where(self, condition: str, yes: float, no: float) -> str:
        return self.node("Where", condition, self.g.constant(yes), self.g.constant(no))

    def showing(self, hidden: float, *conditions: str) -> str:
        seen = self.unpadded
        for condition in conditions:
            seen = self.node("And", condition, seen)
        return self.where(seen, 0, hidden)


def causal(p: Parts, hidden: float) -> str:
    return p.showing(hidden, p.up_to(0))


def windowed(p: Parts, hidden: float) -> str:
    is_near = p.node("Greater", p.keys, p.node("Sub", p.queries, p.number(WINDOW)))
    return p.showing(hidden, is_near, p.up_to(0))


def filled(p: Parts, hidden: float) -> str:
    """As masked_fill is exported."""
    future = p.where(p.node("Less", p.queries, p.keys), hidden, 0)
    return p.node("Where", p.node("Equal", p.given, p.number(0)), p.g.constant(hidden), future)


def triangle(p: Parts, hidden: float) -> str:
    """It takes no notice of padding."""
    sizes = [p.node("Unsqueeze", x, p.g.integers(0)) for x in (p.new, p.total)]
    full = p.node("Expand", p.g.constant(hidden), p.node("Concat", *sizes, axis=0))
    return p.node("Trilu", full, p.node("Add", p.past, p.number(1)), upper=1)


def strictly_earlier(p: Parts, hidden: float) -> str:
    """The first query has no key at all."""
    return p.showing(hidden, p.up_to(-1))


def one_ahead(p: Parts, hidden: float) -> str:
    """The last query's window reaches beyond the keys."""
    return p.showing(hidden, p.up_to(1), p.node("Not", p.up_to(-3)))


def with_first_keys(p: Parts, hidden: float) -> str:
    """A window, and the first two keys as well."""
    is_kept = p.node("Or", p.node("Not", p.up_to(-WINDOW)), p.node("Less", p.keys, p.number(2)))
    return p.showing(hidden, is_kept, p.up_to(0))


def summed(p: Parts, hidden: float) -> str:
    """A key that is hidden twice is hidden further, unless `hidden` is infinite."""
    return p.node("Add", p.where(p.up_to(0), 0, hidden), p.showing(hidden))


def soft(p: Parts, _: float) -> str:
    return causal(p, -3)


Spelling = Callable[[Parts, float], str]
CAUSAL: list[Spelling] = [causal, windowed, filled, triangle]
OTHERS: list[Spelling] = [strictly_earlier, one_ahead, with_first_keys, summed, soft]


def masked_decoder(spelling: Spelling, hidden: float) -> onnx.ModelProto:
    return plain_attention(lambda g: spelling(Parts(g), hidden))


def padding(length: int) -> np.typing.NDArray[np.int64]:
    """Sequences with none, with much on the left, with holes, and with nothing else."""
    mask = np.ones((4, length), np.int64)
    mask[1, : length * 3 // 4] = 0
    mask[2] = np.random.default_rng(0).integers(0, 2, length) * 7
    mask[2, -WINDOW - 4 : -2] = 0
    mask[3] = 0
    return mask


def layer_feeds(batch: int, new: int, seed: int) -> Feeds:
    """For plain_attention, all but its mask and its cache."""
    random = np.random.default_rng(seed)
    sizes = {"q": (4, new), "k": (2, new), "v": (2, new), "context": (4, 24)}
    return {name: random.standard_normal((batch, *x, 16), "f") for name, x in sizes.items()}
