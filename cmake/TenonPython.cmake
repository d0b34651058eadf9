# Finds Python, NumPy and nanobind. Unless Python_EXECUTABLE names an interpreter that has them,
# they and the tests' packages go into a virtual environment in the build folder.
set(TENON_PYTHON_ENVIRONMENT ${PROJECT_BINARY_DIR}/venv CACHE PATH "Where Python packages go")
if(NOT Python_EXECUTABLE)
  set(requirements ${PROJECT_SOURCE_DIR}/tools/requirements/test.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${requirements})
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${PROJECT_SOURCE_DIR}/tools/install-python-packages ${TENON_PYTHON_ENVIRONMENT} test)
  set(Python_EXECUTABLE ${TENON_PYTHON_ENVIRONMENT}/bin/python)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
