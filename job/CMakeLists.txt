xrun_library(job)
xrun_unit(job records events.cpp json.cpp metrics_line.cpp rank.cpp spec.cpp sweep.cpp)
xrun_unit(job metrics
  metrics.cpp metrics_csv.cpp metrics_logs.cpp metrics_tensorboard.cpp step_set.cpp tfrecord.cpp)
xrun_unit(job all_reduce all_reduce.cpp)
target_link_libraries(xrun_job PUBLIC xrun::config)
target_compile_definitions(xrun_job PRIVATE XRUN_VERSION="${PROJECT_VERSION}")
