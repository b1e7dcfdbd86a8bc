# The libraries that xrun is built on, but for the trainer's. No public header includes any of them.

find_package(Threads REQUIRED)

# These are used as headers alone.
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/process/v2/process.hpp REQUIRED)
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
add_library(header_libraries INTERFACE)
target_include_directories(header_libraries SYSTEM INTERFACE ${BOOST_INCLUDE_DIR} ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(header_libraries INTERFACE
  fmt::fmt-header-only nlohmann_json::nlohmann_json CLI11::CLI11)
# A program that links xrun may use other versions of them. fmt and nlohmann_json keep theirs apart
# unasked.
target_compile_definitions(header_libraries INTERFACE
  CLI=xrun_cli httplib=xrun_httplib BOOST_ASIO_ENABLE_VERSION_NAMESPACE)

# xrun_dependency(NAME HEADER FILE...): the target xrun::NAME, which links these files.
# xrun-config.cmake.in makes targets of the same names for an installed xrun.
function(xrun_dependency name header)
  find_path(XRUN_${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(xrun::${name} INTERFACE IMPORTED)
  target_include_directories(xrun::${name} INTERFACE ${XRUN_${name}_INCLUDE_DIR})
  target_link_libraries(xrun::${name} INTERFACE ${ARGN})
endfunction()

# xrun_patch_library(VARIABLE NAME ARG...): replaces the shared library that VARIABLE names with a
# copy, libxrun-NAME.so, which patchelf has changed with these arguments.
function(xrun_patch_library variable name)
  if(NOT PATCHELF OR NOT ${variable} MATCHES "\\.so$")
    return()
  endif()
  set(copy ${PROJECT_BINARY_DIR}/lib/xrun/libxrun-${name}.so)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/xrun)
  cmake_path(GET ${variable} PARENT_PATH home)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    ${PATCHELF} --set-soname libxrun-${name}.so ${ARGN} --output ${copy}.new ${${variable}})
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    ${PATCHELF} --force-rpath --set-rpath ${home} ${copy}.new)
  file(COPY_FILE ${copy}.new ${copy} ONLY_IF_DIFFERENT)
  file(REMOVE ${copy}.new)
  install(PROGRAMS ${copy} DESTINATION lib/xrun COMPONENT xrun)
  set(${variable} ${copy} PARENT_SCOPE)
endfunction()

# Sets VARIABLE to the libraries that LIBRARY needs and whose names match PATTERN.
function(xrun_needed_by variable library pattern)
  execute_process(COMMAND ${PATCHELF} --print-needed ${library} OUTPUT_VARIABLE needed ERROR_QUIET)
  string(REPLACE "\n" ";" needed "${needed}")
  list(FILTER needed INCLUDE REGEX ${pattern})
  set(${variable} ${needed} PARENT_SCOPE)
endfunction()

find_program(PATCHELF patchelf)

find_library(XRUN_YAML_CPP NAMES libyaml-cpp.a yaml-cpp REQUIRED)
xrun_dependency(yaml-cpp yaml-cpp/parser.h ${XRUN_YAML_CPP})

# The shared library loads OpenSSL, libxml2 and five compressors. Plain tar needs none of them.
find_library(XRUN_ARCHIVE NAMES libarchive.a archive REQUIRED)
xrun_dependency(archive archive.h ${XRUN_ARCHIVE})

# conda-forge's build asks for ICU and three parts of Boost that it never calls. They would triple
# the size of an installation, and slow every start.
find_library(XRUN_BOOST_PROCESS boost_process REQUIRED)
cmake_path(GET XRUN_BOOST_PROCESS PARENT_PATH boost_libraries)
xrun_needed_by(unused ${XRUN_BOOST_PROCESS} "libicu|boost_(regex|context|date_time)")
list(TRANSFORM unused PREPEND "--remove-needed;")
xrun_patch_library(XRUN_BOOST_PROCESS boost_process ${unused})
xrun_dependency(boost_process boost/process/v2/process.hpp
  ${XRUN_BOOST_PROCESS} -Wl,-rpath-link,${boost_libraries})

# conda-forge's build asks for SQLite by an absolute path, which an installation cannot keep.
find_library(XRUN_SQLITECPP SQLiteCpp REQUIRED)
find_library(XRUN_SQLITE sqlite3 REQUIRED)
xrun_needed_by(by_path ${XRUN_SQLITECPP} "^/.*sqlite3")
if(by_path)
  xrun_patch_library(XRUN_SQLITECPP SQLiteCpp --replace-needed ${by_path} libsqlite3.so.0)
endif()
xrun_dependency(SQLiteCpp SQLiteCpp/Database.h ${XRUN_SQLITECPP} ${XRUN_SQLITE})
