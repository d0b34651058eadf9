# A project of its own: it needs Kokkos, and the tenon command while it builds.
cmake_minimum_required(VERSION 3.22)
project(reaction_diffusion LANGUAGES CXX)

if(NOT TARGET Kokkos::kokkos)
  find_package(Kokkos 4 REQUIRED)
endif()
if(TARGET tenon_command)
  set(tenon tenon_command)
else()
  find_program(tenon tenon REQUIRED)
endif()

set(model ${CMAKE_CURRENT_SOURCE_DIR}/model.onnx)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/Reaction.hpp DEPENDS ${model} ${tenon}
  COMMAND ${tenon} compile ${model} --output-dir ${generated} --model-name Reaction --embed-weights)

add_executable(tenon-reaction-diffusion main.cpp ${generated}/Reaction.hpp)
target_include_directories(tenon-reaction-diffusion PRIVATE ${generated})
target_link_libraries(tenon-reaction-diffusion PRIVATE Kokkos::kokkos)
