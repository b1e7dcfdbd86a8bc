find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# xrun_test(NAME): the unit tests of the library xrun::NAME, which are NAME/*_test.cpp.
function(xrun_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*_test.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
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

foreach(library base config job node launchers results runner web cli)
  xrun_test(${library})
endforeach()
add_subdirectory(config)
add_subdirectory(library)
if(XRUN_TRAINER)
  # What needs libtorch is tested through the real program, in e2e/test_train*.py.
  xrun_test(trainer)
  xrun_lint_only(quantile trainer ${PROJECT_SOURCE_DIR}/examples/custom_task/quantile.cpp)
endif()
if(XRUN_CUDA)
  add_subdirectory(cuda)
endif()
