# The programs that use Kokkos. The pytest files here build the others, and find Kokkos's flags in
# kokkos-flags.txt.
if(NOT TARGET Kokkos::kokkos OR NOT TARGET tenon_command)
  return()
endif()

set(folder ${CMAKE_CURRENT_BINARY_DIR}/mlp)
set(model ${PROJECT_SOURCE_DIR}/tests/data/mlp/model.onnx)
add_custom_command(OUTPUT ${folder}/Net.hpp DEPENDS tenon_command ${model}
  COMMAND tenon_command compile ${model} --output-dir ${folder} --model-name Net --quiet)
tenon_add_kokkos_executable(tenon_kokkos_tests kokkos_model_test.cpp ${folder}/Net.hpp)
target_include_directories(tenon_kokkos_tests PRIVATE ${folder})
target_compile_definitions(tenon_kokkos_tests PRIVATE
  DATA="${PROJECT_SOURCE_DIR}/tests/data/mlp" GENERATED="${folder}")
target_compile_options(tenon_kokkos_tests PRIVATE -O0)
target_link_libraries(tenon_kokkos_tests PRIVATE GTest::gmock)
add_test(NAME KokkosModel COMMAND tenon_kokkos_tests)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/reaction_diffusion reaction_diffusion)
target_link_options(tenon-reaction-diffusion PRIVATE ${TENON_KOKKOS_LINK_FLAGS})

get_target_property(includes Kokkos::kokkoscore INTERFACE_INCLUDE_DIRECTORIES)
set(libraries $<TARGET_FILE:Kokkos::kokkoscore> -Wl,-rpath,$<TARGET_FILE_DIR:Kokkos::kokkoscore> -ldl
  ${TENON_KOKKOS_LINK_FLAGS})
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/kokkos-flags.txt
  CONTENT "${includes}\n${OpenMP_CXX_FLAGS}\n${libraries}\n")
