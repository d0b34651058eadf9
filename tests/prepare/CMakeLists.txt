file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
target_sources(tenon_tests PRIVATE ${sources})

# For ThreadSanitizer: these tests, with no more of the library than they need.
if(TENON_TEST_STRESS_ALONE)
  set(library ${PROJECT_SOURCE_DIR}/src)
  file(GLOB_RECURSE parts CONFIGURE_DEPENDS ${library}/base/*.cpp ${library}/system/*.cpp
    ${library}/tensor/*.cpp ${library}/ir/*.cpp ${library}/prepare/*.cpp)
  add_executable(tenon_stress_tests ${sources} ${parts})
  tenon_compiler_options(tenon_stress_tests)
  target_include_directories(tenon_stress_tests PRIVATE .. $<TARGET_PROPERTY:tenon,INCLUDE_DIRECTORIES>)
  target_compile_definitions(tenon_stress_tests PRIVATE TENON_VERSION="${PROJECT_VERSION}")
  target_link_libraries(tenon_stress_tests PRIVATE GTest::gmock GTest::gtest_main)
  add_test(NAME stress COMMAND tenon_stress_tests --gtest_repeat=5)
endif()
