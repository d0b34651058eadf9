# Makes the library and the command static and self-contained, and with TENON_SEALED_MODELS cuts
# them down to what the kernel census says that those models need. See docs/sealed.md.
set(TENON_SEALED_MODELS "" CACHE STRING "The ONNX files to cut a sealed build down for")
option(TENON_SEALED_DERIVE "Keep the option derive in a build that is cut down" OFF)
set(TENON_CENSUS_COMMAND "" CACHE FILEPATH "A whole tenon of this source that runs on this machine")

target_link_options(tenon INTERFACE -static LINKER:--gc-sections)
if(TARGET tenon_command)
  target_link_options(tenon_command PRIVATE $<$<CONFIG:Release>:-s>)
endif()
if(NOT TENON_SEALED_MODELS)
  return()
endif()

# Sets `variable` to what `tenon kernels ARGUMENT... --json` prints.
function(tenon_take_census variable)
  execute_process(COMMAND ${TENON_CENSUS_COMMAND} kernels ${ARGN} --json
    OUTPUT_VARIABLE census ERROR_VARIABLE error RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "The census failed: ${error}")
  endif()
  set(${variable} "${census}" PARENT_SCOPE)
endfunction()

# Adds the items of the census's array `kind`, or a member of each, to the list of the same name.
function(tenon_keep census kind)
  string(JSON count LENGTH "${census}" ${kind})
  while(count GREATER 0)
    math(EXPR count "${count} - 1")
    string(JSON name GET "${census}" ${kind} ${count} ${ARGN})
    list(APPEND ${kind} ${name})
  endwhile()
  list(REMOVE_DUPLICATES ${kind})
  list(SORT ${kind})
  set(${kind} ${${kind}} PARENT_SCOPE)
endfunction()

if(NOT EXISTS "${TENON_CENSUS_COMMAND}")
  message(FATAL_ERROR "TENON_SEALED_MODELS needs TENON_CENSUS_COMMAND, which `make sealed` builds")
endif()
set(names "")
set(operators "")
set(kernels "")
foreach(model IN LISTS TENON_SEALED_MODELS)
  cmake_path(ABSOLUTE_PATH model BASE_DIRECTORY ${CMAKE_SOURCE_DIR} NORMALIZE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model} ${TENON_CENSUS_COMMAND})
  tenon_take_census(census ${model})
  tenon_keep("${census}" operators)
  string(JSON is_complete GET "${census}" complete)
  if(NOT is_complete)
    message(STATUS "${model} picks its kernels by its sizes or its data, so all are kept")
    tenon_take_census(census)
  endif()
  tenon_keep("${census}" kernels name)
  # With its folder, since so many are called model.onnx.
  string(REGEX MATCH "[^/]*/[^/]*$" name "${model}")
  list(APPEND names "${name}")
endforeach()
list(JOIN names ", " names)
list(JOIN operators " " operators)
list(JOIN kernels " " kernels)
message(STATUS "Operators kept: ${operators}")
message(STATUS "Kernels kept: ${kernels}")

# A file's name may hold anything, so it is written byte by byte.
string(HEX "${names}" names)
string(REGEX REPLACE "(..)" "\\\\x\\1" names "${names}")
file(GENERATE OUTPUT subset/build_subset.inc
  CONTENT "\"${names}\", \" ${operators} \", \" ${kernels} \", $<BOOL:${TENON_SEALED_DERIVE}> != 0\n")
target_compile_definitions(tenon PRIVATE TENON_HAS_BUILD_SUBSET)
target_include_directories(tenon PRIVATE ${PROJECT_BINARY_DIR}/subset)

# All is built for size, and as one program, but the code that a run spends its time in.
file(GLOB_RECURSE hot ${PROJECT_SOURCE_DIR}/src/*.cpp ${PROJECT_SOURCE_DIR}/bindings/c/*.cpp)
set(loops "hash.*|parallel|scalar|strided|execution|context|runner|samples|interpreter|scalar_evaluation")
list(FILTER hot INCLUDE REGEX "/src/backends/cpu/.*|/(${loops}).cpp$")
tenon_source_options(tenon -O2 ${hot})
list(FILTER hot INCLUDE REGEX "/src/backends/cpu/simd/.*")
tenon_source_options(tenon -fno-lto ${hot})
if(TARGET tenon_command)
  # The command catches every exception, so it needs no demangler to name one that escapes.
  target_link_options(tenon_command PRIVATE
    LINKER:--defsym=_ZN9__gnu_cxx27__verbose_terminate_handlerEv=abort
    $<$<CXX_COMPILER_ID:GNU>:-Os -flto-partition=one>)
endif()
foreach(target tenon tenon_command)
  if(TARGET ${target})
    target_compile_options(${target} PRIVATE -Os -ffunction-sections -fdata-sections)
    set_target_properties(${target} PROPERTIES
      INTERPROCEDURAL_OPTIMIZATION ON POSITION_INDEPENDENT_CODE OFF)
  endif()
endforeach()
