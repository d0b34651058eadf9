# For operator_manual.py, which writes docs/operators.md.
add_executable(tenon-list-operators list_operators.cpp)
tenon_compiler_options(tenon-list-operators)
target_link_libraries(tenon-list-operators PRIVATE tenon_internal)
