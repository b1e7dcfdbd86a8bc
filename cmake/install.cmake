# What `cmake --install` puts in place. tools/install.sh adds the libraries that these load.

include(CMakePackageConfigHelpers)

install(TARGETS xrun COMPONENT xrun)
install(FILES docs/xrun.1 DESTINATION share/man/man1 COMPONENT xrun)
install(FILES LICENSE DESTINATION share/doc/xrun COMPONENT xrun)

install(TARGETS xrun_base xrun_config xrun_job xrun_node xrun_launchers xrun_results xrun_runner
  xrun_web xrun_cli EXPORT xrun-targets DESTINATION lib COMPONENT xrun)
install(DIRECTORY include/xrun DESTINATION include COMPONENT xrun PATTERN trainer EXCLUDE)
install(EXPORT xrun-targets NAMESPACE xrun:: DESTINATION lib/cmake/xrun COMPONENT xrun)

configure_file(cmake/xrun-config.cmake.in xrun-config.cmake @ONLY)
write_basic_package_version_file(xrun-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/xrun-config.cmake ${PROJECT_BINARY_DIR}/xrun-config-version.cmake
  DESTINATION lib/cmake/xrun COMPONENT xrun)

if(XRUN_TRAINER)
  install(TARGETS xrun-train COMPONENT trainer)
  install(TARGETS xrun_trainer EXPORT xrun-trainer-targets DESTINATION lib COMPONENT trainer)
  install(DIRECTORY include/xrun/trainer DESTINATION include/xrun COMPONENT trainer)
  install(EXPORT xrun-trainer-targets NAMESPACE xrun:: DESTINATION lib/cmake/xrun COMPONENT trainer)
endif()
