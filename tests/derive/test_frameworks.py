"""Networks as PyTorch exports them, against PyTorch's own derivatives in float32."""

import sys

import numpy as np
import pytest

import tenon
from pages import Choice
from user_projects import run

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]


def make_network(torch, name):
    """The network, and its arguments. The derivatives are by the first."""
    nn = torch.nn

    class UNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.Sequential(nn.Conv2d(2, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.SiLU())
            self.deep = nn.Sequential(
                nn.MaxPool2d(2), nn.Conv2d(8, 16, 3, 2, 1), nn.GELU(), nn.ConvTranspose2d(16, 8,
                    2, 2),
                nn.Upsample(scale_factor=2, mode="bilinear"),
            )  # fmt: skip
            self.last = nn.Conv2d(16, 1, 3, padding=1, padding_mode="reflect")

        def forward(self, x):
            x = self.first(x)
            return self.last(torch.cat([x, self.deep(x)], 1))

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.cells = nn.LSTM(5, 12, 2, batch_first=True, bidirectional=True)

        def forward(self, x):
            return self.cells(x)[0]

    class Potential(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.last = nn.Embedding(4, 16), nn.Linear(16, 1)
            self.filter = nn.Sequential(nn.Linear(8, 16), nn.SiLU(), nn.Linear(16, 16))

        def forward(self, x, species, edges):
            r = (x[edges[0]] - x[edges[1]]).norm(dim=1, keepdim=True)
            basis = torch.exp(-((r - torch.linspace(0, 4, 8)) ** 2)) * torch.cos(r / 4)
            h = self.embed(species)
            for _ in range(2):
                messages = self.filter(basis) * h[edges[0]]
                places = edges[1][:, None].expand_as(messages)
                h = h + torch.tanh(torch.zeros_like(h).scatter_add(0, places, messages))
            return self.last(h).sum()

    torch.manual_seed(0)
    receivers = torch.randint(20, (90,))
    edges = torch.stack([(receivers + torch.randint(1, 20, (90,))) % 20, receivers])
    dense = [nn.Linear(6, 33), nn.Tanh(), nn.Linear(33, 20), nn.Softplus(), nn.Linear(20, 3)]
    images = [nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    images += [nn.Conv2d(8, 8, 3, groups=4), nn.Hardswish(), nn.AvgPool2d(2), nn.Flatten()]
    return {
        "mlp": (nn.Sequential(*dense), (torch.randn(31, 6),)),
        "cnn": (nn.Sequential(*images), (torch.randn(2, 3, 25, 24),)),
        "unet": (UNet(), (torch.randn(2, 2, 16, 12),)),
        "lstm": (Recurrent(), (torch.randn(3, 30, 5),)),
        "transformer": (nn.Sequential(nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu",
            batch_first=True)), (torch.randn(2, 9, 16),)),
        "potential": (Potential(), (torch.randn(20, 3), torch.randint(4, (20,)), edges)),
    }[name]  # fmt: skip


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", ["mlp", "cnn", "unet", "lstm", "transformer", "potential"])
def test_adjoints_tangents_and_hessian_products(name, dynamo, device, tmp_path):
    import torch
    from torch.autograd.functional import hvp, jvp, vjp
    from torch.nn.attention import SDPBackend, sdpa_kernel

    network, (x, *others) = make_network(torch, name)
    names, path = ["x", "species", "edges"][: 1 + len(others)], tmp_path / "model.onnx"
    torch.backends.mha.set_fastpath_enabled(False)
    torch.onnx.export(
        network.eval(), (x, *others), path, input_names=names, output_names=["y"], dynamo=dynamo
    )

    def function(x):
        return network(x, *others)

    def check(steps, output, expected, **seeds):
        feeds = {
            key: value.numpy()
            for key, value in (dict(zip(names, (x, *others), strict=True)) | seeds).items()
        }
        result = tenon.Engine(path, device=device, derive=steps).run(feeds)[output]
        np.testing.assert_allclose(
            result, expected, 1e-4, 1e-5 * expected.abs().max().item(), strict=True
        )

    move, seed = torch.randn_like(x), torch.randn_like(function(x))
    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False):
        check(["adjoint:x"], "adj_x", vjp(function, x, seed)[1], adj_y=seed)
        check(["tangent:x"], "fwd_y", jvp(function, x, move)[1], fwd_x=move)
        if name in ("mlp", "potential"):
            product = hvp(lambda x: function(x).sum(), x, move)[1]
            check(["gradient:x", "tangent:x"], "fwd_grad_x", product, fwd_x=move)


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_the_manuals_exports(framework, device, tmp_path):
    (block,) = Choice("docs/derivatives.md", "python", f"import {framework}").blocks()
    run(sys.executable, "-c", block.text, folder=tmp_path)
    engine = tenon.Engine(tmp_path / f"{framework}.onnx", device=device, derive=["gradient:strain"])
    strain, move = np.random.default_rng(0).standard_normal((2, 5, 6), np.float32)
    ahead, behind = (engine.run({"strain": strain + h * move})["energy"] for h in (0.01, -0.01))
    slopes = (engine.run({"strain": strain})["grad_strain"] * move).sum(1)
    np.testing.assert_allclose(slopes, (ahead - behind).ravel() / 0.02, atol=1e-3)
