find_package(SQLite3 3.38 REQUIRED)
if(NOT TARGET SQLite3::SQLite3) # its name before CMake 4.3
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()

xrun_library(runner)
target_link_libraries(xrun_runner PUBLIC xrun::launchers
  PRIVATE $<BUILD_INTERFACE:SQLite3::SQLite3> $<INSTALL_INTERFACE:xrun::sqlite> Threads::Threads)

xrun_unit(runner arguments arguments.cpp)
xrun_unit(runner db
  db/changes.cpp db/column_store.cpp db/database.cpp db/index_file.cpp db/ingest.cpp db/labels.cpp db/run.cpp
  db/run_rows.cpp db/schema.cpp db/search.cpp db/sql.cpp db/sqlite.cpp)
xrun_unit(runner query
  db/column_values.cpp db/columns.cpp db/comparison.cpp db/curve.cpp db/differing_keys.cpp
  db/filter.cpp db/groups.cpp db/run_values.cpp db/stored_value.cpp db/summaries.cpp)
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
  commands/slurm.cpp command_line.cpp)
xrun_unit(runner library
  library/app.cpp library/call.cpp library/launch.cpp library/launch_driver.cpp)
xrun_unit(runner kubernetes commands/pod.cpp commands/pull.cpp)
xrun_unit(runner views
  terminal/chart.cpp terminal/chart_as_svg.cpp terminal/chart_on_terminal.cpp terminal/code_diff.cpp
  terminal/formats.cpp terminal/listing.cpp terminal/run_report.cpp)
xrun_unit(runner browse
  commands/diff.cpp commands/logs.cpp commands/ls.cpp commands/plot.cpp commands/rm.cpp
  commands/show.cpp commands/sql.cpp commands/tag.cpp)
xrun_unit(runner config
  commands/completion_command.cpp commands/config_command.cpp commands/config_options.cpp
  commands/init_command.cpp)
xrun_unit(runner doctor
  doctor/finding.cpp doctor/probe_kubernetes.cpp doctor/probe_machine.cpp doctor/probe_root.cpp
  doctor/probe_slurm.cpp doctor/question.cpp doctor/tcp_ring.cpp doctor/trial_job.cpp
  doctor/trial_result.cpp commands/all_reduce.cpp commands/doctor.cpp)
include(ui/ui.cmake)

add_executable(xrun main.cpp)
target_link_libraries(xrun PRIVATE xrun::runner)
if(XRUN_STATIC_RUNTIME)
  # At a fixed address, the loader has no pointers to mend when it starts.
  target_link_options(xrun PRIVATE -static-libstdc++ -static-libgcc -no-pie
    LINKER:--gc-sections,--exclude-libs,ALL)
endif()
add_dependencies(product xrun)
