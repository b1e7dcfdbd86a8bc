# `xrun ui`: its server, and the page that is built into it.

xrun_unit(runner ui_http ui/http.cpp)
xrun_unit(runner ui_site
  ui/answers.cpp ui/curve_cache.cpp ui/files_api.cpp ui/lists_api.cpp ui/run_files.cpp
  ui/runs_api.cpp ui/shared_database.cpp ui/site.cpp commands/ui.cpp)

option(XRUN_UI "Build the page of `xrun ui`, if node and npm are there" ON)
find_program(NODE node)
find_program(NPM npm)
if(NOT (XRUN_UI AND NODE AND NPM))
  message(STATUS "Leaving out the page of `xrun ui`, which needs node, npm and XRUN_UI=ON")
  xrun_unit(runner ui_page ui/no_page.cpp)
  return()
endif()

set(web ${CMAKE_CURRENT_LIST_DIR}/web)
set(bundle ${PROJECT_BINARY_DIR}/generated/ui)
file(MAKE_DIRECTORY ${bundle})
add_custom_command(
  OUTPUT ${bundle}/installed
  COMMAND ${CMAKE_COMMAND} -E copy ${web}/package.json ${web}/.npmrc .
  COMMAND ${CMAKE_COMMAND} -E rm -rf node_modules
  COMMAND ${NPM} install --omit=dev --prefer-offline --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed
  WORKING_DIRECTORY ${bundle}
  DEPENDS ${web}/package.json
  COMMENT "Getting the page's libraries with npm (-DXRUN_UI=OFF builds without the page)"
  VERBATIM)
add_custom_command(
  OUTPUT ${bundle}/page.cpp
  COMMAND ${NODE} ${web}/bundle.js ${bundle}
  DEPENDS ${bundle}/installed ${web}/bundle.js ${web}/tsconfig.json
  DEPFILE ${bundle}/page.d
  COMMENT "Bundling the page"
  VERBATIM)
target_sources(xrun_runner PRIVATE ${bundle}/page.cpp)
xrun_compile_alone(${bundle}/page.cpp)
