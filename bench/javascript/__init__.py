"""Calls functions of JavaScript modules from Python, with the npm package as the global `tenon`."""

import base64
import json
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  It gives NumPy the name bfloat16.
import numpy as np

HERE = Path(__file__).resolve().parent
PACKAGE = HERE.parents[1] / "build" / "wasm" / "package"
DENO = ("deno", "run", "--quiet", "--allow-read", "--allow-env")


class ScriptError(Exception):
    """What a function threw, as "name: message"."""


def decode(value: dict[str, Any]) -> Any:
    if "$tensor" not in value:
        return value
    return np.frombuffer(base64.b64decode(value["$tensor"]), value["dtype"]).reshape(value["shape"])


class Host(ABC):
    """Where JavaScript runs. Arrays arrive there as tensors, bytes as a Uint8Array, and a Path as
    an address that Engine.create takes. Tensors come back as arrays.
    """

    @abstractmethod
    def address(self, path: Path) -> str: ...

    @abstractmethod
    def exchange(self, request: str) -> str:
        """Calls `answer` of bridge.js."""

    def call(self, module: Path, function: str, *arguments: object) -> Any:
        request = [self.address(PACKAGE / "src" / "index.js"), self.address(module), function]
        reply = self.exchange(json.dumps([*request, arguments], default=self.encode))
        answer = json.loads(reply, object_hook=decode)
        if "error" in answer:
            raise ScriptError(answer["error"])
        return answer.get("result")

    def run(self, model: Path | bytes, *feeds: object, **options: object) -> Any:
        """The outputs by name for each of `feeds`, from one Engine."""
        return self.call(HERE / "engines.js", "runEach", model, feeds, options)

    def encode(self, value: object) -> object:
        if isinstance(value, Path):
            return self.address(value)
        if isinstance(value, bytes):
            return {"$bytes": base64.b64encode(value).decode()}
        array = np.asarray(value)
        elements = base64.b64encode(array.tobytes()).decode()
        return {"$tensor": elements, "dtype": array.dtype.name, "shape": array.shape}


class Node(Host):
    """`program` may be another that runs Node's modules, such as DENO, which has WebGPU."""

    def __init__(self, program: Sequence[str] = ("node",)) -> None:
        line = [*program, str(HERE / "node.js")]
        self.process = subprocess.Popen(
            line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def address(self, path: Path) -> str:
        return path.absolute().as_uri()

    def exchange(self, request: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(request, file=self.process.stdin, flush=True)
        return str(self.process.stdout.readline())

    def close(self) -> None:
        self.process.communicate()
