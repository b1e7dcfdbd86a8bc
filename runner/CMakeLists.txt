find_package(CLI11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(SQLiteCpp CONFIG REQUIRED)

xrun_library(runner)
target_link_libraries(xrun_runner PUBLIC xrun::launchers PRIVATE CLI11::CLI11 SQLiteCpp Threads::Threads)

xrun_unit(runner arguments arguments.cpp)
xrun_unit(runner db
  db/column_store.cpp db/database.cpp db/index_file.cpp db/ingest.cpp db/labels.cpp db/run.cpp
  db/run_rows.cpp db/schema.cpp db/search.cpp db/sql.cpp)
xrun_unit(runner query
  db/columns.cpp db/comparison.cpp db/curve.cpp db/filter.cpp db/groups.cpp db/summaries.cpp)
xrun_unit(runner terminal
  terminal/log_follower.cpp terminal/progress.cpp terminal/run_views.cpp terminal/style.cpp
  terminal/table.cpp)
xrun_unit(runner plan
  sweep/code.cpp sweep/job_program.cpp sweep/job_settings.cpp sweep/plan.cpp sweep/snapshot.cpp sweep/spec_files.cpp
  sweep/task.cpp commands/rerun.cpp commands/submit.cpp)
xrun_unit(runner script
  script/decorator.cpp script/hydra_input.cpp script/hydra_script.cpp script/lightning.cpp)
xrun_unit(runner sweepers
  search/parzen.cpp search/pruner.cpp search/space.cpp search/sweeper.cpp search/tpe.cpp
  search/blueprint.cpp search/first_trials.cpp search/search.cpp search/settings.cpp
  search/summary.cpp search/trial.cpp)
xrun_unit(runner driver
  sweep/driver.cpp sweep/follow.cpp sweep/follower.cpp sweep/requests.cpp
  commands/commands.cpp commands/manage.cpp commands/node.cpp commands/run_options.cpp
  commands/slurm.cpp)
xrun_unit(runner kubernetes commands/pod.cpp commands/pull.cpp)
xrun_unit(runner views
  terminal/chart.cpp terminal/chart_as_svg.cpp terminal/chart_on_terminal.cpp terminal/code_diff.cpp
  terminal/formats.cpp terminal/listing.cpp terminal/run_report.cpp)
xrun_unit(runner browse
  commands/diff.cpp commands/logs.cpp commands/ls.cpp commands/plot.cpp commands/rm.cpp
  commands/show.cpp commands/sql.cpp commands/tag.cpp)
include(commands/config_commands.cmake)
include(ui/ui.cmake)

add_executable(xrun main.cpp)
target_link_libraries(xrun PRIVATE xrun::runner)
target_compile_definitions(xrun PRIVATE XRUN_VERSION="${PROJECT_VERSION}")
add_dependencies(product xrun)
