cmake_minimum_required(VERSION 3.22)
project(tenon VERSION 0.1.0 LANGUAGES CXX)

# Under add_subdirectory the defaults give the header-only targets alone, which need nothing.
include(CMakeDependentOption)
option(TENON_BUILD_RUNTIME "Build the library" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(TENON_BUILD_COMMAND "Build the tenon command" ${PROJECT_IS_TOP_LEVEL}
  TENON_BUILD_RUNTIME OFF)
cmake_dependent_option(TENON_SEALED "Link statically, and neither compile nor load code at run time"
  OFF TENON_BUILD_RUNTIME OFF)
cmake_dependent_option(TENON_BUILD_SHARED "Build the shared library too" ${PROJECT_IS_TOP_LEVEL}
  "TENON_BUILD_RUNTIME;UNIX;NOT APPLE;NOT TENON_SEALED" OFF)
cmake_dependent_option(TENON_WITH_CUDA "Include the CUDA back end, which loads the driver at run time"
  ON "NOT TENON_SEALED" OFF)
cmake_dependent_option(TENON_WITH_WEBGPU
  "Include the WebGPU back end; outside a browser it only lists its kernels" ON
  "NOT TENON_SEALED" OFF)
cmake_dependent_option(TENON_BUILD_MPI "Build tenon::mpi" OFF
  TENON_BUILD_RUNTIME OFF)
cmake_dependent_option(TENON_BUILD_PYTHON "Build the Python module" OFF
  "TENON_BUILD_RUNTIME;NOT TENON_SEALED" OFF)
cmake_dependent_option(TENON_BUILD_EXAMPLES "Build the examples" OFF TENON_BUILD_RUNTIME OFF)
cmake_dependent_option(TENON_BUILD_TESTS "Build the tests" OFF TENON_BUILD_RUNTIME OFF)
cmake_dependent_option(TENON_BUILD_FUZZERS "Build the fuzzers, with clang" OFF
  "TENON_BUILD_RUNTIME;NOT TENON_BUILD_TESTS" OFF)
option(TENON_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(TENON_UNITY_BUILD "Compile each folder as one file, which takes half the time" ON)
option(TENON_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(TenonCompilerOptions)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

add_library(tenon_embed INTERFACE)
add_library(tenon::embed ALIAS tenon_embed)
set_target_properties(tenon_embed PROPERTIES EXPORT_NAME embed)
target_include_directories(tenon_embed INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tenon_embed INTERFACE cxx_std_17)

# For programs written for PONNI. The project that links it provides Kokkos.
add_library(ponni INTERFACE)
target_link_libraries(ponni INTERFACE tenon::embed Kokkos::kokkos)

if(TENON_BUILD_RUNTIME AND EMSCRIPTEN)
  add_subdirectory(src)
  add_subdirectory(bindings/js)
elseif(TENON_BUILD_RUNTIME)
  add_subdirectory(src)
  add_subdirectory(bindings/c)
endif()
if(TENON_BUILD_MPI)
  add_subdirectory(src/mpi)
endif()
include(TenonFortran)
tenon_add_fortran(${PROJECT_SOURCE_DIR}/bindings/fortran)
if(TENON_BUILD_COMMAND)
  add_subdirectory(cli)
endif()
if(TENON_SEALED)
  include(TenonSealed)
endif()
if(TENON_BUILD_PYTHON)
  include(TenonPython)
  add_subdirectory(bindings/python)
endif()
if(TENON_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
if(TENON_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(TENON_INSTALL)
  include(TenonInstall)
endif()
