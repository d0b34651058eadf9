# Installs the headers, the library and the package that find_package(tenon) reads.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tenon)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)
install(TARGETS tenon_embed EXPORT tenon)
if(TENON_BUILD_RUNTIME)
  install(TARGETS tenon EXPORT tenon)
endif()
install(EXPORT tenon NAMESPACE tenon:: FILE tenonTargets.cmake DESTINATION ${package_folder})

write_basic_package_version_file(tenonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/tenonConfig.cmake
  ${PROJECT_BINARY_DIR}/tenonConfigVersion.cmake DESTINATION ${package_folder})
