"""Networks as PyTorch exports them, against PyTorch's own outputs and derivatives."""

import numpy as np
import pytest

from harness import Program, assert_close, generate

pytestmark = pytest.mark.full


def make_networks(torch):
    nn = torch.nn

    class Residual(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = nn.Linear(6, 24), nn.Linear(24, 3)
            self.block = nn.Sequential(nn.Linear(24, 40), nn.GELU(), nn.Linear(40, 24))

        def forward(self, x):
            x = self.first(x)
            return self.last(torch.tanh(x + self.block(x)))

    class Branched(nn.Module):
        def __init__(self):
            super().__init__()
            self.value, self.gate, self.last = nn.Linear(4, 9), nn.Linear(2, 9), nn.Linear(15, 3)

        def forward(self, x):
            gated = self.value(x[:, :4]) * torch.sigmoid(self.gate(x[:, 4:]))
            return self.last(torch.cat([gated, x], 1)).softmax(1)

    normalised = nn.Sequential(
        nn.Linear(6, 17), nn.BatchNorm1d(17), nn.SiLU(), nn.Linear(17, 9), nn.LayerNorm(9),
        nn.Mish(), nn.Linear(9, 3),
    )  # fmt: skip
    normalised(3 * torch.randn(50, 6) + 1)  # Gives the batch norm its statistics.
    dense = nn.Sequential(
        nn.Linear(6, 33), nn.ReLU(), nn.Linear(33, 20), nn.ELU(), nn.Linear(20, 3)
    )
    return {
        "Dense": dense,
        "Residual": Residual(),
        "Branched": Branched(),
        "Normalised": normalised,
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_exported_networks_agree_with_pytorch(tmp_path, dynamo):
    import torch

    torch.manual_seed(0)
    networks, x = make_networks(torch), torch.randn(31, 6)
    batch = {"dynamic_shapes": [{0: "batch"}]} if dynamo else {"dynamic_axes": {"x": [0]}}
    for name, network in networks.items():
        path = tmp_path / f"{name}.onnx"
        torch.onnx.export(network.eval(), (x,), path, input_names=["x"], dynamo=dynamo, **batch)
        generate(path, tmp_path, name)
    calls = [f"{call}<{name}<float>>" for name in networks for call in ("batch", "jacobian")]
    program = Program(tmp_path, calls)
    for name, network in networks.items():
        expected = network(x).detach().numpy()
        assert_close(program(f"batch<{name}<float>>", x.numpy()), expected)
        slopes = torch.autograd.functional.jacobian(network, x[:1]).numpy()
        result = program(f"jacobian<{name}<float>>", x[:1].numpy())[0]
        assert_close(result, np.concatenate([expected[0], slopes.ravel()]))
