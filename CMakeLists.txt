cmake_minimum_required(VERSION 3.21)
project(tenon VERSION 0.1.0 LANGUAGES CXX)

option(TENON_BUILD_RUNTIME "Build the library; the header-only targets need no build" ON)
option(TENON_BUILD_TESTS "Build the tests" OFF)
option(TENON_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(TenonCompilerOptions)

add_library(tenon_embed INTERFACE)
add_library(tenon::embed ALIAS tenon_embed)
target_include_directories(tenon_embed INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tenon_embed INTERFACE cxx_std_17)

if(TENON_BUILD_RUNTIME)
  add_subdirectory(src)
endif()
