nanobind_add_module(tenon_python NOMINSIZE NB_SUPPRESS_WARNINGS arrays.cpp conversions.cpp
  dlpack.cpp generator.cpp module.cpp ports.cpp values.cpp)
tenon_compiler_options(tenon_python)
target_link_libraries(tenon_python PRIVATE tenon_internal Python::NumPy)
# The library's symbols stay inside the module, where calls to them are direct.
target_link_options(tenon_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

# With <build>/python on PYTHONPATH, the module is importable without installing it.
set(package ${PROJECT_BINARY_DIR}/python/tenon)
set_target_properties(tenon_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tenon CONFIGURE_DEPENDS tenon/*.py*
  tenon/onnxruntime/*.py tenon/py.typed)
foreach(source IN LISTS sources)
  configure_file(tenon/${source} ${package}/${source} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS tenon_python LIBRARY DESTINATION tenon)
endif()
