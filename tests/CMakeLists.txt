# Each folder here holds *_test.cpp files, which join one GoogleTest program, and test_*.py files,
# which are one pytest run. A folder with a CMakeLists.txt builds its C++ itself.
option(TENON_TEST_KOKKOS "Build the tests that need Kokkos" ON)
if(TENON_TEST_KOKKOS)
  include(TenonKokkos)
endif()

find_package(GTest QUIET CONFIG)
if(NOT GTest_FOUND)
  # Debian ships the source too, which serves a cross build.
  if(NOT EXISTS /usr/src/googletest)
    message(FATAL_ERROR "GoogleTest is missing: install the packages libgtest-dev and libgmock-dev")
  endif()
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
endif()
include(GoogleTest)

add_executable(tenon_tests)
tenon_compiler_options(tenon_tests)
# Optimising GoogleTest's macros takes longer than it saves.
target_compile_options(tenon_tests PRIVATE -O0)
tenon_precompile(tenon_tests <gmock/gmock.h>)
target_include_directories(tenon_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tenon_tests PRIVATE TENON_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_tests PRIVATE tenon_internal GTest::gmock GTest::gtest_main)
# Where memory runs out, AddressSanitizer must let Tenon report that, as it does without it.
set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
  PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache
  ENVIRONMENT_MODIFICATION ASAN_OPTIONS=set:allocator_may_return_null=1)
# Some tests watch the free memory of the whole card, which any other process would change.
gtest_discover_tests(tenon_tests TEST_FILTER -*DeviceMemory* ${discovery})
gtest_discover_tests(tenon_tests TEST_FILTER *DeviceMemory* ${discovery} RUN_SERIAL ON)

set(python ${Python_EXECUTABLE})
set(compiler ${CMAKE_CXX_COMPILER})
if(TENON_BUILD_PYTHON AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  foreach(library asan stdc++)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib${library}.so
      OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(APPEND preloaded " ${path}")
  endforeach()
  set(python ${PROJECT_BINARY_DIR}/bin/sanitized-python)
  configure_file(sanitized-python.in ${python} @ONLY)
  string(APPEND compiler " ${CMAKE_CXX_FLAGS}")
endif()

function(tenon_add_pytest name)
  add_test(NAME pytest.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${python} -m pytest ${ARGN})
  set_property(TEST pytest.${name} PROPERTY ENVIRONMENT_MODIFICATION
    PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin
    PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python
    XDG_CACHE_HOME=set:${PROJECT_BINARY_DIR}/cache
    "CXX=set:${compiler}")
  # These are the longest tests, so they start first.
  set_property(TEST pytest.${name} PROPERTY COST 10)
endfunction()

file(GLOB folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  */CMakeLists.txt */*_test.cpp */test_*.py)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  else()
    file(GLOB sources ${folder}/*_test.cpp ${folder}/*_cases.cpp)
    target_sources(tenon_tests PRIVATE ${sources})
  endif()
  file(GLOB scripts ${folder}/test_*.py)
  if(NOT (scripts AND TENON_BUILD_PYTHON AND TENON_BUILD_COMMAND))
    continue()
  elseif(folder STREQUAL "webgpu")
    # A software adapter compiles shaders on one core, so the two halves run side by side.
    tenon_add_pytest(webgpu tests/webgpu --ignore tests/webgpu/test_whole_models.py)
    tenon_add_pytest(webgpu_models tests/webgpu/test_whole_models.py)
  else()
    tenon_add_pytest(${folder} tests/${folder})
  endif()
endforeach()

# An emulator runs no pytest, so there the command checks the published models by itself.
if(TENON_BUILD_COMMAND AND CMAKE_CROSSCOMPILING)
  file(GLOB own ${CMAKE_CURRENT_SOURCE_DIR}/data/*/test_data_set_0)
  if(DEFINED ENV{TENON_TEST_DATA})
    file(GLOB published $ENV{TENON_TEST_DATA}/*/*/test_data_set_0
      $ENV{TENON_TEST_DATA}/next/faults/*/test_data_set_0
      $ENV{TENON_TEST_DATA}/next/workloads/*/test_data_set_0
      $ENV{TENON_TEST_DATA}/next/missing/*/test_data_set_0)
  endif()
  foreach(data_set IN LISTS own published)
    cmake_path(GET data_set PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    add_test(NAME folder.${name} COMMAND tenon_command test ${folder} --threads 2)
  endforeach()
endif()
