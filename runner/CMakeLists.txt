xrun_library(runner)
target_link_libraries(xrun_runner PUBLIC xrun::launchers xrun::results)

xrun_unit(runner plan
  config_options.cpp sweep/code.cpp sweep/job_program.cpp sweep/job_settings.cpp sweep/plan.cpp
  sweep/snapshot.cpp sweep/spec_files.cpp sweep/task.cpp)
xrun_unit(runner programs
  programs/decorator.cpp programs/hydra_input.cpp programs/hydra_script.cpp programs/lightning.cpp)
xrun_unit(runner search
  search/blueprint.cpp search/first_trials.cpp search/parzen.cpp search/pruner.cpp search/search.cpp
  search/settings.cpp search/space.cpp search/sweeper.cpp search/tpe.cpp search/trial.cpp)
xrun_unit(runner driver
  sweep/driver.cpp sweep/requests.cpp library/call.cpp library/launch.cpp library/launch_driver.cpp)
