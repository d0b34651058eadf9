"""The models that the benchmarks run, each with its inputs."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

import onnx
import zoo
from onnx import numpy_helper
from peers import Arrays, Model
from zoo.dense import DenseNet, dense_net
from zoo.graph_networks import GRAPH_NETWORKS, graph_feeds

PUBLISHED_DENSE = (
    "acts-duplicate",
    "acts-seed",
    "infero-orographic-drag",
    "qlknn-7-11",
    "tglfnn-mastu",
    "smartint-heat-transfer",
    "acasxu-1-1",
    "unitree-g1",
    "omlt-sigmoid",
)
PUBLISHED_VISION = (
    "yolox-nano",
    "ultraface-rfb-320",
    "ppocr-cls",
    "infero-cyclone-unet",
    "yunet-dynamic",
)
LARGE = ("resnet50", "yolov8n-seg", "minilm")
ACTIVATIONS = (
    "Relu",
    "Tanh",
    "Sigmoid",
    "Elu",
    "LeakyRelu",
    "Softplus",
    "Gelu",
    "SiLU",
    "Softsign",
)


class Workload(NamedTuple):
    model: Model
    feeds: Arrays
    rtol: float = 1e-3
    atol: float = 1e-4


class UnavailableError(Exception):
    """A workload that needs files which this machine lacks."""


def dense(net: DenseNet) -> Workload:
    model = dense_net(net.widths, net.activation)
    feeds = zoo.random_feeds(model, batch=net.batch)
    return Workload(model.SerializeToString(), feeds, rtol=1e-4, atol=1e-5)


def random_net(seed: int) -> DenseNet:
    """Widths are log-uniform, and the batch is odd and a few GFLOP at most."""
    random = np.random.default_rng(seed)

    def log_uniform(low: int, high: int) -> int:
        return round(float(np.exp(random.uniform(np.log(low), np.log(high)))))

    hidden = log_uniform(5, 300)
    layers = [
        max(2, round(hidden * random.uniform(0.6, 1.2))) for _ in range(random.integers(1, 5))
    ]
    widths = (log_uniform(2, 400), *layers, log_uniform(1, 200))
    net = DenseNet(widths, ACTIVATIONS[seed % len(ACTIVATIONS)], 0)
    return net._replace(batch=min(log_uniform(1000, 300_000), 3 * 10**9 // net.operations()) | 1)


def published_names() -> list[str]:
    data = os.environ.get("TENON_TEST_DATA")
    return sorted(path.parent.name for path in Path(data).glob("models/*/*.onnx")) if data else []


def published_folder(name: str, group: str = "models") -> Path:
    if not os.environ.get("TENON_TEST_DATA"):
        raise UnavailableError("TENON_TEST_DATA is not set")
    return Path(os.environ["TENON_TEST_DATA"]) / group / name


def stored_feeds(folder: Path) -> Arrays:
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in constants]
    files = [folder / "test_data_set_0" / f"input_{i}.pb" for i in range(len(names))]
    # Writable copies, since OpenVINO would copy a read-only input in every call.
    arrays = [numpy_helper.to_array(onnx.load_tensor(file)).copy() for file in files]
    return dict(zip(names, arrays, strict=True))


def published(name: str, group: str = "models") -> Workload:
    """A model of TENON_TEST_DATA, with its own test input."""
    folder = published_folder(name, group)
    return Workload(folder / "model.onnx", stored_feeds(folder))


def graph_network(name: str, nodes: int, dtype: type) -> Workload:
    return Workload(
        GRAPH_NETWORKS[name](dtype).SerializeToString(), graph_feeds(nodes, dtype), atol=1e-3
    )


def whole_graph(name: str) -> Workload:
    if name == "minilm":
        try:
            return Workload(zoo.minilm(), zoo.minilm_feeds(tokens=128))
        except FileNotFoundError as error:
            raise UnavailableError("the model hub cannot be reached") from error
    if name not in zoo.MAKERS:
        return published(name)
    model = zoo.MAKERS[name]()
    return Workload(model.SerializeToString(), zoo.random_feeds(model))
