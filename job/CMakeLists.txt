xrun_library(job events.cpp files.cpp json.cpp metrics.cpp spec.cpp sweep.cpp units.cpp)
target_link_libraries(xrun_job PUBLIC xrun::config nlohmann_json::nlohmann_json)
target_compile_definitions(xrun_job PRIVATE XRUN_VERSION="${PROJECT_VERSION}")
