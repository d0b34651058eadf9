"""The oldest and the newest NVRTC that the manual names, on the oldest and on a recent card."""

import json
import subprocess
import sys

import pytest

import onnx
from zoo import quantised
from zoo.decoder import DECODERS, decoder
from zoo.dense import dense_net
from zoo.float64 import widened
from zoo.resnet import resnet50


def test_an_nvrtc_that_does_not_know_the_card_says_what_to_do(stand_in, mlp):
    for architecture, advice in ((60, "nvidia-cuda-nvrtc-cu12"), (120, "TENON_CUDA_ARCH=sm_80")):
        env = [f"STAND_IN_ARCH={architecture}"]
        message = stand_in("test", mlp, "--device", "cuda", env=env, status=2).stderr
        assert f"not for sm_{architecture}" in message and advice in message


@pytest.fixture(scope="module")
def oldest_nvrtc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvrtc")
    line = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*line, "nvidia-cuda-nvrtc-cu12==12.0.76"], check=True)
    return folder / "nvidia" / "cuda_nvrtc"


@pytest.mark.full
@pytest.mark.parametrize("arch", ["sm_70", "sm_80", "sm_90"])
@pytest.mark.parametrize("name", ["mlp", "stages", "gather"])
def test_nvrtc_12_0_compiles_the_kernels(command, root, oldest_nvrtc, monkeypatch, name, arch):
    if arch == "sm_70":
        # The environment's NVRTC 13 comes first, and must be passed over.
        monkeypatch.setenv("CUDA_HOME", str(oldest_nvrtc))
    else:
        monkeypatch.setenv("TENON_NVRTC", str(oldest_nvrtc / "lib" / "libnvrtc.so.12"))
    model = root / "tests" / "data" / name / "model.onnx"
    done = command("prepare", model, "--device", "cuda", "--arch", arch, "--json")
    assert json.loads(done.stdout)["kernels"]["compiled"] > 0


@pytest.mark.full
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("in_float64", [False, True])
def test_nvrtc_12_0_compiles_fused_layers(
    command, tmp_path, oldest_nvrtc, monkeypatch, in_float64, arch
):
    monkeypatch.setenv("TENON_NVRTC", str(oldest_nvrtc / "lib" / "libnvrtc.so.12"))
    model = dense_net((9, 200, 72, 21), "Tanh")
    onnx.save(widened(model) if in_float64 else model, tmp_path / "model.onnx")
    done = command("prepare", "model.onnx", "--device", "cuda", "--arch", arch, "--json")
    assert json.loads(done.stdout)["kernels"]["total"] == 1


def decoder_case(narrow, tokens):
    sizes = {"batch_size": 1, "sequence_length": tokens, "past_sequence_length": 8}
    sizes |= {"total_sequence_length": tokens + 8, "kv_cache_dim": 64}
    return narrow(decoder(DECODERS["reduced"])), sizes


LARGE = {
    "resnet50": lambda: (resnet50(), {"batch": 8}),
    "4-bit token": lambda: decoder_case(quantised.in_4_bits, 1),
    "4-bit prompt": lambda: decoder_case(quantised.in_4_bits, 300),
    "float16 token": lambda: decoder_case(quantised.in_float16, 1),
    "float16 prompt": lambda: decoder_case(quantised.in_float16, 300),
}


@pytest.mark.full
@pytest.mark.parametrize("arch", ["sm_70", "sm_80", "sm_90"])
@pytest.mark.parametrize("precision", ["model", "bf16"])
@pytest.mark.parametrize("name", LARGE)
def test_nvrtc_12_0_compiles_products_and_attention(
    command, tmp_path, oldest_nvrtc, monkeypatch, name, precision, arch
):
    monkeypatch.setenv("TENON_NVRTC", str(oldest_nvrtc / "lib" / "libnvrtc.so.12"))
    model, sizes = LARGE[name]()
    onnx.save(model, tmp_path / "model.onnx")
    flags = ["--device", "cuda", "--arch", arch, "--precision", precision, "--json"]
    flags += [f"--dim={dimension}={size}" for dimension, size in sizes.items()]
    assert json.loads(command("prepare", "model.onnx", *flags).stdout)["kernels"]["total"] > 3
