# A user's program, for tests/e2e/test_library*.py.
add_executable(library_user user.cpp)
target_link_libraries(library_user PRIVATE xrun::cli)
target_compile_options(library_user PRIVATE -O0)
set_target_properties(library_user PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
