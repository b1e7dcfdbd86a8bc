cmake_minimum_required(VERSION 3.25)
project(quantile LANGUAGES C CXX)

find_package(xrun REQUIRED COMPONENTS trainer)

add_executable(quantile-train quantile.cpp)
target_link_libraries(quantile-train PRIVATE xrun::trainer)
