file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tenon_command ${sources})
set_target_properties(tenon_command PROPERTIES OUTPUT_NAME tenon)
tenon_compiler_options(tenon_command)
tenon_join_by_folder(tenon_command)
target_link_libraries(tenon_command PRIVATE tenon_internal)
tenon_use_headers(tenon_command nlohmann/json.hpp nlohmann-json3-dev)

include(TenonEmbedFiles)
file(GLOB resources CONFIGURE_DEPENDS resources/*)
tenon_embed_files(tenon_command command_resources ${resources})

# Parsing flags and printing reports take no time to run, but long to optimise. -O0 would not do:
# the linker takes these files' copies of templates, such as fmt's, for the library too.
target_compile_options(tenon_command PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
tenon_source_options(tenon_command $<$<NOT:$<CONFIG:Debug>>:-O2> comparison.cpp)
tenon_precompile(tenon_command <nlohmann/json.hpp>)

if(TENON_BUILD_MPI)
  # A library of its own, so that turning MPI on compiles only one of the files above again.
  add_library(tenon_command_mpi STATIC mpi/ranks.cpp)
  tenon_compiler_options(tenon_command_mpi)
  target_include_directories(tenon_command_mpi PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(tenon_command_mpi PRIVATE tenon::mpi tenon_internal)
  tenon_use_headers(tenon_command_mpi nlohmann/json.hpp nlohmann-json3-dev)
  target_link_libraries(tenon_command PRIVATE tenon_command_mpi)
  set_property(SOURCE run.cpp PROPERTY COMPILE_DEFINITIONS TENON_HAS_MPI)
endif()

if(SKBUILD)
  install(TARGETS tenon_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
elseif(TENON_INSTALL)
  install(TARGETS tenon_command)
endif()
