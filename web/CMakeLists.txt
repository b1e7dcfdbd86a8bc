# `xrun ui`: its server, and the page that is built into it.

xrun_library(web)
target_link_libraries(xrun_web PUBLIC xrun::results PRIVATE Threads::Threads)

xrun_unit(web http http.cpp)
xrun_unit(web site *api.cpp cells.cpp curve_cache.cpp run_files.cpp scrollback.cpp site.cpp)

option(XRUN_UI "Build the page of `xrun ui`, if node and npm are there" ON)
find_program(NODE node)
find_program(NPM npm)
if(NOT (XRUN_UI AND NODE AND NPM))
  message(STATUS "Leaving out the page of `xrun ui`, which needs node, npm and XRUN_UI=ON")
  xrun_unit(web page no_page.cpp)
  return()
endif()

set(page ${CMAKE_CURRENT_LIST_DIR}/page)
set(bundle ${PROJECT_BINARY_DIR}/generated/ui)
file(MAKE_DIRECTORY ${bundle})
add_custom_command(
  OUTPUT ${bundle}/installed
  COMMAND ${CMAKE_COMMAND} -E copy ${page}/package.json ${page}/.npmrc .
  COMMAND ${CMAKE_COMMAND} -E rm -rf node_modules
  COMMAND ${NPM} install --omit=dev --prefer-offline --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed
  WORKING_DIRECTORY ${bundle}
  DEPENDS ${page}/package.json
  COMMENT "Getting the page's libraries with npm (-DXRUN_UI=OFF builds without the page)"
  VERBATIM)
add_custom_command(
  OUTPUT ${bundle}/page.cpp
  COMMAND ${NODE} ${page}/bundle.js ${bundle}
  DEPENDS ${bundle}/installed ${page}/bundle.js ${page}/tsconfig.json
  DEPFILE ${bundle}/page.d
  COMMENT "Bundling the page"
  VERBATIM)
target_sources(xrun_web PRIVATE ${bundle}/page.cpp)
xrun_compile_alone(${bundle}/page.cpp)
