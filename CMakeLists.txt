cmake_minimum_required(VERSION 3.25)
project(xrun VERSION 0.1.0 LANGUAGES C CXX)

option(XRUN_TRAINER "Build the libtorch trainer" ON)
option(XRUN_STATIC_RUNTIME "Link the C++ runtime into xrun, which then starts in half the time" ON)
option(XRUN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/targets.cmake)

# Libraries that are used as headers alone. No public header includes them, so xrun neither loads
# them when it starts nor asks them of the programs that link it.
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/asio.hpp REQUIRED)
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
add_library(header_libraries INTERFACE)
target_include_directories(header_libraries SYSTEM INTERFACE ${BOOST_INCLUDE_DIR} ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(header_libraries INTERFACE
  fmt::fmt-header-only nlohmann_json::nlohmann_json CLI11::CLI11)
# Such a program may use other versions of them. fmt and nlohmann_json keep theirs apart unasked.
target_compile_definitions(header_libraries INTERFACE
  CLI=xrun_cli httplib=xrun_httplib BOOST_ASIO_ENABLE_VERSION_NAMESPACE)

find_package(Threads REQUIRED)

# What a user needs, without the tests.
add_custom_target(product)

add_subdirectory(config)
add_subdirectory(job)
add_subdirectory(launchers)
add_subdirectory(runner)
if(XRUN_TRAINER)
  add_subdirectory(trainer)
endif()
include(cmake/install.cmake)
if(XRUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
