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

xrun_library(config arithmetic.cpp ${generated}/builtin.cpp)
xrun_unit(config values limits.cpp scalars.cpp value.cpp writers.cpp yaml_*.cpp)
xrun_unit(config interpolations eval*.cpp interpolation.cpp resolve*.cpp)
xrun_unit(config secrets secrets/*.cpp)
xrun_unit(config composer
  composer.cpp defaults_list.cpp merge.cpp override.cpp repository.cpp settings.cpp
  stored_composition.cpp sweep.cpp)
target_link_libraries(xrun_config PUBLIC xrun::base PRIVATE xrun::yaml-cpp)
