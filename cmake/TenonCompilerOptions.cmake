# The options for Tenon's own code. None of them reaches a user's targets.
function(tenon_compiler_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  if(NOT EMSCRIPTEN)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endif()
  # A product and a sum fuse only where the source says so: the promised bits depend on it.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno
    -Wall -Wextra -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-psabi -Wno-subobject-linkage -fno-semantic-interposition>
    $<$<BOOL:${TENON_WARNINGS_AS_ERRORS}>:-Werror>)
  # GCC spends a fifth of its time on a large file collecting garbage, unless it may use 512 MiB.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
  target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64)
endfunction()

# Parsing the standard library, and the further headers given, takes a third of most files' time.
function(tenon_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional>
    <map> <memory> <mutex> <numeric> <optional> <set> <span> <unordered_map> <variant> <vector> ${ARGN})
endfunction()

# With TENON_UNITY_BUILD, the sources of each folder are compiled as one file, so that what they have
# in common is parsed and optimised once. A source with settings of its own stays apart.
function(tenon_join_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TENON_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# Optimises less in some folders of a target that is joined by folder: those that no run waits for.
function(tenon_cold_folders target)
  foreach(folder IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx
      APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()

# Gives some of a target's sources `options` of their own, which its precompiled header does not fit.
function(tenon_source_options target options)
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS ${options})
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Tenon uses its libraries as headers only, so that what it builds depends on none of them.
function(tenon_use_headers target header package)
  string(MAKE_C_IDENTIFIER "TENON_${header}" variable)
  string(TOUPPER ${variable} variable)
  find_path(${variable} ${header})
  if(NOT ${variable})
    message(FATAL_ERROR "${header} is missing: install the package ${package}, or run `make deps`")
  endif()
  set(folder ${${variable}})
  if(EMSCRIPTEN)
    # The host's C library stands beside them, and must not be found.
    string(REGEX REPLACE "/.*" "" top ${header})
    set(folder ${PROJECT_BINARY_DIR}/headers)
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ${${variable}}/${top} ${folder}/${top} SYMBOLIC)
  endif()
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
