xrun_library(cli)
target_link_libraries(xrun_cli PUBLIC xrun::runner xrun::web)

xrun_unit(cli arguments arguments.cpp)
xrun_unit(cli main
  follow.cpp library.cpp commands/commands.cpp commands/manage.cpp commands/node.cpp)
xrun_unit(cli submit commands/completion.cpp commands/config.cpp commands/key_completion.cpp
  commands/rerun.cpp commands/run_completion.cpp commands/submission.cpp commands/submit.cpp)
xrun_unit(cli browse
  commands/diff.cpp commands/import.cpp commands/logs.cpp commands/ls.cpp commands/plot.cpp
  commands/rm*.cpp commands/show.cpp commands/sql.cpp commands/tag.cpp commands/ui.cpp)
xrun_unit(cli python commands/metrics.cpp python/*.cpp)
xrun_unit(cli views views/*.cpp)
xrun_unit(cli doctor doctor/*.cpp)

xrun_program(xrun xrun::cli)
# At a fixed address and with no exported symbols, the loader has the least to do at each start.
target_link_options(xrun PRIVATE -no-pie LINKER:--gc-sections,--exclude-libs,ALL)
