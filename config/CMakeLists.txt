xrun_library(config
  error.cpp json.cpp limits.cpp scalars.cpp text.cpp value.cpp yaml_parser.cpp yaml_scanner.cpp
  yaml_writer.cpp)
target_link_libraries(xrun_config PUBLIC fmt::fmt)
