add_executable(sweeper-oracle EXCLUDE_FROM_ALL search_parts/oracle.cpp)
target_link_libraries(sweeper-oracle PRIVATE xrun::runner)
set_target_properties(sweeper-oracle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
