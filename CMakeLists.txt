cmake_minimum_required(VERSION 3.25)
project(xrun VERSION 0.1.0 LANGUAGES C CXX)

option(XRUN_TRAINER "Build the libtorch trainer" ON)
option(XRUN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/targets.cmake)

find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# What a user needs, without the tests.
add_custom_target(product)

add_subdirectory(config)
add_subdirectory(job)
add_subdirectory(launchers)
add_subdirectory(runner)
if(XRUN_TRAINER)
  add_subdirectory(trainer)
endif()
if(XRUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
