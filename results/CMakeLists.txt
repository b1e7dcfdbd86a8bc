xrun_library(results)
target_link_libraries(xrun_results PUBLIC xrun::job PRIVATE xrun::SQLiteCpp Threads::Threads)

xrun_unit(results database
  changes.cpp database.cpp index_file.cpp ingest.cpp parent_values.cpp search.cpp user_sql.cpp
  value_rows.cpp)
xrun_unit(results runs
  config_cache.cpp disk_size.cpp group_choices.cpp labels.cpp names.cpp run.cpp run_rows.cpp
  run_values.cpp sweep_reader.cpp)
xrun_unit(results query columns.cpp differing_keys.cpp filter.cpp groups.cpp metric_kinds.cpp)
xrun_unit(results scores best.cpp fanova.cpp importance.cpp objective.cpp pareto.cpp)
xrun_unit(results curves curves/*.cpp)
xrun_unit(results import import/*.cpp)
