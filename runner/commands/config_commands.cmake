# The commands that work on a config tree alone.
target_sources(xrun_runner PRIVATE
  commands/completion_command.cpp commands/config_command.cpp commands/config_options.cpp
  commands/init_command.cpp)
