xrun_library(results)
target_link_libraries(xrun_results PUBLIC xrun::job PRIVATE xrun::SQLiteCpp Threads::Threads)

xrun_unit(results database
  changes.cpp column_store.cpp database.cpp index_file.cpp ingest.cpp labels.cpp run.cpp
  run_rows.cpp schema.cpp search.cpp sql.cpp sqlite.cpp)
xrun_unit(results query
  column_values.cpp columns.cpp comparison.cpp differing_keys.cpp filter.cpp groups.cpp
  run_values.cpp stored_value.cpp)
xrun_unit(results curves curves/*.cpp)
