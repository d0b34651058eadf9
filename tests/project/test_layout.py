"""A folder includes only from itself and the folders before it."""

import re
from pathlib import Path

ORDER = [
    "tenon/embed",
    "tenon/layers",
    "tenon",
    "base",
    "system",
    "tensor",
    "onnx",
    "ir",
    "ops",
    "lowering",
    "sample",
    "passes",
    "derive",
    "emit",
    "prepare/cache",
    "prepare/loading",
    "prepare",
    "plan",
    "backends",
    "engine",
    "generate",
    "formats",
    "mpi",
]


def folder_of(path):
    """The longest entry of ORDER that starts a path relative to src/ or include/."""
    if path == "ponni.h":
        return "tenon"
    return max((folder for folder in ORDER if path.startswith(f"{folder}/")), key=len, default=None)


def includes(root):
    for top in (root / "include", root / "src"):
        for file in top.rglob("*"):
            if file.suffix in (".hpp", ".cpp", ".inc", ".h"):
                for target in re.findall(
                    r'^\s*#\s*include\s*["<](.*?)[">]', file.read_text(), re.M
                ):
                    yield file.relative_to(top).as_posix(), target


def test_each_folder_includes_only_those_before_it(root):
    pairs = list(includes(root))
    assert len(pairs) > 100
    for source, target in pairs:
        assert folder_of(source), f"{source} is in a folder that ORDER lacks"
        assert ".." not in target, f"{source} includes {target}"
        if folder_of(target):
            assert ORDER.index(folder_of(target)) <= ORDER.index(folder_of(source)), (
                f"{source} includes {target}"
            )


def test_no_back_end_knows_another(root):
    for source, target in includes(root):
        own, other = Path(source).parts, Path(target).parts
        if own[0] == other[0] == "backends" and len(own) > 2 and len(other) > 2:
            assert own[1] == other[1], f"{source} includes {target}"


def test_only_the_table_of_devices_knows_a_back_end_for_a_gpu(root):
    for source, target in includes(root):
        if target.startswith(("backends/cuda/", "backends/webgpu/")):
            assert source.startswith("backends/"), f"{source} includes {target}"


def test_the_lowering_driver_tests_no_operators_name(root):
    files = list((root / "src/lowering").iterdir())
    assert files
    for file in files:
        assert not re.search(r"op_type\s*(==|!=|\.)", file.read_text()), file


def test_the_files_of_a_folder_give_their_own_functions_different_names(root):
    """A folder is compiled as one file, where two of one name would be overloads."""
    seen = {}
    for file in [*(root / "src").rglob("*.cpp"), *(root / "cli").glob("*.cpp")]:
        blocks = re.findall(r"^namespace \{$(.*?)^\}  // namespace$", file.read_text(), re.M | re.S)
        for name in re.findall(r"^(?![ /}#])[^(=\n]*?\b([a-z_0-9]+)\(", "".join(blocks), re.M):
            if file.parent.name != "simd":
                assert seen.setdefault((file.parent, name), file) == file, f"{file}: {name}"
    assert len(seen) > 500
