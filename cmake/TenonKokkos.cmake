# Provides Kokkos::kokkos to the tests: the user's own, else Debian's unpacked into the build
# folder, else a pinned release built from source.
set(TENON_KOKKOS_FOLDER ${PROJECT_BINARY_DIR}/kokkos CACHE PATH "Where Kokkos is unpacked")
set(TENON_KOKKOS_LINK_FLAGS "" CACHE STRING "Linker flags of the test programs that use Kokkos")

option(TENON_FETCH_KOKKOS "Build the pinned Kokkos, with the Kokkos_* options that are set" OFF)

if(NOT TENON_FETCH_KOKKOS)
  find_package(Kokkos 4 QUIET CONFIG)
  cmake_host_system_information(RESULT codename QUERY DISTRIB_VERSION_CODENAME)
endif()
if(NOT Kokkos_FOUND AND codename STREQUAL "bookworm")
  message(STATUS "Unpacking Kokkos into ${TENON_KOKKOS_FOLDER}")
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/unpack-kokkos ${TENON_KOKKOS_FOLDER}
    OUTPUT_VARIABLE arguments)
  if(arguments MATCHES "PREFIX_PATH=([^\n]*)\n.*LINKER_FLAGS=([^\n]*)")
    set_property(CACHE TENON_KOKKOS_LINK_FLAGS PROPERTY VALUE ${CMAKE_MATCH_2})
    find_package(Kokkos 4 QUIET CONFIG PATHS ${CMAKE_MATCH_1})
  endif()
endif()
if(NOT Kokkos_FOUND)
  set_property(CACHE TENON_KOKKOS_LINK_FLAGS PROPERTY VALUE "")
  include(FetchContent)
  FetchContent_Declare(Kokkos
    GIT_REPOSITORY https://github.com/kokkos/kokkos.git GIT_TAG 4.6.01 GIT_SHALLOW ON)
  set(CMAKE_CXX_STANDARD 20)
  FetchContent_MakeAvailable(Kokkos)
endif()

# tenon_add_kokkos_executable(NAME SOURCE...): a program that uses Kokkos and tenon::embed. It gets
# none of Tenon's compiler options, as a user's program would not.
function(tenon_add_kokkos_executable target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE tenon::embed Kokkos::kokkos)
  target_link_options(${target} PRIVATE ${TENON_KOKKOS_LINK_FLAGS})
endfunction()
