# The tests replay the findings through the harnesses. The fuzz preset makes a program of each.
if(NOT TENON_BUILD_FUZZERS)
  target_sources(tenon_tests PRIVATE findings_test.cpp file_harnesses.cpp model_harness.cpp)
  return()
endif()

# Instrumented code is slow to compile, so the library is built again in two parts, without what no
# harness reaches. The fuzzers of files need only the first.
function(tenon_add_fuzzed_part name pattern harnesses)
  get_target_property(sources tenon SOURCES)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/ REGEX "^[^/]")
  list(FILTER sources INCLUDE REGEX "^${PROJECT_SOURCE_DIR}/src/(${pattern}).*cpp$")
  list(FILTER sources EXCLUDE REGEX "avx2")
  add_library(${name} STATIC ${sources} ${harnesses})
  tenon_compiler_options(${name})
  target_include_directories(${name} PUBLIC $<TARGET_PROPERTY:tenon,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${name} PUBLIC $<TARGET_PROPERTY:tenon,COMPILE_DEFINITIONS>)
  target_precompile_headers(${name} PRIVATE <algorithm> <filesystem> <functional> <map> <variant>
    ${PROJECT_SOURCE_DIR}/src/base/text.hpp)
endfunction()
tenon_add_fuzzed_part(fuzzed_files "base/|system/|tensor/|onnx/|formats/|prepare/cache/"
  file_harnesses.cpp)
tenon_add_fuzzed_part(fuzzed_engine
  "ir/|ops/|lowering/|derive/|passes/|sample/|prepare/(loading|store)|plan/|backends/|engine/"
  model_harness.cpp)
# With every check, each file of SIMD loops takes minutes. They parse nothing, and keep AddressSanitizer.
file(GLOB loops ${PROJECT_SOURCE_DIR}/src/backends/cpu/simd/*.cpp)
set_source_files_properties(${loops} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "-O0;-fno-sanitize=fuzzer-no-link,undefined;-fno-sanitize-address-use-after-scope")

add_custom_target(tenon_fuzzers)
foreach(name onnx safetensors npy csv cache_entry)
  add_executable(fuzz_${name} main.cpp)
  tenon_compiler_options(fuzz_${name})
  target_compile_definitions(fuzz_${name} PRIVATE TENON_HARNESS=try_${name})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE $<$<STREQUAL:${name},onnx>:fuzzed_engine> fuzzed_files)
  add_dependencies(tenon_fuzzers fuzz_${name})
endforeach()
target_sources(fuzz_onnx PRIVATE protobuf_mutator.cpp)
