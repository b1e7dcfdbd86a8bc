add_executable(quantile-train quantile.cpp)
target_link_libraries(quantile-train PRIVATE xrun::trainer)
