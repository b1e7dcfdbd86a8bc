find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# xrun_test(NAME SOURCE...): the unit tests of the library xrun::NAME.
function(xrun_test name)
  add_executable(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE xrun::${name} GTest::gmock_main rapidcheck)
  set_target_properties(${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)
endfunction()

add_subdirectory(config)
add_subdirectory(job)
add_subdirectory(launchers)
add_subdirectory(runner)
if(XRUN_TRAINER)
  add_subdirectory(trainer)
endif()
