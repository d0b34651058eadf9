"""A Spack recipe. docs/packaging.md says how to use it."""

from pathlib import Path

from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Tenon(CMakePackage):
    """A compiler and runtime for ONNX models, with C, C++ and Fortran interfaces."""

    git = Path(__file__).resolve().parents[5].as_uri()  # The checkout that holds this file.

    license("Apache-2.0")

    version("main", branch="main")

    variant("command", default=True, description="Build the tenon command")
    variant("shared", default=True, description="Build the shared library too")
    variant("mpi", default=False, description="Load models and split rows over MPI")

    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")

    # These are used as headers only.
    depends_on("fmt@9:", type="build")
    depends_on("highway@1.0.3:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("protozero", type="build")
    depends_on("rapidjson@1.1:", type="build")
    depends_on("stb", type="build")
    depends_on("xxhash@0.8:", type="build")

    depends_on("mpi@3:", when="+mpi")

    def cmake_args(self) -> list[str]:
        return [
            self.define_from_variant("TENON_BUILD_COMMAND", "command"),
            self.define_from_variant("TENON_BUILD_SHARED", "shared"),
            self.define_from_variant("TENON_BUILD_MPI", "mpi"),
        ]
