"""The bound on compiled kernels, and `tenon cache` on them. Neither needs a GPU."""

import json
import os
import time

import pytest


@pytest.fixture
def prepare(command, mlp):
    def run(*flags, arch="sm_90"):
        line = ["--device", "cuda", "--arch", arch, "--dim", "batch=1", *flags]
        command("prepare", mlp / "model.onnx", *line)

    return run


def age(path, days):
    then = time.time() - days * 86400
    os.utime(path, (then, then))


def test_the_kernels_used_longest_ago_make_room(prepare, tmp_path):
    folder = tmp_path / "cache" / "kernels"
    prepare("--cache-dir", "cache")
    (used,) = folder.iterdir()
    age(used, 30)
    for days, name in enumerate(["a.kernel", "b.kernel", "c.kernel", "notes"], 1):
        (folder / name).touch()
        os.truncate(folder / name, 100 << 20)
        age(folder / name, days)
    prepare("--cache-dir", "cache")
    prepare("--cache-dir", "cache", arch="sm_80")
    names = {path.name for path in folder.iterdir()}
    assert len(names) == 5
    assert names > {used.name, "a.kernel", "b.kernel", "notes"}


def test_the_command_looks_after_the_default_folder(command, prepare, tmp_path):
    def files(*line, status=0):
        done = command("cache", *line, "--cache-dir", "home-cache/tenon", "--json", status=status)
        return json.loads(done.stdout)["kernels"]

    for arch in ("sm_80", "sm_86", "sm_90"):
        prepare(arch=arch)
    oldest, middle, newest = files("list")
    assert oldest["kind"] == "kernel"
    assert files("verify") == []
    os.truncate(tmp_path / middle["path"], 100)
    assert [file["path"] for file in files("verify", status=1)] == [middle["path"]]
    assert [file["path"] for file in files("prune")] == [middle["path"]]
    assert files("prune", "--max-size", newest["bytes"]) == [oldest]
    assert files("clear") == [newest]
    assert files("list") == []
