# The tests in the suites named Gpu... need a GPU, and are skipped without one. The test
# cuda.stand_in runs them again on a stand-in for the driver and NVRTC, which checks the back end's
# logic and its kernels' indexing, but says nothing about a real device.
if(NOT TENON_WITH_CUDA)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
target_sources(tenon_tests PRIVATE ${sources})

# Its fibers confuse the sanitizers, and it runs the compiler.
if(CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

set(stand_in ${CMAKE_CURRENT_SOURCE_DIR}/stand_in)
set(flags -std=c++17 -O1 -w -fPIC -fvisibility=hidden -fno-gnu-unique -fno-strict-aliasing
  -ffp-contract=off -fno-exceptions -fsanitize=alignment -fsanitize-undefined-trap-on-error)
set(builtins ${CMAKE_CURRENT_BINARY_DIR}/builtins.hpp)
file(CONFIGURE OUTPUT ${builtins} CONTENT "#include \"${stand_in}/builtins.hpp\"\n")
find_program(TENON_STAND_IN_COMPILER g++ REQUIRED)
add_custom_command(OUTPUT ${builtins}.gch DEPENDS stand_in/builtins.hpp stand_in/machine.hpp
  COMMAND ${TENON_STAND_IN_COMPILER} ${flags} -x c++-header ${builtins} -o ${builtins}.gch)

# The version is part of each kernel's key, so it follows the stand-in's own headers.
file(GLOB headers CONFIGURE_DEPENDS stand_in/*.hpp stand_in/device/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(version "${flags}")
foreach(header IN LISTS headers)
  file(MD5 ${header} digest)
  string(MD5 version "${version}${digest}")
endforeach()
string(SUBSTRING ${version} 0 7 version)
list(JOIN flags " " flags)

add_library(stand_in_nvrtc MODULE stand_in/nvrtc.cpp ${builtins}.gch)
target_compile_definitions(stand_in_nvrtc PRIVATE STAND_IN_VERSION=0x${version}
  STAND_IN_SOURCES="${stand_in}"
  STAND_IN_COMPILE="${TENON_STAND_IN_COMPILER} ${flags} -include '${builtins}'")
add_library(stand_in_driver MODULE stand_in/driver.cpp stand_in/fibers.cpp)
target_link_libraries(stand_in_driver PRIVATE ${CMAKE_DL_LIBS})
foreach(library stand_in_nvrtc stand_in_driver)
  tenon_compiler_options(${library})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(tenon_tests ${library})
endforeach()

# `build/release/bin/with-stand-in PROGRAM...` runs any program on it.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/bin/with-stand-in CONTENT "#!/bin/sh
export TENON_CUDA_DRIVER='$<TARGET_FILE:stand_in_driver>' TENON_NVRTC='$<TARGET_FILE:stand_in_nvrtc>'
export XDG_CACHE_HOME='${CMAKE_CURRENT_BINARY_DIR}/cache'
exec \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
add_test(NAME cuda.stand_in
  COMMAND ${PROJECT_BINARY_DIR}/bin/with-stand-in $<TARGET_FILE:tenon_tests> --gtest_filter=Gpu*)
set_property(TEST cuda.stand_in PROPERTY COST 10)

# Products have other paths on a card without TF32, and on one with warpgroups.
foreach(architecture 75 90)
  add_test(NAME cuda.stand_in_sm_${architecture}
    COMMAND ${PROJECT_BINARY_DIR}/bin/with-stand-in $<TARGET_FILE:tenon_tests>
      --gtest_filter=GpuProducts.AreRightWithEveryTile)
  set_property(TEST cuda.stand_in_sm_${architecture}
    PROPERTY ENVIRONMENT STAND_IN_ARCH=${architecture})
endforeach()
add_test(NAME cuda.stand_in_fused_by_warpgroups
  COMMAND ${PROJECT_BINARY_DIR}/bin/with-stand-in $<TARGET_FILE:tenon_tests>
    --gtest_filter=GpuFused.*)
set_property(TEST cuda.stand_in_fused_by_warpgroups PROPERTY ENVIRONMENT STAND_IN_ARCH=90)

if(TENON_BUILD_PYTHON AND TENON_BUILD_COMMAND)
  set(python ${PROJECT_BINARY_DIR}/bin/with-stand-in ${python})
  tenon_add_pytest(stand_in tests/python/test_onnxruntime.py tests/cuda/test_halves.py
    tests/cuda/test_totals.py)
  tenon_add_pytest(stand_in_sm_90 tests/cuda/test_halves.py -k "exact or 4_bits or infinity or pixels")
  set_property(TEST pytest.stand_in_sm_90 APPEND PROPERTY ENVIRONMENT_MODIFICATION
    STAND_IN_ARCH=set:90)
endif()
