"""Models as ONNX Runtime's tools quantise them. Each is made once, and kept in build/bench."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx.version_converter
from numpy.typing import NDArray

import onnx

from . import minilm
from .graph import Feeds

FOLDER = Path(__file__).resolve().parents[2] / "build" / "bench" / "quantised"

TIMM_NAMES = {
    "resnet18": "resnet18",
    "resnet50": "resnet50",
    "mobilenetv3": "mobilenetv3_large_100",
    "efficientnet-b0": "efficientnet_b0",
    "convnext-t": "convnext_tiny",
    "vit-s": "vit_small_patch16_224",
}


def kept(name: str, write: Callable[[Path], object]) -> Path:
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        write(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def image_feeds(seed: int = 0) -> Feeds:
    return {"x": np.random.default_rng(seed).standard_normal((1, 3, 224, 224), np.float32)}


def seeded_timm(architecture: str) -> Any:
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(architecture)
    # Some scales start at zero, which would leave whole branches with nothing to compute.
    for name, values in model.named_parameters():
        if values.ndim == 1 and not name.endswith("bias"):
            torch.nn.init.uniform_(values, 0.2, 0.6)
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.randn(2, 3, 224, 224)], model)
    return model


def export_seeded(architecture: str, path: Path) -> None:
    import torch

    model = seeded_timm(architecture)
    example = (torch.from_numpy(image_feeds()["x"]),)
    torch.onnx.export(
        model.eval(), example, path, input_names=["x"], external_data=False, verbose=False
    )


def timm_model(name: str) -> Path:
    """In float32, with seeded weights, for one image of 224 x 224."""
    return kept(name, partial(export_seeded, TIMM_NAMES.get(name, name)))


def write_static(
    original: Path | onnx.ModelProto, examples: Iterable[Feeds], path: Path, **settings: Any
) -> None:
    """By default as QDQ, with uint8 activations, and int8 weights by channel."""
    from onnxruntime import quantization

    class Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
        remaining = iter(examples)

        def get_next(self) -> Feeds | None:
            return next(self.remaining, None)

    logging.getLogger().setLevel(logging.ERROR)
    usual = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(original, path, Examples(), **usual | settings)


def static_int8(name: str) -> Path:
    examples = map(image_feeds, range(2))
    return kept(f"{name}-int8", lambda path: write_static(timm_model(name), examples, path))


def in_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return cast(onnx.ModelProto, convert_float_to_float16(model, keep_io_types=True))


def in_4_bits(model: onnx.ModelProto, **settings: Any) -> onnx.ModelProto:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    logging.disable(logging.INFO)
    quantiser = MatMulNBitsQuantizer(model, **{"block_size": 32, "is_symmetric": True} | settings)
    quantiser.process()
    return cast(onnx.ModelProto, quantiser.model.model)


def in_int4_qdq(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization import QuantFormat

    # The quantiser stamps opset 21 on the model, but does not convert its nodes.
    if any(each.domain == "" and each.version < 21 for each in model.opset_import):
        model = onnx.version_converter.convert_version(model, 21)
    return in_4_bits(model, quant_format=QuantFormat.QDQ)


def in_bnb4(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantiser = MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, block_size=64)
    quantiser.process()
    return cast(onnx.ModelProto, quantiser.model.model)


NARROWINGS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "float16": in_float16,
    "4-bit": in_4_bits,
    "4-bit-float16": lambda model: in_float16(in_4_bits(model)),
    "bnb4": in_bnb4,
    "int4-qdq": in_int4_qdq,
}


def with_narrow_weights(name: str, original: Path, form: str) -> Path:
    def write(path: Path) -> None:
        path.write_bytes(NARROWINGS[form](onnx.load(original)).SerializeToString())

    return kept(f"{name}-{form}", write)


def minilm_as(form: str) -> Path:
    """The form "int8" is the publisher's own file, which quantises its activations as it runs."""
    if form == "int8":
        return minilm("model_quantized.onnx")
    return with_narrow_weights("minilm", minilm(), form)


def check_rounding(result: NDArray[Any], expected: NDArray[Any], unrounded: NDArray[Any]) -> None:
    """Where activations are rounded, one that falls the other way changes many later ones.

    So two right results differ, but by less than each differs from the float32 original's.
    """
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    error = np.linalg.norm(expected - unrounded)
    assert np.linalg.norm(result - expected) <= 1.2 * error
    assert np.linalg.norm(result - unrounded) <= 1.2 * error
