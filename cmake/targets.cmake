# How every target of the project is compiled.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Most compile time goes into library headers, which a unity build reads once for several files.
option(CMAKE_UNITY_BUILD "Compile several files at once" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)
# With these relative paths and ccache's base_dir, clones share their cache entries.
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)

# xrun_library(NAME SOURCE...): the target xrun_NAME, known to others as xrun::NAME.
function(xrun_library name)
  add_library(xrun_${name} STATIC ${ARGN})
  add_library(xrun::${name} ALIAS xrun_${name})
  target_include_directories(xrun_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:include>)
  target_compile_features(xrun_${name} PUBLIC cxx_std_20)
  # Users may link it into a shared library, such as a Python module.
  set_target_properties(xrun_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_options(xrun_${name} PRIVATE -fno-semantic-interposition)
endfunction()

# Compiles these sources alone: each hides a heavy library that its neighbours should not pay for.
function(xrun_compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# xrun_unit(LIBRARY UNIT SOURCE...): adds sources that are compiled, and linted, as one unit.
# Group the files that share heavy headers or change together. A source may be a pattern.
function(xrun_unit library unit)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(xrun_${library} PRIVATE ${sources})
  set_target_properties(xrun_${library} PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
endfunction()

# Builds the files of a folder into a library, as embed.cmake describes.
function(xrun_embed library folder pattern header function)
  set(folder ${PROJECT_SOURCE_DIR}/${folder})
  set(output ${PROJECT_BINARY_DIR}/generated/${library}_files)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  file(GLOB_RECURSE files FOLLOW_SYMLINKS CONFIGURE_DEPENDS ${folder}/${pattern})
  # The list of names is a dependency too, so that a removed or renamed file is noticed.
  file(CONFIGURE OUTPUT ${output}.txt CONTENT "${files}")
  add_custom_command(
    OUTPUT ${output}.cpp
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DPATTERN=${pattern} -DHEADER=${header}
            -DFUNCTION=${function} -DOUTPUT=${output}.cpp -P ${script}
    DEPENDS ${files} ${output}.txt ${script}
    VERBATIM)
  target_sources(xrun_${library} PRIVATE ${output}.cpp)
endfunction()

# xrun_program(NAME LIBRARY): an executable of the product, made of main.cpp and this library.
function(xrun_program name library)
  add_executable(${name} main.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  add_dependencies(product ${name})
  # To make room for a later change, CMake would end the path with an empty entry. The loader takes
  # that for the working directory.
  # The second entry lets a copy of the built program run from anywhere.
  set_target_properties(${name} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON
    INSTALL_RPATH "$ORIGIN/../lib/xrun;${PROJECT_BINARY_DIR}/lib/xrun")
endfunction()
