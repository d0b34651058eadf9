"""Quantised and 16-bit models. As a script, it prints the row of one: NAME ROUNDS SECONDS."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import peers
import tenon
import webassembly
import webgpu
import zoo
from columns import Row
from comparison import Contenders, against_peers, peak_memory
from openvino_peer import open_openvino
from timing import Call, Method, Times, alternate, repeats_for
from workloads import UnavailableError
from zoo import quantised

MODELS = (*quantised.TIMM_NAMES, "minilm-int8", "minilm-4-bit")
IN_FLOAT16 = ("resnet50-float16", "vit-s-float16", "minilm-float16")
ON_THE_WEB = ("resnet18", "mobilenetv3", "minilm-int8", "minilm-4-bit", "minilm-float16")
ON_WEBGPU = ("resnet18", "mobilenetv3", "vit-s", "vit-s-4-bit", "vit-s-float16")
UNAVAILABLE_STATUS = 77  # As in only_avx2.c.


class Pair(NamedTuple):
    narrow: Path
    original: Path
    feeds: peers.Arrays


def pair_of(name: str) -> Pair:
    if name.startswith("minilm-"):
        try:
            narrow = quantised.minilm_as(name.removeprefix("minilm-"))
            return Pair(narrow, zoo.minilm(), zoo.minilm_feeds(tokens=128))
        except FileNotFoundError as error:
            raise UnavailableError("the model hub cannot be reached") from error
    if not find_spec("timm"):
        raise UnavailableError("it needs timm")
    base = name.removesuffix("-float16").removesuffix("-4-bit")
    original = quantised.timm_model(base)
    if name == base:
        return Pair(quantised.static_int8(name), original, quantised.image_feeds())
    narrow = quantised.with_narrow_weights(base, original, name.removeprefix(f"{base}-"))
    return Pair(narrow, original, quantised.image_feeds())


def timed(name: str, method: Method) -> Row:
    """A peer is timed even if its sums saturate, as they do without VNNI."""
    narrow, original, feeds = pair_of(name)
    runs = {
        "tenon": peers.open_tenon(narrow, 1),
        "float32": peers.open_tenon(original, 1),
        "ort": peers.open_ort(narrow, 1),
        "openvino": open_openvino(narrow, 1, feeds),
    }
    calls: dict[str, Call] = {key: partial(run, feeds) for key, run in runs.items()}
    (result,), (unrounded,) = (
        tenon.Engine(model).run(feeds).values() for model in (narrow, original)
    )
    (expected,) = peers.open_ort(narrow, 1, is_exact=True)(feeds)
    quantised.check_rounding(result, expected, unrounded)
    row, times = against_peers(Contenders(calls, {}), method)
    return row | times.ratio_and_spread("float32", "tenon", "float32")


def against_the_peers(name: str, method: Method) -> Iterator[Row]:
    narrow, original, feeds = pair_of(name)
    engines = [tenon.Engine(model) for model in (narrow, original)]
    for engine in engines:
        engine.run(feeds)
    weights, wide = (engine.stats()["bytes"]["objects"] for engine in engines)
    yield timed(name, method) | peak_memory(narrow, feeds) | {"share_of_weights": weights / wide}


def with_avx2_alone(name: str, method: Method) -> Iterator[Row]:
    pair_of(name)
    library = quantised.FOLDER / "only_avx2.so"
    source = Path(__file__).with_name("only_avx2.c")
    if subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library]).returncode != 0:
        raise UnavailableError("it needs x86-64 and Linux")
    line = [sys.executable, __file__, name, str(method.rounds), str(method.seconds_a_turn)]
    environment = os.environ | {"LD_PRELOAD": str(library)}
    done = subprocess.run(line, env=environment, stdout=subprocess.PIPE)
    if done.returncode == UNAVAILABLE_STATUS:
        raise UnavailableError("this processor cannot hide its instructions")
    done.check_returncode()
    yield json.loads(done.stdout)


def on_the_web(name: str, method: Method) -> Iterator[Row]:
    narrow, original, feeds = pair_of(name)
    with ExitStack() as stack:
        nodes = [stack.enter_context(closing(webassembly.start_node())) for _ in range(2)]
        (result,), (unrounded,) = (
            node.call(webassembly.ENGINES, "prepare", model, feeds).values()
            for node, model in zip(nodes, (narrow, original), strict=True)
        )
        (expected,) = peers.open_ort(narrow, 1, is_exact=True)(feeds)
        quantised.check_rounding(result, expected, unrounded)
        calls = {
            key: partial(node.call, webassembly.ENGINES, "repeat", 1)
            for key, node in zip(("tenon", "float32"), nodes, strict=True)
        }
        for call in calls.values():
            repeats_for(call, webassembly.WARM_UP_SECONDS)
        times = alternate(calls, method.rounds, method.seconds_a_turn)
    row = {f"{key}_seconds": times.median(key) for key in calls}
    yield row | times.ratio_and_spread("float32", "tenon", "float32")


def on_webgpu(name: str, method: Method) -> Iterator[Row]:
    narrow, original, feeds = pair_of(name)
    ours, wide = webgpu.timed([narrow, original], feeds, method.rounds)
    (result,), (unrounded,) = ours["outputs"].values(), wide["outputs"].values()
    (expected,) = peers.open_ort(narrow, 1, is_exact=True)(feeds)
    quantised.check_rounding(result, expected, unrounded)
    times = Times({"tenon": ours["seconds"], "float32": wide["seconds"]})
    row = {"card": ours["card"]} | {f"{key}_seconds": times.median(key) for key in times.rounds}
    yield row | times.ratio_and_spread("float32", "tenon", "float32")


if __name__ == "__main__":
    figures = timed(sys.argv[1], Method(int(sys.argv[2]), float(sys.argv[3]), [1]))
    print(json.dumps(figures | {"isa": tenon.available_isas()[0]}))
