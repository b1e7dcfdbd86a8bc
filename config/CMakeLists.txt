# The list of names is a dependency too, so that a removed or renamed file is noticed.
set(conf ${PROJECT_SOURCE_DIR}/conf)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB_RECURSE conf_files CONFIGURE_DEPENDS ${conf}/*.yaml)
file(CONFIGURE OUTPUT ${generated}/builtin.txt CONTENT "${conf_files}")
add_custom_command(
  OUTPUT ${generated}/builtin.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${conf} -DOUTPUT=${generated}/builtin.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${conf_files} ${generated}/builtin.txt embed.cmake
  VERBATIM)

xrun_library(config
  json.cpp limits.cpp scalars.cpp value.cpp yaml_errors.cpp yaml_parser.cpp yaml_source.cpp
  yaml_writer.cpp cursor.cpp eval.cpp evaluator.cpp interpolation.cpp interpolation_parser.cpp
  resolve.cpp resolvers.cpp secrets.cpp composer.cpp defaults_list.cpp config_file.cpp merge.cpp
  override.cpp repository.cpp settings.cpp sweep.cpp sweep_functions.cpp arithmetic.cpp
  ${generated}/builtin.cpp)
target_link_libraries(xrun_config PUBLIC xrun::base PRIVATE xrun::yaml-cpp)
xrun_compile_alone(arithmetic.cpp ${generated}/builtin.cpp)
