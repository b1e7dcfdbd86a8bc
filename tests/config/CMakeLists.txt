# A short run of each target is a test. `./dev fuzz` runs them for longer, under sanitizers.
add_executable(config_fuzz fuzz/main.cpp fuzz/targets.cpp)
target_link_libraries(config_fuzz PRIVATE xrun::config)
set_target_properties(config_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME config_fuzz COMMAND config_fuzz 5000 1)
