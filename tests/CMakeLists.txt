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

# xrun_lint_only(NAME LIBRARY SOURCE): shows clang-tidy a program that the tests build themselves,
# against an installed xrun.
function(xrun_lint_only name library source)
  add_library(${name}_for_lint OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name}_for_lint PRIVATE xrun::${library})
endfunction()

xrun_lint_only(descent cli ${PROJECT_SOURCE_DIR}/examples/app/descent.cpp)
xrun_lint_only(primes cli ${PROJECT_SOURCE_DIR}/examples/launch/primes.cpp)

add_subdirectory(config)
add_subdirectory(library)
add_subdirectory(job)
add_subdirectory(node)
add_subdirectory(launchers)
add_subdirectory(results)
add_subdirectory(cli)
if(XRUN_TRAINER)
  add_subdirectory(trainer)
endif()
