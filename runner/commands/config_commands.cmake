# The commands that work on a config tree alone.
xrun_unit(runner config
  commands/completion_command.cpp commands/config_command.cpp commands/config_options.cpp
  commands/init_command.cpp)
