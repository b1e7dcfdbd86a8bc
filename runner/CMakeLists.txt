find_package(CLI11 CONFIG REQUIRED)

xrun_library(runner arguments.cpp commands/commands.cpp)
target_link_libraries(xrun_runner PUBLIC xrun::config PRIVATE CLI11::CLI11)
xrun_compile_alone(arguments.cpp)
include(commands/config_commands.cmake)

add_executable(xrun main.cpp)
target_link_libraries(xrun PRIVATE xrun::runner)
target_compile_definitions(xrun PRIVATE XRUN_VERSION="${PROJECT_VERSION}")
add_dependencies(product xrun)
