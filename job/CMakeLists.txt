xrun_library(job)
target_link_libraries(xrun_job PUBLIC xrun::config)
target_compile_definitions(xrun_job PRIVATE XRUN_VERSION="${PROJECT_VERSION}")

xrun_unit(job records *.cpp)
xrun_unit(job metrics metrics/*.cpp)
xrun_unit(job code code/*.cpp)
xrun_compile_alone(metrics/patterns.cpp)
