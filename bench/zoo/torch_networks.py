"""Networks from PyTorch, timm and transformers, with seeded weights, and their exports."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from .quantised import kept, seeded_timm


class Calling(nn.Module):  # type: ignore[misc]
    """A network of one input and one output."""

    def __init__(self, inner: nn.Module, call: Callable[[Any, torch.Tensor], torch.Tensor]):
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.call(self.inner, x)


def bert_base() -> nn.Module:
    """Token 0 is padding."""
    import transformers

    model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    return Calling(model, lambda bert, x: bert(x, attention_mask=x != 0).last_hidden_state)


def padded_tokens(batch: int) -> torch.Tensor:
    lengths = torch.randint(64, 129, (batch, 1))
    return torch.randint(1, 30_000, (batch, 128)) * (torch.arange(128) < lengths)


def gpt2() -> nn.Module:
    import transformers

    model = transformers.GPT2Model(transformers.GPT2Config())
    return Calling(model, lambda gpt, x: gpt(x, use_cache=False).last_hidden_state)


def bidirectional_gru() -> nn.Module:
    layer = nn.GRU(16, 64, batch_first=True, bidirectional=True)
    return Calling(layer, lambda gru, x: gru(x)[0])


def dense(*widths: int) -> nn.Module:
    layers = [each for sides in pairwise(widths) for each in (nn.Linear(*sides), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def normal(*sample: int) -> Callable[[int], torch.Tensor]:
    return lambda batch: torch.randn(batch, *sample)


class Network(NamedTuple):
    make: Callable[[], nn.Module]
    example: Callable[[int], torch.Tensor]
    batch: int

    def seeded(self) -> tuple[nn.Module, torch.Tensor]:
        torch.manual_seed(0)
        return self.make().eval().requires_grad_(False), self.example(self.batch)


def images(architecture: str) -> Network:
    return Network(partial(seeded_timm, architecture), normal(3, 224, 224), 32)


NETWORKS = {
    "vit-b": images("vit_base_patch16_224"),
    "bert-base": Network(bert_base, padded_tokens, 32),
    "convnext-t": images("convnext_tiny"),
    "resnext50": images("resnext50_32x4d"),
    "resnet50": images("resnet50"),
    "deit-t": images("deit_tiny_patch16_224"),
    "swin-t": images("swin_tiny_patch4_window7_224"),
    "efficientnet-b0": images("efficientnet_b0"),
    "mobilenetv3": images("mobilenetv3_large_100"),
    "gpt2": Network(gpt2, lambda batch: torch.randint(0, 50_000, (batch, 512)), 8),
    "bigru": Network(bidirectional_gru, normal(60, 16), 8192),
    "dense512": Network(partial(dense, 124, 512, 512, 128), normal(124), 2**18),
}


def converted(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x.to(dtype) if x.is_floating_point() else x


def exported(name: str, dtype: torch.dtype) -> Path:
    """For a batch of any size."""

    def write(path: Path) -> None:
        model, x = NETWORKS[name].seeded()
        torch.onnx.export(
            model.to(dtype),
            (converted(x[:2], dtype),),
            path,
            input_names=["x"],
            output_names=["y"],
            dynamic_shapes=({0: "batch"},),
            external_data=False,
            verbose=False,
        )

    return kept(f"{name}-any-batch-{str(dtype).removeprefix('torch.')}", write)
